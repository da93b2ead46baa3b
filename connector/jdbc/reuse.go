package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// numberingAge is how old the numbering of a sample may be while its rows show nothing odd.
const numberingAge = time.Minute

// reuse notices when the ids of a table in incrementing mode start again, as after TRUNCATE. Rows then
// come below the cursor, where no poll looks. It compares samples of the table's two ends.
type reuse struct {
	// last is nil before the first sample. loaded is set once the stored one has been looked for.
	last   *sample
	loaded bool
	// through is set, to the cursor of the time, while rows at or below that may be left out.
	through *int64
	// sweeps is how many the task must have completed for one to have begun after those rows came.
	sweeps int64
}

// storedReuse is a reuse's part of the table's state.
type storedReuse struct {
	Anchor  *anchor `json:"anchor,omitempty"`
	Through *int64  `json:"through,omitempty"`
	// Top is the row that was at the cursor, if there was one.
	Top *endRow `json:"top,omitempty"`
}

// anchor is the part of a sample that seldom changes.
type anchor struct {
	Server     string `json:"server"`
	Generation string `json:"generation,omitempty"`
	// Columns is a hash of the columns that the prints were taken of.
	Columns uint64 `json:"columns"`
	Low     endRow `json:"low"`
	// Behind is set if the counter has gone back, and will give ids that no poll looks for.
	Behind bool `json:"behind,omitempty"`
}

// endRow is the row at one end of a range of ids. ID is poll.Lowest if there is none. Print is a hash of
// the row, or 0 if it is not known.
type endRow struct {
	ID    int64  `json:"id"`
	Print uint64 `json:"print"`
}

// sample is one look at the rows at or below the cursor.
type sample struct {
	anchor
	cursor    int64
	top       endRow
	numbering numbering
	// late counts the late rows so far, which come below the cursor in the ordinary way.
	late int64
	// level is set if the server has had every row that was sent. A replica that is catching up shows rows
	// coming below the cursor too. rewritten is set if the generation is new.
	level, rewritten bool
	// early is set if no row had been read, so that the table's highest id stood in for the cursor.
	early bool
}

// watchIDs takes a sample, and notes whether ids have been used again.
func (r *reader) watchIDs(ctx context.Context, a *access) error {
	u, status := &r.recall.reuse, r.poller.Status()
	if !u.loaded {
		if err := u.load(r.state, status.Cursor.Major); err != nil {
			return withRemedy(err)
		}
		u.sweeps = r.nextWholeSweep()
	}
	start := a.start(a.initialOffset()).Cursor.Major
	wanted := func(id int64) bool { return id <= start || r.poller.Expects(id) }
	if status.Cursor.Major <= start {
		var err error
		u.last, err = a.sampleEarly(ctx, status, wanted)
		return err
	}
	c, err := a.sampleIDs(ctx, u.last, status, wanted)
	if err != nil {
		return err
	}
	if c.fell() {
		r.report.surveyed = time.Time{}
	}
	switch {
	case c.reused(wanted):
		u.through, u.sweeps = new(c.now.cursor), r.nextWholeSweep()
	case u.through != nil && (c.now.cleared(*u.through) || r.sweeps && r.sweeper.report.Completed >= u.sweeps):
		u.through = nil
	}
	u.last = &c.now
	// Without a lookback a table has no state otherwise, and its offsets are exactly Java's.
	hasState := r.Millis("late.lookback.ms") > 0 || u.through != nil || r.state.parts[frameIDs] != nil
	if hasState && r.stream.KeepsState() {
		storePart(r.state, frameIDs, u.stored())
	}
	return nil
}

// sampleEarly samples the rows that the first poll is about to read, or returns nil if there are none.
func (a *access) sampleEarly(ctx context.Context, status poll.Status, wanted func(id int64) bool) (_ *sample, err error) {
	highest := int64(poll.Lowest)
	if a.paged() {
		if highest, err = a.Highest(ctx, poll.Span{Above: status.Cursor.Major, Through: poll.Highest}); err != nil {
			return nil, err
		}
	}
	if highest == poll.Lowest {
		_, err := a.readNumbering(ctx) // For the guarantee.
		return nil, err
	}
	status.Cursor.Major = highest
	c, err := a.sampleIDs(ctx, nil, status, wanted)
	if err != nil {
		return nil, err
	}
	c.now.early = true
	return &c.now, nil
}

// nextWholeSweep returns the number, since the task started, of the first sweep that has yet to begin.
func (r *reader) nextWholeSweep() int64 {
	switch {
	case !r.sweeps:
		return 0
	case r.sweeper.Sweeping():
		return r.sweeper.report.Completed + 2
	}
	return r.sweeper.report.Completed + 1
}

func (u *reuse) load(from *state, cursor int64) error {
	var stored storedReuse
	if err := loadPart(from, frameIDs, &stored); err != nil {
		return err
	}
	u.loaded, u.through = true, stored.Through
	if stored.Anchor != nil {
		u.last = &sample{anchor: *stored.Anchor, cursor: cursor, top: endRow{ID: cursor}, level: true}
		if stored.Top != nil {
			u.last.cursor, u.last.top = stored.Top.ID, *stored.Top
		}
	}
	return nil
}

func (u *reuse) stored() storedReuse {
	stored := storedReuse{Through: u.through}
	if u.last.level {
		stored.Anchor = &u.last.anchor
		if u.last.top.ID == u.last.cursor {
			stored.Top = &u.last.top
		}
	}
	return stored
}

func (u *reuse) leftOut(sweeps bool) []string {
	if u.through == nil {
		return nil
	}
	remedy := "to send the table anew, stop the connector, remove the offset through DELETE or PATCH /connectors/{name}/offsets, " +
		"and resume it; or set reconcile.interval.ms"
	if sweeps {
		remedy = "the next sweep sends them"
	}
	return []string{fmt.Sprintf("ids have started again, as after TRUNCATE, and polls do not see new rows with ids up to %d; %s", *u.through, remedy)}
}

// cleared reports whether no row is left out any more, nor about to be.
func (s sample) cleared(through int64) bool {
	empty := s.Low.ID == poll.Lowest || s.Low.ID > through
	return empty && s.numbering.Counter != "" && s.numbering.Last >= through
}

// change is two samples from one server. before is nil if there is only one. again is the row that now
// stands in the place of before.top.
type change struct {
	before *sample
	now    sample
	again  endRow
}

func (a *access) sampleIDs(ctx context.Context, last *sample, status poll.Status, wanted func(id int64) bool) (c change, err error) {
	if a.clock == nil {
		if _, _, err := a.Clock(ctx); err != nil {
			return c, err
		}
	}
	if last != nil && last.Server == a.clock.Server {
		c.before = last
	}
	c.now = sample{anchor: anchor{Server: a.clock.Server}, cursor: status.Cursor.Major, late: status.Late.Rows}
	if c.now.Low, c.now.Columns, err = a.endRow(ctx, c.now.cursor, "ASC"); err != nil {
		return c, err
	}
	if c.now.top, _, err = a.endRow(ctx, c.now.cursor, "DESC"); err != nil {
		return c, err
	}
	c.again = c.now.top
	if c.before != nil && c.before.cursor != c.now.cursor {
		if c.again, _, err = a.endRow(ctx, c.before.cursor, "DESC"); err != nil {
			return c, err
		}
	}
	if c.calm() {
		c.now.numbering = c.before.numbering
	} else if c.now.numbering, err = a.readNumbering(ctx); err != nil {
		return c, err
	}
	c.derive(status.Primary, wanted)
	return c, nil
}

// endRow reads the first row, in some direction, of those up to an id. It returns a hash of the columns too.
func (a *access) endRow(ctx context.Context, through int64, direction string) (end endRow, columns uint64, err error) {
	// A view may have a column such as NOW(), and rows that share an id come in no order.
	printed := a.unique && len(a.identity) == 1 && a.identity[0] == a.id
	id, selected := a.order()[0], "*"
	if !printed {
		selected = id
	}
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s %s LIMIT 1", selected, a.from, a.compareID(dialect.AtMost, through), id, direction)
	end = endRow{ID: poll.Lowest}
	err = a.run(ctx, sql, a.paged(), nil, func(found poll.Row) error {
		end.ID = found.Cursor().Major
		if printed {
			end.Print = found.Fingerprint()
			columns = hashColumns(found.(*row).columns) //nolint:forcetypeassert // run makes no others.
		}
		return nil
	})
	return end, columns, err
}

func hashColumns(columns []dialect.Column) uint64 {
	var text []byte
	for _, c := range columns {
		text = fmt.Appendf(text, "%q %q %d %d,", c.Name, c.TypeName, c.Kind, c.Scale)
	}
	return xxh3.Hash(text)
}

// calm reports whether the rows give no cause to ask about the numbering.
func (c change) calm() bool {
	b := c.before
	return b != nil && c.now.Low == b.Low && c.again == b.top && !b.Behind && time.Since(b.numbering.read) < numberingAge
}

// derive fills in the parts of the new sample that depend on the one before.
func (c *change) derive(primary bool, wanted func(id int64) bool) {
	now, n := &c.now, c.now.numbering
	now.Generation, now.level = n.Generation, primary || now.top.ID == now.cursor
	// A sequence that has never kept up with the ids is not their source.
	wasInUse := n.Rising
	if b := c.before; b != nil {
		now.level = now.level || b.level || b.cursor != now.cursor
		now.rewritten = b.Generation != "" && n.Generation != "" && b.Generation != n.Generation
		wasInUse = wasInUse || b.Behind || c.counterFell()
	}
	fresh := c.before == nil || n.read != c.before.numbering.read
	now.Behind = fresh && wasInUse && n.Counter != "" && !wanted(n.Last+1)
}

func (c change) counterFell() bool {
	return c.before != nil && c.before.numbering.Counter != "" && c.now.numbering.Counter != "" && c.now.numbering.Last < c.before.numbering.Last
}

// fell reports whether the highest rows have gone.
func (c change) fell() bool { return c.before != nil && c.again.ID < c.before.top.ID }

// reused reports whether ids have started again. Deletes and updates alone must not look like that.
func (c change) reused(wanted func(id int64) bool) bool {
	before, now := c.before, c.now
	if before == nil {
		return now.level && now.Behind
	}
	if !before.level {
		return false
	}
	if now.Behind && (!before.Behind || c.counterFell()) {
		return true
	}
	if appeared := c.again.ID > before.top.ID && now.late == before.late && !wanted(c.again.ID); appeared {
		return true
	}
	// What remains is a table that was emptied and filled again between the samples.
	if now.Low.ID == poll.Lowest || now.Low.ID > before.Low.ID {
		return false
	}
	differs := func(was, is endRow) bool {
		return was.ID == is.ID && was.Print != 0 && was.Print != is.Print && before.Columns == now.Columns
	}
	if now.Generation != "" {
		// The generation is read after the rows, so it may have been new a sample early.
		return (now.rewritten || before.rewritten) && (now.Low.ID < before.Low.ID || differs(before.Low, now.Low) || c.fell())
	}
	// Without one, both ends must have changed at once, of a table that still has its very first row.
	return now.Low.ID <= 1 && before.top.ID-before.Low.ID > 1 && differs(before.Low, now.Low) && differs(before.top, c.again)
}
