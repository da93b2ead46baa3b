// Package lifecycle plays seeded histories of a table's life on real servers: writes, schema changes,
// lost rights and topics, outages and crashes. Whatever happens, no wrong record may be sent, and the
// topic must equal the table or the status must say why not, with a remedy that works.
//
// A history is drawn (draw, setup, and a file for each family of events) and played on a site. The judge
// watches the status page and follows its remedies. The oracle compares the records with each state that
// the table has had, as far as the configuration's promise goes.
package lifecycle

import (
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// ordinaryRun is how many histories make test plays.
const ordinaryRun = 15

var (
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first history")
	histories  = flag.Uint64("histories", ordinaryRun, "how many histories to play, each with the next seed")
	laneCount  = flag.Int("lanes", 6, "how many histories to play at once")
	logPercent = flag.Int("log", 50, "how many of 100 histories that could follow the log do")
	patience   = flag.Duration("patience", 30*time.Second, "how long a green status may stand beside a topic that differs")
)

func TestMain(m *testing.M) {
	code := harness.Main(m)
	if err := closeLogServers(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func TestHistories(t *testing.T) {
	var total tally
	plays := map[string]func(*testing.T, lane){}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		plays[fmt.Sprintf("%04d", seed)] = func(t *testing.T, lane lane) {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d: to repeat it alone, run make soak-histories SOAKFLAGS='-seed %[1]d -histories 1'", seed)
				}
			}()
			play(t, lane, draw(seed), &total)
		}
	}
	playInLanes(t, plays)
	t.Log(&total)
}

// play fails the test at a history's first violation, and counts it in total.
func play(t *testing.T, lane lane, h history, total *tally) {
	s := newSite(t, h.setup, lane)
	defer func() {
		total.add(s)
		if t.Failed() {
			t.Logf("the history: %v\n\nas it ran:\n%s", h, strings.Join(s.diary, "\n"))
		}
	}()
	if err := s.run(h); err != nil {
		t.Error(err)
	}
}

// lane is the servers that histories share, with a way to the broker that one at a time can cut.
type lane struct {
	registry url.URL
	broker   string
	link     *testrig.Proxy
}

// playInLanes runs subtests in the order of their names, as many at once as there are lanes.
func playInLanes(t *testing.T, plays map[string]func(*testing.T, lane)) {
	broker, links := testrig.StartKafkaBehindProxies(t, min(*laneCount, len(plays)))
	registry := startRegistryQueue(t)
	waiting := make(chan string, len(plays))
	for _, name := range slices.Sorted(maps.Keys(plays)) {
		waiting <- name
	}
	close(waiting)
	var lanes sync.WaitGroup
	for _, link := range links {
		lanes.Go(func() {
			for name := range waiting {
				t.Run(name, func(t *testing.T) {
					link.Restore(t) // A history that failed may have left it cut.
					plays[name](t, lane{registry, broker.Address(), link})
				})
			}
		})
	}
	lanes.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
