package streams

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const transforms = "org.apache.kafka.connect.transforms."

// masking are the settings that mask column b, in the topics that match a pattern.
func masking(pattern string) []string {
	return []string{"transforms", "m", "transforms.m.type", transforms + "MaskField$Value", "transforms.m.fields", "b", "transforms.m.predicate", "p",
		"predicates", "p", "predicates.p.type", transforms + "predicates.TopicNameMatches", "predicates.p.pattern", pattern}
}

// plain counts the records that show what column b holds.
func plain(records []*kgo.Record) (count int) {
	for _, r := range records {
		if regexp.MustCompile(`"b\d+"`).Match(r.Value) {
			count++
		}
	}
	return count
}

func TestAMaskUnderAPredicateCountsInSweepsAndAudits(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 10)
	s.put("message.key", "primary", "late.lookback.ms", "1000")
	s.topic("t").Await(t, 10)
	s.connector = s.connector.With(masking(".*-t")...)
	equal(t, "the audit", s.audit(), audited{Stale: 10})
	s.put(sweeping()...)
	s.sweep()
	equal(t, "records, and plain ones among the later", [2]int{len(s.records()), plain(s.records()[10:])}, [2]int{20, 0})

	s.put("late.policy", "route")
	contains(t, s.failure(), "column b", "t.late", "predicate")
	equal(t, "late records", len(s.topic("t.late").Records(t)), 0)
	s.put("predicates.p.pattern", `.*-t(\.late)?`)
	s.sweep()
	equal(t, "late records under a mask for both topics", len(s.topic("t.late").Records(t)), 0)
}

func TestAColumnThatIsLeftOutLaterLeavesTheTopic(t *testing.T) {
	t.Parallel()
	for name, worker := range map[string][]string{"Avro": nil, "JSON": plainJSON()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[3]
			s := newSite(t, e.open(t), worker...)
			s.createRows(e, 10)
			s.put("message.key", "primary", "late.lookback.ms", "1000")
			s.topic("t").Await(t, 10)
			s.connector = s.connector.With("transforms", "x", "transforms.x.type", transforms+"ReplaceField$Value", "transforms.x.exclude", "b")
			equal(t, "the audit before", s.audit(), audited{Stale: 10})
			s.put(sweeping()...)
			s.sweep()
			equal(t, "the audit after", s.audit(), audited{})
			s.put("ledger.topic", harness.Unique("ledger"))
			s.sweep()
			equal(t, "records", len(s.records()), 20)
		})
	}
}

func TestRenamingAColumnThatIsKeptOutStopsATableWithALedger(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.createRows(e, 10)
		s.put(sweeping(masking(".*")...)...)
		s.sweep()
		s.exec("ALTER TABLE t RENAME COLUMN b TO c")
		contains(t, s.failure(), "column b", "renamed to c")
		s.put("transforms.m.fields", "c")
		s.sweep()

		// Left out this time, and renamed while the worker is down, with a new column under the old name.
		s.put("transforms.m.type", transforms+"ReplaceField$Value", "transforms.m.fields", "", "transforms.m.exclude", "c")
		s.sweep()
		s.Stop(t)
		s.exec("ALTER TABLE t RENAME COLUMN c TO d; ALTER TABLE t ADD COLUMN c VARCHAR(20)")
		s.Start(t)
		failure := s.failure()
		contains(t, failure, "column c", "renamed to d")
		equal(t, "plain records", plain(s.records()), 0)

		s.put("schema.change.accept", regexp.MustCompile(`add (\w+) to schema`).FindStringSubmatch(failure)[1])
		s.sweep()
		equal(t, "plain records once accepted", plain(s.records()), 10)
	})
}

func TestAMaskedColumnIsRememberedBeyondTheTablesState(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*site){
		"a change of mode": func(s *site) { s.put("mode", "bulk", "bulk.emit", "changes") },
		"a reset of the offsets": func(s *site) {
			s.Call(s.t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
			s.Call(s.t, http.StatusOK, "DELETE", "/connectors/c/offsets", nil)
			s.Call(s.t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t), plainJSON()...)
			s.createRows(e, 3)
			s.put(sweeping(masking(".*")...)...)
			s.sweep()
			s.exec("ALTER TABLE t RENAME b TO c")
			contains(t, s.failure(), "renamed to c")
			refusals := func() int { return strings.Count(s.Log(), "renamed to c") }
			before := refusals()
			lose(s)
			testrig.Eventually(t, "a second refusal", func() bool { return refusals() > before || plain(s.records()) > 0 })
			equal(t, "plain records", plain(s.records()), 0)
			s.put("transforms.m.fields", "c")
			s.sweep()
			equal(t, "plain records under the new name", plain(s.records()), 0)
		})
	}
}

func TestOtherChangesOfColumnsPassAMask(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 3)
	s.put(sweeping(masking(".*")...)...)
	s.sweep()
	for _, change := range []string{"RENAME a TO aa", "ADD note TEXT", "DROP aa", "DROP b"} {
		s.changeColumns(func() { s.exec("ALTER TABLE t %s", change) })
		s.sweep()
	}
	// A renaming in two steps.
	s.exec("ALTER TABLE t ADD c TEXT DEFAULT 'b1'")
	contains(t, s.failure(), "renamed to c")
	equal(t, "plain records", plain(s.records()), 0)
}

func TestDroppingAMaskedColumnBesideOneOfItsTypeNeedsAWord(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 3)
	s.put(sweeping(masking(".*")...)...)
	s.sweep()
	s.exec("ALTER TABLE t DROP b")
	failure := s.failure()
	contains(t, failure, "if it was only dropped")
	s.put("schema.change.accept", regexp.MustCompile(`add (\w+) to schema`).FindStringSubmatch(failure)[1])
	s.sweep()
	equal(t, "the audit", s.audit(), audited{})
}

func TestAMaskedColumnThatTakesAnothersNameStopsTheTable(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"in its place": "ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a",
		"in a swap":    "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t), plainJSON()...)
			s.createRows(e, 3)
			s.put(sweeping(masking(".*")...)...)
			s.sweep()
			s.exec("%s", change)
			contains(t, s.failure(), "column b", "renamed to a")
			equal(t, "plain records", plain(s.records()), 0)
		})
	}
}

func TestMarkersThatShowAMaskedColumnAreWarnedOf(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 3)
	s.put(append(masking(".*"), "windows.ms", "86400000", "windows.group.by", "b")...)
	contains(t, fmt.Sprint(s.AwaitPoll(t, "c").Tables[0].Warnings), "column b is kept out of the records, but the markers")
}

func TestWithoutALedgerRenamingAMaskedColumnWarns(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 3)
	s.put(masking(".*")...)
	s.AwaitPoll(t, "c")
	s.exec("ALTER TABLE t RENAME b TO c")
	warned := func(p progress.Table) bool { return strings.Contains(fmt.Sprint(p.Warnings), "renamed to c") }
	s.table("the warning", warned)
	s.Stop(t)
	s.Start(t)
	s.table("the warning after a restart", warned)
}

func TestWithoutStateAMaskedColumnThatIsAbsentIsWarnedOf(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 3)
	s.put(append(masking(".*"), "mode", "bulk")...)
	s.AwaitPoll(t, "c")
	s.Stop(t)
	s.exec("ALTER TABLE t RENAME b TO c")
	s.Start(t)
	s.table("the warning", func(p progress.Table) bool { return strings.Contains(fmt.Sprint(p.Warnings), "has no column b") })
}

func TestCheckWarnsOfAFieldOrPredicateThatMatchesNothing(t *testing.T) {
	t.Parallel()
	db := testrig.SQLite(t)
	db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, b TEXT); CREATE TABLE u (id INTEGER PRIMARY KEY, secret TEXT)")
	good := harness.Connector(db).With("name", "c", "mode", "bulk").With(masking(".*-t")...)
	for want, settings := range map[string]harness.Settings{
		"":                                      good,
		"transforms.m.fields: no table's value": good.With("transforms.m.fields", "b,B"),
		`has a field "secret"`:                  good.With("transforms.m.fields", "secret"),
		"transforms.m.exclude: ":                good.With("transforms.m.type", transforms+"ReplaceField$Value", "transforms.m.fields", "", "transforms.m.exclude", "c"),
		"transforms.m.predicate: ":              good.With("predicates.p.pattern", "t"),
	} {
		result := harness.Run(t, "check", harness.WriteFile(t, "c.properties", settings.Properties()))
		if contains(t, result.Stdout, want); result.Code != 0 || want == "" && strings.Contains(result.Stdout, "transforms.m.") {
			t.Errorf("%q: %+v", want, result)
		}
	}
}
