package lifecycle

import (
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// policy is the state of PostgreSQL's row-level security on the table.
type policy int

const (
	noPolicy policy = iota
	// newPolicy hides rows, which are still live.
	newPolicy
	// acceptedPolicy hides rows that count as gone, because it was there first or the user has said so.
	acceptedPolicy
)

// rowID is the values of a row's primary key, with times in microseconds.
type rowID string

// snapshot is the table at one moment, with the configuration that was in force.
type snapshot struct {
	// The table came into this state between earliest and latest.
	earliest, latest time.Time
	shape            shape
	policy           policy
	promise          promise
	keyForm          string
	// rows are those that the connector may see, and hidden the others.
	rows, hidden map[rowID]harness.Fields
}

func readSnapshot(db *sql.DB, shape shape, policy policy) (snapshot, error) {
	s := snapshot{shape: shape, policy: policy, rows: map[rowID]harness.Fields{}, hidden: map[rowID]harness.Fields{}}
	columns := shape.columns()
	rows, err := db.Query("SELECT " + names(columns) + " FROM " + shape.name)
	if err != nil {
		return s, err
	}
	defer rows.Close()
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return s, err
		}
		row := harness.Fields{}
		for i, c := range columns {
			if !cells[i].Valid {
				continue
			}
			if row[c.name], err = c.kind.text(cells[i].String); err != nil {
				return s, err
			}
		}
		if policy != noPolicy && number(row[idColumn])%2 == 1 {
			s.hidden[shape.idOf(row)] = row
		} else {
			s.rows[shape.idOf(row)] = row
		}
	}
	return s, rows.Err()
}

// number is 0 for a field that is null.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (s shape) idOf(row harness.Fields) rowID {
	var values []string
	for _, c := range s.key {
		values = append(values, row[c.name])
	}
	return rowID(strings.Join(values, "|"))
}

// row returns a row whether or not it is hidden.
func (s snapshot) row(id rowID) harness.Fields {
	if row := s.hidden[id]; row != nil {
		return row
	}
	return s.rows[id]
}

// isLive reports whether it would be false to say that a row is deleted.
func (s snapshot) isLive(id rowID) bool {
	return s.rows[id] != nil || s.hidden[id] != nil && s.policy == newPolicy
}

// content returns the columns that a record must repeat. The secret one has checks of its own.
func (s shape) content() []column { return s.without(s.secret).others }

// same compares a column of a row and of a record, whose times may be in either unit.
func (c column) same(row, record harness.Fields) bool {
	a, inRow := row[c.name]
	b, inRecord := record[c.name]
	return inRow == inRecord && (a == b || c.kind.isTime() && inMillis(a) == b)
}

// keyFormOf returns what topicReader gives as the form of a key that is written under this shape and
// these settings. It is empty for the types of key whose form never changes.
func keyFormOf(s setup, shape shape, settings harness.Settings) string {
	switch kind := shape.kindOf(keyColumn); {
	case s.hashesKey:
		return ""
	case kind.isTime() && (settings["timestamp.granularity"] == "micros_long" || s.mirrors()):
		return "micros"
	case kind.isTime():
		return "millis"
	case kind == digits:
		return "string"
	case kind != integer && kind != bigint:
		return ""
	case !s.avro:
		return "number"
	case kind == integer && s.engine != sqlite:
		return "int"
	}
	return "long"
}
