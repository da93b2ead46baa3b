package jdbc

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

// catalog finds the tables that a connector's settings select.
type catalog struct{ *settings.Connector }

func (c catalog) targets(tables []dialect.Table) (targets []table.Target) {
	for _, t := range tables {
		targets = append(targets, table.TargetOf(c.Connector, t))
	}
	return targets
}

// listTargets returns the query, or the tables that the lists select.
func (c catalog) listTargets(ctx context.Context, conn dialect.Conn) ([]table.Target, error) {
	if c.Query.Given() {
		return []table.Target{table.QueryTarget(c.Connector)}, nil
	}
	_, tables, err := c.list(ctx, conn)
	return c.targets(tables), err
}

// declare lists a target's columns, without describing it.
func (c catalog) declare(ctx context.Context, conn dialect.Conn, t table.Target) (dialect.Declaration, error) {
	return query.New(c.Connector, conn, nil).Declaration(ctx, t)
}

// topicName is the same for two tables that would share a topic.
func (c catalog) topicName(t dialect.Table) string {
	topic := table.TargetOf(c.Connector, t).Topic
	if c.Tables.Template == "" {
		return topic
	}
	return strings.ReplaceAll(topic, ".", "_") // Kafka refuses a topic that differs from another only in those.
}

// rivalTopics returns the topics that transforms could route to one of a table's: those of all tables, known ones included.
func (c catalog) rivalTopics(ctx context.Context, conn dialect.Conn, known []table.Target) ([]string, error) {
	if c.Query.Given() || !c.Transformed {
		return nil, nil
	}
	_, tables, err := c.list(ctx, conn)
	return topicsOf(slices.Concat(known, c.targets(tables))), err
}

func topicsOf(targets []table.Target) (topics []string) {
	for _, t := range targets {
		topics = append(topics, t.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// discover is list, but fails if two of the selected tables would share a topic.
func (c catalog) discover(ctx context.Context, conn dialect.Conn) (all, tables []dialect.Table, err error) {
	if all, tables, err = c.list(ctx, conn); err != nil {
		return nil, nil, err
	}
	byName := map[string]dialect.Table{}
	for _, t := range tables {
		name := c.topicName(t)
		if other, taken := byName[name]; taken {
			return nil, nil, settings.Blame(c.Tables.Selector(), sharedTopic(other.String(), t.String()))
		}
		byName[name] = t
	}
	return all, tables, nil
}

// list returns the tables in scope, and those of them that the lists select.
func (c catalog) list(ctx context.Context, conn dialect.Conn) (all, selected []dialect.Table, err error) {
	ctx, cancel := context.WithTimeout(ctx, query.ShortCall)
	defer cancel()
	if all, err = conn.Tables(ctx, c.Tables.Scope); err != nil {
		return nil, nil, query.Overdue(ctx, err)
	}
	if selected, err = c.selectTables(all); err != nil {
		return nil, nil, err
	}
	partitioned, err := c.partitionedByName(ctx, conn, selected)
	all, selected = append(all, partitioned...), append(selected, partitioned...)
	if c.Auto && len(c.Tables.Whitelist) == 0 {
		names := nameSet(all)
		selected = slices.DeleteFunc(selected, func(t dialect.Table) bool { return isShadow(t, names) })
	}
	return all, selected, err
}

// partitionedByName returns the partitioned tables for the entries of the white list that select no other.
func (c catalog) partitionedByName(ctx context.Context, conn dialect.Conn, selected []dialect.Table) ([]dialect.Table, error) {
	entries, scope := c.unmatchedEntries(selected), c.Tables.Scope
	if len(entries) == 0 || scope.Own || !slices.Contains(scope.Types, "TABLE") || !c.Database.Syntax().PartitionedTables {
		return nil, nil
	}
	scope.Types = []string{"PARTITIONED TABLE"}
	partitioned, err := conn.Tables(ctx, scope)
	return slices.DeleteFunc(partitioned, func(t dialect.Table) bool { return !c.listed(t, entries) }), query.Overdue(ctx, err)
}

func (c catalog) unmatchedEntries(tables []dialect.Table) []string {
	spellings := map[string]bool{}
	for _, t := range tables {
		for _, s := range c.spellings(t) {
			spellings[s] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Tables.Whitelist), func(entry string) bool { return spellings[norm.NFC.String(entry)] })
}

// shadowName matches the names that gh-ost and pt-online-schema-change give to their copies of a table.
var shadowName = regexp.MustCompile(`^_(.+?)(_\d{14})?_(gho|ghc|ghk|del|new|old)$`)

// isShadow reports whether a table is such a copy of one of some others.
func isShadow(t dialect.Table, names map[string]bool) bool {
	match := shadowName.FindStringSubmatch(t.Name)
	if match == nil {
		return false
	}
	// Further underscores are put in front until the name is free.
	for original, more := match[1], true; more; original, more = strings.CutPrefix(original, "_") {
		if names[dialect.Table{Outer: t.Outer, Namespace: t.Namespace, Name: original}.String()] {
			return true
		}
	}
	return false
}

func (c catalog) selectTables(all []dialect.Table) (_ []dialect.Table, err error) {
	white, black := c.Tables.Whitelist, c.Tables.Blacklist
	tables := slices.DeleteFunc(slices.Clone(all), func(t dialect.Table) bool {
		matches := func(key string, patterns []*javaregex.Regexp) bool {
			return slices.ContainsFunc(patterns, func(re *javaregex.Regexp) bool {
				if err != nil {
					return false // Every further table could take as long.
				}
				ok, slow := re.Match(t.String())
				if slow != nil {
					err = settings.Blame(key, slow)
				}
				return ok
			})
		}
		if len(white) > 0 {
			return !c.listed(t, white)
		}
		return c.listed(t, black) || matches("table.exclude.list", c.Tables.Exclude) || len(c.Tables.Include) > 0 && !matches("table.include.list", c.Tables.Include)
	})
	if err != nil {
		return nil, err
	}
	return tables, nil
}

// listed reports whether a white or black list names a table.
func (c catalog) listed(t dialect.Table, list []string) bool {
	spellings := c.spellings(t)
	return slices.ContainsFunc(list, func(entry string) bool { return slices.Contains(spellings, norm.NFC.String(entry)) })
}

// spellings returns the names by which such a list may know a table, in NFC. Editors differ in how they
// store an accent, which must not keep a table off a black list.
func (c catalog) spellings(t dialect.Table) []string {
	spellings := []string{t.Name, t.String(), c.Database.Syntax().Table(t)}
	if t.Catalog != "" {
		spellings = append(spellings, t.Catalog+"."+t.String())
	}
	if t.Outer != "" {
		spellings = append(spellings, t.Namespace+"."+t.Name)
	}
	for i, s := range spellings {
		spellings[i] = norm.NFC.String(s)
	}
	return spellings
}

// unmatched explains each entry of the white list that selects none of tables, or else that nothing
// was selected at all.
func (c catalog) unmatched(ctx context.Context, conn dialect.Conn, tables []dialect.Table) ([]string, error) {
	entries := c.unmatchedEntries(tables)
	if len(entries) == 0 && len(tables) > 0 {
		return nil, nil
	}
	// The table may be there, but of another type or outside the patterns.
	var everything []dialect.Table
	kinds := map[dialect.Table]string{}
	for _, kind := range []string{"TABLE", "VIEW", "PARTITIONED TABLE", "MATERIALIZED VIEW", "FOREIGN TABLE", "SYNONYM"} {
		some, err := conn.Tables(ctx, dialect.Scope{Types: []string{kind}})
		if err != nil {
			return nil, err
		}
		for _, t := range some {
			everything, kinds[t] = append(everything, t), kind
		}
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
		at := slices.IndexFunc(everything, func(t dialect.Table) bool { return c.listed(t, []string{entry}) })
		switch near := nearest.Matches(plain, candidates, 3); {
		case at >= 0 && !slices.Contains(c.Tables.Scope.Types, kinds[everything[at]]):
			reason = fmt.Sprintf("it exists, but is a %s; add that to table.types, which is %s", kinds[everything[at]], strings.Join(c.Tables.Scope.Types, ","))
		case at >= 0:
			reason = "it exists, but catalog.pattern or schema.pattern leaves it out"
		case plain != entry && !strings.Contains(entry, "."):
			reason = "the quotation marks count as part of the name, so remove them"
		case len(near) > 0:
			reason = "names are case-sensitive, and the nearest are " + strings.Join(near, ", ")
		}
		if at < 0 && c.Database.Syntax().HidesUngranted {
			reason += ". If it exists, the account may lack a grant on it, since the database then hides it"
		}
		reasons = append(reasons, fmt.Sprintf("no table matches %s; %s", entry, reason))
	}
	return reasons, nil
}
