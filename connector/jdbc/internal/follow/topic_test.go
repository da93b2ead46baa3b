package follow

import "time"

// entry is what a table's ledger has on a key.
type entry struct {
	value int
	// adopted is set if the value was entered without being sent.
	adopted bool
	// summed is the value that a sweep's checksum stands for. A tombstone by key leaves it as it is.
	summed int
}

// checkpoint is a table's stored state.
type checkpoint struct {
	Account
	// begun is set once the table has decided whether to adopt rows.
	begun bool
	// sweeping is set during a sweep, which has compared the keys below swept.
	sweeping bool
	swept    int
}

// delivery is a checkpoint, or else an entry of the ledger, which may come with a record.
type delivery struct {
	checkpoint *checkpoint
	key        int
	entry      entry
	record     bool
}

// topic is what outlives the process of one table's output. Deliveries reach it late, and in order.
type topic struct {
	// copy is the table as a consumer has it.
	copy   [keysPerTable]int
	ledger [keysPerTable]entry
	// trimmed marks the keys whose records retention had removed, until they have entries again.
	trimmed [keysPerTable]bool
	stored  checkpoint
	// placed is when a position was first stored.
	placed time.Time

	// underway holds the deliveries that have not been acknowledged, and acknowledged counts the others.
	underway     []delivery
	acknowledged int
	// downUntil is when acknowledgements resume.
	downUntil time.Time
}

func (t *topic) send(d delivery) { t.underway = append(t.underway, d) }

// ticket returns a function that tells whether all that has been sent by now is stored.
func (t *topic) ticket() func() bool {
	sent := t.acknowledged + len(t.underway)
	return func() bool { return t.acknowledged >= sent }
}

// acknowledge stores the oldest delivery, and reports whether it was a checkpoint.
func (t *topic) acknowledge(now time.Time) (isCheckpoint bool) {
	d := t.underway[0]
	t.underway, t.acknowledged = t.underway[1:], t.acknowledged+1
	if d.checkpoint == nil {
		t.enter(d)
		return false
	}
	if t.placed.IsZero() && !d.checkpoint.Position.IsZero() {
		t.placed = now
	}
	t.stored = *d.checkpoint
	return true
}

func (t *topic) enter(d delivery) {
	t.ledger[d.key] = d.entry
	if d.record {
		t.copy[d.key] = d.entry.value
	}
	if d.record || d.entry.value != absent {
		t.trimmed[d.key] = false
	}
}

// abandon follows a crash. The first deliveries under way have arrived, but not their checkpoints.
func (t *topic) abandon(arrived int) {
	for _, d := range t.underway[:arrived] {
		if d.checkpoint == nil {
			t.enter(d)
		}
	}
	t.underway = nil
}
