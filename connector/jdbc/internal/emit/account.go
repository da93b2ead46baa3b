package emit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// Account is a table's rows that are left out, as a part of its State.
type Account struct {
	leftout.Rows
	state    *State
	settings *settings.Connector
	unsaved  bool
	// dropper is set if the poller drops late rows, of which counted are in the account. The ledger does not
	// hear of those, so a sweep drops and counts each once more.
	dropper *poll.Poller
	counted int64
}

// followsRows reports whether a row may be skipped, or be one that was left out.
func (a *Account) followsRows() bool { return a.settings.Tolerant || a.remembersRows() }

func (a *Account) remembersRows() bool { return len(a.Skipped)+len(a.Waiting) > 0 }

func (a *Account) forget(identity uint64) {
	a.Sent(identity)
	a.StopWaiting(identity)
}

// Store has the account go out with the next checkpoint.
func (a *Account) Store() {
	if a.dropper != nil {
		late := a.dropper.Status().Late.Rows
		a.Drop(late - a.counted)
		a.counted = late
	}
	a.unsaved = a.Changed() || a.unsaved
	// Without a lookback an offset is exactly Java's, and names no state, until a row is lost for good.
	staysJavas := a.settings.Late.Lookback == 0 && a.OnlyWatches() && !a.state.Has(partLeftOut)
	if a.unsaved && !staysJavas {
		Store(a.state, partLeftOut, &a.Rows)
		a.unsaved = false
	}
}

// EndPass settles the account after a way through the whole table. pass is nil if its beginning was not seen.
func (a *Account) EndPass(pass *leftout.Pass, reach leftout.Reach) {
	if pass != nil {
		a.End(pass, reach)
		a.Store()
	}
}

// describe returns the sentences for Progress.LeftOut.
func (a *Account) describe(t *table.Table) (sentences []string) {
	bulk := t.Settings.Mode == settings.Bulk
	if skipped := a.Count(); skipped > 0 {
		remedy := "run tidemark resync"
		if swept := !bulk && t.Settings.Repair.Interval > 0; swept || bulk && !t.Settings.Method.Keyless {
			remedy = "they are sent automatically"
		}
		sentences = append(sentences, fmt.Sprintf("%d rows were skipped under errors.tolerance=all; fix the cause, which is in the worker's log, and then %s", skipped, remedy))
	}
	if !bulk {
		for _, cause := range slices.Sorted(maps.Keys(a.Passed)) {
			sentences = append(sentences, describeCause(cause)+"; "+t.ResyncRemedy())
		}
	}
	if a.Dropped > 0 {
		sentences = append(sentences, fmt.Sprintf("late rows were dropped under late.policy=drop, %d time(s); tidemark resync of the whole table sends them", a.Dropped))
	}
	return sentences
}

func describeCause(cause leftout.Cause) string {
	switch cause {
	case leftout.Policy:
		return "row-level security has changed, and rows that it hid may lie behind the cursor"
	case leftout.Limit:
		return "rows that the query's own LIMIT or OFFSET held back may lie behind the cursor"
	}
	return "rows that were left out earlier may now lie behind the cursor; they could not be tracked, because they were too many or had no key"
}
