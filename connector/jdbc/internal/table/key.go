package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// separator parts the literals within a poll.Key. No literal holds it.
const separator = "\x00"

// Key is the columns that tell rows apart. There may be none.
type Key struct {
	Names   []string
	Columns []dialect.Column
	// Unique is set if it is the primary key.
	Unique bool
	// Secret is set if a column is hashed. No row can then be searched for, since that takes its value.
	Secret bool
	// Inexact names the columns whose kind of conversion can lose something. Lossless is the remedy if any of
	// them does. Both are set only beside a ledger.
	Inexact  []string
	Lossless string

	// untyped is set if the columns can hold nulls and values of any type, even in a primary key.
	untyped bool
	// labels holds those of its enums, since a former label is no literal of the type.
	labels   string
	settings *settings.Connector
}

// Quoted returns the columns as SQL.
func (k Key) Quoted() []string { return quote(k.settings, k.Names) }

// searchable reports whether the database can find the rows after any one.
func (k Key) searchable() bool {
	return k.Unique && !k.Secret && !slices.ContainsFunc(k.Columns, func(c dialect.Column) bool {
		example := "0"
		if c.Scale > 0 && (c.Kind == dialect.Decimal || c.Kind == dialect.Numeric) {
			example = "0.5" // SQLite can search only for whole ones.
		}
		_, ok := k.settings.Database.Literal(c, dialect.Cell{B: []byte(example)})
		return !ok
	})
}

// KeyOf returns the key that some literals make, or "" if they cannot be told apart again.
func KeyOf(literals []string) poll.Key {
	if slices.ContainsFunc(literals, func(literal string) bool { return strings.Contains(literal, separator) }) {
		return ""
	}
	return poll.Key(strings.Join(literals, separator))
}

// Compare returns a condition on the key's first columns, as many as a key has values. It spells that out
// column by column, which every planner can use an index for.
func (k Key) Compare(op dialect.Op, key poll.Key) string {
	columns, literals := k.Quoted(), strings.Split(string(key), separator)
	strict, last := string(op[:1]), len(literals)-1
	condition := columns[last] + " " + string(op) + " " + literals[last]
	for i := last - 1; i >= 0; i-- {
		condition = fmt.Sprintf("(%[1]s %[2]s= %[3]s AND (%[1]s %[2]s %[3]s OR %[4]s))", columns[i], strict, literals[i], condition)
	}
	return condition
}

// Range returns the conditions for the keys after one, through another. Either may be "".
func (k Key) Range(after, through poll.Key) (where []string) {
	if after != "" {
		where = append(where, k.Compare(dialect.Greater, after))
	}
	switch {
	case through == "":
	case k.untyped:
		where = append(where, k.atMostOrNull(through, after == ""))
	default:
		where = append(where, k.Compare(dialect.AtMost, through))
	}
	return where
}

// atMostOrNull is Compare for AtMost where nulls sort first. A plain comparison would leave them out of every range.
// Only the first range asks for nulls in the first column, since no other can have them.
func (k Key) atMostOrNull(key poll.Key, isFirst bool) (condition string) {
	columns, literals := k.Quoted(), strings.Split(string(key), separator)
	for i, literal := range slices.Backward(literals) {
		within := columns[i] + " <= " + literal
		if i == 0 && isFirst {
			within = "unlikely(" + within + ")" // Or SQLite would walk the whole index, in place of two parts of it.
		}
		if condition != "" {
			within = Join("AND", within, Join("OR", columns[i]+" < "+literal, condition))
		}
		condition = within
		if i > 0 || isFirst {
			condition = Join("OR", within, columns[i]+" IS NULL")
		}
	}
	return condition
}

// Among returns the condition that a row has one of some keys.
func (k Key) Among(keys ...poll.Key) string {
	columns := k.Quoted()
	terms := make([]string, len(keys))
	if len(columns) == 1 {
		for i, key := range keys {
			terms[i] = string(key)
		}
		return columns[0] + " IN (" + strings.Join(terms, ",") + ")"
	}
	for i, key := range keys {
		values := strings.Split(string(key), separator)
		for n := range values {
			values[n] = columns[n] + " = " + values[n]
		}
		terms[i] = Join("AND", values...)
	}
	return Join("OR", terms...)
}

// AmongMany is Among for hundreds of keys in order, which it spells so that the database has less to parse and to plan.
func (k Key) AmongMany(keys []poll.Key) string {
	syntax := k.settings.Database.Syntax()
	numbers, whole := k.wholeNumbers(keys)
	switch {
	case !whole || syntax.Typeless || len(keys) < 2:
	case isUnbroken(numbers):
		return fmt.Sprintf("%s BETWEEN %s AND %s", k.Quoted()[0], keys[0], keys[len(keys)-1])
	case syntax.ArrayLiterals:
		var list []byte
		for _, n := range numbers {
			list = strconv.AppendInt(append(list, ','), n, 10)
		}
		return fmt.Sprintf("%s = ANY('{%s}')", k.Quoted()[0], list[1:])
	}
	return k.Among(keys...)
}

// wholeNumbers returns the values of keys that are one integer each.
func (k Key) wholeNumbers(keys []poll.Key) (numbers []int64, ok bool) {
	if len(k.Columns) != 1 || !k.beginsWithInteger() {
		return nil, false
	}
	numbers = make([]int64, len(keys))
	for i, key := range keys {
		var err error
		if numbers[i], err = strconv.ParseInt(string(key), 10, 64); err != nil {
			return nil, false
		}
	}
	return numbers, true
}

func (k Key) beginsWithInteger() bool {
	return dialect.Int8 <= k.Columns[0].Kind && k.Columns[0].Kind <= dialect.Int64
}

// numbers is zero unless the key begins with an integer.
func (k Key) numbers() poll.KeyNumbers {
	if !k.beginsWithInteger() {
		return poll.KeyNumbers{}
	}
	return poll.KeyNumbers{
		Of: func(key poll.Key) (int64, bool) {
			first, _, _ := strings.Cut(string(key), separator)
			n, err := strconv.ParseInt(first, 10, 64)
			return n, err == nil
		},
		At: func(n int64) poll.Key { return poll.Key(strconv.FormatInt(n, 10)) },
	}
}

// isUnbroken reports whether each number is one more than the last.
func isUnbroken(numbers []int64) bool {
	for i, n := range numbers[1:] {
		if n == math.MinInt64 || n-1 != numbers[i] {
			return false
		}
	}
	return true
}

// Spelling stands for the types of the columns. A literal of other types may be an error to compare them
// with, sort differently, or be written another way. It is stored, and never 0.
func (k Key) Spelling() uint32 {
	var types []string
	for _, c := range k.Columns {
		types = append(types, fmt.Sprint(c.TypeName, c.Scale))
		if c.Kind == dialect.Timestamp {
			types[len(types)-1] += k.settings.Database.Syntax().InstantSuffix
		}
	}
	return uint32(xxh3.HashString(fmt.Sprintf("%q %q", k.Names, types)+k.labels)) | 1
}
