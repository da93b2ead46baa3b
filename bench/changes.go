package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// change is one of a row of orders.
type change struct {
	id   int
	kind changeKind
}

type changeKind string

const (
	inserted changeKind = "inserted"
	updated  changeKind = "updated"
	deleted  changeKind = "deleted"
)

// changer deals out changes, each of another row, so that a record tells which one it is of. Of each five, one
// inserts a row, and three update and one deletes a row from anywhere in the table.
type changer struct {
	// rows is how many the table began with. used counts those that have been changed, and added the new ones.
	rows, used, added int
}

func (c *changer) next(count int) ([]change, error) {
	const stride = 1_000_003 // A prime, so that the steps come to every row.
	changes := make([]change, count)
	for i := range changes {
		if i%5 == 0 {
			c.added++
			changes[i] = change{c.rows + c.added, inserted}
			continue
		}
		c.used++
		changes[i] = change{int(int64(c.used)*stride*7919%int64(c.rows)) + 1, updated}
		if i%5 == 4 {
			changes[i].kind = deleted
		}
	}
	if c.used > c.rows {
		return nil, fmt.Errorf("a table of %d rows is too small for so many changes", c.rows)
	}
	return changes, nil
}

// statement returns one that makes a kind of change to some rows. stamp is the timestamp that they get.
func (k changeKind) statement(ids []string, stamp string) string {
	switch k {
	case inserted:
		rest := ", 7, 'paid', 'customer7@example.com', 19.99, 1.5, 2, '2024-01-01', 'Leave at the door', " + stamp + ")"
		return "INSERT INTO orders VALUES (" + strings.Join(ids, rest+",(") + rest
	case updated:
		return "UPDATE orders SET quantity = quantity + 1, updated_at = " + stamp + " WHERE id IN (" + strings.Join(ids, ",") + ")"
	}
	return "DELETE FROM orders WHERE id IN (" + strings.Join(ids, ",") + ")"
}

// prepare returns a statement for each kind of change, of one row.
func (d filled) prepare(ctx context.Context) (prepared map[changeKind]*sql.Stmt, err error) {
	parameter := "$1"
	if d.driver == "mysql" {
		parameter = "?"
	}
	prepared = map[changeKind]*sql.Stmt{}
	for _, kind := range []changeKind{inserted, updated, deleted} {
		if prepared[kind], err = d.Admin.PrepareContext(ctx, kind.statement([]string{parameter}, "CURRENT_TIMESTAMP(6)")); err != nil {
			return nil, err
		}
	}
	return prepared, nil
}

// writeSteadily has eight writers make some changes, one to a transaction. It returns when each was committed, in
// Unix nanoseconds.
func (d filled) writeSteadily(ctx context.Context, changes []change, rate int) ([]int64, error) {
	const writers = 8
	d.Admin.SetMaxIdleConns(writers)
	prepared, err := d.prepare(ctx) // They are closed with the database.
	if err != nil {
		return nil, err
	}
	committed, began := make([]int64, len(changes)), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for first := range writers {
		group.Go(func() error {
			for i := first; i < len(changes) && ctx.Err() == nil; i += writers {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
				if _, err := prepared[changes[i].kind].ExecContext(context.WithoutCancel(ctx), changes[i].id); err != nil {
					return err
				}
				committed[i] = time.Now().UnixNano()
			}
			return nil
		})
	}
	return committed, group.Wait()
}

// writeAll makes some changes as fast as it can, in statements of up to 300 rows. They are back-dated, so that no poll finds them.
func (d filled) writeAll(ctx context.Context, changes []change) error {
	var halves errgroup.Group
	for half := range slices.Chunk(changes, (len(changes)+1)/2) {
		halves.Go(func() error {
			for some := range slices.Chunk(half, 500) {
				ids := map[changeKind][]string{}
				for _, c := range some {
					ids[c.kind] = append(ids[c.kind], fmt.Sprint(c.id))
				}
				for kind, ids := range ids {
					if err := execute(ctx, d.Admin, kind.statement(ids, "'2020-01-01'")); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return halves.Wait()
}

// checkChanges fails unless a tally has a record of each change, of its kind, and of no other row.
func checkChanges(t *tally, changes []change) error {
	for _, c := range changes {
		if t.arrived[c.id-1] == 0 || t.deleted[c.id-1] != (c.kind == deleted) {
			return fmt.Errorf("row %d was %s; a record has arrived: %t, a tombstone: %t", c.id, c.kind, t.arrived[c.id-1] != 0, t.deleted[c.id-1])
		}
	}
	if arrived := len(t.arrived) - t.lost; arrived != len(changes) {
		return fmt.Errorf("%d rows have records, and %d were changed", arrived, len(changes))
	}
	return nil
}
