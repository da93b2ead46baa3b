package query

import "time"

// Tempo is the clock by which a table's occasional looks fall due, such as those at the catalog. It stands still
// while a mirror's table waits for its share of the database. Otherwise a late poll would come with all the
// looks, cost more, and make the next one later still.
type Tempo struct{ held time.Duration }

// Hold leaves out some time that has passed.
func (t *Tempo) Hold(d time.Duration) { t.held += d }

// Now may be compared only with other readings of the same Tempo.
func (t *Tempo) Now() time.Time { return time.Now().Add(-t.held) }

// Since returns how far it has gone on since a reading.
func (t *Tempo) Since(reading time.Time) time.Duration { return t.Now().Sub(reading) }
