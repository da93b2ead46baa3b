package streams

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func (s *site) awaitLeftOut(text string) {
	s.t.Helper()
	s.table("rows left out: "+text, func(p progress.Table) bool { return strings.Contains(fmt.Sprint(p.LeftOut), text) })
}

func TestATableThatIsFilledAnewWhileTheWorkerIsDownSaysSo(t *testing.T) {
	t.Parallel()
	for _, e := range engines()[:2] {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, e.open(t))
			s.exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, g TEXT); INSERT INTO t (g) VALUES ('a'), ('b'), ('c')")
			s.put("mode", "incrementing")
			for range 12 { // The table is sampled every five polls.
				s.AwaitPoll(t, "c")
			}
			s.Stop(t)
			s.exec("TRUNCATE t; INSERT INTO t (g) VALUES ('x'), ('y'), ('z'), ('w')")
			s.Start(t)
			s.awaitLeftOut("ids have started again")
		})
	}
}

func TestACursorThatBecomesNullableIsWatched(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, at timestamp NOT NULL); INSERT INTO t VALUES (1, %s)", old(1))
	s.put()
	s.AwaitPoll(t, "c")
	s.exec("ALTER TABLE t ALTER at DROP NOT NULL; INSERT INTO t VALUES (2, NULL)")
	s.awaitLeftOut("is null")
}
