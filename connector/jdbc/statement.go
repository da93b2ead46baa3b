package jdbc

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// beforeYearOne is the lower bound of a first poll. It leaves out only what is no time at all:
// MySQL's zero date and PostgreSQL's -infinity.
const beforeYearOne = jdbcoffset.BeforeYearOne

// afterYear9999 is where times stop being meant as times.
const afterYear9999 = 253402300800_000_000

// keySeparator parts the literals within a poll.Key. No literal holds it.
const keySeparator = "\x00"

func (l *layout) quoted(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = l.database.Syntax().Name(name)
	}
	return quoted
}

func (l *layout) compareID(op dialect.Op, at int64) string {
	return l.database.Syntax().Name(l.id) + " " + string(op) + " " + strconv.FormatInt(at, 10)
}

func (l *layout) compareMajor(op dialect.Op, at int64) string {
	if l.mode == modeID {
		return l.compareID(op, at)
	}
	return l.axis.Compare(op, at)
}

// order returns the expressions that give the cursor's order, the major one first.
func (l *layout) order() (terms []string) {
	if l.usesTime() {
		terms = append(terms, l.axis.Order)
	}
	if l.usesID() {
		terms = append(terms, l.database.Syntax().Name(l.id))
	}
	return terms
}

func join(operator string, terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + strings.Join(terms, " "+operator+" ") + ")"
}

func (l *layout) within(spans []poll.Span) string {
	terms := make([]string, len(spans))
	for i, s := range spans {
		if s.Above == poll.Lowest && l.usesTime() {
			s.Above = beforeYearOne
		}
		var bounds []string
		switch {
		case s.Above+1 == s.Through:
			terms[i] = l.compareMajor(dialect.Equal, s.Through)
			continue
		case s.Above == poll.Lowest:
			bounds = append(bounds, l.order()[0]+" IS NOT NULL")
		default:
			bounds = append(bounds, l.compareMajor(dialect.Greater, s.Above))
		}
		if s.Through != poll.Highest {
			bounds = append(bounds, l.compareMajor(dialect.AtMost, s.Through))
		}
		terms[i] = join("AND", bounds)
	}
	return join("OR", terms)
}

func (l *layout) afterKey(key poll.Key) string {
	return l.compareKey(dialect.Greater, strings.Split(string(key), keySeparator))
}

// compareKey compares the key's first columns with literals. It spells that out column by column, which
// every planner can use an index for.
func (l *layout) compareKey(op dialect.Op, literals []string) string {
	columns, strict, last := l.quoted(l.identity), " "+string(op[:1]), len(literals)-1
	condition := columns[last] + " " + string(op) + " " + literals[last]
	for i := last - 1; i >= 0; i-- {
		condition = "(" + columns[i] + strict + "= " + literals[i] + " AND (" + columns[i] + strict + " " + literals[i] + " OR " + condition + "))"
	}
	return condition
}

func (l *layout) amongKeys(keys []poll.Key) string {
	columns := l.quoted(l.identity)
	terms := make([]string, len(keys))
	for i, key := range keys {
		if terms[i] = string(key); len(columns) > 1 {
			values := strings.Split(string(key), keySeparator)
			for n := range values {
				values[n] = columns[n] + " = " + values[n]
			}
			terms[i] = join("AND", values)
		}
	}
	if len(columns) == 1 {
		return columns[0] + " IN (" + strings.Join(terms, ",") + ")"
	}
	return join("OR", terms)
}

// pagesTie reports whether a selection is a page of one timestamp's rows that is to be asked for as a
// range. Given an equality, planners drop the timestamp from the order. They then walk the primary key
// through the rest of the table, or enter the index at the tie's first row for every page.
func (l *layout) pagesTie(s poll.Selection) bool {
	if !l.axis.TieAsRange || !l.axis.Plain || s.Limit == 0 || !isTie(s) {
		return false
	}
	if s.ByKey {
		return l.indexesTies(l.identity...)
	}
	return l.indexesTies(l.id)
}

func isTie(s poll.Selection) bool {
	return len(s.Spans) == 1 && s.Spans[0].Above+1 == s.Spans[0].Through
}

// indexesTies reports whether an index gives the rows of one timestamp in the order of some columns.
func (l *layout) indexesTies(columns ...string) bool {
	wanted := slices.Concat(l.times, columns)
	return slices.ContainsFunc(l.shape.Indexes, func(index []string) bool {
		if l.axis.KeyFollows {
			index = slices.Concat(index, l.shape.PrimaryKey)
		}
		return len(index) >= len(wanted) && slices.Equal(index[:len(wanted)], wanted)
	})
}

// sortsTies reports whether the server has to sort the rows of one timestamp to give them in order of id.
func (l *layout) sortsTies() bool {
	return l.mode == modeBoth && l.paged() && l.axis.TieAsRange && !l.indexesTies(l.id)
}

// pagesByKey reports whether rows can be read in the order of their key without sorting for each page.
func (l *layout) pagesByKey() bool {
	return l.keyed() && l.suffix.SQL == "" && (l.mode != modeTime || !l.axis.TieAsRange || l.indexesTies(l.identity...))
}

// selectRows returns the statement of a selection. Its values are numbers, or literals that the
// dialect wrote, so the statement has no parameters for a user's query to collide with.
func (l *layout) selectRows(s poll.Selection) string {
	var where []string
	tie := l.pagesTie(s)
	if tie {
		at := s.Spans[0].Through
		where = append(where, l.axis.Compare(dialect.AtLeast, at), l.axis.Compare(dialect.AtMost, at))
	} else if len(s.Spans) > 0 {
		where = append(where, l.within(s.Spans))
	}
	if s.After != nil && s.After.Minor != poll.Lowest {
		after := l.compareID(dialect.Greater, s.After.Minor)
		if s.Spans[0].Through != s.After.Major {
			after = join("OR", []string{l.compareMajor(dialect.Greater, s.After.Major), after})
		}
		where = append(where, after)
	}
	if s.Only != nil {
		where = append(where, l.compareID(dialect.Equal, s.Only.Minor))
	}
	if len(s.Keys) > 0 {
		where = append(where, l.amongKeys(s.Keys))
	}
	order := l.order()
	if s.ByKey {
		if order = l.quoted(l.identity); tie {
			order = slices.Insert(order, 0, l.axis.Order)
		}
	}
	if s.AfterKey != "" {
		where = append(where, l.afterKey(s.AfterKey))
	}

	sql := "SELECT * FROM " + l.from
	if l.queryKey != "" && l.mode == modeBulk {
		sql = l.query.SQL
	}
	if len(where) > 0 {
		sql += " WHERE " + strings.Join(where, " AND ")
	}
	if len(order) > 0 {
		sql += " ORDER BY " + strings.Join(order, ", ") + " ASC"
	}
	if s.Limit > 0 {
		sql += " LIMIT " + strconv.Itoa(s.Limit)
	}
	if s.Suffix && l.suffix.SQL != "" {
		sql += " " + l.suffix.SQL
	}
	return sql
}

// selectKeys returns a statement that an index on the cursor can answer by itself.
func (l *layout) selectKeys(spans []poll.Span) string {
	names := slices.Clone(l.times)
	if l.usesID() {
		names = append(names, l.id)
	}
	if l.usesTime() {
		names = append(names, l.identity...)
	}
	slices.Sort(names)
	return "SELECT " + strings.Join(l.quoted(slices.Compact(names)), ", ") + " FROM " + l.from + " WHERE " + l.within(spans)
}

// selectHighest returns a statement for the row with the highest major value in a span.
func (l *layout) selectHighest(span poll.Span) string {
	return l.selectKeys([]poll.Span{span}) + " ORDER BY " + l.order()[0] + " DESC LIMIT 1"
}
