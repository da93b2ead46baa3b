package jdbc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

const (
	modeBulk = "bulk"
	modeID   = "incrementing"
	modeTime = "timestamp"
	modeBoth = "timestamp+incrementing"
)

// settings is a connector's checked configuration.
type settings struct {
	config.Values
	mode     string
	location *time.Location
	fields   field.Options
	// database is nil if the connection's settings are wrong. account identifies them.
	database dialect.Database
	account  string

	// queryKey names the key that holds the query, if there is one.
	queryKey      string
	query, suffix sqltext.Text
	// unlimited is set if the query has lost a LIMIT that would have ended its feed. cut is what those
	// that remain do.
	unlimited bool
	cut       sqltext.Cut
	// unchosen is the query without the clauses that choose among its rows, or "" if it has none.
	unchosen string

	include, exclude       []*javaregex.Regexp
	idColumns, timeColumns []mapping

	features
}

// mapping gives the cursor columns of the tables that match a pattern.
type mapping struct {
	tables  *javaregex.Regexp
	columns []string
}

func (s *source) parse(raw map[string]string) (*settings, config.Problems) {
	merged := maps.Clone(s.defaults)
	maps.Copy(merged, raw)
	values, problems := keys().Parse(merged)
	c := &settings{Values: values, mode: values.String("mode")}
	c.location, _ = zone.Load(c.String("db.timezone")) // Parse has checked it.
	c.fields = field.Options{
		NumericMapping: c.String("numeric.mapping"), Granularity: c.String("timestamp.granularity"),
		Complete: c.String("types") == "complete", Julian: c.String("date.calendar.system") == "LEGACY", Aiven: s.aiven,
	}
	if !c.Has("numeric.mapping") && c.Bool("numeric.precision.mapping") {
		c.fields.NumericMapping = "precision_only"
	}
	if s.allows(c.String("connection.url"), raw, &problems) {
		c.openDatabase(raw, &problems)
	}
	c.parseQuery(&problems)
	c.parseFilters(&problems)
	c.parseCursor(&problems)
	c.parseLimits()
	c.parseFeatures(raw, &problems)
	return c, problems
}

func (c *settings) usesID() bool   { return c.mode == modeID || c.mode == modeBoth }
func (c *settings) usesTime() bool { return c.mode == modeTime || c.mode == modeBoth }

func (c *settings) parseQuery(problems *config.Problems) {
	for _, key := range []string{"query.masked", "query"} {
		if c.Has(key) && c.queryKey != "" {
			problems.Errorf(key, "cannot be set together with query.masked")
		} else if c.Has(key) {
			c.queryKey = key
		}
	}
	if c.database == nil {
		return
	}
	var err error
	if c.suffix, err = sqltext.Fragment(c.String("query.suffix"), c.database.Syntax()); err != nil {
		problems.Errorf("query.suffix", "%v", err)
	} else if c.mode != modeBulk && c.suffix.StartsWith("WHERE", "AND", "OR", "ORDER", "GROUP") {
		problems.Errorf("query.suffix", "is placed after the statement's ORDER BY, where a WHERE or other clause cannot stand; to filter rows, put the condition in a query or a view")
	}
	if c.queryKey != "" {
		if c.query, err = sqltext.Query(c.String(c.queryKey), c.database.Syntax()); err != nil {
			problems.Errorf(c.queryKey, "%v", err)
		}
	}
	if c.mode == modeBulk && (c.query.FiltersByClock() || c.suffix.FiltersByClock()) {
		problems.Warnf("mode", "a bulk query over a moving time window loses rows if the worker is down, or a replica stalls, for longer than the window; an incremental mode does not")
	}
}

// parseLimits deals with the LIMITs of an incremental query, which apply before the cursor does.
func (c *settings) parseLimits() {
	var cursor []string
	if c.usesTime() {
		cursor = c.List("timestamp.column.name")
	}
	if c.usesID() {
		cursor = slices.Concat(cursor, []string{c.String("incrementing.column.name")})
	}
	if len(cursor) > 0 {
		c.query, c.unlimited = c.query.Unlimit(cursor)
		c.cut = c.query.Cut(cursor)
	}
	if c.cut == sqltext.Chooses {
		c.unchosen = c.query.WithoutLimits()
	}
}

func (c *settings) parseFilters(problems *config.Problems) {
	if c.queryKey != "" {
		for _, key := range []string{"table.whitelist", "table.blacklist", "table.include.list", "table.exclude.list"} {
			if c.Has(key) {
				problems.Errorf(key, "cannot be set together with %s: a connector reads either tables or one query", c.queryKey)
			}
		}
		if !c.Has("topic.prefix") {
			problems.Warnf("topic.prefix", "is empty, but it names the topic of a query; unless a transform names one, nothing can be sent")
		}
	}
	if c.Has("table.whitelist") && c.Has("table.blacklist") {
		problems.Warnf("table.blacklist", "has no effect beside table.whitelist")
	}
	if (c.Has("table.whitelist") || c.Has("table.blacklist")) && (c.Has("table.include.list") || c.Has("table.exclude.list")) {
		problems.Errorf("table.include.list", "the include and exclude lists cannot be mixed with table.whitelist or table.blacklist; use one pair")
	}
	patterns := func(key string) (compiled []*javaregex.Regexp) {
		var list javaregex.List
		for _, pattern := range c.List(key) {
			if re, err := list.Compile(pattern); err != nil {
				problems.Errorf(key, "%v", err)
			} else {
				compiled = append(compiled, re)
			}
		}
		return compiled
	}
	c.include, c.exclude = patterns("table.include.list"), patterns("table.exclude.list")
}

func (c *settings) parseCursor(problems *config.Problems) {
	c.idColumns = c.parseMappings("incrementing.column.mapping", problems)
	c.timeColumns = c.parseMappings("timestamp.columns.mapping", problems)
	if c.usesTime() && !c.Has("timestamp.column.name") && (c.queryKey != "" || !c.Has("timestamp.columns.mapping")) {
		if c.mode == modeBoth && (c.queryKey != "" || !c.Bool("validate.non.null")) {
			c.mode = modeID // Java leaves the timestamp out, and such connectors have offsets.
			problems.Warnf("timestamp.column.name", "is not set, so the connector works as in incrementing mode, and sees no updates")
		} else {
			problems.Errorf("timestamp.column.name", "is required in %s mode", c.mode)
		}
	}
	if c.usesID() && c.queryKey != "" && !c.Has("incrementing.column.name") {
		problems.Errorf("incrementing.column.name", "is required for a query in %s mode", c.mode)
	}
	if id := c.String("incrementing.column.name"); c.mode == modeBoth && slices.Contains(c.List("timestamp.column.name"), id) {
		problems.Errorf("incrementing.column.name", "%s is the timestamp column too; name an integer column here and a timestamp column there", id)
	}
	if c.usesTime() && c.Int64("timestamp.delay.interval.ms") < 0 {
		problems.Warnf("timestamp.delay.interval.ms", "is negative, so one row dated in the future can carry the cursor past rows still to come; if it makes up for a time zone, set db.timezone, or the session's zone in the URL")
	}
}

func (c *settings) parseMappings(key string, problems *config.Problems) (mappings []mapping) {
	var list javaregex.List
	for _, item := range c.List(key) {
		i := strings.LastIndexByte(item, ':')
		columns := strings.Split(strings.Trim(item[i+1:], "[] "), "|")
		for n := range columns {
			columns[n] = strings.TrimSpace(columns[n])
		}
		tables, err := list.Compile(strings.TrimSpace(item[:max(i, 0)]))
		switch {
		case i < 0 || slices.Contains(columns, "") || len(columns) > 1 && key == "incrementing.column.mapping":
			problems.Errorf(key, "%q is not a regular expression, a colon and a column; timestamp columns go in brackets, as in orders:[changed|added]", item)
		case err != nil:
			problems.Errorf(key, "%v", err)
		default:
			mappings = append(mappings, mapping{tables, columns})
		}
	}
	return mappings
}

// columnsFor returns the cursor columns of a table, and the key that named them.
func (c *settings) columnsFor(t target, mappings []mapping, mappingKey, nameKey string) (columns []string, key string, err error) {
	if c.queryKey != "" || len(mappings) == 0 {
		return c.List(nameKey), nameKey, nil
	}
	for _, m := range mappings {
		if m.tables.MatchWhole(t.table.String()) {
			if columns != nil {
				return nil, mappingKey, fmt.Errorf("more than one item matches %s", t.table)
			}
			columns = m.columns
		}
	}
	switch {
	case columns != nil:
		return columns, mappingKey, nil
	case c.Has(nameKey):
		return c.List(nameKey), nameKey, nil
	}
	return nil, mappingKey, fmt.Errorf("no item matches %s", t.table)
}

// sourceKey names the key that chose what is read, for messages about it.
func (c *settings) sourceKey() string {
	for _, key := range []string{"table.whitelist", "table.include.list", "table.blacklist", "table.exclude.list"} {
		if c.Has(key) {
			return key
		}
	}
	return cmp.Or(c.queryKey, "connection.url")
}
