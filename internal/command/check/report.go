package check

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

// Report is what was found of one connector.
type Report struct {
	Name  string `json:"name"`
	Valid bool   `json:"valid"`
	// Skipped says why a cluster's connector was not checked.
	Skipped  string          `json:"skipped,omitempty"`
	Problems config.Problems `json:"problems"`
	// Tables holds those that could be described, and Failing names all that would fail.
	Tables  []Table  `json:"tables"`
	Failing []string `json:"failing_tables,omitempty"`
	// SQL is for an administrator to run.
	SQL terminal.Script `json:"sql,omitempty"`

	// notes holds the Problems and the tables' Warnings, each with its table. quoted is as in outlet.Examination.
	notes  []note
	quoted []string
	// lone is set if the connector reads one table or a query, so that the source's messages need not name it.
	lone  bool
	scope Scope
}

// Table says what a connector would do with one table.
type Table struct {
	Table     string `json:"table"`
	Topic     string `json:"topic"`
	Statement string `json:"sql"`
	Method    string `json:"method,omitempty"`
	Guarantee string `json:"guarantee"`
	// Resume says where reading would begin, if the offsets are known. Offset is the stored one.
	Resume     string          `json:"resume,omitempty"`
	FullReload *bool           `json:"full_reload,omitempty"`
	Offset     json.RawMessage `json:"offset,omitempty"`
	// isNew is set if a full reload would only be the table's first load.
	isNew bool
	// Key and Value describe the records after their transforms. The schemas are those that a
	// converter would register, and Subjects says how they stand to the registry's.
	Key         string   `json:"key,omitempty"`
	Value       string   `json:"value"`
	KeySchema   string   `json:"key_schema,omitempty"`
	ValueSchema string   `json:"value_schema,omitempty"`
	Subjects    []string `json:"subjects,omitempty"`
	// TopicState says whether the topic exists, if Kafka was asked.
	TopicState string `json:"topic_state,omitempty"`
	// Records says how the topic's last records stand to those that their rows would give.
	Records  string   `json:"records,omitempty"`
	Warnings []string `json:"warnings"`

	methodName string
}

// note is a problem, and the table that it is of, if any. Its message need not name that table.
type note struct {
	config.Problem
	table, topic string
	by           author
}

// author is who worded a note. The source mostly names the table, and this package never does.
type author uint8

const (
	bySource author = iota
	byCheck
)

// NewReport returns one in which nothing has been found yet.
func NewReport(name string) Report {
	return Report{Name: name, Problems: config.Problems{}, Tables: []Table{}}
}

// Add takes problems of the connector as a whole.
func (r *Report) Add(problems config.Problems) {
	for _, p := range problems {
		r.Problems = append(r.Problems, p)
		r.notes = append(r.notes, note{Problem: p})
	}
}

// addOf takes problems of one table.
func (r *Report) addOf(t Table, problems config.Problems, by author) {
	for _, p := range problems {
		n := note{Problem: p, table: t.Table, topic: t.Topic, by: by}
		r.notes = append(r.notes, n)
		if by == byCheck || !r.lone {
			p = n.named()
		}
		r.Problems = append(r.Problems, p)
	}
	if problems.Err() != nil {
		r.fail(t.Table)
	}
}

func (r *Report) addTable(t Table) {
	r.Tables = append(r.Tables, t)
	for _, w := range t.Warnings {
		r.notes = append(r.notes, note{Problem: config.Problem{Message: w, Warning: true}, table: t.Table, topic: t.Topic})
	}
}

func (r *Report) fail(table string) {
	if !slices.Contains(r.Failing, table) {
		r.Failing = append(r.Failing, table)
	}
}

// Warns reports whether the connector or any of its tables has a warning.
func (r *Report) Warns() bool {
	return slices.ContainsFunc(r.notes, func(n note) bool { return n.Warning })
}

// named returns the problem with a message that says which table it is of.
func (n note) named() config.Problem {
	p := n.Problem
	isNamed := n.table == "" || len(wordsAt(p.Message, n.table)) > 0
	if n.by == byCheck || !isNamed {
		p.Message = n.table + ": " + p.Message
	}
	return p
}

// wordsAt returns where a text has a name that is not part of a longer one.
func wordsAt(text, name string) (starts []int) {
	inName := func(at int) bool {
		const parts = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
		return at >= 0 && at < len(text) && strings.IndexByte(parts, text[at]) >= 0
	}
	for from := 0; name != ""; {
		i := strings.Index(text[from:], name)
		if i < 0 {
			break
		}
		start := from + i
		from = start + len(name)
		if !inName(start-1) && !inName(from) {
			starts = append(starts, start)
		}
	}
	return starts
}
