package sweep

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/outlet"
)

// A load that reads an empty ledger's table in key order can do the reading of the first sweep too. It stamps its rows
// and leaves their ranges, and that sweep then only counts each range, which shows the rows that the load left out.
// So the sweep is as of the load, as a long one is as of its beginning, and the next compares the checksums.

// fill is a load's part of the first sweep.
type fill struct {
	// id is that sweep's. open is the last range, which begins after a key and whose checksum is still a plain sum.
	id    int64
	after string
	open  outlet.Range
	// doubted is set if the table may no longer be what the load read.
	doubted bool
}

// FillStamp returns the stamp for a load's next rows, or 0 once a sweep has begun.
func (s *Sweeper) FillStamp() int64 {
	if s.Sweeping() || !s.Position.Ended.IsZero() {
		return 0
	}
	if s.fill == nil {
		s.fill = &fill{id: s.stamp() + 1}
		s.config.Began(s.fill.id)
	}
	if f := s.fill; f.open.Stamp == 0 || f.open.Rows >= rangeRows {
		f.after, f.open = f.open.Through, outlet.Range{Stamp: s.stamp()}
	}
	return s.fill.open.Stamp
}

// Fill takes the rows that were sent with that stamp, whose Checksum is a plain sum. seal makes it the Table's.
func (s *Sweeper) Fill(page Page, seal func(rows int64, sum uint64) uint64) error {
	if page.Last == "" {
		return nil // The range that comes to hold these rows will have more than it says.
	}
	r := &s.fill.open
	r.Through, r.Rows, r.Checksum = page.Last, r.Rows+page.Rows, (r.Checksum+page.Checksum)%dialect.HashModulus
	sealed := *r
	sealed.Checksum = seal(r.Rows, r.Checksum)
	return s.book.PutRange(s.fill.after, sealed)
}

// OnlyCounts reports whether the sweep that is next, or under way, takes a load's word for its rows.
func (s *Sweeper) OnlyCounts() bool { return s.fill != nil && !s.fill.doubted }

// Doubt has the first sweep compare checksums after all.
func (s *Sweeper) Doubt() {
	if s.fill != nil {
		s.fill.doubted = true
	}
}

// isSame reports whether a range need not be read.
func (s *Sweeper) isSame(ctx context.Context, t Table, after string, r outlet.Range) (same bool, err error) {
	defer func(began time.Time) { s.spent(time.Since(began)) }(time.Now())
	if s.OnlyCounts() && s.second == nil {
		rows, err := t.Count(ctx, after, r.Through, r.Rows+1)
		return rows == r.Rows, err
	}
	rows, sum, err := t.Checksum(ctx, after, r.Through, r.Rows+1)
	return rows == r.Rows && sum == r.Checksum, err
}
