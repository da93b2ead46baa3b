// Package reference replays the recorded cases of the Java connector through the real source,
// transforms, converters, worker and broker: with the built-in dialects, and through the JDBC drivers.
package reference

import (
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/runtime"
)

func cases(t *testing.T) []string {
	names, err := filepath.Glob(root + "/*/*/expected.json")
	if err != nil || len(names) != 104 {
		t.Fatalf("found %d cases, want 104: %v", len(names), err)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(filepath.Dir(name), root+"/")
	}
	return names
}

func TestEveryDifferenceIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	const heading = "## Through a JDBC driver"
	before, rest, _ := strings.Cut(string(doc), "\n"+heading+"\n")
	section, after, _ := strings.Cut(rest, "\n## ")
	checkNamed := func(listed map[string]func(edit), text, place string) {
		for name := range listed {
			if !slices.Contains(cases(t), name) || !strings.Contains(text, "`"+name+"`") {
				t.Errorf("%s is not a case, or is not named in docs/compatibility.md %s %q", name, place, heading)
			}
		}
	}
	checkNamed(differences(), before+after, "outside")
	checkNamed(bridgedDifferences(), section, "under")
}

// bench is a worker that all cases share.
type bench struct {
	harness.API
	bootstrap, registry, offsetsTopic string
	gates                             sync.Map
	// bridged is set if it reads the servers through their JDBC drivers.
	bridged bool
}

func startBench(t *testing.T, bridged bool) *bench {
	b := &bench{bootstrap: testrig.Kafka(t), registry: harness.Registry(t), bridged: bridged}
	settings := harness.Distributed(b.bootstrap, b.registry).With("listeners", "http://127.0.0.1:0", "offset.flush.interval.ms", "10")
	if bridged {
		settings = settings.With("jdbc.bridge.allow", "mysql,mariadb,postgresql", "jdbc.drivers", testrig.Fetched(t, "jdbc-drivers"))
	}
	b.offsetsTopic = settings["offset.storage.topic"]
	classes := plugins.All(settings)
	classes.Connectors[0].Source = gatedSource{classes.Connectors[0].Source, &b.gates}
	ready, stopped := make(chan string), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		stopped <- runtime.Run(ctx, runtime.Options{Settings: settings, Plugins: classes,
			Logger: slog.New(slog.DiscardHandler), Ready: func(url string) { ready <- url }})
	}()
	select {
	case b.URL = <-ready:
	case err := <-stopped:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return b
}

func TestRecordedCases(t *testing.T) {
	builtIn, bridged := startBench(t, false), startBench(t, true)
	// Cases on one server take turns at the database's name, so each server has a queue of its own.
	for _, kind := range []string{"mysql", "postgres", "mariadb", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			queues := []queue{builtIn.newQueue(t)}
			if kind != "sqlite" {
				queues = append(queues, bridged.newQueue(t))
				t.Run("only one worker uses the JDBC driver", func(t *testing.T) { checkWhoUsesDriver(t, kind, builtIn, bridged) })
			}
			for _, name := range cases(t) {
				if short, ok := strings.CutPrefix(name, kind+"/"); ok {
					t.Run(short, func(t *testing.T) { replay(t, name, queues) })
				}
			}
		})
	}
}

// queue is a worker, with a reader of its offsets for the cases of one server.
type queue struct {
	*bench
	offsets *harness.Topic
}

func (b *bench) newQueue(t *testing.T) queue {
	offsets := harness.OpenTopic(t, b.bootstrap, b.offsetsTopic)
	offsets.Records(t)
	return queue{b, offsets}
}

func database(t *testing.T, kind string) *testrig.Database {
	switch kind {
	case "mysql":
		db := testrig.MySQL(t, testrig.Named("refdb"))
		db.AlsoRead(t, "refdb2")
		return db
	case "mariadb":
		return testrig.MariaDB(t, testrig.Named("refdb"))
	case "postgres":
		return testrig.Postgres(t)
	}
	return testrig.SQLite(t)
}

// replay has all workers read the same database, and keeps them in step.
func replay(t *testing.T, name string, queues []queue) {
	db := database(t, filepath.Dir(name))
	db.Exec(t, read(t, name, "setup.sql"))
	fill := strings.NewReplacer("${HOST}", db.Host, "${PORT}", strconv.Itoa(db.Port), "${DB}", db.Name, "${USER}", db.User, "${PASSWORD}", db.Password)
	settings := parse[struct{ Config harness.Settings }](t, fill.Replace(read(t, name, "connector.json"))).Config

	var runs []*run
	for _, q := range queues {
		runs = append(runs, q.start(t, name, settings)...)
	}
	for n := 0; len(runs) > 0; n++ {
		if n > 0 {
			advance(t, db, read(t, name, fmt.Sprintf("step-%d.sql", n)), runs)
		}
		for _, r := range runs {
			r.check(t, n, r.want.Steps[n])
		}
		runs = slices.DeleteFunc(runs, func(r *run) bool { return len(r.want.Steps) == n+1 })
	}
}

// advance applies the SQL of a step, and lets each table have its next poll.
func advance(t *testing.T, db *testrig.Database, sql string, runs []*run) {
	restart := strings.HasPrefix(sql, "-- restart")
	for _, r := range runs {
		if restart {
			r.Call(t, http.StatusNoContent, "PUT", "/connectors/"+r.name+"/stop", nil)
			r.AwaitTasks(t, r.name, 0, "")
		}
	}
	if strings.Contains(sql, ";") {
		db.Exec(t, sql)
	}
	for _, r := range runs {
		r.gate.open()
		if restart {
			r.Call(t, http.StatusAccepted, "PUT", "/connectors/"+r.name+"/resume", nil)
		}
	}
}

// start submits a case in each format, and returns the runs that were accepted.
func (q queue) start(t *testing.T, name string, settings harness.Settings) (runs []*run) {
	want := q.expectation(t, name)
	for _, format := range q.formats(t, name) {
		r := &run{queue: q, want: want, format: format, name: harness.Unique(format),
			topics: map[string]*harness.Topic{}, taken: map[string]int{}, stored: map[string]string{}, avro: harness.NewAvro(q.registry)}
		r.seed(t, read(t, name, "offsets.json"))
		if r.create(t, settings) {
			runs = append(runs, r)
		}
	}
	return runs
}

// expectation returns a case's recording, with the differences that apply to this worker.
func (b *bench) expectation(t *testing.T, name string) *recording {
	want := parse[recording](t, read(t, name, "expected.json"))
	want.mentions = mentions()[name]
	differ := differences()[name]
	if own := bridgedDifferences()[name]; b.bridged && own != nil {
		differ = own
	}
	if differ != nil {
		differ(edit{t, &want})
	}
	return &want
}

func (b *bench) formats(t *testing.T, name string) []string {
	switch {
	case b.bridged:
		// JSON shows the whole schema and each record's offset, and no converter knows where a row came from.
		return []string{"json"}
	case strings.Contains(read(t, name, "expected.json"), `"key_string"`):
		return []string{"avro", "json", "string"}
	}
	return []string{"avro", "json"}
}

// run is one case under one format, on one worker.
type run struct {
	queue
	want         *recording
	format, name string
	gate         gate
	avro         *harness.Avro
	topics       map[string]*harness.Topic
	// taken counts the records of earlier steps, and stored holds the offsets that Java would have.
	taken  map[string]int
	stored map[string]string
}

// label names the run in a failure.
func (r *run) label() string {
	if r.bridged {
		return r.format + " through the JDBC driver"
	}
	return r.format
}

// offsetKey puts this run's connector name in a recorded key.
func (r *run) offsetKey(recorded string) string {
	return `["` + r.name + recorded[strings.Index(recorded, `",`):]
}

func (r *run) seed(t *testing.T, offsets string) {
	if offsets == "" {
		return
	}
	client := harness.Client(t, r.bootstrap)
	for _, o := range parse[[]struct{ Key, Value string }](t, offsets) {
		r.stored[r.offsetKey(o.Key)] = o.Value
		record := &kgo.Record{Topic: r.offsetsTopic, Key: []byte(r.offsetKey(o.Key)), Value: []byte(o.Value)}
		if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
}

// create submits the connector, and reports whether it was accepted. What Java fails on before its
// first record, we may refuse at once.
func (r *run) create(t *testing.T, settings harness.Settings) bool {
	const avro, json = "io.confluent.connect.avro.AvroConverter", "org.apache.kafka.connect.json.JsonConverter"
	// A last transform keeps the cases' topics apart.
	settings = settings.With("late.lookback.ms", "0", "poll.interval.ms", "1", "transforms", settings["transforms"]+",apart",
		"transforms.apart.type", "org.apache.kafka.connect.transforms.RegexRouter", "transforms.apart.regex", "(.*)", "transforms.apart.replacement", r.name+".$1")
	switch r.format {
	case "avro":
		settings = settings.With("key.converter", avro, "value.converter", avro,
			"key.converter.schema.registry.url", r.registry, "value.converter.schema.registry.url", r.registry)
		r.allowAnyChange(t)
	case "json":
		settings = settings.With("key.converter", json, "value.converter", json)
		if settings["batch.max.rows"] == "" {
			settings["batch.max.rows"] = "1" // Then every record's own offset shows.
		}
	default:
		settings = settings.With("key.converter", "org.apache.kafka.connect.storage.StringConverter", "value.converter", json)
	}
	r.gates.Store(r.name, &r.gate)
	r.gate.open()
	answer, err := r.Try("PUT", "/connectors/"+r.name+"/config", settings)
	if err != nil {
		t.Fatal(err)
	}
	mayRefuse := r.want.ConfigErrors != nil || r.want.Steps[0].Error != nil && len(r.want.Steps[0].Records) == 0
	switch {
	case answer.Code == http.StatusCreated && r.want.ConfigErrors == nil:
		t.Cleanup(func() { r.Call(t, http.StatusNoContent, "DELETE", "/connectors/"+r.name, nil) })
		return true
	case answer.Code != http.StatusBadRequest || !mayRefuse:
		t.Fatalf("%s: creating the connector gave %d %s", r.label(), answer.Code, answer.Body)
	}
	r.checkMessage(t, answer.Body)
	return false
}

// allowAnyChange turns the registry's compatibility check off: none took part in the recording.
func (r *run) allowAnyChange(t *testing.T) {
	harness.API{URL: r.registry}.Call(t, http.StatusOK, "PUT", "/config", map[string]string{"compatibility": "NONE"})
}

func (r *run) checkMessage(t *testing.T, message string) {
	t.Helper()
	if len(r.want.mentions) == 0 {
		t.Errorf("%s: no expectation for the message %s", r.label(), message)
	}
	for _, text := range r.want.mentions {
		if !strings.Contains(message, text) {
			t.Errorf("%s: the message does not mention %q: %s", r.label(), text, message)
		}
	}
}

// awaitStep waits until each table has failed, or has had its poll and its acknowledgements.
func (r *run) awaitStep(t *testing.T) (tasks []string, p progress.Connector) {
	testrig.Eventually(t, "a step", func() bool {
		var planned []struct{ Config map[string]string }
		r.Call(t, http.StatusOK, "GET", "/connectors/"+r.name+"/tasks", nil).Decode(t, &planned)
		tables := 0
		tasks = nil
		for _, task := range planned {
			tasks, tables = append(tasks, task.Config["tables"]), tables+strings.Count(task.Config["tables"], ",")+1
		}
		elapsed := time.Since(r.gate.began()).Milliseconds()
		p = r.Progress(t, r.name)
		shown := len(p.Tables)
		p.Tables = slices.DeleteFunc(p.Tables, func(table progress.Table) bool {
			return table.Missing && slices.Contains(r.want.unmatched, table.Table)
		})
		return tables > 0 && shown == tables+len(r.want.unmatched) && len(p.Tables) == tables && !slices.ContainsFunc(p.Tables, func(table progress.Table) bool {
			acknowledged := table.State == "RETRYING" || table.Lag != nil && *table.Lag <= elapsed
			return table.State != "FAILED" && (!r.gate.hasPolled(table.Table) || !acknowledged)
		})
	})
	return tasks, p
}

// seen is what is compared of a record.
type seen struct {
	Key, KeySchema, Value, ValueSchema string
	Headers                            [][2]string
}

func (r *run) expected(w *record) (s seen, fails bool) {
	s.Headers = w.Headers
	if r.format == "avro" {
		s.Key, s.KeySchema = w.KeyAvro, r.want.AvroSchemas[w.KeyAvroSchema]
		s.Value, s.ValueSchema = w.ValueAvro, r.want.AvroSchemas[w.ValueAvroSchema]
		return s, w.ValueAvroError != nil
	}
	envelope := func(schema, payload string) string {
		return `{"schema":` + r.want.JSONSchemas[schema] + `,"payload":` + payload + "}"
	}
	s.Key, s.Value = w.KeyString, envelope(w.ValueJSONSchema, w.ValueJSON)
	if w.KeyJSON != "" && r.format == "json" {
		s.Key = envelope(w.KeyJSONSchema, w.KeyJSON)
	}
	return s, w.ValueJSONError != nil
}

func (r *run) actual(t *testing.T, got *kgo.Record) (s seen) {
	for _, h := range got.Headers {
		s.Headers = append(s.Headers, [2]string{h.Key, string(h.Value)})
	}
	if r.format != "avro" {
		s.Key, s.Value = string(got.Key), string(got.Value)
		return s
	}
	s.ValueSchema, s.Value = r.avro.Schema(t, got.Value), hex.EncodeToString(got.Value[5:])
	if got.Key != nil {
		s.KeySchema, s.Key = r.avro.Schema(t, got.Key), hex.EncodeToString(got.Key[5:])
	}
	return s
}

func (r *run) check(t *testing.T, n int, s *step) {
	t.Helper()
	label := fmt.Sprintf("%s, step %d", r.label(), n)
	tasks, p := r.awaitStep(t)
	if s.TaskTables != nil && strings.Join(s.TaskTables, "") != "" && !slices.Equal(tasks, s.TaskTables) {
		t.Errorf("%s: the tasks have %q, want %q", label, tasks, s.TaskTables)
	}
	want, byTable, fails := map[string][]seen{}, map[string][]*record{}, s.Error != nil
	for _, w := range s.Records {
		expected, refused := r.expected(w)
		if fails = fails || refused; refused {
			continue
		}
		want[w.Topic] = append(want[w.Topic], expected)
		if w.OffsetValue != nil {
			r.stored[r.offsetKey(w.OffsetKey)] = *w.OffsetValue
			partition := parse[map[string]string](t, w.OffsetKey[strings.Index(w.OffsetKey, "{"):])
			table := partition["table"] + partition["query"]
			byTable[table] = append(byTable[table], w)
		}
	}
	if diff := cmp.Diff(want, r.newRecords(t, want)); diff != "" {
		t.Fatalf("%s: records (-want +got):\n%s\n%+v", label, diff, p)
	}
	r.checkOutcome(t, label, s, p, fails)
	r.checkOffsets(t, label, byTable)
}

// newRecords returns what this step added to the topics that were expected, or have been written to.
func (r *run) newRecords(t *testing.T, want map[string][]seen) map[string][]seen {
	names := slices.Collect(maps.Keys(want))
	for _, name := range names {
		if r.topics[name] == nil {
			r.topics[name] = harness.OpenTopic(t, r.bootstrap, r.name+"."+name)
		}
	}
	var active map[string]struct{ Topics []string }
	r.Call(t, http.StatusOK, "GET", "/connectors/"+r.name+"/topics", nil).Decode(t, &active)
	got := map[string][]seen{}
	for _, full := range active[r.name].Topics {
		if name := strings.TrimPrefix(full, r.name+"."); r.topics[name] == nil {
			r.topics[name] = harness.OpenTopic(t, r.bootstrap, full)
		}
	}
	for name, topic := range r.topics {
		// A failure shows before the records ahead of it have landed.
		records := topic.Await(t, r.taken[name]+len(want[name]))
		for _, record := range records[r.taken[name]:] {
			got[name] = append(got[name], r.actual(t, record))
		}
		r.taken[name] = len(records)
	}
	return got
}

func (r *run) checkOutcome(t *testing.T, label string, s *step, p progress.Connector, fails bool) {
	inState := func(state string) bool {
		return slices.ContainsFunc(p.Tables, func(table progress.Table) bool { return table.State == state })
	}
	if inState("FAILED") != fails || inState("RETRYING") != (len(s.LoggedErrors) > 0) {
		t.Fatalf("%s: want failure %t and %d retried errors, got %+v", label, fails, len(s.LoggedErrors), p)
	}
	if fails {
		var trace string
		for _, table := range p.Tables {
			trace += table.Table + ": " + table.Error + "\n"
		}
		r.checkMessage(t, trace)
		r.AwaitTasks(t, r.name, 1, "FAILED")
	}
}

// checkOffsets compares the offset of each batch with that of its last record in Java, and then what
// is in the offsets topic.
func (r *run) checkOffsets(t *testing.T, label string, byTable map[string][]*record) {
	r.gate.mu.Lock()
	for table, records := range byTable {
		for rows, offset := range r.gate.offsets[table] {
			if want := *records[rows-1].OffsetValue; offset != want {
				t.Errorf("%s: the offset after record %d of %s is %s, want %s", label, rows, table, offset, want)
			}
		}
	}
	r.gate.mu.Unlock()
	if t.Failed() {
		t.FailNow()
	}
	testrig.Eventually(t, fmt.Sprintf("%s: the offsets %v", label, r.stored), func() bool {
		stored := r.offsets.Latest(t)
		maps.DeleteFunc(stored, func(key, _ string) bool {
			// With timestamp.initial=-1 we store a starting point before any record.
			return !strings.HasPrefix(key, `["`+r.name+`",`) || len(r.stored) == 0
		})
		return maps.Equal(stored, r.stored)
	})
}
