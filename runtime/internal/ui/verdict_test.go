package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/api/verdict"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

func TestVerdicts(t *testing.T) {
	hour := new(time.Hour.Milliseconds())
	for name, c := range map[string]struct {
		change func(*Facts, *progress.Table)
		want   verdict.Verdict
		why    string
	}{
		"healthy":                 {func(*Facts, *progress.Table) {}, verdict.Complete, ""},
		"an hour behind":          {func(_ *Facts, t *progress.Table) { t.Lag = hour }, verdict.Lagging, "every 5s"},
		"behind, polled daily":    {func(f *Facts, t *progress.Table) { t.Lag, f.Interval = hour, 24*time.Hour }, verdict.Complete, ""},
		"behind, paused":          {func(f *Facts, t *progress.Table) { t.Lag, f.State = hour, "PAUSED" }, verdict.Paused, "paused"},
		"stopped":                 {func(f *Facts, _ *progress.Table) { f.State, f.Tables = "STOPPED", nil }, verdict.Stopped, "stopped"},
		"paused, never read here": {func(f *Facts, _ *progress.Table) { f.State, f.Tables = "PAUSED", nil }, verdict.Paused, "not listed"},
		"just resumed":            {func(_ *Facts, t *progress.Table) { t.State = progress.Paused }, verdict.Starting, ""},
		"never caught up":         {func(_ *Facts, t *progress.Table) { t.Lag = nil }, verdict.Loading, "not caught up"},
		"first load":              {func(_ *Facts, t *progress.Table) { t.State = "LOADING" }, verdict.Loading, ""},
		"an outage":               {func(_ *Facts, t *progress.Table) { t.State, t.Error = "RETRYING", "refused" }, verdict.Retrying, "refused"},
		"a stalled sweep":         {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{Error: "denied"} }, verdict.Retrying, "denied"},
		"a stalled resync":        {func(_ *Facts, t *progress.Table) { t.Resyncs = []connector.Resync{{}, {Error: "denied"}} }, verdict.Retrying, "denied"},
		"skipped rows":            {func(_ *Facts, t *progress.Table) { t.Skipped = 3 }, verdict.RowsLeftOut, ": 3"},
		"late rows sent":          {func(_ *Facts, t *progress.Table) { t.Late.Rows = 2 }, verdict.Complete, ""},
		"no lookback":             {func(f *Facts, _ *progress.Table) { f.LosesLate = true }, verdict.Unguarded, "lost"},
		"no lookback, no cursor":  {func(f *Facts, t *progress.Table) { f.LosesLate, t.Cursor = true, "" }, verdict.Complete, ""},
		"a long transaction":      {func(_ *Facts, t *progress.Table) { t.HeldBy, t.TidemarkAge = "pid 7", hour }, verdict.HeldOpen, "pid 7"},
		"not yet confirmed":       {func(_ *Facts, t *progress.Table) { t.Unconfirmed = true }, verdict.CaughtUp, ""},
		"missing":                 {func(_ *Facts, t *progress.Table) { t.State, t.Error, t.Missing = "RETRYING", "no table", true }, verdict.Missing, "no table"},
		"a lock":                  {func(_ *Facts, t *progress.Table) { t.Waiting, t.WaitingFor = "a lock", 4200 }, verdict.Waiting, "4s for a lock"},
		"rows left out":           {func(_ *Facts, t *progress.Table) { t.LeftOut = []string{"3 rows lie ahead"} }, verdict.RowsLeftOut, "3 rows lie ahead"},
		"held deletes":            {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "HELD", Error: "add c0ffee"} }, verdict.DeletesHeld, "c0ffee"},
		"seeding":                 {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SEEDING"} }, verdict.Loading, "ledger"},
		"the first sweep":         {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SWEEPING"} }, verdict.Loading, "first sweep"},
		"a later sweep":           {func(_ *Facts, t *progress.Table) { t.Sweep = &connector.Sweep{State: "SWEEPING", Ended: time.Now()} }, verdict.Complete, ""},
		"a task says nothing":     {func(f *Facts, _ *progress.Table) { f.Tasks = 2 }, verdict.Starting, "1 of its 2"},
		"a task failed":           {func(f *Facts, _ *progress.Table) { f.TaskFailed, f.Errors = true, []string{"fenced"} }, verdict.Failed, "fenced"},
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
