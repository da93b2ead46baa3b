// Package verdict has the words in which the status page, the progress route and tidemark status answer
// "is this complete?".
package verdict

// Verdict sums up a table or a connector. A lower one is worse.
type Verdict int

// docs/status-page.md says what each means.
const (
	Failed Verdict = iota
	Unassigned
	Missing
	Retrying
	DeletesHeld
	Waiting
	Lagging
	RowsLeftOut
	Stopped
	Paused
	Loading
	Starting
	Repairing
	Unguarded
	HeldOpen
	CaughtUp
	Complete
)

func (v Verdict) String() string {
	return [...]string{"failed", "unassigned", "missing", "retrying", "deletes held", "waiting", "lagging", "rows left out",
		"stopped", "paused", "loading", "starting", "repairing", "unguarded", "held open", "caught up", "complete"}[v]
}

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Parse returns the verdict that a word stands for.
func Parse(word string) (v Verdict, known bool) {
	for v := range Complete + 1 {
		if v.String() == word {
			return v, true
		}
	}
	return 0, false
}
