package follow

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Key is one that the log has named. Deleted is set if any of its changes left no row with it.
type Key struct {
	Text    string
	Deleted bool
}

// weight is about what a key takes while it is pending.
func (k Key) weight() int { return len(k.Text) + 56 }

// mark is a position. All that had been logged by asOf lies before it. So does all that the catalog showed by watched.
type mark struct {
	position      dialect.LogPosition
	asOf, watched time.Time
}

// pending is the keys of a table that have yet to be fetched. Those that come while a round is being fetched wait
// for the next, even if they are in it, since their rows may have been read already.
type pending struct {
	round, next []Key
	// end is what the round's last key completes.
	end    mark
	weight int
}

func (p *pending) add(keys []Key) {
	p.next = append(p.next, keys...)
	p.weight += weightOf(keys)
}

func weightOf(keys []Key) (weight int) {
	for _, k := range keys {
		weight += k.weight()
	}
	return weight
}

// beginRound takes all keys, which the log had named through a mark. They are sorted, so that one statement's rows lie close together.
func (p *pending) beginRound(through mark) {
	slices.SortFunc(p.next, func(a, b Key) int { return cmp.Compare(a.Text, b.Text) })
	distinct := p.next[:0]
	for _, k := range p.next {
		if last := len(distinct) - 1; last >= 0 && distinct[last].Text == k.Text {
			distinct[last].Deleted = distinct[last].Deleted || k.Deleted
		} else {
			distinct = append(distinct, k)
		}
	}
	*p = pending{round: distinct, end: through, weight: weightOf(distinct)}
}

// remove takes some from the front of the round.
func (p *pending) remove(count int) {
	p.weight -= weightOf(p.round[:count])
	if p.round = p.round[count:]; len(p.round) == 0 {
		p.round = nil
	}
}

func (p *pending) count() int { return len(p.round) + len(p.next) }
