package audit

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// foreign is table t, with a topic that no worker of ours has written, and no offsets.
type foreign struct {
	db                *testrig.Database
	worker, connector harness.Settings
	topic             string
	client            *kgo.Client
}

func newForeign(t *testing.T, rows int, partitions int32) *foreign {
	f := &foreign{db: testrig.MySQL(t), worker: harness.Distributed(testrig.Kafka(t), harness.Registry(t))}
	f.connector = orders(t, engines[0], f.db, rows).With("value.converter", "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable", "false")
	f.topic, f.client = f.connector["topic.prefix"]+"t", harness.Client(t, testrig.Kafka(t), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.create(t, f.topic, partitions)
	return f
}

func (f *foreign) create(t *testing.T, topic string, partitions int32) {
	harness.CreateTopic(t, kadm.NewClient(f.client), topic, partitions, map[string]*string{"retention.ms": new("-1")})
}

func noon(day int) time.Time { return time.Date(2020, 1, day, 12, 0, 0, 0, time.UTC) }

func plainJSON(id int, a string) []byte {
	return fmt.Appendf(nil, `{"id":%d,"a":%q,"b":"b%[1]d","at":%[3]d}`, id, a, noon(id).UnixMilli())
}

func (f *foreign) send(t *testing.T, r kgo.Record) {
	t.Helper()
	if r.Topic == "" {
		r.Topic = f.topic
	}
	if err := f.client.ProduceSync(t.Context(), &r).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// sendRows sends rows as they are in the table, each a second after its timestamp.
func (f *foreign) sendRows(t *testing.T, ids ...int) {
	for _, id := range ids {
		f.send(t, kgo.Record{Value: plainJSON(id, fmt.Sprint("a", id)), Timestamp: noon(id).Add(time.Second)})
	}
}

// avroWriter writes even ids with an older schema, which has a narrower id and a column since dropped.
func avroWriter(t *testing.T, registryURL, topic string) func(id int, a string) []byte {
	const rest = `{"name":"a","type":["null","string"],"default":null},{"name":"b","type":["null","string"],"default":null},
		{"name":"at","type":["null",{"type":"long","connect.version":1,"connect.name":"org.apache.kafka.connect.data.Timestamp","logicalType":"timestamp-millis"}],"default":null}]}`
	var codecs []*goavro.Codec
	var ids []uint32
	for _, first := range []string{`{"name":"id","type":"int"},{"name":"gone","type":"double"},`, `{"name":"id","type":"long"},`} {
		text := `{"type":"record","name":"t","fields":[` + first + rest
		var registered struct{ ID uint32 }
		harness.API{URL: registryURL}.Call(t, http.StatusOK, "POST", "/subjects/"+topic+"-value/versions", map[string]string{"schema": text}).Decode(t, &registered)
		codec, err := goavro.NewCodec(text)
		if err != nil {
			t.Fatal(err)
		}
		codecs, ids = append(codecs, codec), append(ids, registered.ID)
	}
	return func(id int, a string) []byte {
		data, err := codecs[id%2].BinaryFromNative(binary.BigEndian.AppendUint32([]byte{0}, ids[id%2]), map[string]any{"id": id, "gone": 1.5,
			"a": goavro.Union("string", a), "b": goavro.Union("string", fmt.Sprint("b", id)), "at": goavro.Union("long.timestamp-millis", noon(id))})
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
}

func TestATopicAsJavaWritesIt(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"Avro", "JSON", "JSON with schemas"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			f, write := newForeign(t, 9, 3), plainJSON
			switch format {
			case "Avro":
				f.connector = f.connector.With("value.converter", "", "value.converter.schemas.enable", "")
				write = avroWriter(t, f.worker["value.converter.schema.registry.url"], f.topic)
			case "JSON with schemas":
				f.connector = f.connector.With("value.converter.schemas.enable", "")
				write = func(id int, a string) []byte {
					return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"type":"int%d","optional":false,"field":"id"},{"type":"string","optional":true,"field":"a"},`+
						`{"type":"string","optional":true,"field":"b"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","version":1,"field":"at"}],`+
						`"optional":false,"name":"t"},"payload":%s}`, 32<<(id%2), plainJSON(id, a))
				}
			}
			for _, r := range []struct {
				id                int
				a                 string
				partition, second int
			}{
				{1, "a1", 0, 0}, {1, "a1", 1, 1}, {1, "a1", 1, 2}, // Repeats after a restart.
				{2, "old", 2, 0}, {2, "a2", 0, 1}, // Across partitions, time decides.
				{3, "a3", 2, 0}, {3, "old", 0, 1},
				{4, "old", 1, 9}, {4, "a4", 1, 0}, // Within one, the offset does.
				{5, "old", 0, 0}, {5, "a5", 1, 0}, {5, "older", 2, 0}, // A tie.
				{6, "a6", 0, 0}, {6, "old", 0, 0}, {6, "older", 1, 0}, // Not a tie that the right one is in.
				{9, "a9", 0, 0}, {20, "deleted", 1, 0},
			} {
				f.send(t, kgo.Record{Value: write(r.id, r.a), Partition: int32(r.partition), Timestamp: noon(25).Add(time.Duration(r.second) * time.Second)})
			}
			aborted := harness.Client(t, testrig.Kafka(t), kgo.TransactionalID(f.topic))
			if err := errors.Join(aborted.BeginTransaction(), aborted.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic, Value: write(7, "a7")}).FirstErr(),
				aborted.EndTransaction(t.Context(), kgo.TryAbort)); err != nil {
				t.Fatal(err)
			}
			got := expect(t, counts{Rows: 9, Missing: 2, Stale: 2, Extra: 1, Duplicates: 2}, f.worker, f.connector)
			mentions(t, got.Samples, "{[7 8] [3 6] [20]}")
			mentions(t, got.Days, "{2020-01-25 0 0 1}")
		})
	}
}

func TestTombstonesAndRoutedLateRows(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 4, 1)
	c := f.connector.With("message.key", "primary", "key.converter", "org.apache.kafka.connect.storage.StringConverter", "late.policy", "route")
	f.sendRows(t, 1, 3, 4, 5, 1)
	f.send(t, kgo.Record{Key: []byte("Struct{id=5}")})
	expect(t, counts{Rows: 4, Missing: 1, Duplicates: 1}, f.worker, c)
	f.create(t, f.topic+".late", 1)
	f.send(t, kgo.Record{Topic: f.topic + ".late", Key: []byte("Struct{id=2}"), Value: plainJSON(2, "a2")})
	expect(t, counts{Rows: 4, Duplicates: 1}, f.worker, c)
	f.send(t, kgo.Record{Key: []byte("Struct{id=3}")})
	mentions(t, expect(t, counts{Rows: 4, Missing: 1, Duplicates: 1}, f.worker, c).Samples, "{[3] [] []}")
}

func TestRetention(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 6, 1)
	f.sendRows(t, 1, 2, 3, 4, 5, 6)
	var before kadm.Offsets
	before.AddOffset(f.topic, 0, 2, -1)
	if deleted, err := kadm.NewClient(f.client).DeleteRecords(t.Context(), before); errors.Join(err, deleted.Error()) != nil {
		t.Fatal(err, deleted)
	}
	mentions(t, expect(t, counts{Rows: 6, Unknown: 2}, f.worker, f.connector).Notes, "retention has removed records from before 2020-01-03T12:00:01Z")
	f.db.Exec(t, "INSERT INTO t VALUES (7, 'lost', NULL, '2020-01-05'), (8, 'unknown', NULL, '2020-01-01')")
	expect(t, counts{Rows: 8, Missing: 1, Unknown: 3}, f.worker, f.connector)
}

func TestRowsThatTheConnectorHasNotReachedOrWasToSkip(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 5, 1)
	f.sendRows(t, 3, 4)
	c := f.connector.With("timestamp.initial", fmt.Sprint(noon(2).UnixMilli()+1), "late.lookback.ms", "")
	f.db.Exec(t, "INSERT INTO t VALUES (6, 'just now', NULL, UTC_TIMESTAMP(3))")
	mentions(t, expect(t, counts{Rows: 6, Missing: 1, InFlight: 1, OutOfScope: 2}, f.worker, c).Notes, "not advancing")
	mentions(t, expect(t, counts{Rows: 6, Unknown: 1, InFlight: 1, OutOfScope: 2}, f.worker, c, "--wait", "0").Notes, "allow --wait")
	f.sendRows(t, 5)
	mentions(t, expect(t, counts{Rows: 6, Unknown: 2, InFlight: 1}, f.worker, c.With("timestamp.initial", "-1"), "--wait", "0").Notes, "in place of -1")
}

func TestBulkModeWaitsForAPass(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 3, 1)
	f.sendRows(t, 1, 2, 4, 1, 2)
	c := f.connector.With("mode", "bulk", "timestamp.column.name", "", "incrementing.column.name", "")
	expect(t, counts{Rows: 3, Unknown: 2, Duplicates: 2}, f.worker, c, "--wait", "0")
	expect(t, counts{Rows: 3, Missing: 1, Extra: 1, Duplicates: 2}, f.worker, c)
	expect(t, counts{Rows: 2, Extra: 1, Duplicates: 2}, f.worker, c.With("query.suffix", "WHERE id < 3"))
}

func TestSaysWhatItCannotTell(t *testing.T) {
	t.Parallel()
	const smt = "org.apache.kafka.connect.transforms."
	f := newForeign(t, 3, 1)
	f.db.Exec(t, "CREATE TABLE u (n INT, at DATETIME(3) NOT NULL)")
	f.db.Exec(t, "INSERT INTO u VALUES (1, '2020-01-01'), (1, '2020-01-02'), (NULL, '2020-01-03')")
	keyless := f.connector.With("table.whitelist", "t,u", "mode", "timestamp", "incrementing.column.name", "")
	for want, c := range map[string]harness.Settings{
		"name its columns in late.key": keyless,
		"2 row(s) share their key":     keyless.With("late.key", "n"),
		`transform "hide" leaves the key (n)`: keyless.With("late.key", "n", "transforms", "hide",
			"transforms.hide.type", smt+"ReplaceField$Value", "transforms.hide.exclude", "n"),
		"shares topic all with " + f.db.Name + ".t": keyless.With("late.key", "n", "transforms", "r", "transforms.r.type", smt+"RegexRouter",
			"transforms.r.regex", ".*", "transforms.r.replacement", "all"),
	} {
		mentions(t, auditAll(t, 2, f.worker, c, "--table", "u"), want)
	}

	f.sendRows(t, 1, 3)
	f.send(t, kgo.Record{Value: []byte(`{"id":2,`)})
	mentions(t, expect(t, counts{Rows: 3, Unknown: 1}, f.worker, f.connector).Notes, "offset 2 of partition 0", "not JSON")
	f.db.Exec(t, "DELETE FROM t WHERE id = 1")
	expect(t, counts{Rows: 2, Missing: 1, Extra: 1}, f.worker, f.connector)
}

func TestEveryFailureExitsWithTwo(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 1, 1)
	for want, result := range map[string]harness.Result{
		"name one connector file": harness.Run(t, "audit"),
		"unknown flag":            run(t, f.worker, f.connector, "--tables", "t"),
		"reads no table orders":   run(t, f.worker, f.connector, "--table", "orders"),
		"mode":                    run(t, f.worker, f.connector.With("mode", "often")),
		"connection.password":     run(t, f.worker, f.connector.With("connection.password", "not-the-secret")),
		"has no column nothing":   run(t, f.worker, f.connector.With("timestamp.column.name", "nothing")),
	} {
		if mentions(t, result, want); result.Code != 2 || strings.Contains(fmt.Sprint(result), "not-the-secret") {
			t.Errorf("%s: %+v", want, result)
		}
	}
}

func TestWritesNothingAndPrintsSafely(t *testing.T) {
	t.Parallel()
	db, schemas := testrig.Postgres(t), registry.New()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the registry got %s %s", r.Method, r.URL)
		}
		schemas.ServeHTTP(w, r)
	}))
	defer server.Close()
	db.Exec(t, "CREATE TABLE t (k TEXT PRIMARY KEY, at TIMESTAMP)")
	db.Exec(t, "INSERT INTO t VALUES ($1, NULL), ('b', NULL)", "\x1b[2J\u009b\u202e")
	worker := harness.Distributed(testrig.Kafka(t), server.URL)
	c := harness.Connector(db).With("name", "c", "mode", "timestamp", "timestamp.column.name", "at", "validate.non.null", "false", "message.key", "primary")
	result := run(t, worker, c)
	mentions(t, result.Stdout, `2 (k: b  "\x1b[2J\u009b\u202e")`, "no time     2 missing", "the topic does not exist", "different: 0 table(s) equal, 1 different")
	if result.Code != 1 || result.Stderr != "" {
		t.Errorf("got %+v", result)
	}
	var shape struct{ Tables []map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(run(t, worker, c, "--json").Stdout), &shape); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"table", "topic", "rows", "missing", "stale", "extra", "duplicates"} {
		if shape.Tables[0][name] == nil {
			t.Errorf("the report lacks %s", name)
		}
	}
	topics, err := harness.Admin(t, testrig.Kafka(t)).ListTopics(t.Context())
	if err != nil || slices.ContainsFunc(topics.Names(), func(name string) bool {
		return strings.HasPrefix(name, worker["group.id"]) || strings.HasPrefix(name, c["topic.prefix"])
	}) {
		t.Errorf("audit created a topic: %v", err)
	}
}

func TestBlamesARecentRowOnlyIfItStaysAsItWas(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 0, 1)
	now := time.Now().UTC().Truncate(time.Second)
	insert(t, f.db, "t", 3, func(i int) string { return fmt.Sprintf("%d, '0', NULL, '%s'", i, now.Format(time.DateTime)) })
	f.send(t, kgo.Record{Value: fmt.Appendf(nil, `{"id":3,"a":"0","at":%d}`, now.UnixMilli())})
	// Row 1 is different at every reading.
	c := f.connector.With("table.whitelist", "", "query", "SELECT id, IF(id = 1, UUID(), a) AS a, at FROM t", "topic.prefix", f.topic, "late.lookback.ms", "600000")
	mentions(t, expect(t, counts{Rows: 3, Missing: 1, InFlight: 1}, f.worker, c).Samples, "{[2] [] []}")
}

func TestWaitsForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	f := newForeign(t, 2, 1)
	open := harness.Client(t, testrig.Kafka(t), kgo.TransactionalID(f.topic), kgo.TransactionTimeout(time.Minute))
	if err := errors.Join(open.BeginTransaction(), open.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic, Value: plainJSON(1, "a1")}).FirstErr()); err != nil {
		t.Fatal(err)
	}
	f.sendRows(t, 2)
	// The result must be the same whenever it ends. The delay only makes it likely that the audit meets it open.
	ended := make(chan error, 1)
	time.AfterFunc(3*time.Second, func() { ended <- open.EndTransaction(t.Context(), kgo.TryCommit) })
	expect(t, counts{Rows: 2}, f.worker, f.connector, "--wait", "0")
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}
