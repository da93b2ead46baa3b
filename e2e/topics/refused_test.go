package topics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestARowThatIsTooLargeForItsTopicIsNamedAndSkippedAsTheErrorSays(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		const limit = "20000"
		harness.CreateTopic(t, s.admin, s.dataTopic(), 1, map[string]*string{"max.message.bytes": new(limit)})
		s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
		s.insert(100)
		s.db.Exec(t, "UPDATE t SET note = hex(randomblob(30000)) WHERE id = 101")
		s.Create(t, "c", s.connector)
		s.table("the row to be named", func(p progress.Table) bool {
			return says([]string{p.Error}, "id=101", "allows "+limit, "max.message.bytes")
		})
		s.reconfigure("errors.tolerance", "all")
		s.send(1)
		s.table("the row to be counted", func(p progress.Table) bool { return p.Skipped == 1 })
		s.ids = slices.DeleteFunc(s.ids, func(id int) bool { return id == 101 })
		s.wantEveryRow()
	})
}

func TestALimitThatHasJustBeenRaisedCostsNoFurtherRow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	harness.CreateTopic(t, s.admin, s.dataTopic(), 1, map[string]*string{"max.message.bytes": new("20000")})
	s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
	const insertLarge = "INSERT INTO t (id, note) VALUES (?, hex(randomblob(15000)))"
	s.db.Exec(t, insertLarge, 1)
	s.db.Exec(t, insertLarge, 2)
	s.Create(t, "c", s.connector.With("errors.tolerance", "all"))
	s.table("both rows to be skipped", func(p progress.Table) bool { return p.Skipped == 2 })

	harness.SetTopicLimit(t, s.admin, s.dataTopic(), "40000")
	s.db.Exec(t, insertLarge, 3)
	s.open(s.dataTopic()).Await(t, 1)
	if got := fmt.Sprint(s.sent()); got != "[3]" {
		t.Errorf("the topic has %s", got)
	}
}

func TestNoRowIsSkippedForItsSizeWhileTheLimitCannotBeRead(t *testing.T) {
	t.Parallel()
	broker := testrig.StartKafka(t)
	// The task must outlast the outage, to keep the limit that it has read.
	s := newSite(t, "bootstrap.servers", broker.Address(), "session.timeout.ms", "120000", "rebalance.timeout.ms", "120000")
	admin := harness.Admin(t, broker.Address())
	harness.CreateTopic(t, admin, s.dataTopic(), 1, map[string]*string{"max.message.bytes": new("20000")})
	s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
	s.insert(1)
	s.Create(t, "c", s.connector.With("errors.tolerance", "all"))
	topic := harness.OpenTopic(t, broker.Address(), s.dataTopic())
	topic.Await(t, 1)

	harness.SetTopicLimit(t, admin, s.dataTopic(), "40000")
	check(t, broker.Signal(syscall.SIGSTOP))
	s.db.Exec(t, "INSERT INTO t (id, note) VALUES (1000000, hex(randomblob(15000)))")
	s.table("the look at the limit to fail", func(p progress.Table) bool {
		if p.Skipped > 0 {
			t.Fatal("the row was skipped")
		}
		return p.State == "RETRYING"
	})
	check(t, broker.Signal(syscall.SIGCONT))
	topic.Await(t, 2)
}

func TestRecordsWithoutKeysForACompactedTopicGetThemAsTheErrorSays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	harness.CreateTopic(t, s.admin, s.dataTopic(), 1, map[string]*string{"cleanup.policy": new("compact")})
	s.insert(5)
	s.Create(t, "c", s.connector.With("message.key", "none", "errors.tolerance", "all"))
	s.table("the remedy", func(p progress.Table) bool {
		return p.State == "FAILED" && says([]string{p.Error}, "set message.key=primary")
	})
	s.reconfigure("message.key", "primary")
	s.send(1)
	s.wantEachRowOnce()
}

// guardedRegistry returns the settings for Avro values, through a proxy that answers some requests with a status.
func guardedRegistry(t *testing.T, status int, denies func(*http.Request) bool) []string {
	registry, err := url.Parse(harness.Registry(t))
	check(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if denies(r) {
			w.WriteHeader(status)
			return
		}
		httputil.NewSingleHostReverseProxy(registry).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return []string{"value.converter", "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url", proxy.URL}
}

func TestALedgerOutlastsARegistryThatDeniesItASchemaForAWhile(t *testing.T) {
	t.Parallel()
	var allows atomic.Bool
	avro := guardedRegistry(t, http.StatusForbidden, func(r *http.Request) bool { return !allows.Load() && strings.Contains(r.URL.Path, "/schemas/ids/") })
	s := newSite(t)
	s.insert(5)
	s.Create(t, "c", s.connector.With(avro...).With("reconcile.interval.ms", "300"))
	denied := s.table("the wait to show", func(p progress.Table) bool { return p.State == "FAILED" || strings.Contains(p.Waiting, "registry") })
	if denied.State == "FAILED" {
		t.Fatalf("the table has failed: %s", denied.Error)
	}
	s.awaitLog("HTTP 403")
	allows.Store(true)
	s.send(1)
	if got := len(s.open(s.dataTopic()).Records(t)); got != len(s.ids) {
		t.Errorf("the topic has %d records for %d rows", got, len(s.ids))
	}
}

func TestATableOutlastsARegistryThatDeniesItForAWhile(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			var denies atomic.Bool
			avro := guardedRegistry(t, status, func(*http.Request) bool { return denies.Load() })
			s := newSite(t)
			s.start(avro...)

			denies.Store(true)
			s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
			s.insert(1)
			denied := s.table("the refusal to show", func(p progress.Table) bool { return says([]string{p.Error}, "HTTP "+strconv.Itoa(status)) })
			if denied.State == "FAILED" {
				t.Fatalf("the table has failed: %s", denied.Error)
			}
			denies.Store(false)
			s.send(1)
			if got := len(s.open(s.dataTopic()).Records(t)); got != len(s.ids) {
				t.Errorf("the topic has %d records for %d rows", got, len(s.ids))
			}
		})
	}
}
