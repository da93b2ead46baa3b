package late

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// overtake has a row commit after a later one has been sent.
func overtake(t *testing.T, w worker, x *table, more ...string) {
	t.Helper()
	x.add(t, "first")
	p := w.pair(t, x, more...)
	time.Sleep(2 * time.Millisecond)
	commit := x.delay(t, x.insertion("slow", x.now))
	x.add(t, "prompt")
	p.await(t, "prompt")
	commit()
	x.add(t, "last")
	p.want(t, "slow", "first", "prompt", "last")
	if late := p.careful.poll(t).Late; late.Rows != 1 {
		t.Errorf("%d rows were counted as late, want 1", late.Rows)
	}
}

func TestARowThatCommitsLateIsSentOnce(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		query := func(sql string) []string { return []string{"table.whitelist", "", "query", sql} }
		t.Run("timestamp+incrementing", func(t *testing.T) { overtake(t, w, db.events(t, db.fine)) })
		t.Run("timestamp", func(t *testing.T) { overtake(t, w, db.events(t, db.fine), "mode", "timestamp") })
		t.Run("no key", func(t *testing.T) {
			overtake(t, w, db.create(t, "ts "+db.fine+" NOT NULL, note VARCHAR(40)", ""), "mode", "timestamp")
		})
		t.Run("view", func(t *testing.T) {
			x := db.events(t, db.fine)
			db.Exec(t, "CREATE VIEW recent AS SELECT id, ts, note FROM "+x.table)
			overtake(t, w, x, "table.whitelist", "recent", "table.types", "VIEW", "validate.non.null", "false")
		})
		t.Run("join", func(t *testing.T) {
			x := db.events(t, db.fine)
			db.Exec(t, "CREATE TABLE parities (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO parities VALUES (0, 'even'), (1, 'odd')")
			overtake(t, w, x, query("SELECT e.id, e.ts, e.note, p.name FROM "+x.table+" e JOIN parities p ON p.id = e.id % 2")...)
		})
		t.Run("volatile column", func(t *testing.T) {
			x := db.events(t, db.fine)
			overtake(t, w, x, append(query("SELECT ts, note, "+db.now+" AS seen FROM "+x.table), "mode", "timestamp", "late.changes", "true")...)
		})
	})
}

func TestIDsThatCommitOutOfOrderAreSentOnce(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) { overtake(t, w, db.events(t, db.fine), "mode", "incrementing") })
}

func TestARowFromAWriterWhoseClockIsBehindIsSentOnce(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x, now := db.events(t, db.fine), time.Now()
		x.insert(t, "prompt", at(now))
		p := w.pair(t, x)
		p.await(t, "prompt")
		x.insert(t, "behind", at(now.Add(-20*time.Second)))
		x.add(t, "last")
		p.want(t, "behind", "prompt", "last")
	})
}

func TestASecondUpdateWithinOneTickIsSentOnce(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x, now := db.events(t, db.coarse), time.Now()
		update := func(note string) string {
			return fmt.Sprintf("UPDATE %s SET ts = %s, note = '%s' WHERE id = 1", x.table, second(now), note)
		}
		x.insert(t, "created", second(now.Add(-2*time.Second)))
		p, unasked := w.pair(t, x, "late.changes", "true"), w.read(t, x.settings())
		p.await(t, "created")
		unasked.await(t, "created")
		x.Exec(t, update("updated"))
		commit := x.delay(t, update("updated again"))
		p.await(t, "updated")
		unasked.await(t, "updated")
		commit()
		p.want(t, "updated again", "created", "updated")
		unasked.want(t, "created", "updated")
	})
}

func TestALateTwinOfAKeylessRowIsSentOnce(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x, stamp := db.create(t, "ts "+db.coarse+" NOT NULL, note VARCHAR(40)", "ts"), second(time.Now())
		x.insert(t, "twin", stamp)
		x.insert(t, "other", stamp)
		commit := x.delay(t, x.insertion("twin", stamp))
		p := w.pair(t, x, "mode", "timestamp")
		p.await(t, "twin")
		commit()
		p.want(t, "twin", "twin", "other")
	})
}

func TestAnOpenTransactionHoldsTheWindowAndIsNamedWhileNewRowsGoOn(t *testing.T) {
	t.Parallel()
	w := startStandalone(t, shortLookback...)
	onEach(t, servers, func(t *testing.T, db database) {
		db.grantSight(t)
		x := db.events(t, db.fine)
		x.add(t, "first")
		pairs := []pair{w.pair(t, x), w.pair(t, x, "mode", "incrementing")}
		for _, p := range pairs {
			p.await(t, "first")
		}
		tx := db.transaction(t)
		var holder string
		check(t, tx.QueryRow(db.session).Scan(&holder))
		_, err := tx.Exec(x.insertion("slow", db.now))
		check(t, err)
		punctual := x.addFor(t, several, func(note string) {
			for _, p := range pairs {
				p.await(t, note)
			}
		})
		for _, p := range pairs {
			table := p.careful.awaitTable(t, "progress to name "+holder, func(p progress.Table) bool { return strings.HasPrefix(p.HeldBy, holder+",") })
			wantText(t, "the guarantee", table.Guarantee, "while their transaction is open")
		}
		check(t, tx.Commit())
		for _, p := range pairs {
			if table := p.careful.awaitClosed(t); table.HeldBy != "" {
				t.Errorf("a closed window is held by %s", table.HeldBy)
			}
			p.want(t, "slow", append(punctual, "first")...)
		}
	})
}

func TestALongReportDoesNotHoldTheTidemark(t *testing.T) {
	t.Parallel()
	w := startStandalone(t, shortLookback...)
	onEach(t, servers, func(t *testing.T, db database) {
		db.grantSight(t)
		x := db.events(t, db.fine)
		x.add(t, "first")
		report := db.transaction(t)
		var rows int
		check(t, report.QueryRow("SELECT COUNT(*) FROM "+x.table).Scan(&rows))
		r := w.read(t, x.settings())
		x.add(t, "second")
		r.await(t, "second")
		r.awaitClosed(t)
		check(t, report.Commit())
		r.want(t, "first", "second")
	})
}

// autumnZone writes a zone file named Autumn, whose clocks go back from UTC+1 to UTC at a moment, and returns its folder.
func autumnZone(t *testing.T, change time.Time) string {
	t.Helper()
	file := append([]byte("TZif"), make([]byte, 16)...)
	// There are no indicators or leap seconds, one change, two offsets, and four bytes of names.
	for _, n := range []uint32{0, 0, 0, 1, 2, 4, uint32(change.Unix())} {
		file = binary.BigEndian.AppendUint32(file, n)
	}
	file = append(binary.BigEndian.AppendUint32(append(file, 1), 3600), 1, 0)
	file = append(binary.BigEndian.AppendUint32(file, 0), 0, 2)
	return filepath.Dir(harness.WriteFile(t, "Autumn", string(file)+"S\x00W\x00"))
}

func TestTheRepeatedHourOfAutumnLosesNoRow(t *testing.T) {
	t.Parallel()
	// The clocks went back ten minutes ago, so the servers' own are in the hour's second pass.
	change := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	w := worker{harness.NewWorker(t, standalone(t).With(shortLookback...)), testrig.Kafka(t)}
	w.Env = []string{"ZONEINFO=" + autumnZone(t, change)}
	w.Start(t)
	onEach(t, engines, func(t *testing.T, db database) {
		db.grantSight(t)
		x := db.events(t, db.fine)
		x.insert(t, "before", at(change.Add(-30*time.Minute)))
		x.insert(t, "summer", at(change.Add(50*time.Minute)))
		// The negative delay brings the cursor to where the first pass left it, ahead of the clock.
		p := w.pair(t, x, "db.timezone", "Autumn", "timestamp.delay.interval.ms", "-3600000")
		p.await(t, "summer")
		time.Sleep(several) // Anywhere else, the window would close meanwhile.
		p.poll(t)
		x.add(t, "winter")
		p.careful.await(t, "winter")
		x.insert(t, "after", at(change.Add(65*time.Minute)))
		p.await(t, "after")
		p.careful.awaitClosed(t)
		p.want(t, "winter", "before", "summer", "after")
	})
}

func TestARowFarInTheFutureMovesNeitherPosition(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.insert(t, "future", at(time.Now().AddDate(50, 0, 0)))
		x.insert(t, "history", at(time.Now().Add(-time.Hour)))
		commit := x.delay(t, x.insertion("slow", db.now))
		x.add(t, "prompt")
		r := w.read(t, x.settings())
		r.await(t, "prompt")
		table := r.poll(t)
		for _, position := range []string{strings.Fields(table.Cursor)[0], table.Tidemark} {
			if moment, err := time.Parse(time.RFC3339, position); position != "" && (err != nil || moment.After(time.Now())) {
				t.Errorf("a position is at %s", position)
			}
		}
		wantText(t, "the warnings", warnings(table), "lies in the future")
		commit()
		x.add(t, "last")
		r.want(t, "history", "slow", "prompt", "last")
	})
}
