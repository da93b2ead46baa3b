package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

// Validate implements connector.Source. It asks the database about each table, and reads no rows.
func (s *source) Validate(ctx context.Context, raw map[string]string) config.Problems {
	return s.inspect(ctx, raw, nil)
}

// Inspect implements connector.Inspector.
func (s *source) Inspect(ctx context.Context, raw map[string]string, stored func(connector.Partition) json.RawMessage) (previews []connector.Preview, problems config.Problems) {
	watcher := pool.NewWatcher()
	problems = s.inspect(ctx, raw, func(a *access) error {
		a.watcher = func(string) *pool.Watcher { return watcher }
		preview, err := a.preview(ctx, stored)
		if warning := a.orderWarning(raw); warning != "" {
			preview.Warnings = append(preview.Warnings, warning)
		}
		previews = append(previews, preview)
		return err
	})
	return previews, problems
}

// inspection is one look at a connector's database, on a connection of its own.
type inspection struct {
	*settings
	conn     dialect.Conn
	problems config.Problems
}

// inspect checks settings against their database, and calls visit for each table that they suit.
func (s *source) inspect(ctx context.Context, raw map[string]string, visit func(*access) error) config.Problems {
	in := &inspection{}
	if in.settings, in.problems = s.parse(raw); in.database == nil || !in.connect(ctx) {
		return in.problems
	}
	defer func() { in.disconnect() }()
	targets := in.targets(ctx)
	var failures config.Problems
	failed := 0
	for i, t := range targets {
		if in.conn == nil && !in.connect(ctx) {
			break
		}
		err := in.table(ctx, t, visit)
		if ctx.Err() != nil && i > 0 {
			// The time has gone on many tables. A connector must not be refused for having them.
			in.problems.Warnf(in.sourceKey(), "there was time to check only %d of %d tables; a fault in another will show when it is read", i, len(targets))
			break
		}
		if err != nil {
			in.disconnect()
			failed++
			// A table that merely falls under a pattern fails by itself, and the others are read.
			failures = append(failures, problemsOf(err, in.sourceKey(), !in.listed(t.table, in.List("table.whitelist")))...)
		}
	}
	for _, p := range failures {
		if p.Warning = p.Warning && failed < len(targets); p.Warning {
			p.Message += " (that table will fail, while the others are read)"
		}
		// Settings that were wrong in themselves have been reported.
		if !slices.ContainsFunc(in.problems, func(q config.Problem) bool { return q == p || q.Key == p.Key && !q.Warning && len(targets) == 1 }) {
			in.problems = append(in.problems, p)
		}
	}
	return in.problems
}

func (in *inspection) connect(ctx context.Context) bool {
	var err error
	if in.conn, err = in.database.Connect(ctx); errors.Is(err, dialect.ErrLogin) && in.Has("connection.password") {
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

func (in *inspection) targets(ctx context.Context) (targets []target) {
	if in.queryKey != "" {
		if in.query.SQL == "" || !in.query.StartsWith("SELECT", "WITH", "VALUES", "TABLE", "(") {
			return nil
		}
		return []target{in.queryTarget()}
	}
	tables, err := in.discover(ctx, in.conn)
	var reasons []string
	if err == nil {
		reasons, err = in.unmatched(ctx, in.conn, tables)
	}
	if err != nil {
		in.problems = append(in.problems, problemsOf(err, in.sourceKey(), false)...)
		return nil
	}
	for _, reason := range reasons {
		in.problems = append(in.problems, config.Problem{Key: in.sourceKey(), Message: reason, Warning: len(tables) > 0})
	}
	for _, t := range tables {
		targets = append(targets, in.tableTarget(t))
	}
	return targets
}

func (in *inspection) table(ctx context.Context, t target, visit func(*access) error) error {
	if in.mode == "" || in.usesTime() && !in.Has("timestamp.column.name") && len(in.timeColumns) == 0 {
		return nil // Too little is known to say more.
	}
	l, err := in.describe(ctx, in.conn, t)
	if err != nil {
		return err
	}
	if warning := l.visibilityWarning(); warning != "" {
		in.problems.Warnf(l.sourceKey(), "%s", warning)
	}
	for _, c := range l.columns {
		if c.Kind == dialect.Date && strings.Contains(c.TypeName, "TIME") {
			in.problems.Warnf("types", "column %s of %s is %s, which Java sends as a date without its time of day; types=complete keeps the time", c.Name, l.name, c.TypeName)
		}
	}
	if l.suffix.SQL != "" {
		sql := "SELECT * FROM (" + l.selectRows(poll.Selection{Suffix: true}) + ") " + l.database.Syntax().Name("s") + " LIMIT 0"
		if _, err := columnsOf(ctx, in.conn, sql); err != nil {
			return keyError{"query.suffix", l.mask(err)}
		}
	}
	if visit == nil {
		return nil
	}
	return visit(&access{layout: l, conn: in.conn, buffer: &buffer{l: l}, sight: &pool.Sight{}})
}

// problemsOf splits an error, which may be several joined, by the keys that are to blame.
func problemsOf(err error, fallback string, warning bool) (problems config.Problems) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only the outermost is a list.
		for _, e := range joined.Unwrap() {
			problems = append(problems, problemsOf(e, fallback, warning)...)
		}
		return problems
	}
	if blamed, ok := errors.AsType[keyError](err); ok {
		fallback, err = blamed.key, blamed.error
	}
	return config.Problems{{Key: fallback, Message: err.Error(), Warning: warning}}
}
