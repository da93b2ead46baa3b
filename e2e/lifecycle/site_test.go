package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	connectorName = "c"
	// sessionTimeout is how long a killed worker holds up the next.
	sessionTimeout = 3 * time.Second
)

// site is where one history runs: a database, a worker with one connector, and the links between them.
type site struct {
	t     *testing.T
	setup setup
	db    *testrig.Database
	// databaseLink is nil for SQLite.
	databaseLink, registryLink, brokerLink *testrig.Proxy
	broker                                 string
	admin                                  *kadm.Client
	worker                                 *harness.Worker
	// settings are the connector's, as remedies and events have left them.
	settings harness.Settings

	shape  shape
	policy policy
	fault  *fault
	oracle *oracle
	reader *topicReader
	// violation is one that was found in a topic just before it was given up.
	violation error
	// greenPatience is how long a green status may stand beside a topic that differs.
	greenPatience time.Duration

	began, eventBegan time.Time
	diary             []string
	happened          map[string]int
	endings           map[string]int
}

func newSite(t *testing.T, setup setup, lane lane) *site {
	s := &site{
		t: t, setup: setup, db: setup.engine.open(t), shape: setup.table, greenPatience: *patience,
		broker: lane.broker, brokerLink: lane.link, admin: harness.Admin(t, lane.broker),
		began: time.Now(), happened: map[string]int{}, endings: map[string]int{},
	}
	if setup.standingPolicy {
		s.policy = acceptedPolicy
	}
	reached := s.db
	if setup.engine != sqlite {
		s.databaseLink = testrig.StartProxy(t, s.db.Address())
		reached = s.db.Via(s.databaseLink)
	}
	s.settings = harness.Connector(reached).With("name", connectorName, "ledger.topic", harness.Unique("ledger"))
	maps.Copy(s.settings, setup.settings())
	if setup.skipsRows {
		s.settings["errors.deadletterqueue.topic.name"] = harness.Unique("dead")
	}
	s.oracle = newOracle(setup)
	t.Cleanup(s.removeTopics)
	s.worker = harness.NewWorker(t, s.workerSettings(lane.registry))
	s.followTopic()
	return s
}

func (s *site) workerSettings(registry url.URL) harness.Settings {
	s.registryLink = testrig.StartProxy(s.t, registry.Host)
	registry.Host = s.registryLink.Address()
	settings := harness.Distributed(s.brokerLink.Address(), registry.String()).With(
		"ledger.cache.dir", filepath.Join(s.t.TempDir(), "cache"), "offset.storage.partitions", "1", "state.storage.partitions", "2",
		"session.timeout.ms", fmt.Sprint(sessionTimeout.Milliseconds()), "heartbeat.interval.ms", "500")
	switch s.setup.deployment {
	case standalone:
		return settings.With("group.id", "", "offset.storage.file.filename", filepath.Join(s.t.TempDir(), "offsets"))
	case exactlyOnce:
		return settings.With("exactly.once.source.support", "enabled")
	}
	return settings
}

// removeTopics keeps a long run from slowing the broker. Some of the names were never topics.
func (s *site) removeTopics() {
	names := []string{s.dataTopic(), s.ledgerTopic(), s.offsetsTopic(), s.stateTopic(),
		s.worker.Settings["config.storage.topic"], s.worker.Settings["status.storage.topic"], s.deadLetterTopic()}
	_, err := s.admin.DeleteTopics(context.Background(), slices.DeleteFunc(names, func(name string) bool { return name == "" })...)
	check(s.t, err)
}

// run plays a history, and returns the first violation.
func (s *site) run(h history) error {
	if err := h.prepare.run(s); err != nil {
		return err
	}
	s.observe(time.Now())
	s.start()
	if s.setup.deployment != standalone {
		s.configure(s.settings)
	}
	// Events may run into the first load, but a connector that has never found its table knows nothing to report.
	testrig.Eventually(s.t, "the connector to find its table", func() bool { return s.status().table != nil })
	return sequence(sequence(h.events...), judgement()).run(s)
}

// note adds a line to the diary, which is printed if the history fails.
func (s *site) note(format string, args ...any) {
	s.diary = append(s.diary, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (s *site) start() {
	if s.setup.deployment == standalone {
		s.worker.Files = []string{harness.WriteFile(s.t, "connector.properties", s.settings.Properties())}
	}
	s.worker.Start(s.t)
}

// request calls one of the connector's routes.
func (s *site) request(method, route string) { s.send(method, route, nil) }

// send repeats a request for as long as the worker answers that it cannot take it yet.
func (s *site) send(method, route string, body any) {
	s.t.Helper()
	testrig.Eventually(s.t, method+" "+route+" to be taken", func() bool {
		answer, err := s.worker.Try(method, "/connectors/"+connectorName+route, body)
		check(s.t, err)
		if answer.Code == 409 || answer.Code >= 500 {
			s.note("%s %s: %d %s", method, route, answer.Code, answer.Body)
			return false
		}
		if answer.Code >= 300 {
			s.t.Fatalf("%s %s: %d %s", method, route, answer.Code, answer.Body)
		}
		return true
	})
}

func (s *site) configure(settings harness.Settings) {
	s.settings = settings
	s.observe(time.Now())
	s.send("PUT", "/config", settings)
}

// stopConnector returns once no task is left.
func (s *site) stopConnector() {
	s.request("PUT", "/stop")
	testrig.Eventually(s.t, "the connector to stop", func() bool {
		status := s.worker.Status(s.t, connectorName)
		return status.Connector.State == "STOPPED" && len(status.Tasks) == 0 && s.status().table == nil
	})
}

// expand fills in what a drawn statement cannot know.
func (s *site) expand(statement string) string {
	return strings.NewReplacer(
		"{user}", s.db.User, "{database}", s.db.Name,
		now, quoteTime(s.eventBegan),
		justPast, quoteTime(s.eventBegan.Add(-200*time.Millisecond)),
		justAhead, quoteTime(s.eventBegan.Add(400*time.Millisecond)),
	).Replace(statement)
}

// write runs a transaction, and shows the oracle the table that results.
func (s *site) write(t transaction) {
	began := time.Now()
	testrig.Eventually(s.t, "a transaction to get past the connector's locks", func() bool {
		err := s.transact(t)
		if err != nil && !strings.Contains(strings.ToLower(err.Error()), "deadlock") {
			s.t.Fatalf("%v\nin: %.1000s", err, t.statements)
		}
		return err == nil
	})
	s.shape = t.after
	s.observe(began)
}

func (s *site) transact(t transaction) error {
	tx, err := s.db.Admin.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It may have been committed.
	for i, statement := range t.statements {
		if _, err := tx.Exec(s.expand(statement)); err != nil {
			return err
		}
		if i == 0 {
			time.Sleep(t.held)
		}
	}
	if t.rolledBack {
		return tx.Rollback()
	}
	return tx.Commit()
}

// observe reads the table, which may have been in its present state since the given time.
func (s *site) observe(since time.Time) {
	state, err := readSnapshot(s.db.Admin, s.shape, s.policy)
	check(s.t, err)
	state.earliest, state.latest = since, time.Now()
	state.promise = promiseOf(s.settings)
	state.keyForm = keyFormOf(s.setup, s.shape, s.settings)
	s.oracle.add(state)
}
