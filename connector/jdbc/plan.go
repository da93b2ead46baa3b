package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
)

// The settings that a task has beyond its connector's. The first three are Java's, which ignores the others.
const (
	taskClassKey   = "task.class"
	taskTablesKey  = "tables"
	taskFetchedKey = "tables.fetched"
	taskCatalogKey = "tables.catalog"
	taskUnreadKey  = "tables.unread"
	taskShareKey   = "tables.share"
)

// slowListing is how long the search for tables may wait before the connector's status says so.
const slowListing = 5 * time.Second

// Plan implements connector.Source. It watches for tables that appear or vanish.
func (s *source) Plan(ctx context.Context, env connector.Environment, maxTasks int, publish func([]map[string]string)) error {
	c, session, err := s.open(env)
	if err != nil {
		return err
	}
	defer session.close()
	if c.Capture.Log {
		maxTasks = 1
	}
	if c.Query.Given() {
		publish(s.tasks(c, nil, maxTasks))
		return nil
	}
	if c.Auto {
		publish(s.shares(maxTasks))
		return nil
	}
	planner, ok := env.(outlet.Planner)
	if !ok {
		planner = forgetful{env}
	}
	// The search has a share of its own, or tables that wait on locks would hold it up.
	conn := lease.New(lease.Options{Borrow: session.borrow, Borrower: session.connector + "\x00plan", Slow: slowListing,
		Show: func(what string, _ time.Time) { planner.Waiting(what) }})
	r := &roster{catalog: catalog{c}, reading: lastPlanned(c, planner)}
	for unsettled := 0; ; {
		if _, err := conn.Begin(ctx); err != nil {
			return query.MayPass(err)
		}
		all, selected, err := r.catalog.list(ctx, conn)
		conn.End()
		if err != nil {
			return query.MayPass(err)
		}
		before := r.reading
		r.update(all, selected, time.Now())
		planned := nameSet(r.reading)
		for _, t := range before {
			if !planned[t.String()] && qualifiedAlike(t, all) {
				env.Logger().Warn("a table has gone, and is no longer read; its topic keeps what was sent", "table", t.String())
			}
		}
		publish(withUnread(s.tasks(c, r.reading, maxTasks), r.unread))

		// What is amiss often passes in a moment, so the next looks come sooner.
		rest := c.Pace.Listing
		if r.settled() {
			unsettled = 0
		} else {
			unsettled++
			rest = backoff.Delay(unsettled, min(time.Second, rest), rest)
		}
		if err := backoff.Sleep(ctx, rest); err != nil {
			return err
		}
	}
}

// forgetful is the environment of a program that has put its own round the worker's.
type forgetful struct{ connector.Environment }

func (forgetful) Stored() (map[string]string, []map[string]string) { return nil, nil }
func (forgetful) Waiting(string)                                   {}

// lastPlanned returns the tables of the stored tasks, unless the settings that select tables have changed since.
func lastPlanned(c *settings.Connector, planner outlet.Planner) (tables []dialect.Table) {
	stored, tasks := planner.Stored()
	for _, task := range tasks {
		own, err := tablesOf(c, task)
		if !settings.SelectAlike(task, stored) || err != nil {
			return nil
		}
		tables = append(tables, own...)
	}
	// A list may come from a provider, and so have changed under the same text.
	tables, _ = catalog{c}.selectTables(tables) // The next listing reports a pattern that is too slow.
	return tables
}

// tasks splits tables into runs as Java does. With none, there is one task, to report that.
func (s *source) tasks(c *settings.Connector, tables []dialect.Table, maxTasks int) []map[string]string {
	tasks := make([]map[string]string, max(1, min(len(tables), maxTasks)))
	for i := range tasks {
		left := len(tasks) - i
		count := (len(tables) + left - 1) / left
		tasks[i] = map[string]string{taskClassKey: s.taskClass, taskFetchedKey: "true"}
		var names []string
		for _, t := range tables[:count] {
			if names = append(names, taskName(c, t)); t.Catalog != "" {
				tasks[i][taskCatalogKey] = t.Catalog
			}
		}
		tasks[i][taskTablesKey], tables = strings.Join(names, ","), tables[count:]
	}
	return tasks
}

// taskName leaves the quotes out where Java does, unless the name could not be read back without them.
func taskName(c *settings.Connector, t dialect.Table) string {
	needsQuotes := func(part string) bool { return !plainName.MatchString(part) }
	if c.Tables.Unquoted && !slices.ContainsFunc(t.Parts(), needsQuotes) {
		return t.String()
	}
	return c.Database.Syntax().Table(t)
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// withUnread gives what cannot be read to the last task, which has the fewest tables to restart over it.
func withUnread(tasks []map[string]string, list []unread) []map[string]string {
	if len(list) > 0 {
		text, _ := json.Marshal(list) // Strings cannot fail.
		tasks[len(tasks)-1][taskUnreadKey] = string(text)
	}
	return tasks
}

// assigned returns what a task is to read, and what it is to report as unread.
func assigned(c *settings.Connector, task map[string]string) (targets []table.Target, others []unread, err error) {
	if c.Query.Given() {
		return []table.Target{table.QueryTarget(c)}, nil, nil
	}
	tables, err := tablesOf(c, task)
	if err != nil {
		return nil, nil, err
	}
	if text := task[taskUnreadKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &others); err != nil {
			return nil, nil, settings.Blame(taskUnreadKey, err)
		}
	}
	if len(tables)+len(others) == 0 {
		return nil, nil, settings.Blame(c.Tables.Setting, errors.New("no table matches at present; the task starts by itself when one does"))
	}
	return catalog{c}.targets(tables), others, nil
}

func tablesOf(c *settings.Connector, task map[string]string) ([]dialect.Table, error) {
	names, err := sqltext.Names(task[taskTablesKey], c.Database.Syntax())
	if err != nil {
		return nil, settings.Blame(taskTablesKey, err)
	}
	tables := make([]dialect.Table, len(names))
	for i, parts := range names {
		t := dialect.Table{Name: parts[len(parts)-1], Catalog: task[taskCatalogKey]}
		if len(parts) > 1 {
			t.Namespace = parts[len(parts)-2]
		}
		if len(parts) > 2 && c.Database.Syntax().OuterCatalogs {
			t.Outer = parts[len(parts)-3]
		} else if len(parts) > 2 {
			t.Catalog = parts[len(parts)-3] // A Java worker planned this task, and keeps its offsets under that name.
		}
		tables[i] = t
	}
	return tables, nil
}
