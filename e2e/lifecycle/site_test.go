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
	// list is the column list that has the secret column, if one has.
	list   concealment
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
		t: t, setup: setup, db: setup.open(t), shape: setup.table, greenPatience: *patience,
		broker: lane.broker, brokerLink: lane.link, admin: harness.Admin(t, lane.broker),
		began: time.Now(), happened: map[string]int{}, endings: map[string]int{},
	}
	if setup.standingPolicy {
		s.policy = acceptedPolicy
	}
	if setup.concealment.isList() {
		s.list = setup.concealment
	}
	reached := s.db
	if setup.engine != sqlite {
		s.databaseLink = testrig.StartProxy(t, s.db.Address())
		reached = s.db.Via(s.databaseLink)
	}
	s.settings = harness.Connector(reached).With("name", connectorName, "ledger.topic", harness.Unique("ledger"))
	maps.Copy(s.settings, setup.settings())
	s.settings = s.withSlot(s.settings)
	if setup.skipsRows {
		s.settings["errors.deadletterqueue.topic.name"] = harness.Unique("dead")
	}
	s.oracle = newOracle(setup)
	t.Cleanup(s.removeTopics) // Before the worker's, so that it runs after the worker has gone.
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

// topics returns those that the worker and the connector have made.
func (s *site) topics() []string {
	named := []string{s.ledgerTopic(), s.offsetsTopic(), s.stateTopic(),
		s.worker.Settings["config.storage.topic"], s.worker.Settings["status.storage.topic"], s.deadLetterTopic()}
	all, err := s.admin.ListTopics(context.Background())
	check(s.t, err)
	return slices.DeleteFunc(all.Names(), func(name string) bool {
		return !slices.Contains(named, name) && !strings.HasPrefix(name, s.settings["topic.prefix"])
	})
}

// removeTopics keeps a long run from slowing the broker.
func (s *site) removeTopics() {
	if s.worker == nil {
		return
	}
	_, err := s.admin.DeleteTopics(context.Background(), s.topics()...)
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
	if err := sequence(sequence(h.events...), judgement()).run(s); err != nil {
		return err
	}
	s.awaitNoStrays()
	s.lookForLeaksIn(s.topics()...)
	s.lookForLeak("the log", s.worker.Log())
	return s.violation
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
	if s.list != "" {
		// Settings with a pattern that matches no column would be refused.
		settings = withLists(settings, s.list, s.shape.secret, s.setup.hashesKey)
	}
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
	state := s.readTable()
	state.earliest, state.latest = since, time.Now()
	state.promise = promiseOf(s.settings, s.shape.method)
	state.promise.listed = s.list != ""
	state.keyForm = keyFormOf(s.setup, s.shape, s.settings)
	s.oracle.add(state)
}

func (s *site) readTable() snapshot {
	if s.shape.name == "" {
		// The topic of a dropped table keeps its rows.
		last := s.oracle.present()
		last.shape.name = ""
		return last
	}
	state, err := readSnapshot(s.db.Admin, s.shape, s.policy)
	check(s.t, err)
	if s.list != "" {
		return state.underLists(s.list, s.setup.hashesKey)
	}
	return state
}
