package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

// Tables says which tables are read, and what they are called.
type Tables struct {
	// Setting names the one that chose what is read, for messages about it. It may be that of the query.
	Setting              string
	Scope                dialect.Scope
	Whitelist, Blacklist []string
	Include, Exclude     []*javaregex.Regexp
	// Template is empty if a topic ends in its table's name as it is.
	TopicPrefix, Template string
	// Unquoted is set if Java would not quote their names, and Qualified if offsets have their schemas.
	Unquoted, Qualified bool
}

var listKeys = []string{"table.whitelist", "table.include.list", "table.blacklist", "table.exclude.list"}

// SelectAlike reports whether two sets of settings, as they were written, select the same tables.
func SelectAlike(a, b map[string]string) bool {
	selecting := append([]string{"connection.url", "catalog.pattern", "schema.pattern", "table.types", "quote.sql.identifiers", "topic.template"}, listKeys...)
	return !slices.ContainsFunc(selecting, func(key string) bool { return a[key] != b[key] })
}

func (p *parser) tables() {
	p.checkLists()
	t := Tables{
		Setting: cmp.Or(p.c.Query.Setting, "connection.url"), TopicPrefix: p.String("topic.prefix"), Template: p.String("topic.template"),
		Whitelist: p.List("table.whitelist"), Blacklist: p.List("table.blacklist"),
		Include: p.patterns("table.include.list"), Exclude: p.patterns("table.exclude.list"),
		Unquoted: p.String("quote.sql.identifiers") == "never", Qualified: p.Bool("table.names.qualify"),
	}
	if i := slices.IndexFunc(listKeys, p.Has); i >= 0 {
		t.Setting = listKeys[i]
	}
	t.Scope.Own = p.c.Auto
	if p.Has("catalog.pattern") {
		t.Scope.Catalog = new(p.String("catalog.pattern"))
	}
	if p.Has("schema.pattern") {
		t.Scope.Schema = new(p.String("schema.pattern"))
	}
	for _, kind := range p.List("table.types") {
		t.Scope.Types = append(t.Scope.Types, strings.ToUpper(kind))
	}
	p.c.Tables = t
}

func (p *parser) checkLists() {
	if q := p.c.Query; q.Given() {
		for _, key := range listKeys {
			if p.Has(key) {
				p.Errorf(key, "cannot be set together with %s: a connector reads either tables or one query", q.Setting)
			}
		}
		for _, key := range []string{"topic.template", "message.key.mapping"} {
			if !p.written(key, "") {
				p.Warnf(key, "has no effect on a query, since it applies only to tables")
			}
		}
		if !p.Has("topic.prefix") {
			p.Warnf("topic.prefix", "is empty, but it names the topic of a query; unless a transform names one, nothing can be sent")
		}
	}
	if p.Has("table.whitelist") && p.Has("table.blacklist") {
		p.Warnf("table.blacklist", "has no effect while table.whitelist is set")
	}
	if (p.Has("table.whitelist") || p.Has("table.blacklist")) && (p.Has("table.include.list") || p.Has("table.exclude.list")) {
		p.Errorf("table.include.list", "the include and exclude lists cannot be mixed with table.whitelist or table.blacklist; use one pair")
	}
}

func (p *parser) patterns(key string) (compiled []*javaregex.Regexp) {
	var list javaregex.List
	for _, pattern := range p.List(key) {
		if re, err := list.Compile(pattern); err != nil {
			p.Errorf(key, "%v", err)
		} else {
			compiled = append(compiled, re)
		}
	}
	return compiled
}
