package late

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMySQLReplicas(t *testing.T) {
	t.Parallel()
	testReplicas(t, mySQL, testrig.StartMySQL(t))
}

func TestPostgresStandbys(t *testing.T) {
	t.Parallel()
	testReplicas(t, postgres, testrig.StartPostgres(t))
}

// replicated is a database on a primary, and two replicas of it.
type replicated struct {
	database
	a, b *testrig.Replica
}

func testReplicas(t *testing.T, e engine, primary *testrig.DatabaseServer) {
	db := replicated{database: database{primary.NewDatabase(t), e}}
	db.a, db.b = primary.StartReplica(t), primary.StartReplica(t)
	w := startStandalone(t, shortLookback...)
	t.Run("a stall of several lookbacks loses no row", func(t *testing.T) { testStall(t, w, db) })
	t.Run("unequal lag behind one address loses no row and revives no older state", func(t *testing.T) { testUnequalLag(t, w, db) })
	t.Run("a pooler over the primary and a stalled replica loses no row", func(t *testing.T) { testPoolerLosesNoRow(t, w, db) })
	t.Run("a pooler over the primary and a stalled replica deletes no live row", func(t *testing.T) { testPoolerDeletesNoLiveRow(t, db) })
}

func testStall(t *testing.T, w worker, db replicated) {
	x, now := db.events(t, db.fine), time.Now()
	commit := x.delay(t, x.insertion("slow", at(now)))
	x.insert(t, "prompt", at(now.Add(short/2)))
	db.a.CatchUp(t)
	db.a.Stall(t)
	commit()

	url := db.a.Database(t, db.Database).URL()
	pairs := []pair{w.pair(t, x, "connection.url", url), w.pair(t, x, "connection.url", url, "mode", "incrementing")}
	for _, p := range pairs {
		p.await(t, "prompt")
	}
	punctual := x.addFor(t, several, func(string) {})
	for _, p := range pairs {
		table := p.careful.poll(t)
		wantText(t, "the guarantee", table.Guarantee, "not known to be a primary")
		wantText(t, "what holds the tidemark", table.HeldBy, "replica")
	}
	db.a.Resume(t)
	for _, p := range pairs {
		p.want(t, "slow", append(punctual, "prompt")...)
	}
}

func testUnequalLag(t *testing.T, w worker, db replicated) {
	x, now := db.events(t, db.fine), time.Now()
	x.insert(t, "older, by its stamp", at(now))
	x.insert(t, "older, by its content", at(now))
	db.b.CatchUp(t)
	db.b.Stall(t)
	commit := x.delay(t, x.insertion("slow", at(now.Add(short/4))))
	x.Exec(t, fmt.Sprintf("UPDATE %s SET note = 'restamped', ts = %s WHERE id = 1", x.table, at(now.Add(short/2))))
	x.Exec(t, fmt.Sprintf("UPDATE %s SET note = 'changed' WHERE id = 2", x.table))
	db.a.CatchUp(t)
	db.a.Stall(t)
	commit()

	proxy := testrig.StartProxy(t, db.a.Address())
	p := w.pair(t, x, "connection.url", db.Via(proxy).URL(), "late.changes", "true")
	p.await(t, "restamped")

	proxy.Switch(t, db.b.Address()) // It is behind, and shows both older states.
	punctual := x.addFor(t, several, func(string) { p.poll(t) })
	p.careful.want(t, "restamped", "changed")

	db.b.Resume(t) // Now it is ahead.
	p.await(t, punctual[len(punctual)-1])
	proxy.Switch(t, db.a.Address())
	p.poll(t)
	p.poll(t)
	db.a.Resume(t)
	x.add(t, "last")
	p.want(t, "slow", slices.Concat(punctual, []string{"restamped", "changed", "last"})...)
}
