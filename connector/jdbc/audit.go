package jdbc

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/scanner"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// Tables implements scan.Source.
func (s *source) Tables(ctx context.Context, raw map[string]string, running []string) ([]scan.Table, config.Problems) {
	c, problems := s.worker.Parse(raw)
	if problems.Err() != nil {
		return nil, problems
	}
	in := &inspection{catalog: catalog{c}}
	if !in.connect(ctx) {
		return nil, in.problems
	}
	defer in.disconnect()
	targets := in.find(ctx)
	// The warnings of an audit are of tables that it could not compare.
	if problems := in.matchLists(ctx, targets); problems.Err() != nil {
		return nil, append(in.problems, problems...)
	}
	in.warnOfNamedAbsentees(ctx)
	var tables []scan.Table
	for _, t := range targets {
		if in.conn == nil && !in.connect(ctx) {
			break
		}
		var described scan.Table
		conn, err := in.describe(ctx, t)
		if err == nil {
			described, err = scanner.Describe(conn.Table)
		}
		if err != nil {
			described = scan.Table{Name: t.Name, Topic: t.Topic, Err: err}
			in.disconnect()
		}
		tables = append(tables, described)
	}
	return append(tables, in.unlisted(tables, running)...), in.problems
}

// warnOfNamedAbsentees warns of each table that the lists name, and that the account cannot see.
func (in *inspection) warnOfNamedAbsentees(ctx context.Context) {
	for _, reason := range in.missing {
		in.problems.Warnf(in.Tables.Setting, "%s", reason)
	}
	if len(in.Tables.Include) == 0 || in.conn == nil && !in.connect(ctx) {
		return
	}
	all, _, err := in.list(ctx, in.conn)
	if err != nil {
		in.problems = append(in.problems, in.problemsOf(err)...)
		return
	}
	for _, pattern := range in.Tables.Include {
		if spellsOut(pattern.String()) && !matchesAny(pattern, all...) {
			in.problems.Warnf(in.Tables.Setting, "no table that the account can see matches %s", pattern)
		}
	}
}

// unlisted returns those of a running connector's tables that were not found. They must not pass for equal.
func (c catalog) unlisted(found []scan.Table, running []string) (lacking []scan.Table) {
	known := map[string]bool{}
	for _, t := range found {
		known[t.Name] = true
	}
	// A worker also lists a wildcard that matches nothing, and that has no rows to compare.
	for _, pattern := range c.Tables.Include {
		if !spellsOut(pattern.String()) {
			known[pattern.String()] = true
		}
	}
	cause := errors.New("the running connector lists this, but the audit did not find it; it may have been dropped, or the account may have lost its grant, and tidemark status says more")
	for _, name := range running {
		if !known[name] {
			lacking = append(lacking, scan.Table{Name: name, Err: cause})
		}
	}
	return lacking
}
