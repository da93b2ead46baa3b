package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/api/verdict"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

// verdictOf goes by the worker's word, since only the worker knows how late a table may be. A worker of another
// release may give none that is known here.
func verdictOf(t progress.Table) verdict.Verdict {
	given, isKnown := verdict.Parse(t.Verdict)
	switch {
	case isKnown && given == verdict.CaughtUp:
		return verdict.Complete // Nothing is wrong, and its line says "not yet confirmed".
	case isKnown:
		return given
	case t.State == "FAILED":
		return verdict.Failed
	case t.Skipped > 0 && t.Error == "":
		return verdict.RowsLeftOut
	case t.State == "RETRYING", t.Troubled():
		return verdict.Retrying
	case t.State == "STARTING":
		return verdict.Starting
	case t.State == "LOADING":
		return verdict.Loading
	case t.State == "POLLING":
		return verdict.Complete
	}
	return verdict.Paused
}

// worstOf is the verdict that a connector is listed by.
func worstOf(c progress.Connector) verdict.Verdict {
	worst := verdict.Complete
	if c.State == "PAUSED" || c.State == "STOPPED" {
		worst = verdict.Paused
	}
	if len(c.Errors) > 0 {
		worst = verdict.Failed
	}
	for _, t := range c.Tables {
		worst = min(worst, verdictOf(t))
	}
	return worst
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// text has all the details of each table if those are asked for, or if there is only one.
func (all statuses) text(inFull bool) string {
	if len(all.Connectors) == 0 {
		return "no connectors; add one with tidemark apply FILE\n"
	}
	var s section
	tables := s.summary(all.Connectors)
	for _, c := range worstFirst(all.Connectors, worstOf) {
		fmt.Fprintf(&s, "\n%s: %s\n", terminal.Escape(c.Name), c.State)
		for _, e := range c.Errors {
			s.line("error", e)
		}
		s.line("tables", whyUnlisted(c))
		listed := worstFirst(c.Tables, verdictOf)
		if inFull || tables == 1 {
			for _, t := range listed {
				s.details(t)
			}
		} else if len(listed) > 0 {
			s.overview(listed)
			s.findings(listed)
		}
		if slices.ContainsFunc(listed, func(t progress.Table) bool { return t.State == "FAILED" }) {
			restart := connectapi.Command("restart", c.Name, append([]string{"--failed"}, all.reach...)...)
			fmt.Fprintf(&s, "\n Once the cause of a failure is mended, run: %s\n", terminal.Escape(restart))
		}
	}
	return s.String()
}

// whyUnlisted explains a connector that shows no tables because it is at rest.
func whyUnlisted(c progress.Connector) string {
	switch {
	case len(c.Tables) > 0:
		return ""
	case c.State == "STOPPED":
		return "not listed, since a stopped connector's offsets may be changed; tidemark resume starts it again"
	case c.State == "PAUSED":
		return "not listed, since none has been read on its present worker with its present settings; tidemark resume starts it again"
	}
	return ""
}

func worstFirst[T any](items []T, rank func(T) verdict.Verdict) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
}

// summary writes one line about everything, and returns the number of tables.
func (s *section) summary(connectors []progress.Connector) (tables int) {
	var counts [verdict.Complete + 1]int
	withErrors := 0
	inState := map[string]int{}
	for _, c := range connectors {
		tables += len(c.Tables)
		withErrors += min(len(c.Errors), 1)
		inState[c.State]++
		for _, t := range c.Tables {
			counts[verdictOf(t)]++
		}
	}
	s.WriteString(counted(len(connectors), "connector"))
	var remarks []string
	remark := func(count int, words string) {
		if count > 0 {
			remarks = append(remarks, fmt.Sprint(count, " ", words))
		}
	}
	remark(withErrors, "with errors")
	remark(inState["STOPPED"], "stopped")
	remark(inState["PAUSED"], "paused")
	if len(remarks) > 0 {
		fmt.Fprintf(s, " (%s)", strings.Join(remarks, ", "))
	}
	s.WriteString(", " + counted(tables, "table"))
	separator := ": "
	for v, count := range counts {
		if count > 0 {
			fmt.Fprintf(s, "%s%d %s", separator, count, summaryWord(verdict.Verdict(v)))
			separator = ", "
		}
	}
	s.WriteString("\n")
	return tables
}

// summaryWord follows a count of tables. It leaves it to each table's line to say how far that is complete.
func summaryWord(v verdict.Verdict) string {
	switch v {
	case verdict.Complete:
		return "healthy"
	case verdict.RowsLeftOut, verdict.DeletesHeld:
		return "with " + v.String()
	}
	return v.String()
}

// overview writes a line for each table.
func (s *section) overview(tables []progress.Table) {
	hasMethods := slices.ContainsFunc(tables, func(t progress.Table) bool { return t.Method != "" })
	columns := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	line := func(method string, cells ...string) {
		if hasMethods {
			cells = append(cells, method)
		}
		_, _ = fmt.Fprintln(columns, "  "+strings.Join(cells, "\t")) // It writes to memory, which cannot fail.
	}
	line("METHOD", "TABLE", "STATE", "RECORDS", "LAG", "COMPLETE THROUGH")
	for _, t := range tables {
		state, lag := describeState(t), "-"
		if t.FirstLoad != nil {
			state += fmt.Sprintf(", %.0f%% loaded", 100*t.FirstLoad.Fraction)
		}
		if t.Lag != nil {
			lag = (time.Duration(*t.Lag) * time.Millisecond).Round(100 * time.Millisecond).String()
		}
		method, _, _ := strings.Cut(t.Method, ", because")
		line(terminal.Escape(cmp.Or(method, "-")), terminal.Escape(t.Table), state, strconv.FormatInt(t.Records, 10), lag, describeComplete(t))
	}
	_ = columns.Flush()
}

// finding is a fact, and the tables that it is true of.
type finding struct {
	fact
	tables []string
}

// gather lists each fact once, in the order of the first table that has it.
func gather(tables []progress.Table, factsOf func(progress.Table) []fact) (findings []finding) {
	places := map[fact]int{}
	for _, t := range tables {
		for _, f := range factsOf(t) {
			if _, seen := places[f]; !seen {
				places[f] = len(findings)
				findings = append(findings, finding{fact: f})
			}
			found := &findings[places[f]]
			found.tables = append(found.tables, t.Table)
		}
	}
	return findings
}

func warningsOf(t progress.Table) (facts []fact) {
	for _, w := range t.Warnings {
		// A grant on a sequence differs for each table, and forty such warnings would crowd out the others.
		if purpose, _, isGrant := strings.Cut(w, ": GRANT "); isGrant {
			w = purpose + ", the account needs a grant; tidemark check prints the SQL"
		}
		facts = append(facts, fact{"warning", w})
	}
	return facts
}

// findings writes every fault, and the warnings that most tables share.
func (s *section) findings(tables []progress.Table) {
	const shownWarnings = 4
	warnings := gather(tables, warningsOf)
	slices.SortStableFunc(warnings, func(a, b finding) int { return cmp.Compare(len(b.tables), len(a.tables)) })
	shown := min(len(warnings), shownWarnings)
	for _, f := range append(gather(tables, faults), warnings[:shown]...) {
		fmt.Fprintf(s, "\n %s:\n", terminal.Few(f.tables))
		s.line(f.label, f.text)
	}
	if more := len(warnings) - shown; more > 0 {
		fmt.Fprintf(s, "\n --verbose shows %s.\n", counted(more, "more warning"))
	}
}
