package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
)

func statusOf(tables ...progress.Table) statuses {
	return statuses{Connectors: []progress.Connector{{Name: "shop", State: "RUNNING", Tables: tables}}}
}

func TestTablesWithoutAKnownVerdictAreCountedByTheirState(t *testing.T) {
	text := statusOf(
		progress.Table{State: "POLLING"},
		progress.Table{State: "POLLING", Verdict: "caught up"},
		progress.Table{State: "POLLING", Verdict: "lagging"},
		progress.Table{State: "POLLING", Skipped: 1},
		progress.Table{State: "LOADING", Verdict: "a later release's word"},
		progress.Table{State: "RETRYING"},
		progress.Table{State: "FAILED"},
	).text(false)
	const want = "1 connector, 7 tables: 1 failed, 1 retrying, 1 lagging, 1 with rows left out, 1 loading, 2 healthy\n"
	if !strings.HasPrefix(text, want) {
		t.Errorf("got:\n%s\nwant it to begin with %s", text, want)
	}
}

func TestStatusPrintsNoControlCharacterOfAName(t *testing.T) {
	const name = "a\x1b[2J\rb"
	table := progress.Table{Table: name, State: "FAILED", Error: "column " + name, Method: name, Cursor: name, Warnings: []string{name}}
	for _, inFull := range []bool{false, true} {
		text := statusOf(table, table).text(inFull)
		if strings.ContainsAny(text, "\x1b\r") || !strings.Contains(text, `column a\x1b[2J\rb`) {
			t.Errorf("the name is not escaped: %q", text)
		}
	}
}

func TestASetbackLeadsWithTheWorstTableAndNamesTheOthers(t *testing.T) {
	err := setbackOf([]progress.Table{
		{Table: "a", State: "RETRYING", Error: "gone"},
		{Table: "b", State: "POLLING"},
		{Table: "c", State: "FAILED", Error: "too large"},
	})
	if want := setback("c: too large\ntidemark status also has errors for a"); !errors.Is(err, want) {
		t.Errorf("got %q, want %q", err, want)
	}
}
