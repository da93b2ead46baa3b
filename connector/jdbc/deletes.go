package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/ledger"
)

const (
	// largeTable is the size above which the share of a table that is deleted means something.
	largeTable = 1000
	// massPercent is the share above which a deletion is reported, whatever deletes.max.percent is.
	massPercent = 50
)

// hold is the deletions that wait for the user's word. Each sweep judges them anew.
type hold struct {
	rows int64
	why  string
}

func exceeds(c sweep.Census, percent int) bool {
	return c.Rows > largeTable && c.Gone*100 > c.Rows*int64(percent)
}

func (t swept) Version(ctx context.Context) (string, error) {
	err := t.refreshVisibility(ctx, t.a)
	return t.a.visibility.Rules + t.a.visibility.Version, err
}

func (t swept) Allow(ctx context.Context, c sweep.Census) (bool, error) {
	if !t.deletes {
		return true, nil
	}
	s, book := t.sweeper, t.buffer.out.book
	// Rows that have come since the last sweep must not hide that the earlier ones have all gone.
	before := s.Position.Rows
	if book.Holding() {
		before = book.HeldOf()
	}
	if before > largeTable {
		c.Rows = min(c.Rows, max(before, c.Gone))
	}
	objections, err := t.objections(ctx, c)
	if err != nil {
		return false, err
	}
	if exceeds(c, massPercent) && !s.mass {
		s.mass = true
		s.report.MassDeletions++
		t.log.Warn("a sweep has found most of the table's rows gone", "gone", c.Gone, "rows", c.Rows)
	}
	if len(objections) == 0 {
		return true, nil
	}
	token := book.Hold(t.a.filter(), c.Gone, c.Rows)
	if slices.Contains(t.List("deletes.accept"), token) {
		return true, nil
	}
	why := fmt.Sprintf("%d of %d rows seem to be deleted, but %s; if they are to go from the topic, add %s to deletes.accept",
		c.Gone, c.Rows, strings.Join(objections, ", and "), token)
	if s.hold.rows == 0 {
		t.log.Warn("deletes are held: " + why)
	}
	s.hold, s.run.held = hold{c.Gone, why}, true
	return false, nil
}

// objections returns the reasons not to believe that rows are deleted.
func (t swept) objections(ctx context.Context, c sweep.Census) (objections []string, err error) {
	book := t.buffer.out.book
	sharers, err := book.Sharers(ctx)
	if err != nil {
		return nil, err
	}
	if book.MayHide(t.a.filter()) {
		objections = append(objections, fmt.Sprintf("row-level security on %s may only be hiding them, since they were not seen under its present policies", t.a.visibility.Tables))
	}
	if len(sharers) > 0 && c.Unknown > 0 && t.format == ledger.Row {
		objections = append(objections, fmt.Sprintf("they may be rows of connector %s, which writes to the same topic", strings.Join(sharers, ", ")))
	}
	if most := t.Int("deletes.max.percent"); exceeds(c, most) {
		objections = append(objections, fmt.Sprintf("that is more than deletes.max.percent=%d", most))
	}
	return objections, nil
}

// release follows a sweep that has left no deletion unsent. If the table showed the same all along, every
// row of the ledger has now been seen that way, and any that vanishes while it does so is deleted.
func (t swept) release(ctx context.Context) error {
	s, book := t.sweeper, t.buffer.out.book
	s.hold, s.mass = hold{}, false
	book.EndHold()
	if s.run.visibility == nil {
		return nil
	}
	err := t.refreshVisibility(ctx, t.a)
	if err == nil && t.a.visibility == *s.run.visibility {
		book.AllSeenThrough(t.a.filter())
	}
	return err
}

func (t swept) Remove(ctx context.Context, leftovers []ledger.Leftover) (int64, error) {
	book := t.buffer.out.book
	deleted, keyless, err := book.Remove(ctx, leftovers)
	t.sweeper.keyless += keyless
	if err == nil {
		err = book.Send(ctx, nil)
	}
	if err != nil {
		return 0, undeliverable{err}
	}
	return deleted, nil
}
