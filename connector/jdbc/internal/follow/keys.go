package follow

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// Key is one that the log has named. Deleted is set if any of its changes left no row with it.
type Key struct {
	Text    string
	Deleted bool
}

// weight is about what a key takes in a pack.
func (k Key) weight() int { return len(k.Text) + 2 }

func (k Key) compare(other Key) int { return cmp.Compare(k.Text, other.Text) }

// mark is a position. All that had been logged by asOf lies before it. So does all that the catalog showed by watched.
type mark struct {
	position      dialect.LogPosition
	asOf, watched time.Time
}

// pack is some keys in order, in little room. The more keys a round holds, the closer together lie the rows of
// one statement, in the table and in the ledger.
type pack struct {
	first Key
	rest  wire.Reader
}

// newPack sorts at least one key.
func newPack(keys []Key) *pack {
	slices.SortFunc(keys, Key.compare)
	data := make([]byte, 0, weightOf(keys))
	for _, k := range keys[1:] {
		data = wire.AppendBytes(data, []byte(k.Text))
		data = wire.AppendBool(data, k.Deleted)
	}
	return &pack{first: keys[0], rest: wire.Reader{Data: data}}
}

// advance drops the first key, and reports whether there is another.
func (p *pack) advance() bool {
	if !p.rest.More() {
		return false
	}
	p.first = Key{Text: string(p.rest.Bytes()), Deleted: p.rest.Bool()}
	return true
}

func (p *pack) unpack() []Key {
	keys := []Key{p.first}
	for p.advance() {
		keys = append(keys, p.first)
	}
	return keys
}

func (p *pack) compare(other *pack) int { return p.first.compare(other.first) }

// pending is the keys of a table that have yet to be fetched. Those that come while a round is being fetched wait
// for the next, even if they are in it, since their rows may have been read already.
type pending struct {
	// A round is front, which has each key once, and then round, whose packs are in the order of their first keys.
	front       []Key
	round, next []*pack
	// end is what the round's last key completes.
	end           mark
	count, weight int
}

func (p *pending) add(keys []Key) {
	p.count += len(keys)
	p.weight += weightOf(keys)
	// A pack for each of a trickle of changes would take far more room than its keys.
	const smallPack = 2 << 10
	if last := len(p.next) - 1; last >= 0 && len(p.next[last].rest.Data) < smallPack {
		keys = append(p.next[last].unpack(), keys...)
		p.next = p.next[:last]
	}
	p.next = append(p.next, newPack(keys))
}

func weightOf(keys []Key) (weight int) {
	for _, k := range keys {
		weight += k.weight()
	}
	return weight
}

func (p *pending) inRound() bool { return len(p.front)+len(p.round) > 0 }

// beginRound takes all keys, which the log had named through a mark.
func (p *pending) beginRound(through mark) {
	p.round, p.next, p.end = p.next, nil, through
	slices.SortFunc(p.round, (*pack).compare)
}

// first returns the lowest keys of the round.
func (p *pending) first(most int) []Key {
	for len(p.front) < most && len(p.round) > 0 {
		k := p.pop()
		for len(p.round) > 0 && p.round[0].first.Text == k.Text {
			k.Deleted = p.pop().Deleted || k.Deleted
			p.count--
			p.weight -= k.weight()
		}
		p.front = append(p.front, k)
	}
	return p.front[:min(most, len(p.front))]
}

// pop takes the lowest key out of the round's packs.
func (p *pending) pop() Key {
	lowest := p.round[0]
	k := lowest.first
	if !lowest.advance() {
		p.round = slices.Delete(p.round, 0, 1)
		return k
	}
	place, _ := slices.BinarySearchFunc(p.round[1:], lowest, (*pack).compare)
	copy(p.round, p.round[1:place+1])
	p.round[place] = lowest
	return k
}

// remove takes away some that first has returned.
func (p *pending) remove(count int) {
	p.count -= count
	p.weight -= weightOf(p.front[:count])
	if p.front = p.front[count:]; len(p.front) == 0 {
		p.front = nil
	}
}
