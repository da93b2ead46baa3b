package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// typeRow matches a row of docs/types.md, and its SQL type and value.
var typeRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\| `([^`]+)` \\|.*$")

// Each row's type and value go through a worker, and the rest of the row must be what comes out.
func TestTheTablesOfTypesSayWhatAWorkerSends(t *testing.T) {
	page, err := os.ReadFile("../../docs/types.md")
	must(t, err)
	onEveryEngine(t, func(t *testing.T, e engine) {
		_, section, _ := strings.Cut(string(page), "\n## "+e.name+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		rows := typeRow.FindAllStringSubmatch(section, -1)
		if len(rows) == 0 {
			t.Fatal("the page has no table for this database")
		}
		db, s := e.open(t), standalone(t)
		if e.name == "PostgreSQL" {
			db.Exec(t, "CREATE TYPE an_enum AS ENUM ('a'); CREATE DOMAIN a_domain AS integer")
		}
		var columns, values []string
		for i, row := range rows {
			columns, values = append(columns, fmt.Sprintf("c%d %s", i, row[1])), append(values, row[2])
		}
		db.Exec(t, fmt.Sprintf("CREATE TABLE kinds (%s); INSERT INTO kinds VALUES (%s)", strings.Join(columns, ", "), strings.Join(values, ", ")))

		record := func(types string, pairs ...string) []byte {
			c := harness.Connector(db).With("mode", "bulk", "poll.interval.ms", "3600000", "types", types).With(pairs...)
			s.Create(t, harness.Unique(types), c)
			return s.feed(t, c, "kinds").Await(t, 1)[0].Value
		}
		sent := func(types string) (avro, plain map[string]string) {
			return avroTypes(t, s.avro.Schema(t, record(types))), jsonTypes(t, record(types, "value.converter", "org.apache.kafka.connect.json.JsonConverter"))
		}
		avro, plain := sent("jdbc")
		completeAvro, completePlain := sent("complete")
		for i, row := range rows {
			name := fmt.Sprint("c", i)
			cells := []string{cmp.Or(avro[name], "Left out"), cmp.Or(plain[name], "Left out"), cmp.Or(completeAvro[name], "Left out"), cmp.Or(completePlain[name], "Left out")}
			if slices.Equal(cells[:2], cells[2:]) {
				cells[2], cells[3] = "", ""
			}
			want := strings.ReplaceAll(fmt.Sprintf("| `%s` | `%s` | %s |", row[1], row[2], strings.Join(cells, " | ")), "  ", " ")
			if row[0] != want {
				t.Errorf("docs/types.md should have, for %s:\n%s", e.name, want)
			}
		}
	})
}

// avroTypes describes each field of a record's schema.
func avroTypes(t *testing.T, schema string) map[string]string {
	var record struct {
		Fields []struct {
			Name string
			Type any
		}
	}
	must(t, json.Unmarshal([]byte(schema), &record))
	types := map[string]string{}
	for _, f := range record.Fields {
		types[f.Name] = avroType(f.Type)
	}
	return types
}

func avroType(schema any) string {
	switch s := schema.(type) {
	case []any:
		return avroType(s[slices.IndexFunc(s, func(branch any) bool { return branch != "null" })])
	case map[string]any:
		switch {
		case s["logicalType"] == "decimal":
			return fmt.Sprintf("decimal(%v,%v)", s["precision"], s["scale"])
		case s["logicalType"] != nil:
			return fmt.Sprint(s["logicalType"])
		case s["items"] != nil:
			return "array of " + avroType(s["items"])
		}
		return avroType(s["type"])
	}
	return fmt.Sprint(schema)
}

// jsonTypes gives the type and the value of each field of a record with its schema.
func jsonTypes(t *testing.T, value []byte) map[string]string {
	var record struct {
		Schema struct {
			Fields []struct{ Field, Type, Name string }
		}
		Payload map[string]json.RawMessage
	}
	must(t, json.Unmarshal(value, &record))
	types := map[string]string{}
	for _, f := range record.Schema.Fields {
		shown := string(record.Payload[f.Field])
		if len(shown) > 40 {
			shown = shown[:9] + `…"`
		}
		types[f.Field] = fmt.Sprintf("%s `%s`", cmp.Or(f.Name[strings.LastIndex(f.Name, ".")+1:], f.Type), shown)
	}
	return types
}
