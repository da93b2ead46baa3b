package reference

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// edit rewrites a recording into what we do instead.
type edit struct {
	*testing.T
	*recording
}

// differences holds every case in which we do not do as Java does. Each is named in
// docs/compatibility.md.
func differences() map[string]func(edit) {
	ancient := func(e edit) {
		e.replace(`"d":-171595`, `"d":-171605`)
	}
	bareNumeric := func(e edit) { e.stop("db-nums", 0, "id=1", "column n", "1.25", "types=complete") }
	return map[string]func(edit){
		"mysql/alter-table-between-polls": func(e edit) {
			dropped := e.Steps[3]
			dropped.Error, dropped.LoggedErrors = nil, []json.RawMessage{[]byte(`"the table is missing"`)}
		},
		"mysql/tables-whitelist-forms-and-views": func(e edit) { e.unmatched = []string{"mixedcase", "missing"} },
		"mysql/types-float": func(e edit) {
			e.replace("1234570.0", "1234567.9", "-3.40282E38", "-3.402823E38", "1.67772E7", "1.6777216E7")
		},
		"mysql/types-bit-wide":            func(e edit) { e.stop("db-bits", 1, "id=2", "column b8", "255", "types=complete") },
		"mysql/granularity-micros-long":   func(e edit) { e.replace(`"other":999999,`, `"other":-1,`) },
		"mysql/granularity-micros-string": func(e edit) { e.replace(`"other":"999999"`, `"other":"-1"`) },
		"mysql/granularity-nanos-string":  func(e edit) { e.replace(`"other":"999999000"`, `"other":"-1000"`) },
		"mysql/granularity-nanos-long": func(e edit) {
			e.replace(`"other":999999000,`, `"other":-1000,`)
			e.stop("db-g", 2, "id=3", "column other", "9999-12-31", "nanos_string")
		},
		"mysql/types-ancient-dates": func(e edit) { e.borrow("mysql/types-ancient-dates-proleptic") },
		"mysql/types-date-in-calendar-gap": func(e edit) {
			e.replace("-141422", "-141432", "-12218817600000", "-12219681600000")
		},
		"mysql/db-timezone-evening-time": func(e edit) { e.set(0, 1, "1", `{"id":2,"t":14400000}`) },
		"mysql/query-duplicate-column-names": func(e edit) {
			e.stop("query-topic", 0, "id")
		},
		"mysql/mode-timestamp-equal-with-limit": func(e edit) {
			e.Steps[0].Records[1].OffsetValue = e.Steps[0].Records[0].OffsetValue
			e.add(2, `{"id":3,"updated_at":1577836802000}`, `{"timestamp_nanos":0,"timestamp":1577836801000}`)
			e.add(3, `{"id":4,"updated_at":1577836802000}`, `{"timestamp_nanos":0,"timestamp":1577836802000}`)
		},
		"mysql/mode-timestamp-incrementing": func(e edit) {
			e.add(0, `{"id":91,"customer":"pre-epoch","total":"AA==","qty":0,"updated_at":-18489600000}`,
				`{"timestamp_nanos":0,"incrementing":91,"timestamp":-18489600000}`)
		},
		"mysql/mode-incrementing-autodetect-and-nonpositive-ids": func(e edit) {
			for i, id := range []int{-5, -1} {
				e.add(i, fmt.Sprintf(`{"id":%d,"customer":"neg","total":"AA==","qty":0,"updated_at":1577836800000}`, id), fmt.Sprintf(`{"incrementing":%d}`, id))
			}
		},
		"mysql/error-no-table-filter": func(e edit) {
			e.invent("db-alpha", `{"table":"alpha"}`, `{"type":"record","name":"alpha","fields":[{"name":"id","type":"int"}],"connect.name":"alpha"}`,
				`{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],"optional":false,"name":"alpha"}`, `{"id":1}`, "")
		},
		"mysql/query-qualified-column": func(e edit) {
			e.invent("query-topic", `{"query":"query"}`,
				`{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[{"name":"id","type":"int"},{"name":"city","type":"string"}]}`,
				`{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"},{"type":"string","optional":false,"field":"city"}],"optional":false}`,
				`{"id":1,"city":"Oslo"}`, `{"incrementing":1}`)
			e.add(1, `{"id":2,"city":"Lima"}`, `{"incrementing":2}`)
			e.Steps = append(e.Steps, &step{})
		},
		"mysql/query-with-where-clause": func(e edit) {
			e.borrow("mysql/mode-incrementing")
			e.asQuery()
			e.Steps[0].Records = slices.Delete(e.Steps[0].Records, 1, 2) // Its qty is null.
		},

		"postgres/error-column-name-case": func(e edit) {
			e.borrow("postgres/mode-incrementing-serial-and-alter")
			e.Steps[1] = &step{}
		},
		"postgres/error-query-starts-with-cte": func(e edit) {
			e.borrow("postgres/mode-incrementing-serial-and-alter")
			e.asQuery()
			for _, r := range e.Steps[0].Records {
				r.OffsetValue = nil
			}
		},
		"postgres/numeric-mapping-best-fit":              bareNumeric,
		"postgres/numeric-mapping-best-fit-eager-double": bareNumeric,
		"postgres/numeric-mapping-precision-only":        bareNumeric,
		"postgres/types-bit": func(e edit) {
			e.replace(`"v":101`, `"v":5`)
			e.mentions = []string{"id=2", "column v", "165", "types=complete"}
		},
		"postgres/types-money": func(e edit) {
			e.Steps[0].Error = nil
			e.add(3, `{"id":4,"v":1234.56}`, `{"incrementing":4}`)
		},
		"postgres/types-temporal": func(e edit) {
			ancient(e)
			e.replace("-62135769600000", "-62135596800000")
		},
		"postgres/types-repeated-polls": func(e edit) {
			ancient(e)
			e.replace("-14825808000000", "-14826672000000")
			e.Steps[5], e.Steps[6] = e.Steps[4], e.Steps[4]
		},
		"postgres/types-temporal-extremes": func(e edit) {
			e.stop("db-date_x", 0)
			e.stop("db-ts_x", 0, "public.date_x", "public.ts_x", "infinity", "types=complete")
			e.JSONSchemas["tz"] = strings.ReplaceAll(e.JSONSchemas[e.Steps[0].Records[0].ValueJSONSchema], "time_x", "timetz_x")
			e.AvroSchemas["tz"] = strings.ReplaceAll(e.AvroSchemas[e.Steps[0].Records[0].ValueAvroSchema], "time_x", "timetz_x")
			e.set(0, 1, "tz", `{"id":1,"v":72000000}`)
		},

		"sqlite/mode-incrementing": func(e edit) {
			e.set(2, 0, "2", `{"id":4,"body":"c","n":3}`) // The column stays long.
		},
		"sqlite/types-declared": func(e edit) {
			e.stop("db-t", 1)
			e.stop("db-t_nn", 1, "id=2", "column r", "1e+100", "types=complete")
		},
		"sqlite/types-blob": func(e edit) {
			e.invent("db-t", `{"table":"t"}`,
				`{"type":"record","name":"t","fields":[{"name":"id","type":"long"},{"name":"b","type":["null","bytes"],"default":null}],"connect.name":"t"}`,
				`{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},{"type":"bytes","optional":true,"field":"b"}],"optional":false,"name":"t"}`,
				`{"id":1,"b":"AP8="}`, "")
		},
		"sqlite/types-numeric": func(e edit) {
			const parameters = `{"scale":"2","connect.decimal.precision":"10"}`
			e.invent("db-t", `{"table":"t"}`,
				`{"type":"record","name":"t","fields":[{"name":"id","type":"long"},{"name":"n","type":["null",{"type":"bytes","scale":2,"precision":10,"connect.version":1,`+
					`"connect.parameters":`+parameters+`,"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}],"default":null}],"connect.name":"t"}`,
				`{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal",`+
					`"version":1,"parameters":`+parameters+`,"field":"n"}],"optional":false,"name":"t"}`,
				`{"id":1,"n":"BOI="}`, "")
		},
	}
}

// mentions holds what our message must say in the cases that end, as Java's do, in an error.
func mentions() map[string][]string {
	return map[string][]string{
		"mysql/error-bad-values":                         {"batch.max.rows", "db.timezone", "mode", "numeric.mapping", "timestamp.granularity", "topic.prefix"},
		"mysql/error-incrementing-column-is-text":        {"customer", "VARCHAR", "integer"},
		"mysql/error-missing-column":                     {"no column modified_at"},
		"mysql/error-no-table-matches":                   {"no table matches nope", "alpha"},
		"mysql/error-query-and-whitelist":                {"table.whitelist", "query"},
		"mysql/names-invalid-for-avro":                   {"2020_log", "unit price", "order-items", "scrub.invalid.names"},
		"mysql/smt-timestamp-router":                     {"route", "timestamp"},
		"mysql/tables-same-name-in-two-databases":        {"refdb.alpha", "refdb2.alpha"},
		"mysql/types-bigint-unsigned-overflow":           {"id=2", "column v", "types=complete"},
		"mysql/types-time-negative":                      {"id=2", "column t", "types=complete"},
		"mysql/types-time-over-24h":                      {"id=2", "column t", "types=complete"},
		"mysql/types-zero-dates":                         {"id=2", "column d", "types=complete"},
		"mysql/types-zero-dates-convert-to-null":         {"zero_nn", "id=1", "column d", "types=complete"},
		"mysql/validate-non-null-default":                {"updated_at", "validate.non.null"},
		"postgres/error-table-dropped-retries-exhausted": {"public.orders", "exist"},
		"postgres/types-numeric-nan":                     {"id=2", "column n", "NaN"},
	}
}

func (e edit) encode(r *record) {
	r.ValueAvro = avroOf(e.T, e.JSONSchemas[r.ValueJSONSchema], r.ValueJSON)
}

// replace changes values, given as old and new JSON text. Each old text must occur.
func (e edit) replace(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		found := false
		for _, s := range e.Steps {
			for _, r := range s.Records {
				if strings.Contains(r.ValueJSON, pair[0]) {
					r.ValueJSON, found = strings.ReplaceAll(r.ValueJSON, pair[0], pair[1]), true
					e.encode(r)
				}
			}
		}
		if !found {
			e.Fatalf("no record holds %s", pair[0])
		}
	}
}

// set gives a record another value, under the schemas with the given name or number.
func (e edit) set(step, index int, schema, payload string) {
	r := e.Steps[step].Records[index]
	r.ValueAvroSchema, r.ValueJSONSchema = schema, schema
	if e.JSONSchemas[schema] == "" {
		r.ValueAvroSchema, r.ValueJSONSchema = "a"+schema, "j"+schema
	}
	r.ValueJSON, r.ValueAvroError, r.ValueJSONError = payload, nil, nil
	e.encode(r)
}

// add inserts a record into the first step, like its first.
func (e edit) add(index int, payload, offset string) {
	r := *e.Steps[0].Records[0]
	r.ValueJSON, r.OffsetValue = payload, &offset
	e.encode(&r)
	e.Steps[0].Records = slices.Insert(e.Steps[0].Records, index, &r)
}

// stop makes a table fail after so many records of the first step.
func (e edit) stop(topic string, after int, mentions ...string) {
	s := e.Steps[0]
	s.Records = slices.DeleteFunc(s.Records, func(r *record) bool {
		if r.Topic == topic {
			after--
		}
		return r.Topic == topic && after < 0
	})
	s.Error, e.Steps, e.mentions = &struct{ Stage string }{"poll"}, e.Steps[:1], mentions
}

// borrow expects in the first step what Java gave in that of another case with the same rows.
func (e edit) borrow(from string) {
	other := parse[recording](e.T, read(e.T, from, "expected.json"))
	e.ConfigErrors, e.AvroSchemas, e.JSONSchemas = nil, other.AvroSchemas, other.JSONSchemas
	e.Steps = append([]*step{{Records: other.Steps[0].Records}}, e.Steps[min(1, len(e.Steps)):]...)
}

// asQuery makes the borrowed records of the table orders those of a query.
func (e edit) asQuery() {
	unname := strings.NewReplacer(`"name":"orders","fields"`, `"name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields"`,
		`,"connect.name":"orders"`, "", `,"name":"orders"}`, "}")
	e.AvroSchemas["a1"], e.JSONSchemas["j1"] = unname.Replace(e.AvroSchemas["a1"]), unname.Replace(e.JSONSchemas["j1"])
	for _, r := range e.Steps[0].Records {
		r.Topic, r.OffsetKey = "query-topic", `["",{"query":"query"}]`
	}
}

// invent expects one record where Java gave none.
func (e edit) invent(topic, partition, avroSchema, jsonSchema, payload, offset string) {
	r := &record{Topic: topic, OffsetKey: `["",` + partition + "]"}
	if offset != "" {
		r.OffsetValue = &offset
	}
	e.ConfigErrors, e.Steps = nil, []*step{{Records: []*record{r}}}
	e.AvroSchemas, e.JSONSchemas = map[string]string{"own": avroSchema}, map[string]string{"own": jsonSchema}
	e.set(0, 0, "own", payload)
}
