package mirror

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// topicNames and fieldNames spell out what becomes of the names that Kafka and Avro forbid.
var (
	topicNames = map[string]string{"order details": "order_details", "größe": "gr_u00f6_u00dfe", "注文": "_u6ce8_u6587", "pay$roll": "pay_roll", "a b": "a_b"}
	fieldNames = map[string]string{"line no": "line_no", "unit-price": "unit_price", "a.b": "a_b", "1st": "x1st", "maß": "ma_C3_9F", "us$": "us_24"}
)

// differences compares the copy with the database, but for some tables. It returns nothing if they are equal.
func (s *site) differences(except ...string) string {
	s.copy.catchUp()
	var found strings.Builder
	unexplained := s.copy.standing()
	for topic, from := range s.sourceTables() {
		unexplained = slices.DeleteFunc(unexplained, func(other string) bool { return other == topic })
		if slices.ContainsFunc(except, func(name string) bool { return s.topic(name) == topic }) {
			continue
		}
		fields, rows := s.sourceRows(from)
		if len(rows) > 0 && !slices.Contains(s.copy.standing(), topic) {
			fmt.Fprintf(&found, "%s is absent, or marked as dropped\n", topic)
			continue
		}
		difference := cmp.Or(
			compare("by the keys' bytes", fields, rows, s.copy.rows(topic, s.copy.byBytes)),
			compare("by the keys' values", fields, rows, s.copy.rows(topic, s.copy.byValue)))
		if difference != "" {
			fmt.Fprintf(&found, "%s %s\n", topic, difference)
		}
	}
	if len(unexplained) > 0 {
		fmt.Fprintf(&found, "topics without a table: %v\n", unexplained)
	}
	return found.String()
}

func compare(how string, fields []string, source, copied []map[string]any) string {
	surplus := map[string]int{}
	for _, row := range source {
		surplus[line(row, fields)]--
	}
	for _, row := range copied {
		surplus[line(row, fields)]++
	}
	var differences []string
	for _, row := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[row] != 0 {
			differences = append(differences, fmt.Sprintf("\n  %+d %s", surplus[row], row))
		}
	}
	if len(differences) == 0 {
		return ""
	}
	return fmt.Sprintf("differs in %d rows %s:%s", len(differences), how, strings.Join(differences[:min(len(differences), 6)], ""))
}

// sourceTables returns the quoted names of the tables that are to be mirrored, by their topics.
func (s *site) sourceTables() map[string]string {
	rows, err := s.db.Admin.Query(s.engine.tables)
	check(s.t, err)
	defer rows.Close()
	tables := map[string]string{}
	for rows.Next() {
		var schema, name string
		check(s.t, rows.Scan(&schema, &name))
		topic, from := cmp.Or(topicNames[name], name), `"`+name+`"`
		if schema != "" {
			topic, from = schema+"."+topic, `"`+schema+`".`+from
		}
		if s.engine.dialect == "mysql" {
			from = strings.ReplaceAll(from, `"`, "`")
		}
		if !slices.Contains(s.unmirrored, name) {
			tables[s.copy.prefix+topic] = from
		}
	}
	check(s.t, rows.Err())
	return tables
}

func (s *site) sourceRows(from string) (fields []string, all []map[string]any) {
	// The comment keeps pgx from using a statement that it prepared before a migration.
	rows, err := s.db.Admin.Query("SELECT * FROM " + from + " -- " + harness.Unique("uncached"))
	check(s.t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	check(s.t, err)
	cells := make([]any, len(columns))
	for i, c := range columns {
		fields, cells[i] = append(fields, cmp.Or(fieldNames[c.Name()], c.Name())), new(any)
	}
	for rows.Next() {
		check(s.t, rows.Scan(cells...))
		row := map[string]any{}
		for i, c := range columns {
			row[fields[i]] = sourceValue(c, *cells[i].(*any))
		}
		all = append(all, row)
	}
	check(s.t, rows.Err())
	return fields, all
}

// sourceValue turns what a driver gives as text into what it stands for.
func sourceValue(c *sql.ColumnType, cell any) any {
	if bytes, ok := cell.([]byte); ok {
		cell = string(bytes)
	}
	if year, ok := cell.(int64); ok && c.DatabaseTypeName() == "YEAR" {
		return time.Date(int(year), 1, 1, 0, 0, 0, 0, time.UTC)
	}
	text, isText := cell.(string)
	if !isText {
		return cell
	}
	switch c.DatabaseTypeName() {
	case "DECIMAL", "NUMERIC":
		if number, ok := new(big.Rat).SetString(text); ok {
			return number
		}
	case "DATE", "DATETIME", "TIMESTAMP":
		if strings.HasPrefix(text, "0000-00-00") {
			return nil
		}
		for _, layout := range []string{time.DateTime, time.DateOnly} {
			if at, err := time.Parse(layout, text); err == nil {
				return at
			}
		}
	}
	return text
}

// line writes some fields of a row in a form that does not depend on the width of their types.
func line(row map[string]any, fields []string) string {
	var text strings.Builder
	for _, field := range fields {
		if row[field] != nil {
			fmt.Fprintf(&text, "%s=%q ", field, valueText(row[field]))
		}
	}
	return text.String()
}

func valueText(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return string(v)
	case float32:
		return fmt.Sprint(float64(v))
	case *big.Rat:
		return harness.DecimalText(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case []any: // As PostgreSQL writes an array.
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = valueText(item)
		}
		return "{" + strings.Join(items, ",") + "}"
	case map[string]any: // A branch of a union.
		for _, branch := range v {
			return valueText(branch)
		}
	}
	return fmt.Sprint(value)
}
