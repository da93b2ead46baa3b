package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

// writerConnections is twice what 2,000 rows/s hold open on average.
const writerConnections = 600

// writers is an application that commits each row 0-500 ms after stamping it, and 1% of them 3-8 s
// after. Half of the rows wait inside an open transaction, and half before their statement starts.
type writers struct {
	db *sql.DB
	// tables take the rows in turn.
	tables []string
	rate   int
}

// write writes the rows with ids 1 to most at a steady rate, or fewer if enough is closed first. It
// returns when each was committed, in Unix nanoseconds.
func (w writers) write(ctx context.Context, most int, enough <-chan struct{}) ([]int64, error) {
	w.db.SetMaxOpenConns(writerConnections)
	w.db.SetMaxIdleConns(writerConnections)
	group, ctx := errgroup.WithContext(ctx)
	// If the server cannot keep up, the rate falls, rather than rows growing ever later.
	group.SetLimit(w.rate)
	committed, random, began := make([]int64, most), rand.New(rand.NewPCG(1, 2)), time.Now()
	for i := range most {
		select {
		case <-time.After(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(w.rate)))):
		case <-enough:
			return committed[:i], group.Wait()
		case <-ctx.Done():
			return nil, errors.Join(group.Wait(), ctx.Err())
		}
		late, open := time.Duration(random.Int64N(int64(500*time.Millisecond))), random.IntN(2) == 0
		if random.IntN(100) == 0 {
			late = 3*time.Second + 10*late
		}
		group.Go(func() error {
			err := w.insert(ctx, i+1, late, open)
			committed[i] = time.Now().UnixNano()
			return err
		})
	}
	return committed, group.Wait()
}

func (w writers) insert(ctx context.Context, id int, late time.Duration, open bool) error {
	stamp := time.Now()
	insert := fmt.Sprintf("INSERT INTO %s VALUES (%d, %d, 'paid', 'customer%[3]d@example.com', 19.99, 1.5, 2, '2024-01-01', 'Leave at the door', '%s')",
		w.tables[id%len(w.tables)], id, id*7919%100000, stamp.UTC().Format(sqlTime))
	if !open {
		if err := sleep(ctx, late); err != nil {
			return err
		}
		return execute(ctx, w.db, insert)
	}
	conn, err := w.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Once begun, the transaction is seen through, or it would go back into the pool still open.
	ctx = context.WithoutCancel(ctx)
	_, errInsert := conn.ExecContext(ctx, "BEGIN; "+insert)
	time.Sleep(time.Until(stamp.Add(late)))
	_, err = conn.ExecContext(ctx, "COMMIT")
	return errors.Join(errInsert, err)
}
