package mirror

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// site is a database, a worker with the connector "c", and a consumer's copy.
type site struct {
	*harness.Worker
	t         *testing.T
	engine    engine
	db        *testrig.Database
	registry  harness.API
	connector harness.Settings
	copy      *consumer
	// unmirrored names the tables that must have no topic.
	unmirrored []string
}

// newSite has a connector of five keys besides its class. Neither it nor the worker has been started.
func newSite(t *testing.T, e engine, registry string) *site {
	s := &site{t: t, engine: e, db: e.open(t), registry: harness.API{URL: registry}}
	s.connector = harness.Connector(s.db).With("poll.interval.ms", "", "mode", "auto")
	s.copy = newConsumer(t, s.connector["topic.prefix"], registry)
	s.Worker = harness.NewWorker(t, harness.Distributed(testrig.Kafka(t), registry).With("ledger.cache.dir", t.TempDir(), "session.timeout.ms", "15000"))
	t.Cleanup(func() {
		if t.Failed() && !s.Exited() {
			t.Logf("troubles:\n%s", s.troubles())
		}
	})
	return s
}

// quickSite is newSite with short intervals and the embedded registry, after a script has run.
func quickSite(t *testing.T, e engine, script string) *site {
	s := newSite(t, e, harness.Registry(t))
	s.connector = s.connector.With("poll.interval.ms", "200", "reconcile.interval.ms", "500", "table.poll.interval.ms", "500",
		"reconcile.max.load.percent", "100", "connection.backoff.ms", "500")
	s.exec(script)
	return s
}

// begin starts the worker and the connector, with more keys.
func (s *site) begin(pairs ...string) {
	s.t.Helper()
	s.Start(s.t)
	s.put(pairs...)
}

// put creates or changes the connector, and waits until the task of the old settings has gone.
func (s *site) put(pairs ...string) {
	s.t.Helper()
	s.connector = s.connector.With(pairs...)
	starts := s.taskStarts()
	answer, err := s.Try("PUT", "/connectors/c/config", s.connector)
	if err != nil || answer.Code/100 != 2 {
		s.t.Fatalf("%v: %d %s", err, answer.Code, answer.Body)
	}
	testrig.Eventually(s.t, "the new task", func() bool { return s.taskStarts() > starts })
}

func (s *site) taskStarts() int { return strings.Count(s.Log(), "task started") }

func (s *site) restart() {
	s.t.Helper()
	s.Stop(s.t)
	s.Start(s.t)
}

func (s *site) exec(script string) {
	s.t.Helper()
	s.db.Exec(s.t, s.engine.spell(script))
}

// qualified returns the name of a table in the default schema.
func (s *site) qualified(table string) string {
	return map[string]string{"mysql": s.db.Name + ".", "postgres": "public."}[s.engine.dialect] + table
}

func (s *site) topic(table string) string {
	return s.copy.prefix + s.qualified(cmp.Or(topicNames[table], table))
}

func (s *site) records(table string) []*kgo.Record {
	s.copy.catchUp()
	return s.copy.records[s.topic(table)]
}

func (s *site) markerTypes(table string) (types []string) {
	s.copy.catchUp()
	for _, m := range s.copy.markers(s.topic(table)) {
		types = append(types, m.Type)
	}
	return types
}

// troubles returns what keeps the status from being green, but for some tables.
func (s *site) troubles(except ...string) string {
	p := s.Progress(s.t, "c")
	found := slices.Clone(p.Errors)
	if len(p.Tables) == 0 {
		found = append(found, "no table is shown")
	}
	for _, table := range p.Tables {
		excepted := slices.ContainsFunc(except, func(name string) bool { return s.qualified(name) == table.Table })
		if !excepted && (table.Troubled() || table.State != "POLLING") {
			found = append(found, fmt.Sprintf("%s is %s: %s %s %v %s", table.Table, table.State, table.Error, table.Waiting, table.LeftOut,
				cmp.Or(table.Sweep, &connector.Sweep{}).Error))
		}
	}
	return strings.Join(found, "\n")
}

// settle waits until the copy equals the database and the status is green, but for some tables.
func (s *site) settle(except ...string) {
	s.t.Helper()
	await(s.t, "an equal copy and a green status", func() string { return s.differences(except...) + s.troubles(except...) })
}

// shown returns a table's progress, which is zero if the status lacks it.
func (s *site) shown(table string) progress.Table {
	for _, p := range s.Progress(s.t, "c").Tables {
		if p.Table == s.qualified(table) {
			return p
		}
	}
	return progress.Table{}
}

// awaitShown waits until a table's progress meets a condition.
func (s *site) awaitShown(table, what string, holds func(progress.Table) bool) (p progress.Table) {
	s.t.Helper()
	await(s.t, what+" of "+table, func() string {
		if p = s.shown(table); holds(p) {
			return ""
		}
		return fmt.Sprintf("%+v, sweep %+v", p, p.Sweep)
	})
	return p
}

// awaitSweeps waits until each of some tables has had a whole sweep that began after the call.
func (s *site) awaitSweeps(tables ...string) {
	s.t.Helper()
	before := map[string]int64{}
	for _, table := range tables {
		before[table] = s.awaitShown(table, "a sweep", func(p progress.Table) bool { return p.Sweep != nil }).Sweep.Completed
	}
	for _, table := range tables {
		s.awaitShown(table, "two sweeps", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed >= before[table]+2 })
	}
	s.AwaitPoll(s.t, "c")
}

// enforceBackward sets that rule on each of the connector's subjects, since the registry may be shared, and
// makes sure that it bites.
func (s *site) enforceBackward() {
	s.t.Helper()
	// They are taken from the topics, since Apicurio cuts a long list of subjects short.
	var subjects []string
	for _, topic := range s.copy.standing() {
		records := s.copy.records[topic]
		if len(records) > 0 {
			subjects = append(subjects, topic+"-value")
		}
		if len(records) > 0 && records[0].Key != nil {
			subjects = append(subjects, topic+"-key")
		}
	}
	if len(subjects) == 0 {
		s.t.Fatal("the connector has sent nothing")
	}
	for _, subject := range subjects {
		s.registry.Call(s.t, http.StatusOK, "PUT", "/config/"+subject, map[string]string{"compatibility": "BACKWARD"})
	}
	versions := "/subjects/" + subjects[0] + "/versions"
	var latest struct{ Schema string }
	s.registry.Call(s.t, http.StatusOK, "GET", versions+"/latest", nil).Decode(s.t, &latest)
	demanding := strings.Replace(latest.Schema, `"fields":[`, `"fields":[{"name":"no_default","type":"int"},`, 1)
	refusal := s.registry.Call(s.t, http.StatusConflict, "POST", versions, map[string]string{"schema": demanding})
	contains(s.t, refusal.Body, "no_default")
}

// cleanupPolicy returns that of a topic.
func (s *site) cleanupPolicy(topic string) string {
	s.t.Helper()
	described, err := s.copy.admin.DescribeTopicConfigs(s.t.Context(), topic)
	check(s.t, err)
	check(s.t, described[0].Err)
	for _, c := range described[0].Configs {
		if c.Key == "cleanup.policy" {
			return c.MaybeValue()
		}
	}
	return ""
}
