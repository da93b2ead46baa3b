package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// story is one kind of state, and what is done with it before, during and after an upgrade.
type story struct {
	before, during, after func()
}

func TestOffsetsAndTableStateGoOn(t *testing.T) {
	t.Parallel()
	forEachHandover(t, []handover{
		{engine: sqlite(), deployment: standalone},
		{engine: mariadb(), deployment: distributed},
		{engine: postgres(), deployment: exactlyOnce, killed: true},
		{engine: mysql(), deployment: exactlyOnce, killed: true},
	}, func(s *site) {
		stories := []story{
			plainOffset(s), gapsBetweenIDs(s), windowCounts(s), unfinishedResync(s), haltedColumns(s),
			openWindow(s, "keyed", "PRIMARY KEY", "mode", "timestamp"),
			openWindow(s, "keyless", "", "mode", "timestamp"),
			openWindow(s, "both", "PRIMARY KEY", "mode", "timestamp+incrementing", "incrementing.column.name", "n"),
			openWindow(s, "query", "", "mode", "timestamp", "table.whitelist", "", "query", "SELECT n, at FROM t_query", "late.key", "n"),
			changedContent(s),
		}
		for _, story := range stories {
			story.before()
		}
		s.endRelease()
		for _, story := range stories {
			story.during()
		}
		s.start()
		for _, story := range stories {
			story.after()
		}
	})
}

// feed is a table with a connector of its own. Its rows are known by their column n.
type feed struct {
	*site
	name, table string
}

func newFeed(s *site, name, key, moreColumns string) feed {
	f := feed{s, name, "t_" + name}
	s.exec("CREATE TABLE %s (n INT NOT NULL %s, at %s NOT NULL%s)", f.table, key, s.engine.timestamp, moreColumns)
	return f
}

// connect creates the connector, whose windows stay open for longer than any test runs.
func (f feed) connect(pairs ...string) {
	f.t.Helper()
	f.put(f.name, slices.Concat([]string{"table.whitelist", f.table, "mode", "timestamp", "timestamp.column.name", "at",
		"late.lookback.ms", "10800000", "poll.interval.ms", "200"}, pairs)...)
}

func (f feed) insert(at time.Time, numbers ...int) {
	f.t.Helper()
	rows := make([]string, len(numbers))
	for i, n := range numbers {
		rows[i] = fmt.Sprintf("(%d, %s)", n, stamp(at))
	}
	f.exec("INSERT INTO %s (n, at) VALUES %s", f.table, strings.Join(rows, ", "))
}

// sent returns the rows that the topic has, in order of their numbers.
func (f feed) sent() (numbers []int) {
	f.t.Helper()
	topic := f.table
	if f.connectors[f.name]["query"] != "" {
		topic = ""
	}
	for _, r := range f.records(f.name, topic) {
		numbers = append(numbers, int(f.number(f.decoder.Fields(f.t, r.Value)["n"])))
	}
	slices.Sort(numbers)
	return numbers
}

// expect waits for as many records as there are numbers, and one more poll, and then compares them.
func (f feed) expect(numbers ...int) {
	f.t.Helper()
	f.awaitPoll(f.name, 1)
	testrig.Eventually(f.t, fmt.Sprintf("%d records of %s", len(numbers), f.name), func() bool { return len(f.sent()) >= len(numbers) })
	f.awaitPoll(f.name, 1)
	equal(f.t, "the rows of "+f.name, f.sent(), numbers)
}

func (f feed) awaitTable(what string, holds func(progress.Table) bool) progress.Table {
	f.t.Helper()
	return f.await(f.name, 1, what, holds)[0]
}

func plainOffset(s *site) story {
	f := newFeed(s, "plain", "PRIMARY KEY", "")
	at := time.Now().Add(-time.Minute)
	f.insert(at, 1, 2)
	f.connect("mode", "timestamp+incrementing", "incrementing.column.name", "n", "late.lookback.ms", "0")
	return story{
		before: func() { f.expect(1, 2) },
		during: func() { f.insert(at, 3) },
		after:  func() { f.expect(1, 2, 3) },
	}
}

// openWindow has late rows arrive under the release, while no worker runs, and after the upgrade.
func openWindow(s *site, name, key string, settings ...string) story {
	f := newFeed(s, name, key, "")
	cursor := time.Now().Add(-time.Minute)
	f.insert(cursor.Add(-time.Second), 10, 20)
	f.insert(cursor, 30)
	f.connect(settings...)
	return story{
		before: func() {
			f.expect(10, 20, 30)
			f.insert(cursor.Add(-2*time.Second), 1)
			f.expect(1, 10, 20, 30)
		},
		during: func() {
			f.insert(cursor.Add(-time.Second), 2)
			f.insert(cursor.Add(time.Second), 40)
		},
		after: func() {
			f.insert(cursor.Add(-3*time.Second), 3)
			f.expect(1, 2, 3, 10, 20, 30, 40)
		},
	}
}

// changedContent depends on the hashes of rows that late.changes stores.
func changedContent(s *site) story {
	f := newFeed(s, "content", "PRIMARY KEY", ", note VARCHAR(10), price DECIMAL(6,2)")
	f.insert(time.Now().Add(-time.Minute), 1, 2, 3)
	f.exec("UPDATE %s SET note = 'first', price = 1.5 WHERE n > 1", f.table)
	f.connect("late.changes", "true")
	return story{
		before: func() { f.expect(1, 2, 3) },
		during: func() { f.exec("UPDATE %s SET note = 'second' WHERE n = 2", f.table) },
		after:  func() { f.expect(1, 2, 2, 3) },
	}
}

func gapsBetweenIDs(s *site) story {
	f := newFeed(s, "gaps", "PRIMARY KEY", "")
	at := time.Now()
	f.insert(at, 1, 5, 9)
	f.connect("mode", "incrementing", "incrementing.column.name", "n", "timestamp.column.name", "")
	return story{
		before: func() {
			f.expect(1, 5, 9)
			f.insert(at, 3)
			f.expect(1, 3, 5, 9)
		},
		during: func() { f.insert(at, 2, 7, 10) },
		after: func() {
			f.insert(at, 4)
			f.expect(1, 2, 3, 4, 5, 7, 9, 10)
		},
	}
}

// windowCounts has one window that the release closes, and one whose rows both binaries count.
func windowCounts(s *site) story {
	f := newFeed(s, "counts", "PRIMARY KEY", "")
	open := time.Now().Add(-time.Hour).Truncate(time.Hour)
	closed := open.Add(-5 * time.Hour)
	f.insert(closed, 1, 2)
	f.insert(open.Add(time.Minute), 10, 20)
	f.connect("windows.ms", "3600000", "windows.sum.column", "n")

	// markers returns those that count any rows.
	markers := func() (described []string) {
		for _, r := range f.records(f.name, f.table+".windows") {
			var marker struct {
				Start          time.Time
				Revision, Rows int
				Sum            json.Number
				Partial        bool
			}
			check(f.t, json.Unmarshal(r.Value, &marker))
			if marker.Rows > 0 && !marker.Start.After(open) {
				described = append(described, fmt.Sprintf("%v: revision %d, %d rows, sum %s, partial %t",
					marker.Start.Sub(closed), marker.Revision, marker.Rows, marker.Sum, marker.Partial))
			}
		}
		return described
	}
	awaitMarkers := func(count int) {
		testrig.Eventually(f.t, fmt.Sprint(count, " markers"), func() bool { return len(markers()) >= count })
	}
	return story{
		before: func() {
			f.expect(1, 2, 10, 20)
			awaitMarkers(1)
		},
		during: func() { f.insert(open, 30) },
		after: func() {
			f.expect(1, 2, 10, 20, 30)
			// A server that is not known to be a primary needs a newer row to close the window.
			f.put(f.name, "late.lookback.ms", "1")
			f.insert(time.Now().Add(time.Second), 40)
			awaitMarkers(2)
			equal(f.t, "the markers", markers(), []string{
				"0s: revision 0, 2 rows, sum 3, partial false",
				"5h0m0s: revision 0, 3 rows, sum 60, partial false",
			})
		},
	}
}

func unfinishedResync(s *site) story {
	const rows = 400
	f := newFeed(s, "resync", "PRIMARY KEY", ", wide "+s.engine.wide)
	var once, twice []int
	for n := 1; n <= rows; n++ {
		once = append(once, n)
		twice = append(twice, n, n)
	}
	f.insert(time.Now().Add(-time.Minute), once...)
	f.connect()
	resync := func(state string) func(progress.Table) bool {
		return func(t progress.Table) bool { return len(t.Resyncs) == 1 && t.Resyncs[0].State == state }
	}
	var id string
	return story{
		before: func() {
			f.expect(once...)
			// A value that cannot be sent holds the resync after its first pages.
			f.exec("UPDATE %s SET wide = %s WHERE n = 300", f.table, s.engine.tooWide)
			s.worker.Call(f.t, http.StatusAccepted, "POST", "/connectors/"+f.name+"/resync", nil)
			stalled := f.awaitTable("a stalled resync", resync("STALLED")).Resyncs[0]
			if id = stalled.ID; stalled.Rows == 0 {
				f.t.Fatal("the resync has stalled before its first row, and so has no position to keep")
			}
		},
		during: func() { f.exec("UPDATE %s SET wide = NULL", f.table) },
		after: func() {
			equal(f.t, "the resync's id", f.awaitTable("the end of the resync", resync("DONE")).Resyncs[0].ID, id)
			f.expect(twice...)
		},
	}
}

// haltedColumns changes a table while no worker runs, which only the stored columns can show.
func haltedColumns(s *site) story {
	f := newFeed(s, "halt", "PRIMARY KEY", ", price DECIMAL(6,2), note VARCHAR(10), small SMALLINT")
	at := time.Now().Add(-time.Minute)
	f.insert(at, 1)
	f.connect("schema.change.policy", "halt")
	halted := regexp.MustCompile(`: column added \([^;]*\) is new, and .* add (\w+) to schema.change.accept`)
	return story{
		before: func() { f.expect(1) },
		during: func() {
			f.exec("ALTER TABLE %s ADD COLUMN added INT", f.table)
			f.insert(at, 2)
		},
		after: func() {
			failure := f.awaitTable("the halt", func(t progress.Table) bool { return t.State == "FAILED" }).Error
			token := halted.FindStringSubmatch(": " + failure)
			if token == nil || strings.Count(failure, "column ") != 1 {
				f.t.Fatalf("the error does not give the one change and its token: %s", failure)
			}
			equal(f.t, "the rows of a halted table", f.sent(), []int{1})
			f.put(f.name, "schema.change.accept", token[1])
			testrig.Eventually(f.t, "the halted table to go on", func() bool { return len(f.sent()) > 1 })
			f.expect(1, 2)
		},
	}
}
