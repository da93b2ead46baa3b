package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	named, warnings := in.namedAbsentees()
	return slices.Concat(tables, in.runningAbsentees(tables, running), named), append(in.problems, warnings...)
}

// namedAbsentees returns the entries of the lists that name a table, and match none that the account can see.
func (in *inspection) namedAbsentees() (absent []scan.Table, warnings config.Problems) {
	for _, reason := range in.missing {
		warnings.Warnf(in.Tables.Setting, "%s", reason)
	}
	names := in.unmatchedEntries(in.inScope)
	plainDots := strings.NewReplacer(`\.`, ".", "[.]", ".")
	for _, pattern := range in.Tables.Include {
		if spellsOut(pattern.String()) && !matchesAny(pattern, in.inScope...) {
			warnings.Warnf(in.Tables.Setting, "no table that the account can see matches %s", pattern)
			name := strings.TrimPrefix(pattern.String(), ".*")
			names = append(names, plainDots.Replace(name))
		}
	}
	cause := fmt.Errorf("%s names this, but the audit did not find it; it may be misspelt or dropped, or the account may lack a grant on it", in.Tables.Setting)
	for _, name := range names {
		absent = append(absent, scan.Table{Name: name, Err: cause, Unmatched: true})
	}
	return absent, warnings
}

// runningAbsentees returns those of a running connector's tables that were not found. They must not pass for equal.
func (c catalog) runningAbsentees(found []scan.Table, running []string) (absent []scan.Table) {
	known := map[string]bool{}
	for _, t := range found {
		known[t.Name] = true
	}
	// A worker also lists the entries that match nothing. Those are for namedAbsentees to judge.
	for _, entry := range c.Tables.Whitelist {
		known[entry] = true
	}
	for _, pattern := range c.Tables.Include {
		known[pattern.String()] = true
	}
	cause := errors.New("the running connector lists this, but the audit did not find it; it may have been dropped, or the account may have lost its grant, and tidemark status says more")
	for _, name := range running {
		if !known[name] {
			absent = append(absent, scan.Table{Name: name, Err: cause})
		}
	}
	return absent
}
