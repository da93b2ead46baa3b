package jdbc

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet"
)

func rosterOf(t *testing.T, lists map[string]string) *roster {
	t.Helper()
	raw := map[string]string{"connection.url": "jdbc:postgresql://localhost/shop", "connection.user": "reader", "mode": "bulk", "topic.prefix": "db-"}
	maps.Copy(raw, lists)
	c, problems := settings.NewWorker(nil).Parse(raw)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return &roster{catalog: catalog{c}}
}

// look gives a roster a listing of "schema.table" names, and returns its plan: what is read, then "?name"
// for what is missing, and "!name" for what clashes.
func look(t *testing.T, r *roster, at time.Time, listing string) string {
	t.Helper()
	var all []dialect.Table
	for name := range strings.FieldsSeq(listing) {
		schema, table, _ := strings.Cut(name, ".")
		all = append(all, dialect.Table{Namespace: schema, Name: table})
	}
	selected, err := r.catalog.selectTables(all)
	if err != nil {
		t.Fatal(err)
	}
	r.update(all, selected, at)
	var plan []string
	for _, table := range r.reading {
		plan = append(plan, table.String())
	}
	for _, u := range r.unread {
		if u.Rival == "" {
			plan = append(plan, "?"+u.Name)
		} else {
			plan = append(plan, "!"+u.Name)
		}
	}
	return strings.Join(plan, " ")
}

func TestWhatIsReadAsTablesComeAndGo(t *testing.T) {
	const white, include = "table.whitelist", "table.include.list"
	for name, c := range map[string]struct {
		lists map[string]string
		// steps holds a listing and the plan that follows it. They are a minute apart.
		steps [][2]string
	}{
		"one look is no proof, and changes no plan": {nil, [][2]string{{"s.a s.b", "s.a s.b"}, {"s.b", "s.a s.b"}, {"s.a s.b", "s.a s.b"}}},
		"a wildcard lets a dropped table go":        {map[string]string{include: `s\..*`}, [][2]string{{"s.a s.b", "s.a s.b"}, {"s.b", "s.a s.b"}, {"s.b", "s.b"}}},
		"but not its last one":                      {map[string]string{include: `s\.a\d+`}, [][2]string{{"s.a1", "s.a1"}, {"", "s.a1"}, {"", "s.a1"}, {"s.a2", "s.a2"}}},
		"a listed table stays":                      {map[string]string{white: "a,b"}, [][2]string{{"s.a s.b", "s.a s.b"}, {"s.b", "s.a s.b"}, {"s.b", "s.a s.b"}}},
		"so does one that a pattern spells out":     {map[string]string{include: `.*\.(a|b)`}, [][2]string{{"s.a s.b", "s.a s.b"}, {"s.b", "s.a s.b"}, {"s.b", "s.a s.b"}}},
		"one that may give up is planned anew":      {map[string]string{white: "a", "query.retry.attempts": "3"}, [][2]string{{"s.a", "s.a"}, {"", "s.a"}, {"", "?a"}, {"s.a", "s.a"}}},
		"a misspelt name":                           {map[string]string{white: "a,x,x"}, [][2]string{{"s.a", "s.a ?x"}, {"s.a s.x", "s.a s.x"}}},
		"a pattern that matches nothing":            {map[string]string{include: "s.a,x.*"}, [][2]string{{"s.a", "s.a ?x.*"}}},
		"what is excluded is not missing":           {map[string]string{include: "s.a,s.b", "table.exclude.list": "s.b"}, [][2]string{{"s.a s.b", "s.a"}}},
		"a namesake waits":                          {nil, [][2]string{{"s.a", "s.a"}, {"r.a s.a", "s.a !r.a"}, {"r.a", "s.a !r.a"}, {"r.a", "s.a !r.a"}, {"s.a", "s.a"}}},
		"two new namesakes both wait":               {nil, [][2]string{{"r.a s.a s.b", "s.b !r.a !s.a"}, {"s.a s.b", "s.a s.b"}}},
	} {
		r, at := rosterOf(t, c.lists), time.Now()
		for i, step := range c.steps {
			if got := look(t, r, at.Add(time.Duration(i)*time.Minute), step[0]); got != step[1] {
				t.Errorf("%s, after listing %d: got %q, want %q", name, i+1, got, step[1])
			}
		}
	}
}

func TestATableThatJavaPlannedWithoutItsSchemaIsNoRivalOfItself(t *testing.T) {
	r := rosterOf(t, map[string]string{"table.whitelist": "a"})
	r.reading = []dialect.Table{{Name: "a"}}
	if got := look(t, r, time.Now(), "s.a"); got != "s.a" {
		t.Errorf("got %q, want s.a", got)
	}
}

// storedPlan is a worker that has a connector's settings and one task stored.
type storedPlan struct {
	outlet.Planner
	settings, task map[string]string
}

func (p storedPlan) Stored() (map[string]string, []map[string]string) {
	return p.settings, []map[string]string{p.task}
}

func TestAStoredPlanIsForgottenOnceOtherTablesAreAskedFor(t *testing.T) {
	task := map[string]string{taskTablesKey: `"s"."a"`, "poll.interval.ms": "5"}
	for key, want := range map[string]string{"poll.interval.ms": "[s.a]", "schema.pattern": "[]", "connection.url": "[]"} {
		got := lastPlanned(rosterOf(t, nil).catalog.Connector, storedPlan{settings: map[string]string{key: "changed"}, task: task})
		if fmt.Sprint(got) != want {
			t.Errorf("after a change of %s: got %v, want %s", key, got, want)
		}
	}
}
