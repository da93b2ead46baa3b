package jobtest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/outlet"
)

// ledger implements outlet.Index, by the rules that outlet.Reason gives.
type ledger struct {
	entries map[string]entry
	ranges  map[string]outlet.Range
	notes   outlet.Notes
}

type entry struct {
	text, source string
	stamp        int64
}

func (l *ledger) enter(rows outlet.Rows, row int, text string) (send bool) {
	// A row whose key cannot be searched for is told from others by its first column.
	source := rows.Origins[row].Source
	first, _, _ := strings.Cut(text, " ")
	key := cmp.Or(source, "?"+first)
	old, found := l.entries[key]
	switch {
	case !found && (rows.Reason == outlet.Seen || rows.Reason == outlet.Known):
		return false
	case rows.Reason == outlet.Seen:
		text = old.text
	}
	l.entries[key] = entry{text, source, cmp.Or(rows.Stamp, rows.PollStamp)}
	always := rows.Reason == outlet.Forced || rows.Reason == outlet.Reloaded || rows.Reason == outlet.Polled
	return always || text != old.text
}

func (l *ledger) remove(gone outlet.Leftover) bool {
	key := string(gone.Identity)
	if l.entries[key].stamp != gone.Stamp {
		return false
	}
	delete(l.entries, key)
	return true
}

func (l *ledger) Range(after string) (outlet.Range, bool, error) {
	r, found := l.ranges[after]
	return r, found, nil
}

func (l *ledger) PutRange(after string, r outlet.Range) error {
	l.ranges[after] = r
	return nil
}

func (l *ledger) RemoveRange(after string) error {
	delete(l.ranges, after)
	return nil
}

func (l *ledger) ForgetRanges() error {
	clear(l.ranges)
	return nil
}

func (l *ledger) Leftovers(from []byte, most int, live func(int64) bool) (found outlet.Leftovers, _ error) {
	for _, key := range slices.Sorted(maps.Keys(l.entries)) {
		switch stamp := l.entries[key].stamp; {
		case key < string(from):
			continue
		case len(found.Found) == most:
			found.Next = []byte(key)
			return found, nil
		case !live(stamp):
			found.Found = append(found.Found, outlet.Leftover{Identity: []byte(key), Source: l.entries[key].source, Stamp: stamp})
		}
		found.Rows++
	}
	return found, nil
}

func (*ledger) Sharers(context.Context) ([]string, error) { return nil, nil }
