package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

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

// discover returns the tables that the filters select. It fails if two would share a topic.
func (c *settings) discover(ctx context.Context, conn dialect.Conn) ([]dialect.Table, error) {
	_, tables, err := c.listTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	byName := map[string]dialect.Table{}
	for _, t := range tables {
		name := c.tableTarget(t).schemaName
		if other, taken := byName[name]; taken {
			return nil, keyError{c.sourceKey(), sharedTopic(other.String(), t.String())}
		}
		byName[name] = t
	}
	return tables, nil
}

// listTables returns the tables in scope, and those of them that the lists select.
func (c *settings) listTables(ctx context.Context, conn dialect.Conn) (all, selected []dialect.Table, err error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	if all, err = conn.Tables(ctx, c.scope()); err != nil {
		return nil, nil, overdue(ctx, err)
	}
	selected, err = c.selectTables(all)
	return all, selected, err
}

func (c *settings) selectTables(all []dialect.Table) (_ []dialect.Table, err error) {
	white, black := c.List("table.whitelist"), c.List("table.blacklist")
	tables := slices.DeleteFunc(slices.Clone(all), func(t dialect.Table) bool {
		matches := func(re *javaregex.Regexp) bool {
			if err != nil {
				return false // Every further table could take as long.
			}
			var ok bool
			ok, err = re.Match(t.String())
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
	return tables, nil
}

// listed reports whether a white or black list names a table.
func (c *settings) listed(t dialect.Table, list []string) bool {
	spellings := c.spellings(t)
	return slices.ContainsFunc(list, func(entry string) bool { return slices.Contains(spellings, norm.NFC.String(entry)) })
}

// spellings returns the names by which such a list may know a table, in NFC. Editors differ in how they
// store an accent, which must not keep a table off a black list.
func (c *settings) spellings(t dialect.Table) []string {
	spellings := []string{t.Name, t.String(), c.database.Syntax().Table(t)}
	if t.Catalog != "" {
		spellings = append(spellings, t.Catalog+"."+t.String())
	}
	for i, s := range spellings {
		spellings[i] = norm.NFC.String(s)
	}
	return spellings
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

// findTopics notes the topics, before any transform, of all of the connector's tables. The first table
// that opens a ledger does so for its task.
func (r *reader) findTopics(ctx context.Context, conn dialect.Conn) error {
	r.topicsMu.Lock()
	known := r.topics != nil
	r.topicsMu.Unlock()
	if known || r.queryKey != "" {
		return nil
	}
	_, tables, err := r.listTables(ctx, conn)
	if err != nil {
		return err
	}
	// A table that is absent at this moment has a topic all the same.
	topics := slices.Clone(r.ownTopics)
	for _, t := range tables {
		topics = append(topics, r.tableTarget(t).topic)
	}
	slices.Sort(topics)
	r.topicsMu.Lock()
	defer r.topicsMu.Unlock()
	if r.topics == nil {
		r.topics = slices.Compact(topics)
	}
	return nil
}
