package sweeping

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

const (
	// largeTable is the size above which the share of a table that is deleted means something.
	largeTable = 1000
	// massPercent is the share above which a deletion is reported, whatever deletes.max.percent is.
	massPercent = 50
)

// deletes judges whether the rows that a sweep has missed may be taken for deleted.
type deletes struct {
	conn *query.Conn
	out  *emit.Emitter
	log  *slog.Logger
	hold hold
	// mass is set from when a mass deletion is reported until it has been sent, or undone. masses counts those.
	mass   bool
	masses int64
	// keyless counts the deletions that could not be sent.
	keyless int64
	// began is the visibility as the sweep under way began, if that was looked at. refused is set once that
	// sweep's deletions have been held.
	began   *dialect.Visibility
	refused bool
}

// hold is the deletions that wait for the user's word. Each sweep judges them anew.
type hold struct {
	rows int64
	why  string
}

func exceeds(c sweep.Census, percent int) bool {
	return c.Rows > largeTable && c.Gone*100 > c.Rows*int64(percent)
}

func (d *deletes) begin(ctx context.Context) error {
	d.began, d.refused = nil, false
	if !d.conn.Table.Settings.Deletes || d.out.Book.Proof.Filter == d.conn.Visibility.Filter() {
		return nil
	}
	err := d.out.LookAtVisibility(ctx)
	if err == nil {
		d.began = new(d.conn.Visibility.Visibility)
	}
	return err
}

// allow judges a census. before is how many rows the last sweep found.
func (d *deletes) allow(ctx context.Context, c sweep.Census, before int64) (bool, error) {
	s, book := d.conn.Table.Settings, d.out.Book
	if !s.Deletes {
		return true, nil
	}
	// Rows that have come since the last sweep must not hide that the earlier ones have all gone.
	if book.Proof.Holding() {
		before = book.Proof.HeldOf
	}
	if before > largeTable {
		c.Rows = min(c.Rows, max(before, c.Gone))
	}
	objections, err := d.objections(ctx, c)
	if err != nil {
		return false, err
	}
	if exceeds(c, massPercent) && !d.mass {
		d.mass = true
		d.masses++
		d.log.Warn("a sweep has found most of the table's rows gone", "gone", c.Gone, "rows", c.Rows)
	}
	if len(objections) == 0 {
		return true, nil
	}
	token := book.Proof.Hold(book.Name, d.conn.Visibility.Filter(), c.Gone, c.Rows)
	if slices.Contains(s.Repair.Accepted, token) {
		return true, nil
	}
	why := fmt.Sprintf("%d of %d rows seem to be deleted, but %s; if they are to go from the topic, add %s to deletes.accept",
		c.Gone, c.Rows, strings.Join(objections, ", and "), token)
	if d.hold.rows == 0 {
		d.log.Warn("deletes are held: " + why)
	}
	d.hold, d.refused = hold{c.Gone, why}, true
	return false, nil
}

// objections returns the reasons not to believe that rows are deleted.
func (d *deletes) objections(ctx context.Context, c sweep.Census) (objections []string, err error) {
	s, book := d.conn.Table.Settings, d.out.Book
	sharers, err := book.Index.Sharers(ctx)
	if err != nil {
		return nil, err
	}
	if book.Proof.MayHide(d.conn.Visibility.Filter()) {
		objections = append(objections, fmt.Sprintf("row-level security on %s may only be hiding them, since the rows were not seen under its present policies", d.conn.Visibility.Tables))
	}
	if len(sharers) > 0 && c.Unknown > 0 && s.Format == changes.Row {
		objections = append(objections, fmt.Sprintf("they may be rows of connector %s, which writes to the same topic", strings.Join(sharers, ", ")))
	}
	if most := s.Repair.DeletePercent; exceeds(c, most) {
		objections = append(objections, fmt.Sprintf("that is more than deletes.max.percent=%d", most))
	}
	return objections, nil
}

// end follows each sweep, and sends what it has proved.
func (d *deletes) end(ctx context.Context) error {
	if !d.refused {
		if err := d.release(ctx); err != nil {
			return err
		}
	}
	_, err := d.out.Delete(ctx, nil)
	return err
}

// release follows a sweep that has left no deletion unsent. If the table showed the same all along, every
// row of the ledger has now been seen that way, and any that vanishes while it does so is deleted.
func (d *deletes) release(ctx context.Context) error {
	proof, visibility := &d.out.Book.Proof, &d.conn.Visibility
	d.hold, d.mass = hold{}, false
	proof.EndHold()
	if d.began == nil {
		return nil
	}
	err := d.out.LookAtVisibility(ctx)
	if err == nil && visibility.Visibility == *d.began {
		proof.AllSeenThrough(visibility.Filter())
	}
	return err
}
