package lease

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

// fake is a database for what needs hours on a clock. As a driver does, it overwrites each row with the
// next, spoils the last when the result ends, and refuses a connection whose result was abandoned.
type fake struct {
	dialect.Database
	server string
	rows   int
	// gap is how long each row takes.
	gap        time.Duration
	statements int
}

func (f *fake) Address() string { return "fake" }

func (f *fake) Connect(context.Context) (dialect.Conn, error) {
	return &fakeConn{db: f, server: f.server}, nil
}

type fakeConn struct {
	dialect.Conn
	db     *fake
	server string
	busy   bool
}

func (c *fakeConn) Close() error { return nil }

func (c *fakeConn) Clock(context.Context) (dialect.Clock, error) {
	if c.busy {
		return dialect.Clock{}, errors.New("the connection is busy")
	}
	return dialect.Clock{Server: c.server}, nil
}

func (c *fakeConn) Query(ctx context.Context, _ string) (dialect.Rows, error) {
	if c.busy {
		return nil, errors.New("the connection is busy")
	}
	c.busy = true
	c.db.statements++
	return &fakeRows{ctx: ctx, conn: c, cells: make([]dialect.Cell, len(nthRow(0))), text: make([]byte, 1000)}, nil
}

func nthRow(n int) []dialect.Cell {
	return []dialect.Cell{{B: fmt.Appendf(nil, "%01000d", n)}, {N: int64(-n), State: dialect.Instant}, {State: dialect.Null}, {B: []byte{}},
		{Items: []dialect.Cell{{N: int64(n)}, {State: dialect.Null}}}}
}

type fakeRows struct {
	ctx   context.Context
	conn  *fakeConn
	cells []dialect.Cell
	text  []byte
	given int
}

func (r *fakeRows) Columns() []dialect.Column { return nil }

func (r *fakeRows) Next() ([]dialect.Cell, error) {
	if r.given == r.conn.db.rows {
		r.conn.busy = false
		return nil, io.EOF
	}
	select {
	case <-time.After(r.conn.db.gap):
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
	copy(r.cells, nthRow(r.given))
	r.cells[0].B = append(r.text[:0], r.cells[0].B...)
	r.given++
	return r.cells, nil
}

func (r *fakeRows) Close() error {
	clear(r.text)
	return nil
}

// stand is a lease on a pool of one connection.
type stand struct {
	*Lease
	account *pool.Account

	mu      sync.Mutex
	waiting string
}

func newStand(db dialect.Database, limit int, diskBytes int64) *stand {
	s := &stand{account: pool.New(limit).Join("account", db)}
	s.Lease = New(Options{Borrow: s.account.Borrow, Slow: 2 * time.Second, Timeout: time.Hour, Disk: NewDisk(diskBytes),
		Show: func(what string, _ time.Time) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.waiting = what
		}})
	return s
}

func (s *stand) shown() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting
}

// free reports whether another table could have the connection.
func (s *stand) free(t *testing.T) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	conn, err := s.account.Borrow(ctx, pool.Request{})
	if err == nil {
		conn.Return(pool.Sound)
	}
	return err == nil
}

func (s *stand) begin(t *testing.T) {
	t.Helper()
	_, err := s.Begin(t.Context())
	check(t, err)
}

// pass reads a result, and calls send with the number of each row. It expects every row, before and after that.
func (s *stand) pass(t *testing.T, send func(n int)) (count int, err error) {
	t.Helper()
	s.begin(t)
	defer s.End()
	rows, err := s.Query(t.Context(), "")
	check(t, err)
	for ; ; count++ {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return count, rows.Close()
		} else if err != nil {
			return count, err
		}
		equal(t, "the row", cells, nthRow(count))
		send(count)
		equal(t, "the row after it was sent", cells, nthRow(count))
	}
}

func (s *stand) pause(d time.Duration) {
	defer s.Pause("Kafka")()
	time.Sleep(d)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestOnlyALongPauseIsShownAndGivesTheConnectionBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStand(&fake{server: "a"}, 1, 0)
		s.begin(t)
		defer s.End()
		resume := s.Pause("Kafka")
		time.Sleep(time.Second)
		equal(t, "shown after a second", s.shown(), "")
		equal(t, "free after a second", s.free(t), false)
		time.Sleep(2 * time.Second)
		equal(t, "shown later", s.shown(), "Kafka")
		equal(t, "free later", s.free(t), true)
		resume()
		equal(t, "shown at the end", s.shown(), "")
		equal(t, "the time stood", s.Stood().Truncate(time.Second), 3*time.Second)
		_, err := s.Clock(t.Context())
		check(t, err)
	})
}

func TestATurnGoesOnOnlyWithTheServerThatItBeganWith(t *testing.T) {
	for server, goesOn := range map[string]bool{"a": true, "b": false} {
		synctest.Test(t, func(t *testing.T) {
			db := &fake{server: "a"}
			s := newStand(db, 1, 0)
			s.begin(t)
			defer s.End()
			_, err := s.Clock(t.Context())
			check(t, err)
			db.server = server
			s.pause(time.Hour) // Longer than the pool keeps a connection.
			_, err = s.Query(t.Context(), "")
			equal(t, "the statement ran on "+server, db.statements == 1, goesOn)
			equal(t, "it is to be tried again", connector.IsRetriable(err), !goesOn)
		})
	}
}

func TestAResultIsSpooledWholeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &fake{rows: 2000, gap: 10 * time.Millisecond}
		s := newStand(db, 1, 4<<20)
		// Each pause spools a part, so that rows come by turns from the file, from memory and from the database.
		count, err := s.pass(t, func(n int) {
			switch n {
			case 0, 100, 599, 800:
				s.pause(5 * time.Second)
			case 1200:
				defer s.Pause("Kafka")()
				time.Sleep(time.Minute)
				equal(t, "free", s.free(t), true)
			}
		})
		check(t, err)
		equal(t, "rows", count, db.rows)
		equal(t, "statements", db.statements, 1)
		equal(t, "the disk is given back", s.options.Disk.room.TryAcquire(4<<20), true)
	})
}

func TestAResultThatCannotBeSpooledIsEndedEverMoreRarely(t *testing.T) {
	for name, diskBytes := range map[string]int64{"the room is used up": 200 << 10, "there is no folder": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			if diskBytes > 1<<20 {
				t.Setenv("TMPDIR", t.TempDir()+"/absent")
			}
			synctest.Test(t, func(t *testing.T) {
				db := &fake{rows: 1000}
				s := newStand(db, 1, diskBytes)
				// Kafka stands still for 100 s in every pass. The first two outlast 30 s and 60 s.
				for _, whole := range []bool{false, false, true, true} {
					count, err := s.pass(t, func(n int) {
						if n == 10 {
							defer s.Pause("Kafka")()
							time.Sleep(100 * time.Second)
							equal(t, "free", s.free(t), !whole)
						}
					})
					equal(t, "the pass is whole", count == db.rows, whole)
					equal(t, "it is to be tried again", connector.IsRetriable(err), !whole)
				}
			})
		})
	}
}

func TestAStatementKeepsItsDeadlineWhileItIsSpooled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &fake{rows: 2}
		s := newStand(db, 1, 0)
		_, err := s.pass(t, func(int) {
			db.gap = 24 * time.Hour
			s.pause(time.Minute)
		})
		equal(t, "it is overdue, and to be tried again", errors.Is(err, errOverdue) && connector.IsRetriable(err), true)
	})
}

func TestAnAbandonedResultsConnectionIsNotUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStand(&fake{rows: 2}, 1, 0)
		s.begin(t)
		defer s.End()
		rows, err := s.Query(t.Context(), "")
		check(t, err)
		check(t, rows.Close())
		_, err = s.Clock(t.Context())
		check(t, err)
	})
}

func (c *fakeConn) Activity(context.Context) (dialect.Activity, error) {
	return dialect.Activity{}, nil
}

func TestATableHasAConnectionAgainBeforeItTakesItsTurnAtTheWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStand(&fake{server: "a"}, 1, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s.begin(t)
		defer s.End()
		s.pause(time.Minute)
		// Another table has the only connection, and keeps it until it has looked too.
		conn, err := s.account.Borrow(ctx, pool.Request{})
		check(t, err)
		var other sync.WaitGroup
		defer other.Wait()
		other.Go(func() {
			defer conn.Return(pool.Sound)
			time.Sleep(time.Second)
			if _, err := conn.Watcher("a").Look(ctx, conn, 0); err != nil {
				t.Error(err)
			}
		})
		_, err = s.Watcher("a").Look(ctx, s, 0)
		check(t, err)
	})
}
