package lifecycle

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// finding is the status page's verdict on a connector or a table.
type finding struct {
	Verdict, Why, Remedy string
}

// tableStatus is what the status page is told of a table.
type tableStatus struct {
	Table    string
	Method   string
	Finding  finding
	Lag      *int64 `json:"lag_ms"`
	Warnings []string
	Sweep    *struct{ Completed int64 }
	Log      *struct {
		State string
		Lag   *int64 `json:"lag_ms"`
	}
}

// status is what a user sees on the status page.
type status struct {
	// finding is the worst one.
	finding
	// table is nil while the page lists none.
	table *tableStatus
	// others is the number of other tables, which only a mirror has.
	others int
}

func (s *site) status() status {
	var page struct {
		Errors     []string
		Connectors []struct {
			Worst   string
			Finding *finding
			Tables  []tableStatus
		}
	}
	answer := s.worker.Call(s.t, http.StatusOK, "GET", "/ui/overview", nil)
	answer.Decode(s.t, &page)
	s.lookForLeak("the status", answer.Body)
	if len(page.Errors) > 0 || len(page.Connectors) == 0 {
		return status{finding: finding{Verdict: "unknown", Why: strings.Join(page.Errors, " ")}}
	}
	connector := page.Connectors[0]
	shown := status{finding: finding{Verdict: connector.Worst}}
	if connector.Finding != nil {
		shown.finding = *connector.Finding
	}
	for _, table := range connector.Tables {
		if s.setup.mirrors() && table.Table != s.qualifiedName() {
			shown.others++
		} else if shown.table == nil {
			shown.table = &table
		}
	}
	// The copies that events make come and go, and their troubles are not the table's.
	worstIsAnothers := shown.others > 0 && connector.Finding == nil
	switch {
	case shown.table != nil && (shown.table.Finding.Verdict == connector.Worst || worstIsAnothers):
		shown.finding = shown.table.Finding
	case worstIsAnothers:
		shown.finding = finding{Verdict: "unknown"}
	}
	return shown
}

func (s status) String() string {
	text := fmt.Sprintf("%q: %s %s", s.Verdict, s.Why, s.Remedy)
	if s.table == nil {
		return text + " (no table is listed)"
	}
	return fmt.Sprintf("%s (table %s, warnings %q)", text, s.table.Table, s.table.Warnings)
}

// isGreen also holds for a window that is held open, of which the page says that every visible row is delivered.
func (s status) isGreen() bool {
	return s.Verdict == "complete" || s.Verdict == "caught up" || s.Verdict == "held open"
}

// isTroubled reports whether the page asks for a user's attention, rather than for patience.
func (s status) isTroubled() bool {
	return !s.isGreen() && !slices.Contains([]string{"starting", "loading", "repairing", "waiting", "unassigned", "paused", "stopped", "unknown"}, s.Verdict)
}

// namesTable reports whether the trouble is shown on the table, or its text says which is meant.
func (s status) namesTable() bool {
	return s.table != nil && !slices.Contains([]string{"complete", "caught up"}, s.table.Finding.Verdict) || strings.Contains(s.Why, tableName)
}

// warning returns the table's first warning that has a text in it.
func (s status) warning(text string) string {
	if s.table == nil {
		return ""
	}
	for _, warning := range s.table.Warnings {
		if strings.Contains(warning, text) {
			return warning
		}
	}
	return ""
}
