package query

import (
	"cmp"
	"time"
)

// Tempo is the clock by which a table's occasional looks fall due, such as those at the catalog. It stands still
// while a mirror's table waits for its share of the database. Otherwise a late poll would come with all the
// looks, cost more, and make the next one later still.
type Tempo struct {
	// stood is how long it has stood before. stopped is zero while it runs.
	stood   time.Duration
	stopped time.Time
}

// Stop holds it until resume is called.
func (t *Tempo) Stop() (resume func()) {
	t.stopped = time.Now()
	return func() {
		t.stood += time.Since(t.stopped)
		t.stopped = time.Time{}
	}
}

// Now may be compared only with other readings of the same Tempo.
func (t *Tempo) Now() time.Time { return cmp.Or(t.stopped, time.Now()).Add(-t.stood) }

// Since returns how far it has gone on since a reading.
func (t *Tempo) Since(reading time.Time) time.Duration { return t.Now().Sub(reading) }
