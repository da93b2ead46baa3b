package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/outlet"
)

var _ outlet.Examiner = (*source)(nil)

// Examine implements outlet.Examiner.
func (s *source) Examine(ctx context.Context, raw map[string]string, stored func(connector.Partition) json.RawMessage) (outlet.Examination, config.Problems) {
	e := &examination{inspection: s.newInspection(raw), stored: stored, previewed: map[string]outlet.Examined{}}
	defer e.disconnect()
	e.parsed = e.problems.Err() == nil
	e.run(ctx, func(c *query.Conn) error { return e.visit(ctx, c) })
	for _, reason := range e.missing {
		e.problems.Errorf(e.Tables.Setting, "%s", reason)
	}
	if e.unfinished != "" {
		e.problems.Errorf("", "%s; check them in parts, with table.include.list", e.unfinished)
	}
	tables := e.tables()
	e.mendDenied(ctx)
	e.mends.log = e.log.needs
	found := outlet.Examination{Tables: tables, Script: e.mends.script(), Quoted: e.mends.quoted()}
	for _, target := range e.selected {
		found.Partitions = append(found.Partitions, target.Partitions...)
	}
	return found, e.problems
}

// examination is an inspection that also gathers SQL, and keeps each table's findings apart.
type examination struct {
	*inspection
	stored func(connector.Partition) json.RawMessage
	// parsed is set if the settings are sound in themselves, as those of any task are.
	parsed    bool
	previewed map[string]outlet.Examined
	mends     mends
}

func (e *examination) visit(ctx context.Context, c *query.Conn) error {
	t := c.Table
	p, err := preview(ctx, c, e.stored)
	examined := outlet.Examined{Preview: p, Described: true, MethodName: t.Settings.Method.Name(), Marks: t.Marks()}
	if err == nil && e.parsed {
		examined.Start = func(ctx context.Context, stream outlet.Rehearsal) error {
			return emit.Rehearse(ctx, c, stream, e.rivals(), resumes(t, p.Offset))
		}
	}
	e.previewed[t.Name] = examined
	if err != nil {
		return err
	}
	if err := e.mends.addTable(ctx, c, e.conn, p.Warnings); err != nil {
		e.disconnect()
		e.problems.Warnf("", "the SQL for an index on %s could not be worked out: %v", t.Name, err)
	}
	return nil
}

// rivals is catalog.rivalTopics for the tables that were found.
func (e *examination) rivals() []string {
	if e.Query.Given() || !e.Transformed {
		return nil
	}
	return topicsOf(e.selected)
}

// resumes reports whether an offset has taken a table beyond its configured start.
func resumes(t *table.Table, offset json.RawMessage) bool {
	if offset == nil || t.Settings.Cursor.StartsNow {
		return false
	}
	o, _ := jdbcoffset.Decode(offset) // The preview has checked it.
	cursor := t.Cursor.Start(o).Cursor
	return cursor.Major != poll.Lowest && cursor != t.Cursor.Initial().Cursor
}

func (e *examination) tables() (tables []outlet.Examined) {
	for _, o := range e.outcomes {
		t := e.previewed[o.target.Name]
		t.Name, t.Failed, t.Problems = o.target.Name, o.err != nil, slices.Concat(o.warnings, e.faults(o))
		if t.Described || t.Failed {
			tables = append(tables, t)
		}
	}
	return tables
}

func (e *examination) mendDenied(ctx context.Context) {
	var denied []dialect.Table
	for _, o := range e.outcomes {
		if errors.Is(o.err, dialect.ErrDenied) && !e.Query.Given() {
			denied = append(denied, o.target.Listed)
		}
	}
	if len(denied) == 0 || e.conn == nil && !e.connect(ctx) {
		return
	}
	if err := e.mends.addDenied(ctx, e.conn, denied); err != nil {
		e.problems.Warnf("", "the SQL for the missing rights could not be worked out: %v", err)
	}
}
