package cluster

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

var (
	faultCount = flag.Int("faults", 6, "how many faults each cluster suffers")
	faultSeed  = flag.Uint64("seed", 1, "the seed of the faults and the writes")
)

const (
	faultSession = 3 * time.Second
	faultTables  = 3
	writersEach  = 4
)

// fleet is three workers, each behind a link of its own to the broker.
type fleet struct {
	guarantee string
	workers   []*harness.Worker
	// connectors holds one per incremental mode, by name. Each reads all tables.
	connectors map[string]harness.Settings
}

type storm struct {
	t      *testing.T
	random *rand.Rand
	broker *testrig.KafkaServer
	links  []*testrig.Proxy
	server *testrig.DatabaseServer
	db     *testrig.Database
	fleets []*fleet
}

// Two clusters, one for each guarantee, read the same tables and suffer the same faults.
func TestFaultsLoseNoRowAndExactlyOnceRepeatsNone(t *testing.T) {
	s := &storm{t: t, random: rand.New(rand.NewPCG(*faultSeed, 0)), server: testrig.StartMySQL(t)}
	s.broker, s.links = testrig.StartKafkaBehindProxies(t, 3)
	s.db = s.server.NewDatabase(t)
	for i := range faultTables {
		s.db.Exec(t, fmt.Sprintf("CREATE TABLE t%d (id BIGINT AUTO_INCREMENT PRIMARY KEY, at DATETIME(6) NOT NULL, KEY (at))", i))
	}
	registry := harness.Registry(t)
	for _, support := range []string{"disabled", "enabled"} {
		s.fleets = append(s.fleets, s.startFleet(support, registry))
	}

	stop := s.write()
	faults := map[string]func(worker int){"kill -9": s.kill, "SIGSTOP": s.freeze, "cut": s.cut,
		"broker restart": s.restartBroker, "database restart": s.restartDatabase, "reconfiguration": s.reconfigure}
	counts := map[string]int{}
	var round []string
	for n := range *faultCount {
		// Each round has every kind, in an order of its own.
		if n%len(faults) == 0 {
			round = slices.Sorted(maps.Keys(faults))
			s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		kind, worker := round[n%len(round)], s.random.IntN(3)
		t.Logf("%s fault %d: %s, worker %d", time.Now().Format("15:04:05.0"), n+1, kind, worker)
		faults[kind](worker)
		counts[kind]++
		// Some faults come while the last is still being recovered from.
		time.Sleep(time.Duration(s.random.IntN(2500)) * time.Millisecond)
	}
	stop()
	t.Logf("seed %d, faults %v", *faultSeed, counts)
	for _, f := range s.fleets {
		s.compare(f, registry)
	}
}

func (s *storm) startFleet(support, registry string) *fleet {
	f := &fleet{guarantee: map[string]string{"disabled": "at least once", "enabled": "exactly once"}[support], connectors: map[string]harness.Settings{}}
	settings := harness.Distributed("", registry).With("exactly.once.source.support", support, "session.timeout.ms", fmt.Sprint(faultSession.Milliseconds()))
	for _, link := range s.links {
		w := harness.NewWorker(s.t, settings.With("bootstrap.servers", link.Address()))
		w.Launch(s.t)
		f.workers = append(f.workers, w)
	}
	for _, w := range f.workers {
		w.AwaitReady(s.t)
	}
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		name := strings.ReplaceAll(mode, "+", "-")
		f.connectors[name] = harness.Connector(s.db).With("mode", mode, "timestamp.column.name", "at", "incrementing.column.name", "id",
			"tasks.max", "2", "connection.backoff.ms", "500", "poll.interval.ms", "200")
		s.put(f, name)
	}
	return f
}

// put stores a connector through any worker that can at present.
func (s *storm) put(f *fleet, name string) {
	var last harness.Answer
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		last, _ = f.workers[rand.IntN(3)].Try("PUT", "/connectors/"+name+"/config", f.connectors[name])
		if last.Code == http.StatusOK || last.Code == http.StatusCreated {
			return
		}
	}
	s.t.Fatalf("no worker stored %s: %d %s", name, last.Code, last.Body)
}

// write has writers stamp rows and commit them late, until the returned function is called.
func (s *storm) write() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	var written atomic.Int64
	for n := range faultTables * writersEach {
		random := rand.New(rand.NewPCG(*faultSeed, uint64(n+1)))
		writers.Go(func() {
			for ctx.Err() == nil {
				late := time.Duration(random.IntN(300)) * time.Millisecond
				if random.IntN(100) == 0 {
					late = time.Duration(3000+random.IntN(5000)) * time.Millisecond
				}
				tx, err := s.db.Admin.Begin()
				if err == nil {
					_, err = tx.Exec(fmt.Sprintf("INSERT INTO t%d (at) VALUES (NOW(6)), (NOW(6)), (NOW(6))", n%faultTables))
					_ = backoff.Sleep(ctx, late)
					if err == nil && random.IntN(20) > 0 && tx.Commit() == nil {
						written.Add(1)
					}
					_ = tx.Rollback()
				}
				if err != nil {
					_ = backoff.Sleep(ctx, 200*time.Millisecond) // The database is restarting.
				}
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	s.t.Cleanup(stop)
	testrig.Eventually(s.t, "the first writes", func() bool { return written.Load() > 50 })
	return stop
}

// outage is how long a worker stays away: sometimes for less than the session time-out, mostly more.
func (s *storm) outage() time.Duration {
	return faultSession*5/6 + time.Duration(s.random.Int64N(int64(faultSession)))
}

func (s *storm) each(worker int, do func(*harness.Worker)) {
	for _, f := range s.fleets {
		do(f.workers[worker])
	}
}

func (s *storm) kill(worker int) {
	s.each(worker, func(w *harness.Worker) { w.Kill(s.t) })
	time.Sleep(s.outage() / 2)
	s.each(worker, func(w *harness.Worker) { w.Launch(s.t) })
}

func (s *storm) freeze(worker int) {
	s.each(worker, func(w *harness.Worker) { w.Signal(s.t, syscall.SIGSTOP) })
	time.Sleep(faultSession/2 + s.outage())
	s.each(worker, func(w *harness.Worker) { w.Signal(s.t, syscall.SIGCONT) })
}

func (s *storm) cut(worker int) {
	s.links[worker].Cut()
	time.Sleep(s.outage())
	s.links[worker].Restore(s.t)
}

func (s *storm) restartBroker(int) {
	s.broker.Stop(s.t)
	s.broker.Start(s.t)
}

func (s *storm) restartDatabase(int) {
	s.server.Stop(s.t)
	s.server.Start(s.t)
}

// reconfigure changes a connector's number of tasks, which moves tables between them.
func (s *storm) reconfigure(which int) {
	tasks := 1 + s.random.IntN(faultTables)
	for _, f := range s.fleets {
		name := slices.Sorted(maps.Keys(f.connectors))[which]
		f.connectors[name] = f.connectors[name].With("tasks.max", fmt.Sprint(tasks), "batch.max.rows", fmt.Sprint(1+s.random.IntN(1000)))
		s.put(f, name)
	}
}

// compare counts what each topic lacks of its table, and has more than once.
func (s *storm) compare(f *fleet, registry string) {
	t, avro := s.t, harness.NewAvro(registry)
	for _, w := range f.workers {
		w.AwaitReady(t) // Every worker has recovered by itself.
	}
	var rows, lost, repeated int
	for name, c := range f.connectors {
		for i := range faultTables {
			var count int
			if err := s.db.Admin.QueryRow(fmt.Sprintf("SELECT COUNT(*) FROM t%d", i)).Scan(&count); err != nil {
				t.Fatal(err)
			}
			topic, seen, read := harness.OpenTopic(t, s.broker.Address(), fmt.Sprint(c["topic.prefix"], "t", i)), map[int64]bool{}, 0
			catchUp := func() {
				records := topic.Records(t)
				for _, id := range avro.Ints(t, records[read:], "id") {
					seen[id] = true
				}
				read = len(records)
			}
			for deadline := time.Now().Add(2 * time.Minute); len(seen) < count && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
				catchUp()
			}
			if len(seen) < count {
				t.Fatalf("%s: %s lost %d of %d rows of t%d: %+v", f.guarantee, name, count-len(seen), count, i, f.workers[0].Progress(t, name))
			}
			f.workers[0].AwaitPoll(t, name) // Whatever would be repeated has been by now.
			catchUp()
			rows, lost, repeated = rows+count, lost+count-len(seen), repeated+read-len(seen)
		}
	}
	t.Logf("%s: %d rows, %d lost, %d repeated", f.guarantee, rows, lost, repeated)
	if lost != 0 || repeated > 0 && f.guarantee == "exactly once" {
		t.Errorf("%s: the topics do not match their tables", f.guarantee)
	}
}
