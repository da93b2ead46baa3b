package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhatAConnectorNeeds(t *testing.T) {
	for settings, want := range map[string]string{
		"mode=timestamp":                                    "",
		"mode=timestamp reconcile.interval.ms=0":            "",
		"mode=timestamp reconcile.interval.ms=5":            "ledger",
		"mode=timestamp reconcile.interval.ms=${env:EVERY}": "ledger",
		"mode=bulk reconcile.interval.ms=5":                 "",
		"mode=BULK bulk.emit=Changes":                       "ledger",
		"mode=bulk deletes=tombstone":                       "ledger",
		"mode=bulk transaction.boundary=connector":          "markers",
		"mode=bulk late.policy=route":                       "",
		"mode=timestamp late.policy=route windows.ms=5":     "late markers",
		"mode=timestamp changes.format=versioned":           "ledger",
		"mode=timestamp changes.format=delta":               "exactly-once ledger",
	} {
		raw := map[string]string{}
		for pair := range strings.FieldsSeq(settings) {
			key, value, _ := strings.Cut(pair, "=")
			raw[key] = value
		}
		n := NewWorker(nil).Needs(raw)
		needed := map[string]bool{"ledger": n.Ledger, "markers": n.MarkerTopic, "late": n.LateTopic, "exactly-once": n.ExactlyOnce != nil}
		maps.DeleteFunc(needed, func(_ string, is bool) bool { return !is })
		if got := strings.Join(slices.Sorted(maps.Keys(needed)), " "); got != want {
			t.Errorf("%s needs %q, want %q", settings, got, want)
		}
	}
}

func TestAWorkersLookbackIsTheDefault(t *testing.T) {
	w := NewWorker(map[string]string{"late.lookback.ms": "0"})
	if n := w.Needs(nil); !n.LosesLate {
		t.Errorf("by default: %+v", n)
	}
	if n := w.Needs(map[string]string{"late.lookback.ms": "7"}); n.LosesLate || n.Lookback != 7*time.Millisecond {
		t.Errorf("with its own: %+v", n)
	}
}

func TestAHintThatReadsDirtyIsRefusedBesideALedger(t *testing.T) {
	for query, url := range map[string]string{"SELECT * FROM t WITH (NOLOCK)": "jdbc:sqlserver://db", "SELECT * FROM t with ur": "jdbc:db2://db/x"} {
		for sweeps, want := range map[string]string{"0": "a row may be passed over", "1000": "would count as deleted"} {
			_, problems := NewWorker(nil).Parse(map[string]string{"connection.url": url, "query": query, "topic.prefix": "t", "mode": "incrementing",
				"incrementing.column.name": "id", "reconcile.interval.ms": sweeps})
			if !strings.Contains(fmt.Sprint(problems), want) || (problems.Err() == nil) != (sweeps == "0") {
				t.Errorf("%s, with sweeps every %s ms: %v", query, sweeps, problems)
			}
		}
	}
}
