package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
)

type statuses struct {
	Connectors []progress.Connector `json:"connectors"`
}

func statusCommand() *cobra.Command {
	var address string
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show how far each table has come, and what holds it back",
		Long: `Show each table's guarantee, cursor, tidemark, lag and late rows, for some connectors or all.

Exit codes: 0 all is well; 1 something has failed, is missing, is being retried or has waited for over
ten seconds, or rows are left out, or deletes are held; 3 the worker could not be asked.`,
		Example: `  tidemark status
  tidemark status orders --url http://connect:8083 --json`,
		RunE: func(command *cobra.Command, names []string) error {
			api, err := connectapi.New(address)
			if err != nil {
				return fmt.Errorf("--url %w", err)
			}
			if len(names) == 0 {
				if names, err = api.Names(command.Context()); err != nil {
					return withCode(exitFailed, err)
				}
			}
			result := statuses{make([]progress.Connector, len(names))}
			for i, name := range names {
				if err := api.Call(command.Context(), http.MethodGet, connectapi.Path(name, "/progress"), nil, &result.Connectors[i]); err != nil {
					return withCode(exitFailed, err)
				}
			}
			if err := report(command.OutOrStdout(), asJSON, result, result.text); err != nil || !slices.ContainsFunc(result.Connectors, troubled) {
				return err
			}
			return exitError{code: exitFound}
		},
	}
	command.Flags().StringVar(&address, "url", "http://localhost:8083", "a worker's REST API, with user:password@ if it needs them")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func troubled(c progress.Connector) bool {
	return len(c.Errors) > 0 || slices.ContainsFunc(c.Tables, progress.Table.Troubled)
}

func (all statuses) text() string {
	if len(all.Connectors) == 0 {
		return "no connectors\n"
	}
	millis := func(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
	var s section
	for _, c := range all.Connectors {
		fmt.Fprintf(&s, "%s: %s\n", c.Name, c.State)
		for _, e := range c.Errors {
			s.line("error", e)
		}
		for _, t := range c.Tables {
			fmt.Fprintf(&s, "\n %s: %s (task %d on %s)\n", t.Table, describeState(t), t.Task, t.Worker)
			s.line("error", t.Error)
			if t.Waiting != "" {
				s.line("waiting for", fmt.Sprintf("%s (%s so far)", t.Waiting, millis(t.WaitingFor)))
			}
			for _, rows := range t.LeftOut {
				s.line("left out", rows)
			}
			s.line("method", t.Method)
			s.line("guarantee", t.Guarantee)
			s.line("cursor", t.Cursor)
			s.line(tidemarkLabel(t), t.Tidemark)
			s.line("held back by", t.HeldBy)
			if t.FirstLoad != nil {
				s.line("first load", fmt.Sprintf("%d rows, about %.0f%%", t.FirstLoad.Rows, 100*t.FirstLoad.Fraction))
			}
			if t.Lag != nil {
				s.line("lag", millis(*t.Lag))
			}
			if !t.LastPoll.IsZero() {
				s.line("last good poll", t.LastPoll.Format(time.RFC3339))
			}
			s.line("records", fmt.Sprint(t.Records))
			if t.Skipped > 0 {
				s.line("skipped", fmt.Sprint(t.Skipped))
			}
			if t.Late.Rows > 0 {
				s.line("late rows", fmt.Sprintf("%d, found after %s on average and %s at most", t.Late.Rows, millis(t.Late.Mean), millis(t.Late.Max)))
			}
			if t.Log != nil {
				s.line("log", describeLog(*t.Log))
			}
			if t.Sweep != nil {
				s.line("sweep", describeSweep(*t.Sweep))
			}
			for _, r := range t.Resyncs {
				s.line("resync "+r.ID, describeResync(r))
			}
			for _, w := range t.Warnings {
				s.line("warning", w)
			}
		}
		s.WriteString("\n")
	}
	return s.String()
}

// describeState adds to a table's state what would make it misleading by itself.
func describeState(t progress.Table) string {
	words := []string{t.State}
	if t.Missing {
		words = append(words, "missing")
	}
	if t.Waiting != "" {
		words = append(words, "waiting")
	}
	if t.HoldsDeletes() {
		words = append(words, "deletes held")
	}
	if lacksRows(t) {
		words = append(words, "rows left out")
	}
	return strings.Join(words, ", ")
}

func lacksRows(t progress.Table) bool { return len(t.LeftOut) > 0 || t.Skipped > 0 }

// tidemarkLabel does not call a topic complete that is known to differ from its table.
func tidemarkLabel(t progress.Table) string {
	if lacksRows(t) || t.HoldsDeletes() {
		return "tidemark"
	}
	return "complete through"
}

func describeLog(l progress.Log) string {
	text := strings.TrimSuffix(l.State+": "+cmp.Or(l.Error, l.Reason), ": ")
	if l.Lag != nil {
		text += fmt.Sprintf("\nat %s, as of %s ago; %d keys pending, %d rows sent, %d deleted", l.Position, time.Duration(*l.Lag)*time.Millisecond, l.Pending, l.Sent, l.Deleted)
	}
	if l.Retained > 0 {
		text += fmt.Sprintf("\nthe server keeps %.1f MiB of its log for the connector", float64(l.Retained)/(1<<20))
	}
	for _, cause := range l.Debts {
		text += "\na sweep is owed: " + cause
	}
	return text
}

func describeSweep(s connector.Sweep) string {
	counts := func(c connector.SweepCounts) string {
		return fmt.Sprintf("%d rows checked, %d fetched, %d sent, %d deleted, in %s of the database's time", c.Checked, c.Fetched, c.Sent, c.Deleted,
			time.Duration(c.DatabaseMillis)*time.Millisecond)
	}
	text := strings.TrimSuffix(s.State+": "+s.Error, ": ")
	if s.State == "SWEEPING" {
		text += fmt.Sprintf(", about %.0f%%: %s", 100*s.Fraction, counts(s.Present))
	}
	if s.MassDeletions > 0 {
		text += fmt.Sprintf("\n%d sweep(s) since the task started found most of the table gone", s.MassDeletions)
	}
	if s.Completed > 0 {
		text += fmt.Sprintf("\nthe last ended at %s: %s", s.Ended.UTC().Format(time.RFC3339), counts(s.Last))
	}
	return text
}
