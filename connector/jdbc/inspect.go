package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// Validate implements connector.Source. It asks the database about each table, and reads no rows.
func (s *source) Validate(ctx context.Context, raw map[string]string) config.Problems {
	return s.inspect(ctx, raw, nil)
}

// Inspect implements connector.Inspector.
func (s *source) Inspect(ctx context.Context, raw map[string]string, stored func(connector.Partition) json.RawMessage) (previews []connector.Preview, problems config.Problems) {
	problems = s.inspect(ctx, raw, func(c *query.Conn) error {
		preview, err := preview(ctx, c, stored)
		previews = append(previews, preview)
		return err
	})
	return previews, problems
}

// inspect runs an inspection, and returns its problems as a worker weighs them.
func (s *source) inspect(ctx context.Context, raw map[string]string, visit func(*query.Conn) error) config.Problems {
	in := s.newInspection(raw)
	defer in.disconnect()
	in.run(ctx, visit)
	return in.verdict()
}

// inspection is one look at a connector's database, on a connection of its own.
type inspection struct {
	catalog
	watcher *pool.Watcher
	conn    dialect.Conn
	// problems holds those of no one table. missing explains the entries of the white list that select none, where others do.
	problems config.Problems
	missing  []string
	// inScope holds the tables that the lists chose from.
	inScope []dialect.Table
	// selected holds all tables, and outcomes those that there was time for.
	selected []table.Target
	outcomes []outcome
	// unfinished is set if the time has run out before the last table.
	unfinished string
	// described holds the tables that have been checked, if there are column lists.
	described []*table.Table
	// cursors holds the columns that the tables would be polled by.
	cursors []string
	log     logCheck
}

// outcome is what was found of one table. err is why it would fail.
type outcome struct {
	target   table.Target
	warnings config.Problems
	err      error
}

func (s *source) newInspection(raw map[string]string) *inspection {
	c, problems := s.worker.Parse(raw)
	return &inspection{catalog: catalog{c}, watcher: pool.NewWatcher(), problems: problems}
}

// run checks the settings against their database, and calls visit, if there is one, for each table that they suit.
func (in *inspection) run(ctx context.Context, visit func(*query.Conn) error) {
	if in.Database == nil || !in.connect(ctx) {
		return
	}
	in.selected = in.find(ctx)
	unmatched := in.matchLists(ctx, in.selected)
	in.problems = append(in.problems, unmatched...)
	if unmatched.Err() != nil {
		return // A sample could show what was meant to be concealed.
	}
	in.caution(ctx, in.selected)
	for i, t := range in.selected {
		if in.conn == nil && !in.connect(ctx) {
			break
		}
		o := outcome{target: t}
		o.err = in.check(ctx, t, &o.warnings, visit)
		if ctx.Err() != nil && i > 0 {
			in.unfinished = fmt.Sprintf("there was time to check only %d of %d tables", i, len(in.selected))
			break
		}
		if o.err != nil {
			in.disconnect()
		}
		in.outcomes = append(in.outcomes, o)
	}
	if in.Auto && ctx.Err() == nil {
		in.warnUnused("timestamp.column.name", in.Cursor.Time)
		in.warnUnused("incrementing.column.name", in.Cursor.ID)
	}
	in.problems = slices.Concat(in.problems, warnOfCopies(in.described), in.log.problems(ctx, in.Connector))
}

// verdict returns all problems as a worker weighs them. A table that merely falls under a pattern fails by
// itself, and the others are read.
func (in *inspection) verdict() config.Problems {
	problems := slices.Clone(in.problems)
	for _, reason := range in.missing {
		problems.Warnf(in.Tables.Setting, "%s", reason)
	}
	if in.unfinished != "" { // A connector must not be refused for having many tables.
		problems.Warnf("", "%s; a fault in another will show when it is read", in.unfinished)
	}
	someAreRead := len(in.outcomes) < len(in.selected) || slices.ContainsFunc(in.outcomes, func(o outcome) bool { return o.err == nil })
	for _, o := range in.outcomes {
		problems = append(problems, o.warnings...)
		for _, p := range in.faults(o) {
			if someAreRead && !in.listed(o.target.Listed, in.Tables.Whitelist) {
				p.Warning = true
				p.Message += " (that table will fail, while the others are read)"
			}
			if !slices.Contains(problems, p) {
				problems = append(problems, p)
			}
		}
	}
	return problems
}

// faults returns the errors of a table, less those of settings that were wrong in themselves and have been reported.
func (in *inspection) faults(o outcome) config.Problems {
	if o.err == nil {
		return nil
	}
	return slices.DeleteFunc(in.problemsOf(o.err), func(p config.Problem) bool {
		return slices.ContainsFunc(in.problems, func(q config.Problem) bool { return q == p || q.Key == p.Key && !q.Warning && len(in.selected) == 1 })
	})
}

// caution passes on what the database has to say of the account, and of what it cannot show.
func (in *inspection) caution(ctx context.Context, targets []table.Target) {
	cautious, is := in.conn.(dialect.Cautious)
	if !is {
		return
	}
	var tables []dialect.Table
	if !in.Query.Given() {
		for _, t := range targets {
			tables = append(tables, t.Listed)
		}
	}
	cautions, err := cautious.Cautions(ctx, tables)
	if err != nil {
		in.disconnect()
		cautions = append(cautions, "whether the account can write could not be found out: "+err.Error())
	}
	for _, caution := range cautions {
		in.problems.Warnf("connection.url", "%s", caution)
	}
}

// warnUnused reports the columns that are named for all of a mirror's tables, and are the cursor of none.
func (in *inspection) warnUnused(key string, role settings.Columns) {
	for _, name := range role.Names() {
		if !slices.ContainsFunc(in.cursors, func(used string) bool { return strings.EqualFold(used, name) }) {
			in.problems.Warnf(key, "%s is not used as the cursor column of any table, and so has no effect", name)
		}
	}
}

func (in *inspection) connect(ctx context.Context) bool {
	var err error
	if in.conn, err = in.Database.Connect(ctx); errors.Is(err, dialect.ErrLogin) && in.HasPassword {
		in.problems.Errorf("connection.password", "%v", err)
	} else if err != nil {
		in.problems.Errorf("connection.url", "%v", err)
	}
	return err == nil
}

func (in *inspection) disconnect() {
	if in.conn != nil {
		_ = in.conn.Close()
		in.conn = nil
	}
}

func (in *inspection) find(ctx context.Context) []table.Target {
	if in.Query.Given() {
		if in.Query.Text.SQL == "" || !in.Query.Text.StartsWith("SELECT", "WITH", "VALUES", "TABLE", "(") {
			return nil
		}
		return []table.Target{table.QueryTarget(in.Connector)}
	}
	all, tables, err := in.discover(ctx, in.conn)
	var reasons []string
	if err == nil {
		reasons, err = in.unmatched(ctx, in.conn, tables)
	}
	if err != nil {
		in.problems = append(in.problems, in.problemsOf(err)...)
		return nil
	}
	if len(tables) > 0 {
		in.missing = reasons
		in.inScope = all
		return in.targets(tables)
	}
	for _, reason := range reasons {
		in.problems.Errorf(in.Tables.Setting, "%s", reason)
	}
	return nil
}

// matchLists is checkLists on the inspection's connection.
func (in *inspection) matchLists(ctx context.Context, targets []table.Target) config.Problems {
	if len(targets) == 0 {
		return nil // That has been reported.
	}
	problems, err := in.checkLists(targets, func(t table.Target) (dialect.Declaration, error) {
		if in.conn == nil && !in.connect(ctx) {
			return dialect.Declaration{}, errors.New("the column lists could not be checked")
		}
		declaration, err := in.declare(ctx, in.conn, t)
		if err != nil {
			in.disconnect()
		}
		return declaration, err
	})
	if err != nil {
		return in.problemsOf(err)
	}
	return problems
}

// describe returns a target on the inspection's connection.
func (in *inspection) describe(ctx context.Context, t table.Target) (*query.Conn, error) {
	c := query.New(in.Connector, in.conn, func(string) *pool.Watcher { return in.watcher })
	return c, c.Describe(ctx, t, settings.Method{})
}

func (in *inspection) check(ctx context.Context, target table.Target, warnings *config.Problems, visit func(*query.Conn) error) error {
	if in.Mode == "" || in.Mode.UsesTime() && !in.Cursor.Time.Given() {
		return nil // Too little is known to say more.
	}
	c, err := in.describe(ctx, target)
	if err != nil {
		return err
	}
	for _, warning := range c.Visibility.Warnings() {
		warnings.Warnf(settings.AccountKey, "%s", warning)
	}
	t := c.Table
	in.log.add(c)
	in.cursors = append(append(in.cursors, t.Cursor.ID), t.Cursor.Times...)
	if in.Lists.Given() {
		in.described = append(in.described, t)
	}
	for _, c := range t.Columns {
		if c.Kind == dialect.Date && strings.Contains(c.TypeName, "TIME") {
			warnings.Warnf("types", "column %s of %s is %s, which Java sends as a date without its time of day; types=complete keeps the time", c.Name, t.Name, c.TypeName)
		}
	}
	if in.Query.Suffix.SQL != "" {
		statement := t.Rows(poll.Selection{Suffix: true})
		if !in.Database.Syntax().Foreign { // The suffix may have a LIMIT, and so would asking for no rows.
			statement = dialect.Select{From: t.Nest(statement)}
		}
		if _, err := c.Columns(ctx, statement); err != nil {
			return settings.Blame("query.suffix", err)
		}
	}
	if visit == nil {
		return nil
	}
	return visit(c)
}

// problemsOf splits an error, which may be several joined, by the keys that are to blame.
func (in *inspection) problemsOf(err error) (problems config.Problems) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only the outermost is a list.
		for _, e := range joined.Unwrap() {
			problems = append(problems, in.problemsOf(e)...)
		}
		return problems
	}
	key := in.Tables.Culprit(err)
	if errors.Is(err, poll.ErrRow) {
		key = "" // The fault is in the row's values, and not in a setting.
	}
	if blamed, ok := errors.AsType[settings.Error](err); ok {
		key, err = blamed.Setting, blamed.Err
	}
	return config.Problems{{Key: key, Message: err.Error()}}
}
