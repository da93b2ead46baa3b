package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/javaregex"
	"github.com/tidemark/tidemark/internal/nearest"
)

// The settings that a task has beyond its connector's. All but the last are Java's.
const (
	taskClassKey   = "task.class"
	taskTablesKey  = "tables"
	taskFetchedKey = "tables.fetched"
	taskCatalogKey = "tables.catalog"
)

// Plan implements connector.Source. It watches for tables that appear or vanish.
func (s *source) Plan(ctx context.Context, env connector.Environment, maxTasks int, publish func([]map[string]string)) error {
	c, session, err := s.open(env)
	if err != nil {
		return err
	}
	defer session.close()
	if c.queryKey != "" {
		publish(s.tasks(c, nil, maxTasks))
		return nil
	}
	for {
		conn, err := session.borrow(ctx)
		if err != nil {
			return err
		}
		tables, err := c.discover(ctx, conn)
		conn.Return(err)
		if err != nil {
			return err
		}
		publish(s.tasks(c, tables, maxTasks))
		if err := backoff.Sleep(ctx, c.Millis("table.poll.interval.ms")); err != nil {
			return err
		}
	}
}

// tasks splits tables into runs as Java does. With none, there is one task, to report that.
func (s *source) tasks(c *settings, tables []dialect.Table, maxTasks int) []map[string]string {
	tasks := make([]map[string]string, max(1, min(len(tables), maxTasks)))
	for i := range tasks {
		left := len(tasks) - i
		count := (len(tables) + left - 1) / left
		tasks[i] = map[string]string{taskClassKey: s.taskClass, taskFetchedKey: "true"}
		var names []string
		for _, t := range tables[:count] {
			if names = append(names, c.database.Syntax().Table(t)); t.Catalog != "" {
				tasks[i][taskCatalogKey] = t.Catalog
			}
		}
		tasks[i][taskTablesKey], tables = strings.Join(names, ","), tables[count:]
	}
	return tasks
}

// assigned returns what a task is to read.
func (c *settings) assigned(task map[string]string) ([]target, error) {
	if c.queryKey != "" {
		return []target{c.queryTarget()}, nil
	}
	names, err := sqltext.Names(task[taskTablesKey], c.database.Syntax())
	if err != nil {
		return nil, keyError{taskTablesKey, err}
	}
	if len(names) == 0 {
		return nil, keyError{c.sourceKey(), errors.New("no table matches at present; the task starts by itself when one does")}
	}
	targets := make([]target, len(names))
	for i, parts := range names {
		t := dialect.Table{Name: parts[len(parts)-1], Catalog: task[taskCatalogKey]}
		if len(parts) > 1 {
			t.Namespace = parts[len(parts)-2]
		}
		if len(parts) > 2 {
			t.Catalog = parts[len(parts)-3] // A Java worker planned this task, and keeps its offsets under that name.
		}
		targets[i] = c.tableTarget(t)
	}
	return targets, nil
}

func (c *settings) scope() dialect.Scope {
	var scope dialect.Scope
	if c.Has("catalog.pattern") {
		scope.Catalog = new(c.String("catalog.pattern"))
	}
	if c.Has("schema.pattern") {
		scope.Schema = new(c.String("schema.pattern"))
	}
	for _, kind := range c.List("table.types") {
		scope.Types = append(scope.Types, strings.ToUpper(kind))
	}
	return scope
}

// discover returns the tables that the filters select.
func (c *settings) discover(ctx context.Context, conn dialect.Conn) ([]dialect.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	all, err := conn.Tables(ctx, c.scope())
	if err != nil {
		return nil, overdue(ctx, err)
	}
	white, black := c.List("table.whitelist"), c.List("table.blacklist")
	tables := slices.DeleteFunc(all, func(t dialect.Table) bool {
		matches := func(re *javaregex.Regexp) bool {
			ok, slow := re.Match(t.String())
			err = cmp.Or(err, slow)
			return ok
		}
		if len(white) > 0 {
			return !c.listed(t, white)
		}
		return c.listed(t, black) || slices.ContainsFunc(c.exclude, matches) || len(c.include) > 0 && !slices.ContainsFunc(c.include, matches)
	})
	if err != nil {
		return nil, keyError{c.sourceKey(), err}
	}
	byName := map[string]dialect.Table{}
	for _, t := range tables {
		name := c.tableTarget(t).schemaName
		if other, taken := byName[name]; taken {
			return nil, keyError{c.sourceKey(), fmt.Errorf("%s and %s would share one topic; list the one you mean by its qualified name, or narrow catalog.pattern or schema.pattern", other, t)}
		}
		byName[name] = t
	}
	return tables, nil
}

// listed reports whether a white or black list names a table. Editors differ in how they store an
// accent, which must not keep a table off a black list.
func (c *settings) listed(t dialect.Table, list []string) bool {
	spellings := []string{t.Name, t.String(), c.database.Syntax().Table(t)}
	if t.Catalog != "" {
		spellings = append(spellings, t.Catalog+"."+t.String())
	}
	for i, s := range spellings {
		spellings[i] = norm.NFC.String(s)
	}
	return slices.ContainsFunc(list, func(entry string) bool { return slices.Contains(spellings, norm.NFC.String(entry)) })
}

// unmatched explains each entry of the white list that selects none of tables, or else that nothing
// was selected at all.
func (c *settings) unmatched(ctx context.Context, conn dialect.Conn, tables []dialect.Table) ([]string, error) {
	entries := slices.DeleteFunc(c.List("table.whitelist"), func(entry string) bool {
		return slices.ContainsFunc(tables, func(t dialect.Table) bool { return c.listed(t, []string{entry}) })
	})
	if len(entries) == 0 && len(tables) > 0 {
		return nil, nil
	}
	// The table may be there, but of another type or outside the patterns.
	everything, err := conn.Tables(ctx, dialect.Scope{Types: []string{"TABLE", "VIEW", "PARTITIONED TABLE", "MATERIALIZED VIEW", "FOREIGN TABLE"}})
	if err != nil {
		return nil, err
	}
	var bare, qualified []string
	for _, t := range everything {
		bare, qualified = append(bare, t.Name), append(qualified, t.String())
	}
	visible := "the account can see no table at all"
	if len(everything) > 0 {
		visible = "the account can see " + strings.Join(qualified[:min(len(qualified), 8)], ", ") + strings.Repeat(" and more", min(len(qualified)/9, 1))
	}
	if len(entries) == 0 {
		return []string{"no table is selected; " + visible + ". Patterns must match the whole qualified name, and table.types, catalog.pattern and schema.pattern apply too"}, nil
	}
	var reasons []string
	for _, entry := range entries {
		candidates, plain := bare, strings.Trim(entry, "\"'`")
		if strings.Contains(entry, ".") {
			candidates = qualified
		}
		reason := visible
		switch near := nearest.Matches(plain, candidates, 3); {
		case slices.ContainsFunc(everything, func(t dialect.Table) bool { return c.listed(t, []string{entry}) }):
			reason = "it exists, but table.types, catalog.pattern or schema.pattern leaves it out"
		case plain != entry && !strings.Contains(entry, "."):
			reason = "the quotation marks count as part of the name, so remove them"
		case len(near) > 0:
			reason = "names are case-sensitive, and the nearest are " + strings.Join(near, ", ")
		}
		reasons = append(reasons, fmt.Sprintf("no table matches %s; %s", entry, reason))
	}
	return reasons, nil
}

// allTopics returns the topics, before any transform, of all of the connector's tables.
func (c *settings) allTopics(ctx context.Context, session *session) (topics []string, err error) {
	if c.queryKey != "" {
		return nil, nil
	}
	conn, err := session.borrow(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := c.discover(ctx, conn)
	conn.Return(err)
	for _, t := range tables {
		topics = append(topics, c.tableTarget(t).topic)
	}
	return topics, err
}
