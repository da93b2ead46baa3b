package late

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// pooledURL leads through a pooler to the primary and, more often, to replica a.
func (db replicated) pooledURL(t *testing.T) string {
	t.Helper()
	url := db.StartPooler(t, db.Address(), db.a.Address(), db.a.Address()).URL()
	if db.name == mySQL.name {
		url += "?sslMode=DISABLED"
	}
	return url
}

// testPoolerLosesNoRow has late rows that only the primary shows. A window that is closed on the
// primary's word, but checked on the replica, loses them.
func testPoolerLosesNoRow(t *testing.T, w worker, db replicated) {
	db.grantSight(t)
	x := db.events(t, db.fine)
	x.add(t, "first")
	db.a.CatchUp(t)
	db.a.Stall(t)
	defer db.a.Resume(t)
	url := db.pooledURL(t)
	// With polls this far apart, a late row's first check is also its last.
	tight := []string{"connection.url", url, "late.lookback.ms", "50"}
	readers := []*reader{w.read(t, x.settings(tight...)), w.read(t, x.settings(tight...).With("mode", "incrementing"))}
	notes := []string{"first"}
	for round := range 8 {
		slow, prompt := fmt.Sprint("slow ", round), fmt.Sprint("prompt ", round)
		commit := x.delay(t, x.insertion(slow, x.now))
		x.add(t, prompt)
		for _, r := range readers {
			r.await(t, prompt)
		}
		commit()
		notes = append(notes, slow, prompt)
	}
	for _, r := range readers {
		r.await(t, "slow 7")
		r.want(t, notes...)
	}
}

func testPoolerDeletesNoLiveRow(t *testing.T, db replicated) {
	db.grantSight(t)
	x := db.events(t, db.fine)
	x.add(t, "doomed")
	db.a.CatchUp(t)
	db.a.Stall(t)
	defer db.a.Resume(t)
	x.insert(t, "only on the primary", at(time.Now()))
	r := startDistributed(t).read(t, x.settings("connection.url", db.pooledURL(t), "message.key", "primary", "deletes", "tombstone",
		"reconcile.interval.ms", "1", "reconcile.max.load.percent", "100"))
	r.topic.Await(t, 2)
	x.Exec(t, "DELETE FROM "+x.table+" WHERE id = 1")
	r.awaitTable(t, "many sweeps", func(p progress.Table) bool {
		return p.Sweep != nil && (p.Sweep.Completed > 15 || p.Sweep.Total.Deleted > 1)
	})
	testrig.Eventually(t, "the deleted row's tombstone", func() bool { return len(r.topic.Records(t)) > 2 })
	var tombstones []string
	for _, record := range r.topic.Records(t) {
		if record.Value == nil {
			tombstones = append(tombstones, string(record.Key))
		}
	}
	if got := strings.Join(tombstones, " "); got != `{"id":1}` {
		t.Errorf("the tombstones are %s, want one for row 1", got)
	}
}
