package upgrade

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
)

func TestLedgersGoOn(t *testing.T) {
	t.Parallel()
	forEachHandover(t, []handover{
		{engine: sqlite(), deployment: standalone, cacheLost: true, expired: true},
		{engine: mariadb(), deployment: standalone},
		{engine: postgres(), deployment: distributed, cacheLost: true},
		{engine: mysql(), deployment: distributed, expired: true},
		{engine: postgres(), deployment: exactlyOnce, expired: true},
		{engine: sqlite(), deployment: exactlyOnce, killed: true},
		{engine: mysql(), deployment: exactlyOnce, killed: true, cacheLost: true, expired: true},
	}, func(s *site) {
		l := newLedgers(s)
		l.change(insert(1), insert(2), insert(3), insert(4), insert(5), insert(6), insert(7), insert(8))
		l.connect()
		l.settle("the release's first load")
		l.change(setAmount(1, 11), remove(2))
		l.settle("the release's repairs")
		if s.expired {
			s.expire()
		}

		// Either binary may be the one to send these.
		l.change(setAmount(1, 12), remove(3))
		s.endRelease()
		l.change(setAmount(4, 41), remove(5), insert(9))
		s.start()
		l.settle("the upgrade")
		l.change(setGroup(6, "moved"), insert(2), remove(1))
		l.settle("changes after the upgrade")

		// The ledgers' topics now hold entries of both binaries. Row 8 has only the release's.
		s.worker.Stop(s.t)
		s.loseCache()
		l.change(setAmount(4, 42), remove(7))
		s.start()
		l.settle("a restart after the upgrade")
	})
}

// keyedTable is a table with one kind of primary key.
type keyedTable struct {
	name, declaration, columns string
	// key returns the key of row n as SQL.
	key func(n int) string
}

func keyedTables(e engine) []keyedTable {
	// Records round these to milliseconds, which still tell them apart.
	instant := func(n int) string { return fmt.Sprintf("'2021-03-04 05:06:07.%03d%03d'", n, n%3*321) }
	return []keyedTable{
		{"integers", "k BIGINT NOT NULL", "k", func(n int) string { return strconv.Itoa(n*100 - 450) }},
		{"texts", "k VARCHAR(20) NOT NULL", "k", func(n int) string { return fmt.Sprintf("'Zoë''s %d'", n) }},
		{"decimals", "k DECIMAL(8,2) NOT NULL", "k", func(n int) string { return fmt.Sprintf("%d.50", n-4) }},
		{"instants", "k " + e.timestamp + " NOT NULL", "k", instant},
		{"pairs", "g SMALLINT NOT NULL, k " + e.timestamp + " NOT NULL", "g, k", func(n int) string { return fmt.Sprintf("%d, %s", n%2, instant(n/2)) }},
		{"mixed", fmt.Sprintf("d DATE NOT NULL, u %s NOT NULL, b %s NOT NULL", e.uuid, e.binary), "d, u, b", func(n int) string {
			return fmt.Sprintf("'2021-03-0%d', '123e4567-e89b-12d3-a456-42661417400%d', "+e.blob, n%2+1, n%3, fmt.Sprintf("00ff%02x", n))
		}},
	}
}

// row is what the tests change of a row, which they know by its number n.
type row struct {
	group  string
	amount int
}

// change makes row n into what edit returns. A row that does not exist is nil.
type change struct {
	n    int
	edit func(before *row) *row
}

func insert(n int) change { return change{n, func(*row) *row { return &row{"first", 10 * n} }} }
func remove(n int) change { return change{n, func(*row) *row { return nil }} }

func setAmount(n, amount int) change {
	return change{n, func(before *row) *row { return &row{before.group, amount} }}
}

func setGroup(n int, group string) change {
	return change{n, func(before *row) *row { return &row{group, before.amount} }}
}

// ledgers is a connector for each kind of ledger, all of which read the same tables.
type ledgers struct {
	*site
	tables []keyedTable
	// states holds the states that each row has gone through, the same in all tables.
	states map[int][]*row
}

func newLedgers(s *site) *ledgers {
	l := &ledgers{site: s, tables: keyedTables(s.engine), states: map[int][]*row{}}
	for _, table := range l.tables {
		s.exec("CREATE TABLE %s (%s, n INT NOT NULL, grp VARCHAR(10), amount INT, secret VARCHAR(10), note VARCHAR(10), at %s NOT NULL, PRIMARY KEY (%s))",
			table.name, table.declaration, s.engine.timestamp, table.columns)
	}
	return l
}

func (l *ledgers) connect() {
	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	const transforms = "org.apache.kafka.connect.transforms."
	asJSON := []string{
		"key.converter", jsonConverter, "key.converter.schemas.enable", "false", "key.converter.decimal.format", "NUMERIC",
		"value.converter", jsonConverter, "value.converter.schemas.enable", "false", "value.converter.decimal.format", "NUMERIC",
	}
	transformed := []string{
		"transforms", "mask,trim",
		"transforms.mask.type", transforms + "MaskField$Value", "transforms.mask.fields", "secret",
		"transforms.trim.type", transforms + "ReplaceField$Value", "transforms.trim.exclude", "note",
	}
	var names []string
	for _, table := range l.tables {
		names = append(names, table.name)
	}
	common := []string{"table.whitelist", strings.Join(names, ","), "message.key", "primary", "deletes", "tombstone",
		"topic.creation.default.partitions", "2", "topic.creation.default.replication.factor", "1"}
	sweeping := slices.Concat(common, []string{"mode", "timestamp", "timestamp.column.name", "at",
		"reconcile.interval.ms", "500", "reconcile.max.load.percent", "100"})

	l.put("rows", sweeping...)
	l.put("bulk", slices.Concat(common, asJSON, transformed, []string{"mode", "bulk", "bulk.emit", "changes"})...)
	versions := slices.Concat(sweeping, []string{"changes.format", "versioned"})
	if l.deployment != exactlyOnce {
		l.put("versions", slices.Concat(versions, transformed)...)
		return
	}
	l.put("versions", slices.Concat(versions, asJSON)...)
	deltas := slices.Concat(sweeping, []string{"changes.format", "delta", "changes.measures", "amount"})
	if l.killed {
		deltas = slices.Concat(deltas, transformed)
	} else {
		deltas = slices.Concat(deltas, asJSON)
	}
	l.put("deltas", deltas...)
}

// change applies changes to all tables. Updates leave the timestamp alone, so only the ledger can show them.
func (l *ledgers) change(changes ...change) {
	l.t.Helper()
	for _, c := range changes {
		var before *row
		if states := l.states[c.n]; len(states) > 0 {
			before = states[len(states)-1]
		}
		after := c.edit(before)
		l.states[c.n] = append(l.states[c.n], after)
		for _, table := range l.tables {
			switch {
			case before == nil:
				l.exec("INSERT INTO %s VALUES (%s, %d, '%s', %d, 'secret', 'note', %s)", table.name, table.key(c.n), c.n, after.group, after.amount, longAgo(c.n))
			case after == nil:
				l.exec("DELETE FROM %s WHERE n = %d", table.name, c.n)
			default:
				l.exec("UPDATE %s SET grp = '%s', amount = %d WHERE n = %d", table.name, after.group, after.amount, c.n)
			}
		}
	}
}

// settle waits for a sweep of every table, and expects each state of each row to have been sent once.
func (l *ledgers) settle(after string) {
	l.t.Helper()
	swept := map[string]int64{}
	for name := range l.connectors {
		for _, table := range l.await(name, len(l.tables), "the ledgers", func(t progress.Table) bool { return t.Sweep != nil }) {
			swept[name+table.Table] = table.Sweep.Completed
		}
	}
	for name := range l.connectors {
		// The sweep that was under way may have passed the changed rows.
		l.await(name, len(l.tables), "two sweeps", func(t progress.Table) bool {
			return t.Sweep != nil && t.Sweep.Completed >= swept[name+t.Table]+2
		})
	}
	for name, settings := range l.connectors {
		l.awaitPoll(name, len(l.tables))
		for _, table := range l.tables {
			what := fmt.Sprintf("after %s, the records of table %s and connector %s", after, table.name, name)
			equal(l.t, what, l.describe(l.records(name, table.name)), l.expected(settings["changes.format"]))
		}
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// expected returns the records that each row should have, as describe gives them.
func (l *ledgers) expected(format string) map[int][]string {
	records := map[int][]string{}
	for n, states := range l.states {
		var before *row
		for _, after := range states {
			records[n] = append(records[n], recordsOf(format, before, after)...)
			before = after
		}
	}
	return records
}

func recordsOf(format string, before, after *row) []string {
	delta := func(group string, amount, count int) string {
		return fmt.Sprintf("%s %d count=%d", group, amount, count)
	}
	switch {
	case format == "versioned" && after == nil:
		return []string{fmt.Sprintf("%s %d deleted", before.group, before.amount)}
	case format != "delta" && after == nil:
		return []string{"tombstone"}
	case format != "delta":
		return []string{fmt.Sprintf("%s %d", after.group, after.amount)}
	case before == nil:
		return []string{delta(after.group, after.amount, 1)}
	case after == nil:
		return []string{delta(before.group, -before.amount, -1)}
	case before.group == after.group:
		return []string{delta(after.group, after.amount-before.amount, 0)}
	}
	return []string{delta(before.group, -before.amount, -1), delta(after.group, after.amount, 1)}
}

// describe returns the records of each row, in order. It checks that a row keeps its key and its
// partition, and that its version rises.
func (l *ledgers) describe(records []*kgo.Record) map[int][]string {
	l.t.Helper()
	described := map[int][]string{}
	rowAt, placeOf, versionOf := map[string]int{}, map[int]string{}, map[int]int64{}
	for _, r := range records {
		place := fmt.Sprintf("%q in partition %d", r.Key, r.Partition)
		if r.Value == nil {
			described[rowAt[place]] = append(described[rowAt[place]], "tombstone")
			continue
		}
		fields := l.decoder.Fields(l.t, r.Value)
		n := int(l.number(fields["n"]))
		if placeOf[n] != "" && placeOf[n] != place {
			l.t.Errorf("in %s, row %d has moved from %s to %s", r.Topic, n, placeOf[n], place)
		}
		rowAt[place], placeOf[n] = n, place
		if text, versioned := fields["_version"]; versioned {
			version := l.number(text)
			if version <= versionOf[n] {
				l.t.Errorf("in %s, version %d of row %d follows version %d", r.Topic, version, n, versionOf[n])
			}
			versionOf[n] = version
		}
		described[n] = append(described[n], describeValue(fields))
	}
	return described
}

func describeValue(fields harness.Fields) string {
	text := fields["grp"] + " " + fields["amount"]
	if count, delta := fields["_count"]; delta {
		text += " count=" + count
	}
	if fields["_deleted"] == "true" {
		text += " deleted"
	}
	return text
}

func (s *site) number(text string) int64 {
	s.t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	check(s.t, err)
	return n
}
