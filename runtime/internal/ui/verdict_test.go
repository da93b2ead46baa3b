package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

func TestVerdicts(t *testing.T) {
	hour := new(time.Hour.Milliseconds())
	for name, c := range map[string]struct {
		change func(*Facts, *progress.Table)
		want   Verdict
		why    string
	}{
		"healthy":                 {func(*Facts, *progress.Table) {}, complete, ""},
		"an hour behind":          {func(_ *Facts, t *progress.Table) { t.Lag = hour }, lagging, "every 5s"},
		"behind, polled daily":    {func(f *Facts, t *progress.Table) { t.Lag, f.Interval = hour, 24*time.Hour }, complete, ""},
		"behind, paused":          {func(f *Facts, t *progress.Table) { t.Lag, f.State = hour, "PAUSED" }, paused, "paused"},
		"stopped":                 {func(f *Facts, _ *progress.Table) { f.State, f.Tables = "STOPPED", nil }, stopped, "stopped"},
		"paused, never read here": {func(f *Facts, _ *progress.Table) { f.State, f.Tables = "PAUSED", nil }, paused, "not listed"},
		"just resumed":            {func(_ *Facts, t *progress.Table) { t.State = progress.Paused }, starting, ""},
		"never caught up":         {func(_ *Facts, t *progress.Table) { t.Lag = nil }, loading, "not caught up"},
		"first load":              {func(_ *Facts, t *progress.Table) { t.State = "LOADING" }, loading, ""},
		"an outage":               {func(_ *Facts, t *progress.Table) { t.State, t.Error = "RETRYING", "refused" }, retrying, "refused"},
		"a stalled sweep":         {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{Error: "denied"} }, retrying, "denied"},
		"a stalled resync":        {func(_ *Facts, t *progress.Table) { t.Resyncs = []connector.Resync{{}, {Error: "denied"}} }, retrying, "denied"},
		"skipped rows":            {func(_ *Facts, t *progress.Table) { t.Skipped = 3 }, gaps, ": 3"},
		"late rows sent":          {func(_ *Facts, t *progress.Table) { t.Late.Rows = 2 }, complete, ""},
		"no lookback":             {func(f *Facts, _ *progress.Table) { f.LosesLate = true }, unguarded, "lost"},
		"no lookback, no cursor":  {func(f *Facts, t *progress.Table) { f.LosesLate, t.Cursor = true, "" }, complete, ""},
		"a long transaction":      {func(_ *Facts, t *progress.Table) { t.HeldBy, t.TidemarkAge = "pid 7", hour }, held, "pid 7"},
		"missing":                 {func(_ *Facts, t *progress.Table) { t.State, t.Error, t.Missing = "RETRYING", "no table", true }, missing, "no table"},
		"a lock":                  {func(_ *Facts, t *progress.Table) { t.Waiting, t.WaitingFor = "a lock", 4200 }, waiting, "4s for a lock"},
		"rows left out":           {func(_ *Facts, t *progress.Table) { t.LeftOut = []string{"3 rows lie ahead"} }, gaps, "3 rows lie ahead"},
		"held deletes":            {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "HELD", Error: "add c0ffee"} }, deletesHeld, "c0ffee"},
		"seeding":                 {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SEEDING"} }, loading, "ledger"},
		"the first sweep":         {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SWEEPING"} }, loading, "first sweep"},
		"a later sweep":           {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SWEEPING", Ended: time.Now()} }, complete, ""},
		"a task says nothing":     {func(f *Facts, _ *progress.Table) { f.Tasks = 2 }, starting, "1 of its 2"},
		"a task failed":           {func(f *Facts, _ *progress.Table) { f.TaskFailed, f.Errors = true, []string{"fenced"} }, failed, "fenced"},
	} {
		facts := Facts{Tasks: 1, Terms: terms.Terms{Interval: 5 * time.Second, Lookback: time.Minute},
			Connector: progress.Connector{State: "RUNNING", Tables: []progress.Table{{State: "POLLING", Cursor: "7", Lag: new(int64(6000))}}}}
		c.change(&facts, &facts.Tables[0])
		var o Overview
		o.Add(facts)
		got := o.Connectors[0]
		if got.Finding == nil {
			got.Finding = &got.Tables[0].Finding
		}
		if got.Worst != c.want || !strings.Contains(got.Finding.Why, c.why) {
			t.Errorf("%s: got %d %+v, want %d with %q", name, got.Worst, got.Finding, c.want, c.why)
		}
	}
}
