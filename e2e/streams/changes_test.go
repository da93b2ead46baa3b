package streams

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// history changes table t at random.
type history struct {
	*site
	random *rand.Rand
}

func (h history) pick(choices ...string) string { return choices[h.random.IntN(len(choices))] }

func (h history) change() {
	id := h.random.IntN(25)
	region := h.pick("'north'", "'south'", "''", "NULL")
	units := h.pick("NULL", "0", "7", "2147483647", "-2147483648")
	cents := h.pick("NULL", "5", "9223372036854775807", "-9223372036854775808")
	price := h.pick("NULL", "0.01", "12.34", "9999999999999999999999.99", "-9999999999999999999999.99")
	weight := h.pick("NULL", "0.5", "1024.25", "-3")
	// The timestamp is touched, left alone, or moved back by half a year.
	at := h.pick("clock_timestamp()", "clock_timestamp()", "t.at", "t.at - interval '180 days'")
	switch h.random.IntN(8) {
	case 0:
		h.exec("DELETE FROM t WHERE id = %d", id)
	case 1:
		h.exec("UPDATE t SET region = %s, at = %s WHERE id = %d", region, at, id)
	case 2:
		h.exec("UPDATE t SET at = %s WHERE id = %d", at, id)
	default:
		h.exec(`INSERT INTO t VALUES (%d, %s, %s, %s, %s, %s, %s) ON CONFLICT (id) DO UPDATE SET units = excluded.units, cents = excluded.cents,
			price = excluded.price, weight = excluded.weight, at = %s`, id, region, units, cents, price, weight, h.pick("clock_timestamp()", old(id)), at)
	}
}

func TestDeltasAndVersionsAddUpToTheTableThroughCrashes(t *testing.T) {
	t.Parallel()
	for format, c := range map[string]struct {
		worker         []string
		source, copied string
	}{
		"delta": {exactlyOnce(plainJSON()...),
			"SELECT region, id %% 3, COUNT(*), %s FROM t GROUP BY ROLLUP (1, 2) ORDER BY 1, 2, 3",
			"SELECT region, id %% 3, SUM(_count), %s FROM copy GROUP BY ROLLUP (1, 2) HAVING SUM(_count) <> 0 ORDER BY 1, 2, 3"},
		"versioned": {exactlyOnce(plainJSON()...),
			"SELECT id, region, units, cents, price, weight FROM t ORDER BY id%.0s",
			"SELECT id, region, units, cents, price, weight FROM (SELECT DISTINCT ON (id) * FROM copy ORDER BY id, _version DESC) l WHERE NOT _deleted ORDER BY id%.0s"},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.Postgres(t), append(c.worker, "session.timeout.ms", "6000")...)
			s.exec(`CREATE TABLE t (id INT PRIMARY KEY, region TEXT, units INT, cents BIGINT, price NUMERIC(24,2), weight FLOAT8, at timestamptz NOT NULL);
				CREATE INDEX ON t (at);
				CREATE TABLE copy (id INT, region TEXT, units NUMERIC, cents NUMERIC, price NUMERIC, weight FLOAT8, _count INT, _version BIGINT, _deleted BOOLEAN)`)
			s.put("changes.format", format, "changes.measures", "units,cents,price,weight", "reconcile.interval.ms", "50", "poll.interval.ms", "20")
			h := history{s, rand.New(rand.NewPCG(9, uint64(len(format))))}
			for round := range 3 {
				for range 12 {
					for range h.random.IntN(20) {
						h.change()
					}
					s.AwaitPoll(t, "c")
				}
				for range 20 {
					h.change()
				}
				if round < 2 {
					s.Kill(t)
					h.change()
					s.Start(t)
				}
			}
			s.sweep()
			const sums = "COALESCE(SUM(units), 0), COALESCE(SUM(cents), 0), ROUND(COALESCE(SUM(price), 0), 2), COALESCE(SUM(weight), 0)"
			load(t, s.db, "copy", s.records())
			want := query(t, s.db.Admin, fmt.Sprintf(c.source, sums))
			if equal(t, "rows", query(t, s.db.Admin, fmt.Sprintf(c.copied, sums)), want); len(want) < 10 {
				t.Errorf("only %d rows were compared", len(want))
			}
			equal(t, "groups that do not cancel out", query(t, s.db.Admin, "SELECT region, id FROM copy GROUP BY 1, 2 HAVING SUM(_count) = 0 AND (SUM(units) <> 0 OR SUM(price) <> 0)"), nil)
			latest := map[int]int64{}
			for _, row := range decode[struct {
				ID      int
				Version int64 `json:"_version"`
			}](t, s.records()) {
				if format == "versioned" && row.Version <= latest[row.ID] {
					t.Errorf("row %d has version %d after %d", row.ID, row.Version, latest[row.ID])
				}
				latest[row.ID] = row.Version
			}
		})
	}
}

func TestEachChangeBecomesItsDeltas(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.MySQL(t), exactlyOnce(plainJSON()...)...)
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, shop VARCHAR(9) NOT NULL, total DECIMAL(6,2), at DATETIME NOT NULL)")
	s.connector = s.connector.With("changes.format", "delta", "changes.measures", "total", "reconcile.interval.ms", "50")
	s.refused("is not a number", "changes.measures", "shop")
	s.refused("part of the key", "changes.measures", "id")
	s.refused("must be emit", "late.policy", "drop")
	s.put()
	sent := 0
	expect := func(change string, want ...string) {
		t.Helper()
		s.exec("%s", change)
		s.topic("t").Await(t, sent+len(want))
		s.sweep()
		var got []string
		for _, r := range s.records()[sent:] {
			got = append(got, regexp.MustCompile(`"at":\d+,`).ReplaceAllString(string(r.Value), ""))
		}
		sent += len(got)
		equal(t, change, got, want)
	}
	expect("INSERT INTO t VALUES (1, 'a', 10.50, '2020-01-01')", `{"id":1,"shop":"a","total":10.50,"_count":1}`)
	expect("UPDATE t SET total = 4, at = '2020-01-02'", `{"id":1,"shop":"a","total":-6.50,"_count":0}`)
	expect("UPDATE t SET at = '2020-01-03'")
	expect("UPDATE t SET shop = 'b'", `{"id":1,"shop":"a","total":-4.00,"_count":-1}`, `{"id":1,"shop":"b","total":4.00,"_count":1}`)
	// The retraction has no value for a column that its row was sent without.
	s.exec("ALTER TABLE t ADD COLUMN kind INT NOT NULL DEFAULT 7, MODIFY total DECIMAL(7,3)")
	testrig.Eventually(t, "the table to start again", func() bool { return strings.Contains(s.Log(), "is being described again") })
	expect("DO 0", `{"id":1,"shop":"b","total":-4.000,"kind":null,"_count":-1}`, `{"id":1,"shop":"b","total":4.000,"kind":7,"_count":1}`)
	expect("DELETE FROM t", `{"id":1,"shop":"b","total":-4.000,"kind":7,"_count":-1}`)

	s.put("changes.measures", "total,kind")
	contains(t, s.failure(), "column kind was a dimension and is now a measure")
	s.put("topic.prefix", harness.Unique("other"))
	contains(t, s.failure(), "reset its offsets")
	plain := newSite(t, s.db)
	plain.refused("exactly.once.source.support=enabled", "changes.format", "delta", "changes.measures", "total")
	plain.refused("exactly.once.source.support=enabled", "mode", "bulk", "transaction.boundary", "connector")
}
