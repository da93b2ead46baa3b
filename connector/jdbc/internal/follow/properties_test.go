package follow

import (
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const firstCause = "it has begun to follow the log"

func owes(a Account) bool { return !a.Owed.IsZero() || !a.Paying.IsZero() }

// checkGone holds that a key that has been live throughout is neither named as deleted nor given a tombstone.
func (w *world) checkGone(t *table, key int) {
	if !t.relation.rows[key].wasAbsent {
		w.failf("%s took key %d for deleted, which has been live throughout", t.relation.name.Name, key)
	}
}

// checkStored holds that a stored account without a debt has every change before its position in the copy.
// Once that position is the log's end, the copy therefore equals the table.
func (w *world) checkStored(t *table) {
	a, j := t.topic.stored.Account, w.server.journal
	w.checkDebts(t, a)
	if owes(a) || !j.owns(a.Position) || a.Signature != t.relation.signature {
		return
	}
	for key, row := range t.relation.rows {
		if row.through <= j.entriesBefore(a.Position) {
			w.checkCopy(t, key, row.logged)
		}
	}
}

func (w *world) checkCopy(t *table, key, want int) {
	// Only the log can tell of the deletion of a row that the ledger has never had.
	unknowable := w.trouble == losses && want == absent && t.topic.trimmed[key]
	if got := t.topic.copy[key]; got != want && !unknowable {
		w.failf("%s has stored %v without a debt, but key %d is %d in the copy and %d in the table",
			t.relation.name.Name, t.topic.stored.Position, key, got, want)
	}
}

// checkDebts holds that a table owes only its first sweep, unless something has been lost.
func (w *world) checkDebts(t *table, a Account) {
	for _, debt := range []Debt{a.Owed, a.Paying} {
		for _, cause := range debt.Causes {
			w.note(cause)
			isFirst := cause == firstCause && (t.topic.placed.IsZero() || !debt.Since.After(t.topic.placed))
			if !isFirst && w.trouble != losses {
				w.failf("%s owes a sweep though nothing was lost: %s", t.relation.name.Name, cause)
			}
		}
	}
	if a.Adoption.Stage != "" {
		w.note(string(a.Adoption.Stage))
	}
}

// checkConfirmed holds that the server is to keep what a table would need after a crash. That need not be so for
// a table that has a debt yet to store, or has stored no position for the time of Limits.Lapse.
func (w *world) checkConfirmed(c *connection, p dialect.LogPosition) {
	j := c.journal
	if j.entriesBefore(p) > c.reached {
		w.failf("%v was confirmed before it was read", p)
	}
	for _, t := range w.tables {
		stored := t.topic.stored.Position
		if t.dropped || j.lacks(stored) != "" || stored.Compare(p) >= 0 {
			continue
		}
		debtUnderway := slices.ContainsFunc(t.topic.underway, func(d delivery) bool {
			return d.checkpoint != nil && owes(d.checkpoint.Account)
		})
		switch {
		case w.hasLapsed(t, j):
			w.note("a table's hold on the log lapsed")
		case !debtUnderway && !owes(t.member.Status().Account):
			w.failf("%v was confirmed, but %s has stored only %v and owes nothing", p, t.relation.name.Name, stored)
		}
	}
}

// hasLapsed reports whether the log has had more than a table is known to have stored for the time of Limits.Lapse.
func (w *world) hasLapsed(t *table, j *journal) bool {
	unstored := j.entries
	if j.owns(t.known) {
		unstored = unstored[j.entriesBefore(t.known):]
	}
	return len(unstored) > 0 && min(w.now.Sub(unstored[0].began), w.now.Sub(w.started)) > w.limits.Lapse
}

// checkPending holds that keys exceed their limit by one batch at most, and that the hub knows their weight.
func (w *world) checkPending() {
	weight := 0
	for _, t := range w.tables {
		if !t.dropped {
			weight += t.member.Status().Pending * keyWeight()
		}
	}
	if weight >= w.limits.Pending {
		w.note("the pending keys reached their limit")
	}
	if most := w.limits.Pending + w.limits.Batch; weight > most {
		w.failf("%d bytes of keys are pending, where %d are allowed", weight, most)
	}
	if counted := w.reader.Hub.weight; counted != weight {
		w.failf("%d bytes of keys are pending, but the hub counts %d", weight, counted)
	}
}

func keyWeight() int { return Key{Text: "k"}.weight() }

// unsettled says what has yet to happen after the last write, or returns "".
func (w *world) unsettled() string {
	j := w.server.journal
	if len(w.server.open) > 0 || w.crashing {
		return "a transaction or a crash is under way"
	}
	for _, t := range w.tables {
		stored := t.topic.stored
		switch {
		case !t.isRunning():
		case stored.Position != j.head() || stored.Signature != t.relation.signature:
			return t.relation.name.Name + " has not stored the log's end"
		case owes(stored.Account):
			return t.relation.name.Name + " owes a sweep"
		case stored.Adoption.Stage != "":
			return t.relation.name.Name + " has not ended its adoption"
		}
	}
	if j.slotted && j.kept < len(j.entries) {
		return "the log's end has not been confirmed"
	}
	return ""
}

// settle holds that every running table comes to the log's end, with a copy that equals it.
func (w *world) settle() {
	if !w.run(settleTime, func() bool { return w.unsettled() == "" }) {
		w.failf("%v after the last write, %s", settleTime, w.unsettled())
	}
	for _, t := range w.tables {
		for key, row := range t.relation.rows {
			if t.isRunning() {
				w.checkCopy(t, key, row.visible)
			}
		}
	}
}
