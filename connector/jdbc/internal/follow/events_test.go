package follow

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// isWritable keeps writes from a table that adopts rows until it has stored a position. Earlier changes are
// left to polls, which are not simulated.
func (t *table) isWritable() bool { return !t.adopts || !t.topic.placed.IsZero() }

// write begins a transaction on any tables. It may change one row several times.
func (w *world) write() {
	w.writeDue = w.now.Add(w.upTo(w.writeTime))
	tx := &transaction{}
	for range pick(w.rand, 0, 1, 1, 2, 4, w.largest) {
		t, key := pick(w.rand, w.tables...), w.rand.IntN(keysPerTable)
		if t.isWritable() && !t.relation.rows[key].locked {
			tx.changes = append(tx.changes, change{relation: t.relation, key: key, value: w.rand.IntN(values + 1)})
		}
	}
	w.begin(tx)
}

func (w *world) begin(tx *transaction) {
	delay := func() time.Duration {
		return w.upTo(pick(w.rand, time.Millisecond, time.Millisecond, 100*time.Millisecond, w.slowest))
	}
	tx.began = w.now
	tx.logAt = tx.began.Add(delay())
	tx.showAt = tx.logAt.Add(delay())
	w.server.begin(tx)
}

// callFails decides that of one call to the database.
func (w *world) callFails() bool { return w.troubled && w.oneIn(w.callsPerFailure) }

func (w *world) fault() {
	w.faultDue = w.now.Add(w.upTo(w.faultTime))
	t := pick(w.rand, w.tables...)
	if t.dropped {
		return
	}
	faults := []func(*table){w.crashSoon, w.cut, w.reopen, w.sweepUnasked, w.join}
	if w.trouble == losses {
		faults = append(faults, w.discardLog, w.corruptLog, w.replaceLog, w.truncate, w.alter, w.swap, w.republish, w.leave, w.stall, w.withholdAcks)
	}
	pick(w.rand, faults...)(t)
}

func (w *world) crashSoon(*table) { w.crashing = true }

func (w *world) cut(*table) {
	if w.connection != nil {
		w.connection.cut = true
	}
}

func (w *world) reopen(t *table) {
	w.tracef("%s is opened again", t.relation.name.Name)
	t.reopen()
}

func (w *world) sweepUnasked(t *table) { t.sweepWanted = true }

func (w *world) join(t *table) { t.unfit = false }

func (w *world) leave(t *table) {
	if t != w.tables[0] && w.oneIn(4) {
		w.tracef("%s is dropped", t.relation.name.Name)
		t.dropped = true
		t.member.Leave()
		return
	}
	w.tracef("%s is to leave the log", t.relation.name.Name)
	t.unfit = true
}

func (w *world) stall(t *table) {
	w.tracef("%s stalls", t.relation.name.Name)
	t.due = w.now.Add(w.upTo(2 * w.limits.Stall))
}

func (w *world) withholdAcks(t *table) {
	w.tracef("%s gets no acknowledgements", t.relation.name.Name)
	t.topic.downUntil = w.now.Add(w.upTo(2 * w.limits.Lapse))
}

// discardLog purges files, or advances or drops the slot.
func (w *world) discardLog(t *table) {
	j := w.server.journal
	j.kept += w.rand.IntN(len(j.entries) - j.kept + 1)
	if j.slotted {
		j.hasSlot = j.hasSlot && w.oneIn(2)
		w.cut(t)
	}
	w.tracef("the log is discarded before %v (slot: %t)", j.position(j.kept), j.hasSlot)
}

// corruptLog writes an entry that Lacks knows nothing of.
func (w *world) corruptLog(*table) {
	w.tracef("an unreadable entry is written")
	w.begin(&transaction{unreadable: true})
}

// replaceLog is a restore or a failover, either of which loses writes. After a failover, the old server may
// keep its connection.
func (w *world) replaceLog(t *table) {
	failover := w.oneIn(2)
	w.tracef("the log is replaced (failover: %t)", failover)
	w.server.replaceLog(failover)
	w.scramble(t)
	if !failover || w.oneIn(2) {
		w.cut(t)
	}
}

func (w *world) scramble(t *table) {
	if !t.isWritable() {
		return
	}
	for range keysPerTable / 3 {
		t.relation.overwrite(w.rand.IntN(keysPerTable), w.rand.IntN(values+1))
	}
}

func (w *world) truncate(t *table) {
	w.changeUnnamed(t, dialect.Miss{Cause: "the table was truncated", AddsNoRow: true}, func() int { return absent })
}

func (w *world) alter(t *table) {
	w.changeUnnamed(t, dialect.Miss{Cause: "a statement named the table"}, func() int { return w.rand.IntN(values + 1) })
}

func (w *world) changeUnnamed(t *table, miss dialect.Miss, value func() int) {
	if !t.isWritable() || t.relation.isLocked() {
		return
	}
	w.tracef("%s: %s", t.relation.name.Name, miss.Cause)
	tx := &transaction{miss: miss}
	for key := range keysPerTable {
		tx.changes = append(tx.changes, change{relation: t.relation, key: key, value: value()})
	}
	w.begin(tx)
}

// swap changes rows so that only the table's signature tells.
func (w *world) swap(t *table) {
	if !t.relation.isLocked() {
		w.tracef("%s is swapped for another", t.relation.name.Name)
		w.scramble(t)
		t.relation.signature++
	}
}

// republish takes a table out of the log, or puts it back.
func (w *world) republish(t *table) {
	r := t.relation
	r.unpublished = !r.unpublished
	r.signature++
	w.tracef("%s is published: %t", r.name.Name, !r.unpublished)
}

// calmDown ends the writes and the faults, and has every table follow the log.
func (w *world) calmDown() {
	w.tracef("writes and faults stop")
	w.writing, w.troubled = false, false
	for _, t := range w.tables {
		w.join(t)
		if t.relation.unpublished {
			w.republish(t)
		}
	}
}

// freezeOne may stop a table other than the first, which then neither fetches nor stores.
func (w *world) freezeOne() {
	if t := pick(w.rand, w.tables...); slices.Index(w.tables, t) > 0 && w.trouble == losses {
		w.tracef("%s freezes", t.relation.name.Name)
		t.frozen = true
	}
}
