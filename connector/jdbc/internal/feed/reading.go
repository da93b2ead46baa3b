package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/connector/jdbc/internal/tracks"
)

var errNoLedger = errors.New("the ledger has not been opened")

// reading is a table's description, emitter and jobs, from one checkpoint until the table changes its shape.
type reading struct {
	Options
	db     *lease.Lease
	conn   *query.Conn
	onRows func()
	made   time.Time
	// resume is the stored checkpoint, until there is an emitter. mirrored is what it remembers of the table.
	resume   connector.Checkpoint
	mirrored emit.Mirrored
	// suited is set if the table is known to have suited the settings before.
	suited bool

	// out is nil until the table has been described, and jobs is zero until its ledger is open too.
	out  *emit.Emitter
	jobs Jobs
	// topics holds those of the connector's tables, for opening the ledger.
	topics []string
	// tailFailed is when the topic's last records first could not be read. startWarning says what has come of that.
	tailFailed   time.Time
	startWarning string
}

// settings returns the table's, or until it has been described the connector's.
func (r *reading) settings() *settings.Connector {
	if t := r.conn.Table; t != nil {
		return t.Settings
	}
	return r.Settings
}

func (r *reading) buffered() int {
	if r.out == nil {
		return 0
	}
	return r.out.Buffered()
}

func (r *reading) fork(ctx context.Context, most int) poll.Tracks {
	return tracks.Open(ctx, tracks.Options{Lease: r.db, Conn: r.conn, Out: r.out, Spares: r.Crew.spares, Unsent: &r.Crew.unsent.bytes, Log: r.Log}, most)
}

// use calls read once the jobs suit the table, unless it returns errNoLedger. It needs a connection.
func (r *reading) use(ctx context.Context, read func() error) (err error) {
	if err := r.describe(ctx); err != nil {
		return err
	}
	if r.settings().Ledger && r.out.Book == nil {
		r.topics, err = r.Topics(ctx, r.db)
		return cmp.Or(err, errNoLedger)
	}
	if r.jobs.Poll == nil {
		jobs := Jobs{Conn: r.conn, Out: r.out, Log: r.Log, Source: query.Source{Conn: r.conn, Sink: r.out, Fork: r.fork}}
		if r.Settings.Auto {
			jobs.Tab = r.Crew.NewTab()
		}
		for _, join := range r.Joins {
			if err := join(&jobs); err != nil {
				return err
			}
		}
		r.jobs = jobs
	}
	defer r.out.Trim()
	return r.conn.Drift.Explain(ctx, r.out.UnderFilter(ctx, read))
}

// describe makes sure that the description suits the table.
func (r *reading) describe(ctx context.Context) error {
	if r.out != nil {
		return r.check(ctx)
	}
	err := r.conn.Describe(ctx, r.Target, r.mirrored.Method)
	// Bulk mode stores nothing to tell by, and a mirror meets tables while they are being made.
	mayHaveSuited := r.suited || r.resume.Offset != nil || r.Settings.Mode == settings.Bulk || r.Settings.Auto
	if errors.Is(err, table.ErrUnready) && mayHaveSuited {
		return connector.Retriable(err)
	}
	if err != nil {
		return err
	}
	return r.conn.Drift.Explain(ctx, r.begin(ctx))
}

// check returns table.ErrReshaped if the table has to be described again.
func (r *reading) check(ctx context.Context) error {
	if err := r.conn.Drift.CheckColumns(ctx); err != nil {
		return err
	}
	if r.conn.Tempo.Since(r.conn.Visibility.LookedAt) >= r.Settings.Pace.Catalog {
		if err := r.out.LookAtVisibility(ctx); err != nil {
			return err
		}
	}
	closed := int64(poll.Lowest)
	if r.out.Poller != nil {
		closed = r.conn.Table.Cursor.Closed(r.out.Poller.Status())
	}
	return r.conn.Drift.Check(ctx, closed)
}

// begin makes the emitter, and works out where to go on.
func (r *reading) begin(ctx context.Context) error {
	out, err := emit.New(r.conn, r.Stream, r.resume, r.onRows)
	if exposure, ok := errors.AsType[emit.Exposure](err); ok && exposure.Unchecked {
		// A misspelt pattern may be the cause.
		if unmatched := r.CheckLists(ctx, r.db, r.conn.Table, emit.ListsNews{Lists: true}, r.made); unmatched != nil {
			return fmt.Errorf("%s. Also, %w", exposure.Error(), unmatched)
		}
	}
	if err != nil {
		return err
	}
	if news := out.ListsNews(); news.Lists || len(news.Columns) > 0 {
		if err := r.CheckLists(ctx, r.db, r.conn.Table, news, r.made); err != nil {
			return err
		}
	}
	s := r.settings()
	if s.Auto && out.Remember(r.mirrored) {
		r.Log.Warn("the table is now read by another method, starting again from its beginning", "was", r.mirrored.Method.Name(), "now", s.Method.String())
		r.resume.Offset = json.RawMessage("{}")
	}
	if s.Mode != settings.Bulk {
		if err := r.startPolling(ctx, out); err != nil {
			return err
		}
	}
	r.out, r.suited, r.resume = out, true, connector.Checkpoint{}
	if r.mirrored.MayBeGone() {
		return out.AnnounceReturn(ctx)
	}
	return nil
}

func (r *reading) prompted() time.Time {
	if r.jobs.Prompted == nil {
		return time.Time{}
	}
	return r.jobs.Prompted()
}

func (r *reading) isPrompt() bool { return !r.prompted().IsZero() }
