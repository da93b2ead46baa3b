package jdbc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

func preview(ctx context.Context, c *query.Conn, stored func(connector.Partition) json.RawMessage) (p connector.Preview, err error) {
	t := c.Table
	p = connector.Preview{Name: t.Name, Method: t.Settings.Method.String(), Statement: exampleStatement(t)}
	p.Warnings = append(table.Omissions(t.Record), t.Surprises()...)
	defer func() { p.Warnings = append(p.Warnings, orderWarnings(t)...) }()
	sample := t.All()
	sample.Limit = 1
	if t.Settings.Mode != settings.Bulk {
		if err := previewPolling(ctx, c, &p, stored); err != nil {
			return p, err
		}
		sample.Where = []string{t.Cursor.Within(poll.Span{Above: poll.Lowest, Through: poll.Highest})}
	} else {
		p.Warnings = append(p.Warnings, t.Advice(c.Clock.Sight, c.IDs.Last.Numbering)...)
	}
	p.Guarantee = t.Guarantee(c.Clock.Sight, c.IDs.Last.Numbering)
	buffer := emit.NewBuffer(t)
	keep := func(row *query.Row) error {
		err := buffer.Keep(row)
		if err == nil || !t.Settings.Tolerant {
			return err
		}
		p.Warnings = append(p.Warnings, "the row that was tried would be skipped under errors.tolerance=all: "+err.Error())
		return nil
	}
	if err := c.Read(ctx, query.Read{Select: sample, Sink: buffer}, keep); err != nil {
		return p, fmt.Errorf("%s: %w", t.Name, err)
	}
	p.Sample, err = changes.Preview(t.Changes(), buffer.Batch(0, buffer.Len()))
	return p, err
}

func previewPolling(ctx context.Context, c *query.Conn, p *connector.Preview, stored func(connector.Partition) json.RawMessage) error {
	t := c.Table
	if t.Settings.Mode == settings.ByID {
		if _, err := c.IDs.Look(ctx); err != nil {
			return err
		}
	}
	if _, err := c.Clock.Horizon(ctx); err != nil {
		return err
	}
	cursor, err := previewStart(t, p, stored)
	if err != nil {
		return err
	}
	_, oddities, err := c.Survey(ctx, cursor)
	if err == nil {
		p.Warnings = slices.Concat(p.Warnings, t.CutShort(), t.Advice(c.Clock.Sight, c.IDs.Last.Numbering), c.Clock.Zones().Advice(), oddities)
	}
	return err
}

// exampleStatement returns the statement of a first poll.
func exampleStatement(t *table.Table) string {
	if t.Settings.Query.Masked() {
		return config.Hidden
	}
	c, mode := t.PollConfig(), t.Settings.Mode
	s := poll.Selection{Suffix: true, ByKey: mode == settings.Bulk && c.Keyed}
	if mode != settings.Bulk {
		s.Spans = []poll.Span{{Above: poll.Lowest, Through: poll.Highest}}
	}
	if mode.UsesTime() {
		s.Spans[0].Through = t.Cursor.OnAxis(c.Now().Add(-c.Delay).UnixMicro())
	}
	if s.ByKey || c.Paged && !c.Suffixed {
		s.Limit = c.Limits.FirstPage
	}
	return t.Settings.Database.Render(t.Rows(s))
}

// orderWarnings warns if records may share a key, since a late row then overtakes no earlier record.
func orderWarnings(t *table.Table) []string {
	s, key := t.Settings, t.MessageKey
	if transformed := s.RecordKey(); transformed != nil {
		key = transformed
	}
	covered := len(t.Key.Names) > 0 && !slices.ContainsFunc(t.Key.Names, func(name string) bool { return !slices.Contains(key, name) })
	unique := covered && (t.Key.Unique || len(t.MessageKey) == 0)
	if len(key) == 0 || unique || s.Mode == settings.Bulk || s.Late.Lookback == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the record key (%s) is not known to be unique per row, and a late row arrives after newer ones: "+
		"a consumer that keeps the last record of each key may keep an older row; late.policy=route keeps late rows apart", strings.Join(key, ", "))}
}

// previewStart says where the table would be read from, and returns that major value.
func previewStart(t *table.Table, p *connector.Preview, stored func(connector.Partition) json.RawMessage) (int64, error) {
	p.Partitions, p.Offset = t.Partitions, table.StoredOffset(t.Partitions, stored)
	o, origin := t.Settings.Cursor.Initial, "the configured start"
	if p.Offset != nil {
		var err error
		if o, err = jdbcoffset.Decode(p.Offset); err != nil {
			return 0, fmt.Errorf("%s: %w", t.Name, err)
		}
		origin = "the stored offset"
	} else if t.Settings.Cursor.StartsNow {
		p.Start = "the database's present time, so the rows before it are never sent"
		return poll.Lowest, nil
	}
	cursor := t.Cursor.Start(o).Cursor
	switch {
	case cursor.Major != poll.Lowest:
		p.Start = "after " + origin + ", " + t.Cursor.ShowBoth(cursor)
	case jdbcoffset.NamesOnlyState(p.Offset):
		p.Start = "from its stored state, which has no cursor yet"
	case p.Offset != nil:
		p.Warnings = append(p.Warnings, fmt.Sprintf("the stored offset %s gives no position in %s mode", p.Offset, t.Settings.Mode))
	}
	return cursor.Major, nil
}
