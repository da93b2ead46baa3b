package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// prepare makes sure that the layout suits the table.
func (r *reader) prepare(ctx context.Context, a *access) error {
	if r.layout != nil {
		tidemark := int64(poll.Lowest)
		if r.poller != nil {
			s := r.poller.Status()
			if tidemark = s.Tidemark; r.Millis("late.lookback.ms") == 0 {
				tidemark = s.Cursor.Major
			}
		}
		// While no row has been sent the stored checkpoint is still true, and the task need not restart.
		if err := r.checkLayout(ctx, a, tidemark); !errors.Is(err, errReshaped) || r.buffer.rows > 0 || r.keepsMore() {
			return err
		}
	}
	began := time.Now()
	err := r.begin(ctx, a)
	if err == nil {
		r.drift = drift{shaped: began, uniform: began}
	}
	return err
}

// checkLayout returns errReshaped if the table has to be described again.
func (r *reader) checkLayout(ctx context.Context, a *access, tidemark int64) error {
	if err := r.layout.recheckColumns(ctx, a.conn); err != nil {
		return err
	}
	if time.Since(r.layout.lookedAt) >= r.Millis("table.poll.interval.ms") {
		if err := r.refreshVisibility(ctx, a); err != nil {
			return err
		}
	}
	return r.drift.check(ctx, a, tidemark)
}

// keepsMore reports whether more than the poller's state may have changed since it was read.
func (r *reader) keepsMore() bool { return r.buffer.out.takesNotes() || len(r.resyncs) > 0 }

// sent follows each batch of rows.
func (r *reader) sent() {
	r.resume = connector.Checkpoint{}
	r.publishMidway()
}

// begin describes the table, and works out where to go on.
func (r *reader) begin(ctx context.Context, a *access) (err error) {
	a.layout, err = r.describe(ctx, a.conn, r.target)
	if errors.Is(err, errUnready) && r.mayHaveBeenRead() {
		return connector.Retriable(err)
	}
	if err != nil {
		return err
	}
	stored, err := readState(r.resume.State)
	if err == nil {
		err = loadPart(stored, frameResyncs, &r.resyncs)
	}
	if err != nil {
		return withRemedy(err)
	}
	if r.String("schema.change.policy") != "halt" {
		delete(stored.parts, frameColumns)
	}
	if !r.sweeps && (r.mode != modeBulk || !r.ledger) {
		delete(stored.parts, frameSweep)
	}
	out, err := newOutput(a.layout, r.stream, stored)
	if err != nil {
		return withRemedy(err)
	}
	a.buffer = &buffer{l: a.layout, out: out, sent: r.sent}
	if err := a.buffer.prepare(a.columns); err != nil {
		return err
	}
	config := a.pollConfig()
	config.Stateless = !r.stream.KeepsState()
	if r.mode != modeBulk {
		return r.beginPolling(ctx, a, config)
	}
	config.Keyed = config.Keyed && !r.atomic
	r.layout, r.buffer, r.state, r.bulk = a.layout, a.buffer, stored, poll.NewBulk(config, a.buffer)
	return nil
}

// mayHaveBeenRead reports whether the settings may once have suited the table. Bulk mode stores nothing to tell by.
func (r *reader) mayHaveBeenRead() bool {
	return r.layout != nil || r.resume.Offset != nil || r.mode == modeBulk
}

func withRemedy(err error) error {
	return fmt.Errorf("%w; to go on without it, stop the connector and set its offset back to its tidemark through PATCH /connectors/{name}/offsets", err)
}

func (r *reader) beginPolling(ctx context.Context, a *access, config poll.Config) error {
	start, pinned, err := r.start(ctx, a)
	if err != nil {
		return err
	}
	out := a.buffer.out
	start.State, out.state.poll = out.state.poll, nil
	poller, rewound, err := poll.New(config, a.buffer, start)
	if err == nil && r.Int64("windows.ms") > 0 {
		err = out.openWindows(start.Cursor.Major)
	}
	if err != nil {
		return withRemedy(err)
	}
	if rewound {
		r.log.Warn("the window's state is not available, so the rows above the tidemark are sent again", "tidemark", a.show(start.Tidemark))
	}
	out.backlog = poller.Backlog
	out.countDrops(poller)
	r.layout, r.buffer, r.state, r.poller = a.layout, a.buffer, out.state, poller
	r.report.loading, r.report.low, r.report.surveyed = start.Cursor.Major == poll.Lowest, poll.Lowest, time.Time{}
	if pinned {
		// Worked out again later, "now" would skip rows.
		r.resume.Offset = a.encodeOffset(&poll.Checkpoint{Cursor: start.Cursor, Tidemark: start.Cursor.Major})
		return poller.Checkpoint(ctx)
	}
	return nil
}

// openBook opens the table's ledger, and prepares to sweep.
func (r *reader) openBook(ctx context.Context) error {
	seeding := r.report.progress
	seeding.Sweep = &connector.Sweep{State: progress.SweepSeeding}
	r.stream.Report(seeding)
	resumed := r.poller != nil && r.poller.Status().Cursor != r.layout.start(r.initialOffset()).Cursor && r.Int64("timestamp.initial") != -1
	if err := r.buffer.out.openBook(ctx, r.buffer, r.topics, resumed); err != nil || !r.sweeps && r.mode != modeBulk {
		return err
	}
	if err := r.beginSweeping(resumed); err != nil {
		return undeliverable{withRemedy(err)}
	}
	return nil
}

// start returns where to go on, and whether that is the database's present time.
func (r *reader) start(ctx context.Context, a *access) (start poll.Start, pinned bool, err error) {
	stored := r.resume.Offset
	if stored == nil {
		stored = storedOffset(r.target.partitions[1:], r.task.Offset)
	}
	if stored != nil {
		o, err := jdbcoffset.Decode(stored)
		return a.start(o), false, err
	}
	start = a.start(r.initialOffset())
	if pinned = r.usesTime() && r.Int64("timestamp.initial") == -1; pinned {
		var now int64
		now, err = a.present(ctx)
		// The present tick has not ended, and its rows are wanted.
		tick := max(a.axis.Tick.Microseconds(), 1)
		if start.Cursor.Major = civil.FloorDiv(now, tick) * tick; r.mode == modeTime {
			start.Cursor.Major -= tick
		}
	}
	return start, pinned, err
}
