package bridge

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// audited has the names of the JSON report.
type audited struct {
	Rows, Missing, Stale, Extra, Duplicates, Unknown int

	Samples struct{ Missing, Stale, Extra []string }
}

// auditCounts also has a resync mend what it can.
func auditCounts(t *testing.T, w worker, db *testrig.JDBCDatabase) {
	x := newEvents(t, db, "audited")
	x.fill(t, 1, 30, event)
	r := w.read(t, x.inMode("timestamp+incrementing").With("message.key", "primary", "late.lookback.ms", "0"))
	r.poll(t)
	r.awaitOffset(t, func(p position) bool { return p.Incrementing == 30 })

	x.insert(t, 101, old(5), "back-dated")
	x.insert(t, 102, old(6), "back-dated")
	x.exec(t, "UPDATE {t} SET NOTE = 'NOTE 1' WHERE ID = 1")
	x.exec(t, "UPDATE {t} SET NOTE = NULL WHERE ID = 2")
	x.exec(t, "UPDATE {t} SET TS = ? WHERE ID = 3", old(2))
	x.exec(t, "DELETE FROM {t} WHERE ID BETWEEN 11 AND 14")
	connector := harness.WriteFile(t, "c.properties", r.settings.With("name", r.name).Properties())
	result := harness.Run(t, "audit", connector, "--worker", harness.WriteFile(t, "worker.properties", w.Settings.Properties()), "--json")
	var report struct{ Tables []audited }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 1 {
		t.Fatalf("%v: %+v", err, result)
	}
	want := audited{Rows: 28, Missing: 2, Stale: 3, Extra: 4}
	want.Samples.Missing, want.Samples.Stale, want.Samples.Extra = span(101, 102), span(1, 3), span(11, 14)
	equal(t, "the audit", report.Tables, []audited{want})

	result = harness.Run(t, "resync", r.name, "--url", w.URL, "--from", "2", "--to", "4")
	contains(t, result.Stdout+result.Stderr, "DONE, 3 rows sent")
	result = harness.Run(t, "resync", r.name, "--url", w.URL, "--since", "2020-01-01T00:00:05Z", "--until", "2020-01-01T00:00:06Z")
	contains(t, result.Stdout+result.Stderr, "DONE, 2 rows sent")
	equal(t, "the rows sent again", sorted(r.sent(t, "ID", "NOTE")[30:]), []string{"101|back-dated", "2|", "3|note 3", "4|note 4", "5|note 5"})
}

// sweeps has tables with keys of each sort, whose changes leave the timestamp alone.
func sweeps(t *testing.T, w worker, db *testrig.JDBCDatabase) {
	const rows, rest = 300, "N {id} NOT NULL, TS {time} NOT NULL, NOTE {text}"
	// Collations disagree on the order of these, and one needs escaping.
	word := func(n int) string { return fmt.Sprint([]string{"a", "B", "c'", "_", "é"}[n%5], n) }
	keyed := []struct {
		table
		columns []string
		key     func(n int) []any
	}{
		{newTable(t, db, "numbers", "K {id} NOT NULL PRIMARY KEY, "+rest), []string{"K"}, func(n int) []any { return []any{n - 100} }},
		{newTable(t, db, "words", "K {text} NOT NULL PRIMARY KEY, "+rest), []string{"K"}, func(n int) []any { return []any{word(n)} }},
		{newTable(t, db, "pairs", "K {text} NOT NULL, J {id} NOT NULL, "+rest+", PRIMARY KEY (K, J)"), []string{"K", "J"},
			func(n int) []any { return []any{word(n / 7), n % 7} }},
	}
	var names []string
	for _, x := range keyed {
		x.fill(t, 1, rows, func(n int) []any { return append(x.key(n), n, old(n), "loaded") })
		names = append(names, x.name)
	}
	r := w.read(t, keyed[0].inMode("timestamp").With("table.whitelist", strings.Join(names, ","), "message.key", "primary", "deletes", "tombstone",
		"reconcile.interval.ms", "500", "reconcile.max.load.percent", "100", "late.lookback.ms", "0"))
	r.poll(t)

	for _, x := range keyed {
		x.exec(t, "UPDATE {t} SET NOTE = 'changed' WHERE N IN (2, 290)")
		x.exec(t, "DELETE FROM {t} WHERE N IN (1, 150, 299)")
	}
	for _, x := range keyed {
		r.awaitCopy(t, x.table, append([]string{"N", "NOTE"}, x.columns...)...)
	}
	r.awaitSweeps(t)
	for _, x := range keyed {
		var tombstones []string
		records := r.topicOf(x.name).Records(t)
		for _, record := range records {
			if record.Value == nil {
				tombstones = append(tombstones, line(r.decoder.Fields(t, record.Key), x.columns))
			}
		}
		want := []string{joined(x.key(1)), joined(x.key(150)), joined(x.key(299))}
		equal(t, "the tombstones of "+x.name, sorted(tombstones), sorted(want))
		equal(t, "the records of "+x.name, len(records), rows+2+3)
	}
}

// joined writes values as line does.
func joined(values []any) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, "|")
}

// awaitSweeps waits until each table has had a whole sweep that began after the call, and for its records.
func (r *reader) awaitSweeps(t *testing.T) {
	t.Helper()
	before := map[string]int64{}
	await(t, "a sweep of each table", func() (objection string) {
		for _, table := range r.Progress(t, r.name).Tables {
			if table.Sweep == nil {
				return table.Table + " is not swept"
			}
			if _, seen := before[table.Table]; !seen {
				before[table.Table] = table.Sweep.Completed
			}
			if table.Sweep.Completed < before[table.Table]+2 {
				objection = fmt.Sprintf("%s: %+v", table.Table, table.Sweep)
			}
		}
		return objection
	})
	r.poll(t)
}
