package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/api/verdict"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// Finding is a verdict with its reason, and what to do about it.
type Finding struct {
	Verdict verdict.Verdict `json:"verdict"`
	Why     string          `json:"why,omitempty"`
	Remedy  string          `json:"remedy,omitempty"`
}

const retryRemedy = "Mend the cause. It goes on by itself, from where it was."

func restartRemedy(name string) string {
	route := connectapi.Path(name, "/restart") + "?includeTasks=true&onlyFailed=true"
	return "Mend the cause, then run " + connectapi.Command("restart", name, "--failed") + ", or POST " + route
}

func howToResume(name string) string {
	return "run " + connectapi.Command("resume", name) + ", or PUT " + connectapi.Path(name, "/resume")
}

// pausedFinding is for a connector that is paused or stopped. unlisted says that some of its tables are not known.
func pausedFinding(p Facts, unlisted bool) Finding {
	remedy := "To go on, " + howToResume(p.Name)
	switch {
	case p.State == "STOPPED":
		return Finding{verdict.Stopped, "The connector is stopped. Its tables are not listed, since its offsets may be changed meanwhile.", remedy}
	case unlisted:
		return Finding{verdict.Paused, "The connector is paused. Tables that have not been read on their present worker, with the present settings, are not listed.", remedy}
	}
	return Finding{verdict.Paused, "The connector is paused.", remedy}
}

func isPaused(p Facts) bool { return p.State == "PAUSED" || p.State == "STOPPED" }

// judgeConnector returns what its tables do not show, if anything.
func judgeConnector(p Facts) *Finding {
	why := strings.Join(p.Errors, "\n")
	reading := map[int]bool{}
	for _, t := range p.Tables {
		reading[t.Task] = true
	}
	switch {
	case p.State == "FAILED", p.TaskFailed:
		return &Finding{verdict.Failed, why, restartRemedy(p.Name)}
	case p.TaskUnassigned && !isPaused(p):
		return &Finding{verdict.Unassigned, why, "Start a worker, which takes the waiting tasks at once."}
	case why != "":
		return &Finding{Verdict: verdict.Retrying, Why: why}
	case len(reading) >= max(p.Tasks, 1):
		return nil
	case isPaused(p):
		return new(pausedFinding(p, true))
	case p.Tasks == 0:
		return &Finding{Verdict: verdict.Starting, Why: "It has found nothing to read yet."}
	}
	return &Finding{Verdict: verdict.Starting, Why: fmt.Sprintf("%d of its %d tasks are reading tables.", len(reading), p.Tasks)}
}

// WithVerdicts returns a connector's progress with the page's verdict on each table.
func WithVerdicts(c progress.Connector, of terms.Terms) progress.Connector {
	c.Tables = slices.Clone(c.Tables)
	for i, t := range c.Tables {
		finding := judgeTable(Facts{Connector: c, Terms: of}, t)
		c.Tables[i].Verdict, c.Tables[i].Why = finding.Verdict.String(), finding.Why
	}
	return c
}

func judgeTable(p Facts, t progress.Table) Finding {
	over := func(millis *int64, usual time.Duration) bool {
		return millis != nil && time.Duration(*millis)*time.Millisecond > terms.Tolerated(usual)
	}
	stalledResync := slices.IndexFunc(t.Resyncs, func(r connector.Resync) bool { return r.Error != "" })
	switch {
	case t.State == "FAILED":
		return Finding{verdict.Failed, t.Error, restartRemedy(p.Name)}
	case t.State == progress.Paused && t.Error != "":
		return Finding{verdict.Failed, t.Error, "Mend the cause, then " + howToResume(p.Name)}
	case isPaused(p):
		return pausedFinding(p, false)
	case t.State == progress.Paused:
		return Finding{Verdict: verdict.Starting} // Its connector has been resumed, and its task is about to be.
	case t.Missing:
		return Finding{verdict.Missing, t.Error, "Create the table, and it is read by itself. Otherwise correct the connector's configuration."}
	case t.State == "RETRYING":
		return Finding{verdict.Retrying, t.Error, retryRemedy}
	case t.HoldsDeletes():
		return Finding{verdict.DeletesHeld, t.Sweep.Error, "If the rows are gone for good, add the token to deletes.accept. Otherwise bring them back into the account's view."}
	case t.Sweep != nil && t.Sweep.Error != "":
		return Finding{verdict.Retrying, "The sweep is stalled: " + t.Sweep.Error, retryRemedy}
	case t.Log != nil && t.Log.Error != "":
		return Finding{verdict.Retrying, "The log is not being followed, while polling goes on: " + t.Log.Error, retryRemedy}
	case stalledResync >= 0:
		return Finding{verdict.Retrying, "A resync is stalled: " + t.Resyncs[stalledResync].Error, retryRemedy}
	case t.Waiting != "":
		waited := (time.Duration(t.WaitingFor) * time.Millisecond).Round(time.Second)
		return Finding{Verdict: verdict.Waiting, Why: fmt.Sprintf("Waiting %s for %s.", waited, t.Waiting)}
	case t.State == "POLLING" && over(t.Lag, p.Interval):
		return Finding{verdict.Lagging, fmt.Sprintf("No poll has reached the table's end lately, though one is due every %s.", p.Interval),
			"Look for a missing index, or more writes than the task can send."}
	case t.Log != nil && over(t.Log.Lag, 0):
		return Finding{verdict.Lagging, fmt.Sprintf("It is behind the log, with %d keys to fetch.", t.Log.Pending), "Look for a very large transaction, or more writes than the task can send."}
	case len(t.LeftOut) > 0:
		return Finding{Verdict: verdict.RowsLeftOut, Why: strings.Join(t.LeftOut, "\n")}
	case t.Skipped > 0:
		return Finding{verdict.RowsLeftOut, fmt.Sprintf("Rows skipped under errors.tolerance=all: %d.", t.Skipped), "errors.log.enable=true logs each cause. Mend it, then run tidemark resync."}
	case t.State == "LOADING":
		return Finding{Verdict: verdict.Loading}
	case t.State == "STARTING":
		return Finding{Verdict: verdict.Starting}
	case t.Lag == nil:
		return Finding{Verdict: verdict.Loading, Why: "It has not caught up since its task started."}
	case t.Sweep != nil && t.Sweep.State == progress.SweepSeeding:
		return Finding{Verdict: verdict.Loading, Why: "Its ledger is being read."}
	case t.Sweep != nil && t.Sweep.Ended.IsZero():
		return Finding{Verdict: verdict.Loading, Why: "Its first sweep has not ended, so the topic may still hold rows that were changed or deleted unseen."}
	case t.Log != nil && t.Log.State == progress.LogStarting:
		return Finding{Verdict: verdict.Starting, Why: "It does not follow the log yet: " + t.Log.Reason}
	case t.Log != nil && len(t.Log.Debts) > 0:
		return Finding{Verdict: verdict.Repairing, Why: "A sweep is to send what the log did not name: " + strings.Join(t.Log.Debts, "; ")}
	case p.LosesLate && t.Cursor != "" && t.Sweep == nil:
		return Finding{verdict.Unguarded, "With late.lookback.ms=0, rows that commit behind the cursor are lost unnoticed.", "Raise late.lookback.ms. tidemark audit counts what is missing."}
	case t.HeldBy != "" && over(t.TidemarkAge, p.Interval+p.Lookback):
		return Finding{Verdict: verdict.HeldOpen, Why: "Every visible row is delivered, but older ones may yet appear: " + t.HeldBy}
	case t.Unconfirmed:
		return Finding{Verdict: verdict.CaughtUp}
	}
	return Finding{Verdict: verdict.Complete}
}
