package task

import "github.com/tidemark/tidemark/runtime/internal/journal"

// commit is what is to be stored for the records acknowledged so far. The ledger goes first.
type commit struct {
	journal.Commit
	ledger []*chunk
}

// collect takes the storable checkpoints and entries from the streams. It returns nil if there are none.
func (r *run) collect() *commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &commit{ledger: r.ledger.due}
	r.ledger.due = nil
	for _, s := range r.streams {
		r.collectHistory(s, c)
		if s.collected = s.landed; s.acknowledged != nil {
			s.journal.Add(&c.Commit, *s.acknowledged)
			s.acknowledged = nil
		}
	}
	if len(c.Offsets)+len(c.State)+len(c.ledger) == 0 {
		return nil
	}
	return c
}

// noteSaved tells the streams that all that was collected has been stored.
func (r *run) noteSaved() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		s.saved = s.collected
	}
}
