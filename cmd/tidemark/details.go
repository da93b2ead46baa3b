package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/api/verdict"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

// fact is one labelled line about a table.
type fact struct{ label, text string }

// faults returns what is wrong with a table, or holds it up.
func faults(t progress.Table) []fact {
	all := []fact{{"error", t.Error}, {"waiting for", t.Waiting}, reservation(t)}
	for _, rows := range t.LeftOut {
		all = append(all, fact{"left out", rows})
	}
	if t.Skipped > 0 {
		all = append(all, fact{"skipped", counted(int(t.Skipped), "row") + " under errors.tolerance=all; the worker's log has the cause"})
	}
	if t.Log != nil {
		all = append(all, fact{"log", t.Log.Error})
	}
	if t.Sweep != nil {
		all = append(all, fact{"sweep", t.Sweep.Error})
	}
	for _, r := range t.Resyncs {
		all = append(all, fact{"resync", r.Error})
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.text == "" })
}

// reservation returns the verdict on a table that is being polled without fault or wait, and yet is not complete.
func reservation(t progress.Table) fact {
	if t.State != "POLLING" || t.Troubled() || t.Waiting != "" || verdictOf(t) == verdict.Complete {
		return fact{}
	}
	return fact{t.Verdict, t.Why}
}

func millis(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }

// details writes all that is known of a table.
func (s *section) details(t progress.Table) {
	fmt.Fprintf(s, "\n %s: %s (task %d on %s)\n", terminal.Escape(t.Table), describeState(t), t.Task, t.Worker)
	s.line("error", t.Error)
	r := reservation(t)
	s.line(r.label, r.text)
	if t.Waiting != "" {
		s.line("waiting for", fmt.Sprintf("%s (%s so far)", t.Waiting, millis(t.WaitingFor)))
	}
	for _, rows := range t.LeftOut {
		s.line("left out", rows)
	}
	s.line("method", t.Method)
	s.line("guarantee", t.Guarantee)
	s.line("cursor", t.Cursor)
	s.line("tidemark", t.Tidemark)
	s.line("complete through", describeComplete(t))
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

// describeState adds to a table's state what would make it misleading by itself.
func describeState(t progress.Table) string {
	words := []string{t.State}
	if verdict := reservation(t).label; verdict != "" {
		words = append(words, verdict)
	}
	if t.Missing {
		words = append(words, "missing")
	}
	if t.Waiting != "" {
		words = append(words, "waiting")
	}
	if t.HoldsDeletes() {
		words = append(words, "deletes held")
	}
	if t.Log != nil && t.Log.Error != "" {
		words = append(words, "log stalled")
	}
	if t.Sweep != nil && t.Sweep.Error != "" && !t.HoldsDeletes() {
		words = append(words, "sweep stalled")
	}
	if slices.ContainsFunc(t.Resyncs, func(r connector.Resync) bool { return r.Error != "" }) {
		words = append(words, "resync stalled")
	}
	if len(t.LeftOut) > 0 || t.Skipped > 0 {
		words = append(words, "rows left out")
	}
	return strings.Join(words, ", ")
}

// describeComplete has the status page's words for a table that has no such moment.
func describeComplete(t progress.Table) string {
	switch {
	case t.Unconfirmed:
		return "not yet confirmed"
	case t.CompleteThrough.IsZero():
		return "not known"
	}
	return t.CompleteThrough.UTC().Format(time.RFC3339)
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
