package upgrade

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// deployment is how a worker keeps its state.
type deployment string

const (
	standalone  deployment = "standalone"
	distributed deployment = "distributed"
	exactlyOnce deployment = "exactly-once"
)

// handover is the circumstances of an upgrade.
type handover struct {
	engine     engine
	deployment deployment
	// killed ends the release with SIGKILL, and cacheLost takes away its copy of the ledgers.
	killed, cacheLost bool
	// expired removes the release's records from the data topics, as retention would. A ledger that was
	// passed over, and seeded from the topic again, then shows by sending every row.
	expired bool
}

func (h handover) String() string {
	name := h.engine.name + "," + string(h.deployment)
	if h.killed {
		name += ",killed"
	}
	if h.cacheLost {
		name += ",cache-lost"
	}
	if h.expired {
		name += ",expired"
	}
	return name
}

// forEachHandover runs a test for each release and handover, on a site where the release is running.
func forEachHandover(t *testing.T, handovers []handover, test func(*site)) {
	forEachRelease(t, func(t *testing.T, release string) {
		for _, h := range handovers {
			t.Run(h.String(), func(t *testing.T) {
				t.Parallel()
				test(newSite(t, release, h))
			})
		}
	})
}

// site is a database, and a worker whose binary is replaced.
type site struct {
	handover
	t          *testing.T
	db         *testrig.Database
	worker     *harness.Worker
	registry   string
	decoder    *harness.Decoder
	connectors map[string]harness.Settings
	topics     map[string]*harness.Topic
}

func newSite(t *testing.T, release string, h handover) *site {
	s := &site{handover: h, t: t, db: h.engine.open(t), registry: harness.Registry(t),
		connectors: map[string]harness.Settings{}, topics: map[string]*harness.Topic{}}
	s.decoder = harness.NewDecoder(s.registry)
	settings := harness.Distributed(testrig.Kafka(t), s.registry).With("ledger.cache.dir", t.TempDir())
	switch h.deployment {
	case standalone:
		settings = settings.With("group.id", "", "offset.storage.file.filename", filepath.Join(t.TempDir(), "offsets"))
	case exactlyOnce:
		settings = settings.With("exactly.once.source.support", "enabled")
	}
	// On a loaded machine, a stop that ran out of time would repeat records.
	settings = settings.With("task.shutdown.graceful.timeout.ms", "60000", "offset.flush.timeout.ms", "60000")
	s.worker = harness.NewWorker(t, settings)
	s.worker.Binary = filepath.Join(release, "tidemark")
	s.worker.Start(t)
	return s
}

// put creates a connector, or changes the given settings of one.
func (s *site) put(name string, pairs ...string) {
	s.t.Helper()
	if s.connectors[name] == nil {
		s.connectors[name] = harness.Connector(s.db).With("poll.interval.ms", "500", "validate.non.null", "false")
		if s.deployment == standalone {
			// The default name is the same for all standalone workers, which share a broker here.
			s.connectors[name]["ledger.topic"] = harness.Unique("ledger")
		}
	}
	s.connectors[name] = s.connectors[name].With(pairs...)
	answer, err := s.worker.Try("PUT", "/connectors/"+name+"/config", s.connectors[name])
	if err != nil || answer.Code != http.StatusOK && answer.Code != http.StatusCreated {
		s.t.Fatalf("connector %s: %v: %d %s", name, err, answer.Code, answer.Body)
	}
}

// endRelease takes the release away, and with it whatever the handover loses.
func (s *site) endRelease() {
	s.t.Helper()
	if s.killed {
		s.worker.Kill(s.t)
	} else {
		s.worker.Stop(s.t)
	}
	s.worker.Binary = ""
	if s.cacheLost {
		s.loseCache()
	}
}

func (s *site) loseCache() { s.worker.Settings["ledger.cache.dir"] = s.t.TempDir() }

// start starts the worker again. A standalone one has to be given its connectors.
func (s *site) start() {
	s.t.Helper()
	s.worker.Start(s.t)
	if s.deployment == standalone {
		for name := range s.connectors {
			s.put(name)
		}
	}
}

func (s *site) exec(format string, args ...any) {
	s.t.Helper()
	s.db.Exec(s.t, fmt.Sprintf(format, args...))
}

// records returns all that a connector has ever sent to one of its topics.
func (s *site) records(connector, topic string) []*kgo.Record {
	s.t.Helper()
	name := s.connectors[connector]["topic.prefix"] + topic
	if s.topics[name] == nil {
		s.topics[name] = harness.OpenTopic(s.t, testrig.Kafka(s.t), name)
	}
	return s.topics[name].Records(s.t)
}

// expire deletes the records that the test has read so far.
func (s *site) expire() {
	s.t.Helper()
	read := kadm.Offsets{}
	for _, topic := range s.topics {
		for _, r := range topic.Records(s.t) {
			read.AddOffset(r.Topic, r.Partition, r.Offset+1, -1)
		}
	}
	deleted, err := harness.Admin(s.t, testrig.Kafka(s.t)).DeleteRecords(s.t.Context(), read)
	check(s.t, err)
	check(s.t, deleted.Error())
}

// await waits until a connector has so many tables, and a condition holds for each. It returns them.
func (s *site) await(connector string, count int, what string, holds func(progress.Table) bool) []progress.Table {
	s.t.Helper()
	var shown progress.Connector
	done := false
	defer func() {
		if !done {
			s.t.Logf("the progress of %s: %+v", connector, shown)
		}
	}()
	testrig.Eventually(s.t, what+" of "+connector, func() bool {
		shown = s.worker.Progress(s.t, connector)
		met := 0
		for _, table := range shown.Tables {
			if holds(table) {
				met++
			} else if table.State == "FAILED" {
				s.t.Fatalf("table %s of %s has failed: %s", table.Table, connector, table.Error)
			}
		}
		done = met == count
		return done
	})
	return shown.Tables
}

// awaitPoll waits until Kafka has what a poll found that began after the call.
func (s *site) awaitPoll(connector string, tables int) {
	s.t.Helper()
	s.await(connector, tables, "the start", func(table progress.Table) bool { return table.Lag != nil })
	s.worker.AwaitPoll(s.t, connector)
}

// stamp returns a time as SQL.
func stamp(at time.Time) string { return at.UTC().Format("'2006-01-02 15:04:05.000'") }

// longAgo returns a timestamp that no window holds.
func longAgo(seconds int) string { return stamp(time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC)) }
