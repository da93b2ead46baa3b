package follow

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

const (
	// glance is how soon the reader notices a new table, or that there is room again.
	glance, roomGlance = 200 * time.Millisecond, 5 * time.Millisecond
	// slowWait is how long a wait lasts before it is shown.
	slowWait = 2 * time.Second
)

var errAstray = errors.New("the address now leads to another server than the one whose log was being read")

// Reader reads a log for the members of a hub, whenever any is enrolled.
type Reader struct {
	Hub  *Hub
	Open func(context.Context) (dialect.Log, error)
	Log  *slog.Logger
	// Backoff is the longest pause after a fault.
	Backoff time.Duration

	// session is nil while no log is open.
	session *session
	// broken says why the next session must not go on from where the last one was.
	broken string
	faults int
}

// Run reads until ctx ends. It waits out every fault, since the tables go on polling.
func (r *Reader) Run(ctx context.Context) {
	defer r.Close()
	for ctx.Err() == nil {
		if pause := r.Step(ctx); pause > 0 {
			_ = backoff.Sleep(ctx, pause)
		}
	}
}

// Step does the next thing, and returns how long to pause afterwards.
func (r *Reader) Step(ctx context.Context) (pause time.Duration) {
	var err error
	if r.session == nil {
		pause, err = r.connect(ctx)
	} else {
		pause, err = r.session.step(ctx)
	}
	if err == nil || ctx.Err() != nil {
		r.noteHealth()
		return pause
	}
	r.Close()
	if errors.Is(err, errUnwanted) {
		return 0
	}
	if errors.Is(err, dialect.ErrLogLost) {
		r.broken = err.Error()
	}
	if hadFault := r.Hub.show(err.Error(), ""); !hadFault {
		r.Log.Warn("cannot read the log; retrying, while polling continues", "error", err)
	}
	r.faults++
	const first = 100 * time.Millisecond
	return backoff.Delay(r.faults, first, max(r.Backoff, first))
}

// noteHealth takes a fault for over only once a session has lasted.
func (r *Reader) noteHealth() {
	s := r.session
	if s == nil {
		return
	}
	if s.released {
		r.broken = ""
	}
	if r.faults > 0 && r.Hub.now().Sub(s.began) < tendEvery {
		return
	}
	r.faults = 0
	if hadFault := r.Hub.show("", s.slowWait()); hadFault {
		r.Log.Info("reading the log again")
	}
}

// Close ends the session, if there is one.
func (r *Reader) Close() {
	if r.session != nil {
		r.session.log.Close()
		r.session = nil
	}
}

func (r *Reader) connect(ctx context.Context) (pause time.Duration, err error) {
	const unknown = -1
	tables, _ := r.Hub.enrolled(unknown)
	if len(tables) == 0 {
		return glance, nil
	}
	log, err := r.Open(ctx)
	if err != nil {
		return 0, err
	}
	s := &session{hub: r.Hub, log: log, roster: unknown}
	r.session = s
	lost, err := r.findLost(ctx, log, tables)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(tables, func(t dialect.Table, p dialect.LogPosition) bool { return p.IsZero() || lost[t] != "" })
	var from dialect.LogPosition
	if len(tables) > 0 {
		from = slices.MinFunc(slices.Collect(maps.Values(tables)), dialect.LogPosition.Compare)
	}
	if from, err = r.start(ctx, log, from); err != nil {
		return 0, err
	}
	s.began = r.Hub.now()
	s.batch = batch{position: from, tables: map[dialect.Table]*news{}, from: tables}
	r.Hub.begin(log.Server(), lost)
	for _, cause := range slices.Compact(slices.Sorted(maps.Values(lost))) {
		r.Log.Warn("the log's position is lost, so sweeps will send what differs", "cause", cause)
	}
	return 0, nil
}

// findLost returns the cause for each table whose position the log cannot be read on from.
func (r *Reader) findLost(ctx context.Context, log dialect.Log, tables map[dialect.Table]dialect.LogPosition) (map[dialect.Table]string, error) {
	lost, causes := map[dialect.Table]string{}, map[dialect.LogPosition]string{{}: ""}
	for table, p := range tables {
		cause, known := causes[p]
		if !known {
			var err error
			if cause, err = log.Lacks(ctx, p); err != nil {
				return nil, err
			}
			if cause == "" {
				cause = r.broken
			}
			causes[p] = cause
		}
		if cause != "" {
			lost[table] = cause
		}
	}
	return lost, nil
}

// start names the wait if starting takes long.
func (r *Reader) start(ctx context.Context, log dialect.Log, from dialect.LogPosition) (dialect.LogPosition, error) {
	shown := make(chan struct{})
	timer := time.AfterFunc(slowWait, func() {
		defer close(shown)
		r.Hub.show("", "the server to start its log, for which the transactions that were writing may have to end")
	})
	from, err := log.Start(ctx, from)
	if !timer.Stop() {
		<-shown
	}
	return from, err
}
