package late

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
)

// numbers is a derived table of n from 0 up to count, which is at most 10,000.
func numbers(count int) string {
	return fmt.Sprintf(`(WITH RECURSIVE d(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 99)
		SELECT a.i * 100 + b.i AS n FROM d a, d b WHERE a.i * 100 + b.i < %d) numbers`, count)
}

// narrow keeps a large column out of the records.
var narrow = []string{"transforms", "narrow", "transforms.narrow.type", "org.apache.kafka.connect.transforms.ReplaceField$Value",
	"transforms.narrow.exclude", "body"}

func TestASuffixGetsPastMoreRowsOfOneTimestampThanCanBeHeld(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.create(t, "id "+db.serial+", ts "+db.fine+" NOT NULL, note VARCHAR(40), body TEXT", "ts")
		const rows = 200
		x.Exec(t, fmt.Sprintf("INSERT INTO %s (ts, note, body) SELECT %s, n, '%s' FROM %s",
			x.table, db.timestamp(time.Now().Add(-time.Hour)), strings.Repeat("x", 50_000), numbers(rows)))
		x.add(t, "after")
		notes := []string{"after"}
		for n := range rows {
			notes = append(notes, fmt.Sprint(n))
		}
		for _, limit := range []string{"LIMIT 100000", "LIMIT 150"} {
			r := w.read(t, x.settings("mode", "timestamp", "query.suffix", limit).With(narrow...))
			r.want(t, notes...)
		}
	})
}

// timestamp returns a time as SQL that has its type even in a select list.
func (e engine) timestamp(moment time.Time) string {
	if e.name == sqLite.name {
		return at(moment)
	}
	return "TIMESTAMP " + at(moment)
}

func TestRowsLargerThanTheSortBufferAreSent(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, []engine{mySQL, mariaDB}, func(t *testing.T, db database) {
		x := db.create(t, "id "+db.serial+", ts "+db.fine+" NOT NULL, note VARCHAR(40), body JSON", "ts")
		x.add(t, "prompt")
		now := time.Now()
		table := w.read(t, x.settings("mode", "timestamp").With(narrow...))
		query := w.read(t, x.settings("table.whitelist", "", "query", "SELECT * FROM "+x.table+" IGNORE INDEX ("+x.table+"_cursor)").With(narrow...))
		table.await(t, "prompt")
		query.await(t, "prompt")
		const large = "JSON_ARRAY(REPEAT('x', 400000))"
		x.Exec(t, fmt.Sprintf("INSERT INTO %s (ts, note, body) VALUES (%s, 'late', %s), (%s, 'later', %[3]s)",
			x.table, at(now.Add(-10*time.Second)), large, at(now.Add(-20*time.Second))))
		table.want(t, "prompt", "late", "later")
		query.want(t, "prompt", "late", "later")
	})
}

// slowView makes a view of 600 rows that takes three seconds to read, and returns the settings of a bulk
// connector whose statements the server allows two.
func slowView(t *testing.T, db database) (x *table, settings []string) {
	t.Helper()
	x = db.create(t, "id INT PRIMARY KEY, body TEXT", "")
	x.Exec(t, fmt.Sprintf("INSERT INTO %s SELECT n, REPEAT('x', 5000) FROM %s", x.table, numbers(600)))
	slow, limit := "SLEEP(0.005 + id * 0) = 0", "?sessionVariables=max_execution_time=2000"
	switch db.name {
	case postgres.name:
		slow, limit = "pg_sleep(0.005 + id * 0) IS NOT NULL", "?options=-c%20statement_timeout=2000"
	case mariaDB.name:
		limit = "?sessionVariables=max_statement_time=2"
	}
	x.Exec(t, fmt.Sprintf("CREATE VIEW slow AS SELECT id, body FROM %s WHERE %s", x.table, slow))
	return x, append([]string{"mode", "bulk", "table.whitelist", "slow", "table.types", "VIEW", "poll.interval.ms", "3600000",
		"connection.url", x.URL() + limit}, narrow...)
}

func TestAPostgreSQLViewOutlastsTheStatementTimeOut(t *testing.T) {
	t.Parallel()
	x, settings := slowView(t, postgres.database(t))
	r := startStandalone(t).read(t, x.settings(settings...))
	r.awaitTable(t, "the pass to end", func(p progress.Table) bool { return p.Records >= 600 && p.Lag != nil })
	distinct := map[string]bool{}
	records := r.topic.Await(t, 600)
	for _, record := range records {
		distinct[string(record.Value)] = true
	}
	if len(records) != 600 || len(distinct) != 600 {
		t.Errorf("the topic has %d records of %d rows, want 600", len(records), len(distinct))
	}
}

func TestAPassThatTheServerKeepsBreakingOffDoesNotFloodTheTopic(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, []engine{mySQL, mariaDB}, func(t *testing.T, db database) {
		x, settings := slowView(t, db)
		r := w.read(t, x.settings(settings...))
		p := r.awaitTable(t, "the table to back off", func(p progress.Table) bool { return strings.Contains(p.Error, "broken off 2 times") })
		wantText(t, "the error", p.Error, "the next waits 30s", "time=0 to the URL")
		// Only time can show that nothing happens. Another try would have sent rows by then.
		time.Sleep(2 * time.Second)
		if records := len(r.topic.Records(t)); records >= 2*600 || !strings.Contains(r.Progress(t, r.name).Tables[0].Error, "broken off 2 times") {
			t.Errorf("the topic has %d records, and progress is %+v", records, r.Progress(t, r.name))
		}
	})
}
