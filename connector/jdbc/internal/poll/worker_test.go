package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

var (
	errFault   = errors.New("the connection was lost")
	errStopped = errors.New("the task is stopping")
)

// rowBytes is what each row takes in the buffer.
const rowBytes = 10

// send is one call of Sink.Send, or else a restart that had no state.
type send struct {
	rows       []*version
	checkpoint *Checkpoint
	// complete is what the status then said.
	complete time.Time
	// reported is how many of the rows the poller owned up to as repeats.
	reported int
	// broken counts the statements before it that were cut off while repeating a slice.
	broken int
	// forgot is set for a restart without state; the rows above from may then be sent again.
	forgot bool
	from   int64
}

// worker runs a poller on a world. It is the poller's Source and Sink, and stores its checkpoints.
type worker struct {
	*world
	poller *Poller
	server *server
	buffer []*version
	// sends is all that the topic is sure to hold. A crash keeps at least the first stored of them.
	sends  []send
	stored int
	// calm turns faults off. stopIn, if positive, counts down the sends before the task is stopped.
	calm   bool
	stopIn int
	// horizons holds what each server last showed, which may be served again.
	horizons map[uint32]Horizon

	// spent is set once a call has failed, or has been broken off, on the turn's connection.
	spent bool
	// lent is set while tracks are open, and none is reading. outOfOrder counts the pages that were read before an earlier one.
	lent       bool
	outOfOrder int
	// watch stands in for polls on one server. spared counts those.
	watch        *Watch
	watchedOn    *server
	watchedSince int64
	spared       int

	reported  int64
	repeating bool
	broken    int
	stateSize int
	// crowded is set once more gaps were open than may stay so.
	crowded bool
	tally   counters
	// problem is the first breach of a bound or a contract.
	problem error
}

// counters measures the load on the database.
type counters struct{ statements, scanned, fetched int }

func (k *worker) fail(format string, args ...any) {
	if k.problem == nil {
		k.problem = fmt.Errorf(format, args...)
	}
}

// start makes a poller from the last checkpoint. Whatever was sent after that is taken for lost.
func (k *worker) start(withState bool) {
	start := Start{Cursor: Cursor{Major: Lowest}, Tidemark: Highest}
	if k.config.Mode == ByTimeAndID {
		start.Cursor.Minor = Lowest
	}
	k.config.Origin = start.Cursor
	for _, s := range k.sends {
		if c := s.checkpoint; c != nil {
			if start.Cursor, start.Tidemark = c.Cursor, c.Tidemark; c.Replace {
				start.State = nil
			}
			start.State = append(start.State, c.State...)
		}
	}
	if !withState || k.config.Stateless {
		start.State = nil
		from := start.Cursor.Major
		if k.config.Lookback > 0 {
			from = min(from, start.Tidemark)
		} else if k.config.Mode == ByTimeAndID && from != Lowest {
			from--
		}
		k.sends = append(k.sends, send{forgot: true, from: from})
	}
	poller, _, err := New(k.config, k, start)
	if err != nil {
		k.fail("cannot resume: %w", err)
		return
	}
	k.watch = nil
	k.poller, k.stored, k.reported, k.stopIn = poller, len(k.sends), 0, 0
}

// crash forgets some of the sends, as if their acknowledgements had never come.
func (k *worker) crash() {
	n := max(k.stored, len(k.sends)-k.rand.IntN(12))
	for n > k.stored && k.sends[n-1].checkpoint == nil {
		n--
	}
	k.sends = k.sends[:n]
}

func (k *worker) poll() (more bool, err error) {
	if k.server == nil || k.oneIn(3) {
		k.server = k.servers[k.rand.IntN(len(k.servers))]
	}
	k.spent = false
	if k.isQuiet() {
		return false, nil
	}
	k.spent = false
	more, err = k.poller.Poll(context.Background(), k)
	if err == nil && k.dozes && k.poller.IsIdle() {
		k.watch, err = k.poller.Watch(context.Background(), k)
		k.watchedOn, k.watchedSince = k.server, k.now
	}
	if k.spent && err == nil {
		k.fail("a spent connection goes back to the pool")
	}
	k.spent = false
	if err != nil && !errors.Is(err, errFault) && !errors.Is(err, errStopped) && !errors.Is(err, errBehind) {
		k.fail("poll: %w", err)
	}
	if err != nil && k.repeating {
		k.broken++
	}
	k.repeating = false
	return more, err
}

// isQuiet uses the poller's Watch in place of a poll, as a lookout does.
func (k *worker) isQuiet() bool {
	w, began := k.watch, k.clock()
	k.watch = nil
	if w == nil || k.server != k.watchedOn || !w.Until.IsZero() && !began.Before(w.Until) || k.now-k.watchedSince > 30*k.unit {
		return false
	}
	statements := k.tally.statements
	found, err := k.Peek(context.Background(), w.Selections)
	k.tally.statements = statements + 1 // They are joined into one.
	if found || err != nil {
		return false
	}
	k.poller.Watched(began)
	k.watch = w
	k.spared++
	return true
}

// step lets the writers run for a moment, and may fail.
func (k *worker) step() error {
	if k.calm {
		k.pass(1)
		return nil
	}
	if k.pass(1 + k.upTo(k.unit/100)); k.oneIn(150) {
		k.pass(k.upTo(2 * k.unit))
	}
	if k.faults && k.oneIn(40) {
		return errFault
	}
	return nil
}

// call is step for a use of the connection.
func (k *worker) call() error {
	if k.lent {
		k.fail("the source is used while its tracks are open")
	}
	if k.spent {
		k.fail("a spent connection is used")
		return errFault
	}
	err := k.step()
	k.spent = err != nil
	return err
}

func (k *worker) Reserve(context.Context) (Reserve, error) {
	k.tally.statements++
	err := k.call()
	return k.reserve(), err
}

func (k *worker) Clock(context.Context) (int64, uint32, error) {
	err := k.call()
	return k.zone.Wall(k.now), k.server.id, err
}

func (k *worker) Horizon(context.Context) (Horizon, error) {
	k.tally.statements++
	if err := k.call(); err != nil {
		return Horizon{}, err
	}
	if k.calm || !k.oneIn(5) {
		k.horizons[k.server.id] = k.horizon(k.server)
	}
	h := k.horizons[k.server.id]
	h.Primary = k.server.primary
	return h, nil
}

// within begins a statement, and returns the rows that it sees in some spans.
func (k *worker) within(spans []Span) ([]*version, error) {
	k.tally.statements++
	if len(spans) > k.config.Limits.Terms {
		k.fail("a statement has %d spans", len(spans))
	}
	if err := k.call(); err != nil {
		return nil, err
	}
	var rows []*version
	all := k.snapshot(k.server)
	if spans == nil {
		return slices.Clone(all), nil
	}
	for i, s := range spans {
		if i > 0 && s.Above < spans[i-1].Through {
			k.fail("spans overlap: %v", spans)
		}
		if s.Above < s.Through {
			rows = append(rows, all[above(all, Cursor{s.Above, Highest}):above(all, Cursor{s.Through, Highest})]...)
		}
	}
	return rows, nil
}

func (k *worker) Highest(_ context.Context, span Span) (int64, error) {
	rows, err := k.within([]Span{span})
	if len(rows) == 0 {
		return Lowest, err
	}
	return rows[len(rows)-1].cursor.Major, nil
}

func (k *worker) Scan(_ context.Context, spans []Span, visit func(Row)) error {
	rows, err := k.within(spans)
	if err != nil {
		return err
	}
	if k.oneIn(2) {
		slices.Reverse(rows)
	}
	return k.visit(rows, false, func(r Row) error {
		visit(r)
		return nil
	})
}

func (k *worker) Peek(_ context.Context, selections []Selection) (found bool, err error) {
	for _, s := range selections {
		rows, err := k.within(s.Spans)
		if err != nil {
			return false, err
		}
		found = found || slices.ContainsFunc(rows, func(v *version) bool {
			return (s.After == nil || s.After.before(v.cursor)) && !slices.Contains(s.Except, Known{v.cursor.Major, k.keyOf(v)})
		})
	}
	return found || !k.calm && k.oneIn(4), nil // It may say yes without looking.
}

func (k *worker) Read(_ context.Context, s Selection, visit func(Row) error) error {
	k.repeating = false
	rows, err := k.within(s.Spans)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(v *version) bool {
		return s.After != nil && v.cursor.Major == s.After.Major && v.cursor.Minor <= s.After.Minor ||
			s.Only != nil && v.cursor != *s.Only ||
			s.Keys != nil && !slices.Contains(s.Keys, k.keyOf(v)) ||
			s.AfterKey != "" && k.keyOf(v) <= s.AfterKey ||
			s.ThroughKey != "" && k.keyOf(v) > s.ThroughKey
	})
	if k.config.MixesTies && !s.IsTie() {
		// A fraction that the axis does not show decides the order within one of its values.
		fraction := func(v *version) int { return v.key * 7919 % 13 }
		slices.SortStableFunc(rows, func(a, b *version) int {
			return cmp.Or(cmp.Compare(a.cursor.Major, b.cursor.Major), cmp.Compare(fraction(a), fraction(b)))
		})
	}
	if s.ByKey {
		slices.SortFunc(rows, func(a, b *version) int { return cmp.Compare(a.key, b.key) })
	}
	if s.Limit > 0 {
		rows = rows[:min(len(rows), s.Limit)]
	}
	if s.Suffix && k.config.Suffixed {
		rows = rows[:min(len(rows), k.suffixLimit)]
	}
	return k.visit(rows, true, visit)
}

func (k *worker) Edge(_ context.Context, last bool, count int, visit func(Row)) error {
	rows, err := k.within(nil)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b *version) int { return cmp.Compare(a.key, b.key) })
	if last {
		slices.Reverse(rows)
	}
	const few = 2 // The tables are small, and a sample must be able to mislead.
	return k.visit(rows[:min(len(rows), count, few)], false, func(r Row) error {
		visit(r)
		return nil
	})
}

// Fence passes over the keys that would not find their rows.
func (k *worker) Fence(_ context.Context, page Selection) (Key, error) {
	rows, err := k.within(page.Spans)
	rows = slices.DeleteFunc(rows, func(v *version) bool { return k.keyOf(v) <= page.AfterKey })
	slices.SortFunc(rows, func(a, b *version) int { return cmp.Compare(a.key, b.key) })
	for _, v := range rows[min(page.Limit-1, len(rows)):] {
		if k.readKey(v) == k.keyOf(v) {
			return k.keyOf(v), nil
		}
	}
	return "", err
}

func (k *worker) visit(rows []*version, whole bool, visit func(Row) error) error {
	r := &simulatedRow{worker: k, whole: whole, statement: uint64(k.tally.statements)}
	pause := k.rand.IntN(len(rows) + 1)
	for i, v := range rows {
		if i == pause {
			if err := k.call(); err != nil {
				return err
			}
		}
		if r.version = v; whole {
			k.tally.fetched++
		} else {
			k.tally.scanned++
		}
		if err := visit(r); err != nil {
			k.spent = true
			return err
		}
	}
	return nil
}

func (k *worker) keyOf(v *version) Key {
	if !k.searchable {
		return ""
	}
	return Key(strconv.Itoa(1e8 + v.key/k.sharing))
}

// readKey returns a row's key as it is read. In doubt, every fifth comes back as one that no row has, further on.
func (k *worker) readKey(v *version) Key {
	if k.config.KeyInDoubt && v.key%5 == 0 {
		return Key(strconv.Itoa(1e8+v.key+3) + "?")
	}
	return k.keyOf(v)
}

type simulatedRow struct {
	worker    *worker
	version   *version
	whole     bool
	statement uint64
}

func (r *simulatedRow) Cursor() Cursor   { return r.version.cursor }
func (r *simulatedRow) Identity() uint64 { return r.version.identity }
func (r *simulatedRow) Key() Key         { return r.worker.readKey(r.version) }

func (r *simulatedRow) Fingerprint() uint64 {
	if !r.whole {
		r.worker.fail("a scan has no fingerprints")
	}
	if r.worker.volatile {
		return mix(uint64(r.version.serial), r.statement)
	}
	return mix(uint64(r.version.serial), 0)
}

func (r *simulatedRow) Keep() error {
	k := r.worker
	if !r.whole {
		k.fail("a scan has no rows to keep")
	}
	// The late rows of one id stay together, however many they are.
	k.buffer = append(k.buffer, r.version)
	if k.Buffered() > 4*k.config.Limits.PageBytes+rowBytes && (k.config.Mode != ByID || !k.sharedIDs) {
		k.fail("the buffer holds %d bytes", k.Buffered())
	}
	return nil
}

func (k *worker) Buffered() int { return rowBytes * len(k.buffer) }
func (k *worker) Clear()        { k.buffer = k.buffer[:0] }

func (k *worker) Send(_ context.Context, from, to int, _ bool, checkpoint *Checkpoint) error {
	k.repeating = k.repeating || checkpoint == nil
	if k.stopIn--; k.stopIn == 0 {
		if n := len(k.sends); n > 0 && k.sends[n-1].checkpoint == nil {
			k.repeating = true
		}
		return errStopped
	}
	_ = k.step() // Sending waits out a fault.
	repeated := k.poller.status.Repeated
	k.sends = append(k.sends, send{rows: slices.Clone(k.buffer[from:to]), checkpoint: checkpoint, complete: k.poller.status.Complete,
		reported: int(repeated - k.reported), broken: k.broken})
	if k.reported = repeated; checkpoint != nil {
		if checkpoint.Replace {
			k.stateSize = 0
		} else if !slices.ContainsFunc(k.sends[k.stored:], func(s send) bool { return s.checkpoint != nil && s.checkpoint.Replace }) {
			k.fail("a task's first checkpoint does not replace the state")
		}
		k.stateSize += len(checkpoint.State)
	}
	k.checkBounds()
	return nil
}

func (k *worker) checkBounds() {
	limits, most := k.config.Limits, 0
	switch w := k.poller.window.(type) {
	case *dictionary:
		if n := len(w.entries) + w.extra; n > limits.Entries || len(w.sightings) > mostSightings {
			k.fail("the dictionary holds %d rows and %d sightings", n, len(w.sightings))
		}
		most = 100*min(limits.Entries, 2*k.serial) + 60*len(w.summaries)
	case *gaps:
		if k.crowded = k.crowded || len(w.open) > limits.Gaps; len(w.open) > 2*limits.Gaps {
			k.fail("%d gaps are open", len(w.open))
		}
		most = 40 * min(limits.Gaps, k.serial)
	}
	if k.stateSize > most+1000 {
		k.fail("the state takes %d bytes", k.stateSize)
	}
}
