package handover

import (
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/outlet"
)

// evidence is what the topic and the table show of the rows behind an offset.
type evidence struct {
	byID   bool
	cursor poll.Cursor
	// floor is the lowest that the window may reach. isGiven is set if it came with the offset, as its tidemark.
	floor   int64
	isGiven bool
	// startsNow is set if the rows before some unknown time were not wanted.
	startsNow bool

	tail outlet.Tail
	// isExact is set if an identity stands for one state of one row.
	isExact bool
	// numbers holds what a record of the cursor's own row may have for its Number.
	numbers []int64
	// rows is in falling order.
	rows []row
}

// row is one of the table. Its trace is zero if it gives no record; a poll then drops it again, or names its fault.
type row struct {
	poll.Inherited
	trace outlet.Trace
}

// span returns the rows that have to be compared with the records.
func (e *evidence) span() (_ poll.Span, needed bool) {
	if !e.byID {
		return poll.Span{Above: e.floor, Through: e.cursor.Major}, e.floor < e.cursor.Major
	}
	ids := e.ids()
	return poll.Span{Above: max(ids[0]-1, e.floor), Through: e.cursor.Major}, len(ids) > 1 && (e.isGiven || e.hasCursorsRecord())
}

// inheritance returns nil for an offset that no record bears out. Somebody may have set it, to pass over rows.
func (e *evidence) inheritance() *poll.Inheritance {
	switch {
	case !e.byID:
		return e.byTime()
	case e.isGiven:
		return gapsAbove(e.floor, e.sentIDs())
	case e.hasCursorsRecord():
		return gapsAbove(e.lowestID(), e.sentIDs())
	}
	return nil
}

func (e *evidence) hasCursorsRecord() bool {
	return slices.ContainsFunc(e.tail.Records, func(r outlet.Trace) bool { return r.IsNumbered && slices.Contains(e.numbers, r.Number) })
}

func (e *evidence) byTime() *poll.Inheritance {
	in := &poll.Inheritance{Floor: e.floor}
	isBorneOut, lowestSent := e.isGiven || e.hasCursorsRecord(), e.cursor.Major
	for i, found := range e.match() {
		r := e.rows[i]
		if found {
			isBorneOut, lowestSent = isBorneOut || r.Cursor == e.cursor, r.Major
			in.Sent = append(in.Sent, r.Inherited)
		}
	}
	if !isBorneOut {
		return nil
	}
	// Of the rows below, the records say nothing. A tidemark that was given has them sent again, rather than lost.
	if !e.isGiven && (e.tail.Cut || e.startsNow) {
		in.Floor = lowestSent
	}
	if !e.isGiven && len(e.rows) >= mostRows {
		in.Floor = max(in.Floor, e.rows[len(e.rows)-1].Major)
	}
	slices.Reverse(in.Sent)
	return in
}

// match reports for each row whether it has a record. No record stands for two rows.
func (e *evidence) match() []bool {
	found := make([]bool, len(e.rows))
	pair := func(mark func(outlet.Trace) uint64) {
		records := make(map[uint64]int32, len(e.tail.Records))
		for _, r := range e.tail.Records {
			records[mark(r)]++
		}
		for i, r := range e.rows {
			if m := mark(r.trace); r.trace != (outlet.Trace{}) && records[m] > 0 {
				records[m]--
				found[i] = true
			}
		}
	}
	if !e.isExact {
		pair(func(t outlet.Trace) uint64 { return t.Identity ^ t.Content<<1 })
	}
	// Contents cannot be compared if the other worker wrote them differently, or a column reads the clock.
	if !slices.Contains(found, true) {
		pair(func(t outlet.Trace) uint64 { return t.Identity })
	}
	return found
}

// ids returns those of the records, in order, up to the cursor, which is the last.
func (e *evidence) ids() (ids []int64) {
	for _, r := range e.tail.Records {
		if r.IsNumbered && r.Number < e.cursor.Major && r.Number != poll.Lowest {
			ids = append(ids, r.Number)
		}
	}
	slices.Sort(ids)
	return append(slices.Compact(ids), e.cursor.Major)
}

func (e *evidence) contents() map[uint64]bool {
	contents := make(map[uint64]bool, len(e.tail.Records))
	for _, r := range e.tail.Records {
		contents[r.Content] = true
	}
	return contents
}

// sentIDs returns those of the rows that have a record, in order, and the cursor's. A record may be another table's. So an
// id without a row stays open, and where an id has two different records, only one that equals its row counts.
func (e *evidence) sentIDs() (ids []int64) {
	byID, contents, isShared := map[int64]uint64{}, e.contents(), false
	for _, r := range e.tail.Records {
		if other, seen := byID[r.Number]; r.IsNumbered {
			isShared = isShared || seen && other != r.Content
			byID[r.Number] = r.Content
		}
	}
	for _, r := range slices.Backward(e.rows) {
		if _, seen := byID[r.Major]; seen && (!isShared || contents[r.trace.Content]) {
			ids = append(ids, r.Major)
		}
	}
	return append(ids, e.cursor.Major)
}

// lowestID returns the one above which the records have all that was sent. Other tables may share the topic, and one
// of their ids would make a gap of all rows above it. So it goes down only to a record that equals its row, and from
// there across no wide gap.
func (e *evidence) lowestID() int64 {
	const wideGap, firstFew = 1000, 32
	contents, lowest := e.contents(), e.cursor.Major
	for _, r := range e.rows {
		if contents[r.trace.Content] {
			lowest = r.Major
		}
	}
	ids := e.ids()
	at, _ := slices.BinarySearch(ids, lowest)
	for at > 0 && uint64(ids[at]-ids[at-1]) <= wideGap {
		at--
	}
	lowest = ids[at]
	if at == 0 && e.tail.Whole {
		lowest = min(lowest, max(lowest-firstFew, 0)) // The very first rows may be late too.
	}
	return max(lowest, e.floor)
}

func gapsAbove(floor int64, ids []int64) *poll.Inheritance {
	in, last := &poll.Inheritance{Floor: floor}, floor
	for _, id := range ids {
		if id > last && id-1 > last {
			in.Gaps = append(in.Gaps, poll.Span{Above: last, Through: id - 1})
		}
		last = max(last, id)
	}
	return in
}
