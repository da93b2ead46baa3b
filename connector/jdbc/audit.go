package jdbc

import (
	"context"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/scanner"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// Tables implements scan.Source.
func (s *source) Tables(ctx context.Context, raw map[string]string) ([]scan.Table, config.Problems) {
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
	return tables, in.problems
}
