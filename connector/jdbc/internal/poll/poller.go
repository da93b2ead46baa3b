package poll

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// ErrRow is wrapped by the error for a row that can never be read. The rows before it are still sent.
var ErrRow = errors.New("unreadable row")

// Poller reads one table in an incremental mode.
type Poller struct {
	config Config
	sink   Sink
	pager  pager
	position
	// window is nil without a lookback.
	window  window
	journal journal

	// pending describes the rows in the sink's buffer.
	pending []sent
	// server took the last poll, when its time was clock. news is when a row was last found.
	server uint32
	clock  int64
	news   time.Time
	// backlog is set while rows above the cursor are known to be waiting.
	backlog bool
	// idle is set if the last turn left the next nothing to do, and either found no row or ended the first backlog.
	// caughtUp is set once that has ended.
	idle, caughtUp bool
	// assisted is as Assist has set it.
	assisted time.Time
	// dry counts the turns in a row that have found no row above the cursor.
	dry int
	// keys holds the numbers of the table's first and last, once a load has looked them up.
	keys   *ends
	status Status
}

// position is how far reading in cursor order has come.
type position struct {
	// cursor is the highest value of which every row that was seen has been sent.
	cursor Cursor
	// top is the highest value of which any row has been sent. It is above the cursor while a group
	// too large to hold is half read; tie is then the last key sent, if it is read by key.
	top Cursor
	tie Key
	// load is zero unless one in key order is under way.
	load load
}

// sent is what the window needs to know of a row.
type sent struct {
	Cursor
	identity, fingerprint uint64
	// nth is the row's rank among those of its multiset entry in one statement, or 0 if not counted.
	nth int32
	// again is set if the row may have been sent before: in a group that was left half read, or with
	// other content.
	again bool
}

// window remembers enough about what lies between the tidemark and the cursor to find late rows.
type window interface {
	// settle raises the tidemark. It runs before the rows above the cursor are read.
	settle(ctx context.Context, t *turn) error
	// recheck looks for late rows in the parts of the window that are due.
	recheck(ctx context.Context, t *turn) error
	// admit describes a row above the cursor, unless it has been sent already.
	admit(t *turn, row Row) (sent, bool)
	// record notes rows as sent. It runs before the position moves over them.
	record(rows []sent, late bool)
	// drained notes that this turn has read every row above the cursor. It returns a moment before
	// which, on a primary, every row committed has been sent, or zero.
	drained(t *turn) time.Time
	// marks returns how far the window is closed.
	marks() marks
	// size is about the bytes that save would write.
	size() int
	save(j *journal)
}

// Status is what a poller can tell of its table.
type Status struct {
	Cursor   Cursor
	Tidemark int64
	// Primary is what the server last showed of its role.
	Primary bool
	// Complete is a moment before which every row committed has been sent, or zero if none is known.
	Complete time.Time
	HeldBy   string
	Late     connector.Lateness
	// Repeated counts the rows that may have been sent twice, and Forgotten the gaps given up, because
	// a bound was hit.
	Repeated, Forgotten int64
	// Summarized is set while part of the window has outgrown the dictionary.
	Summarized bool
	// ByKey is set during a load in key order. Fraction is then about how much of it is done, or 0.
	ByKey    bool
	Fraction float64
	// ForwentKeyOrder is set if a load follows the cursor because nothing was known to be settled.
	ForwentKeyOrder bool
}

// turn is one poll, on one connection.
type turn struct {
	source Source
	began  time.Time
	// end is the highest major value that may be read yet.
	end int64
	// behind is set if this server may lack rows that the cursor has to read next. partial is set if
	// the user's suffix may have kept rows from this turn.
	behind, partial bool
	// unsettled is set if the next turn can raise the tidemark further.
	unsettled bool
	// top is the poller's as the present statement began, and tallies follows the multiset entries
	// that the statement has come across.
	top     Cursor
	tallies map[uint64]tally
}

// begin prepares for a statement that reads whole rows.
func (t *turn) begin(top Cursor) { t.top, t.tallies = top, nil }

// Start says where a poller begins.
type Start struct {
	// Cursor has Lowest where there is no lower bound.
	Cursor Cursor
	// Tidemark is Highest if the offset was not ours: all below its cursor then counts as sent.
	Tidemark int64
	// State is what the checkpoints up to the cursor held, if it is still there.
	State []byte
	// Inherited may be set where there is no State.
	Inherited *Inheritance
}

// New returns a poller. It reports whether it has gone back to the tidemark for want of state, and
// so will repeat the window.
func New(config Config, sink Sink, start Start) (p *Poller, rewound bool, err error) {
	p = &Poller{config: config, sink: sink, pager: newPager(sink, config.Limits), news: config.Now(), backlog: true}
	p.journal.off = config.Stateless
	stored, err := readState(start.State, config)
	if err != nil {
		return nil, false, err
	}
	if start.Inherited != nil {
		stored = start.Inherited.state(start.Cursor)
	}
	if stored == nil {
		stored = &state{head: head{position: position{cursor: start.Cursor}}}
		if rewound = config.Lookback > 0 && start.Tidemark < start.Cursor.Major; rewound {
			stored.cursor = Cursor{Major: start.Tidemark}
			if config.Mode == ByTimeAndID {
				stored.cursor.Minor = Highest
			}
		}
		stored.top, stored.mark = stored.cursor, stored.cursor.Major
		if config.Mode == ByTimeAndID && stored.cursor.Minor == Lowest && stored.mark != Lowest {
			stored.mark-- // No row of the cursor's timestamp has been sent.
		}
		stored.floor = stored.mark
	}
	p.position = stored.position
	switch {
	case config.Lookback == 0:
	case config.Mode == ByID:
		p.window = newGaps(p, stored)
	default:
		d := newDictionary(p, stored)
		if start.Inherited != nil {
			d.inherit(start.Inherited.Sent)
		}
		p.window = d
	}
	p.journal.stored = p.head()
	return p, rewound, nil
}

// Poll takes one turn, and reports whether there is more to do at once.
func (p *Poller) Poll(ctx context.Context, source Source) (more bool, err error) {
	defer p.trim()
	p.idle = false
	news := p.news
	t := &turn{source: source, began: p.config.Now(), end: Highest}
	if p.config.Mode != ByID || p.window != nil {
		if p.clock, p.server, err = source.Clock(ctx); err != nil {
			return false, err
		}
	}
	if p.config.Mode != ByID {
		// A tick is read only once it has ended, or later rows could join it unseen.
		t.end = floor(p.clock-p.config.Delay.Microseconds(), p.config.Tick.Microseconds()) - 1
	}
	if err := p.beginLoad(ctx, t); err != nil {
		return false, err
	}
	if p.load.active {
		err := p.pursueLoad(ctx, t)
		return err == nil, err
	}
	if p.window != nil {
		if err := p.window.settle(ctx, t); err != nil {
			return false, err
		}
	}
	if t.behind {
		return false, nil
	}
	from := p.position
	more, err = p.advance(ctx, t)
	if p.dry++; p.position != from || more || err != nil {
		p.dry = 0
	}
	if p.backlog = more || err != nil; err != nil {
		return false, err
	}
	if p.window != nil {
		if err := p.window.recheck(ctx, t); err != nil {
			return false, err
		}
		if !more && !t.partial {
			p.noteDrained(t)
		}
	}
	if p.head() != p.journal.stored || len(p.journal.ops) > 0 {
		err = p.Checkpoint(ctx)
	}
	foundNone := p.dry > 0 && p.news.Equal(news)
	p.idle = !more && !t.unsettled && err == nil && (foundNone || !p.caughtUp)
	p.caughtUp = p.caughtUp || !more
	return more || t.unsettled, err
}

func (p *Poller) noteDrained(t *turn) {
	if complete := p.window.drained(t); p.status.Primary && complete.After(p.status.Complete) {
		p.status.Complete = complete
	}
}

// Checkpoint stores the present position without sending a row.
func (p *Poller) Checkpoint(ctx context.Context) error {
	return p.sink.Send(ctx, 0, 0, false, p.checkpoint())
}

// Yield keeps turns and pages short from now on, for another job that cannot wait long.
func (p *Poller) Yield(turn time.Duration) {
	const pageRows = 400
	p.config.Limits.Turn, p.config.Tracks = turn, 0
	p.pager.limits.PageRows, p.pager.rows = pageRows, min(p.pager.rows, pageRows)
}

// Backlog reports whether the last turn, if there was one, left rows above the cursor.
func (p *Poller) Backlog() bool { return p.backlog }

// HasBegun reports whether reading has left its origin.
func (p *Poller) HasBegun() bool { return p.cursor != p.config.Origin || p.load.active }

// Expects reports whether, in incrementing mode, a row that appears with some id will be sent.
func (p *Poller) Expects(id int64) bool {
	g, ok := p.window.(*gaps)
	return id > p.cursor.Major || ok && g.expects(id)
}

// Position returns a checkpoint of the present position, which the caller must send.
func (p *Poller) Position() *Checkpoint { return p.checkpoint() }

// Status returns what is known of the table.
func (p *Poller) Status() Status {
	s := p.status
	s.Cursor, s.Tidemark = p.cursor, p.tidemark()
	s.ByKey, s.Fraction = p.load.active, p.loadFraction()
	return s
}

func (p *Poller) tidemark() int64 {
	if p.window == nil {
		return Lowest
	}
	return min(p.window.marks().mark, p.cursor.Major)
}

// quiet reports whether a check last made at the given time can wait, because nothing has happened
// to the table for long. An idle table is checked ever less often: down to every five minutes or, if
// its window is large, to about one row a second.
func (p *Poller) quiet(t *turn, checked time.Time) bool {
	longest := max(5*time.Minute, time.Duration(p.window.size()/entryBytes)*time.Second)
	return t.began.Sub(checked) < min(t.began.Sub(p.news)/4, longest)
}

// settleEvery is how often the tidemark is raised. Without an index, each time costs two full reads.
func (p *Poller) settleEvery() time.Duration {
	if p.config.Paged {
		return p.config.Lookback / 16
	}
	return p.config.Lookback / 2
}

// look reads the horizon, and notes what holds the tidemark back.
func (p *Poller) look(ctx context.Context, t *turn) (Horizon, error) {
	horizon, err := t.source.Horizon(ctx)
	if err == nil {
		p.status.Primary, p.status.HeldBy = horizon.Primary, horizon.Holder
	}
	return horizon, err
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func floor(value, step int64) int64 {
	if step <= 1 {
		return value
	}
	return value - (value%step+step)%step
}
