package follow

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Account is where a table stands with the log. It is stored.
type Account struct {
	// Position is zero while the table does not follow the log. Signature is that of its last description.
	Position  dialect.LogPosition `json:"position,omitzero"`
	Signature uint64              `json:"signature,omitempty"`
	// Paying is the debt of the sweep under way, and Owed that of the next.
	Paying   Debt     `json:"paying,omitzero"`
	Owed     Debt     `json:"owed,omitzero"`
	Adoption Adoption `json:"adoption,omitzero"`
}

// Debt is one whole sweep, for any number of causes.
type Debt struct {
	// Causes holds the first few, and Since is when the first arose.
	Causes []string  `json:"causes,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Thorough is set if checksums cannot be trusted. A row that got a tombstone may have come back as it was.
	Thorough bool `json:"thorough,omitempty"`
	// Disowns is set if the sweep is to send the adopted rows.
	Disowns bool `json:"disowns,omitempty"`
}

const mostCauses = 4

// IsZero reports whether nothing is owed.
func (d Debt) IsZero() bool { return len(d.Causes) == 0 }

// plus leaves both as they are, since a copy may be on its way to be stored.
func (d Debt) plus(later Debt) Debt {
	if d.IsZero() {
		return later
	}
	for _, cause := range later.Causes {
		if len(d.Causes) < mostCauses && !slices.Contains(d.Causes, cause) {
			d.Causes = append(slices.Clip(d.Causes), cause)
		}
	}
	d.Thorough, d.Disowns = d.Thorough || later.Thorough, d.Disowns || later.Disowns
	return d
}

// Adoption spares a reload where retention has removed records that were sent before the table had a ledger.
// A first sweep enters such rows as sent. It may come to one that has just changed, so the adoption stands only
// if the log then names every change up to that sweep's end.
type Adoption struct {
	Stage Stage `json:"stage"`
	// Bound is the highest cursor of a row that polling had surely sent.
	Bound int64 `json:"bound"`
	// Swept is when that sweep ended.
	Swept time.Time `json:"swept,omitzero"`
}

// Stage is how far an adoption has come. It is empty once that is over.
type Stage string

// The stages.
const (
	Adopting Stage = "adopting"
	// Proving lasts from the sweep's end until the log has been followed that far.
	Proving Stage = "proving"
	// Cancelled lasts until a sweep has sent the adopted rows.
	Cancelled Stage = "cancelled"
)

// owe adds a debt. unnamed is set if it stands for changes that the log was to have named.
func (a *Account) owe(d Debt, unnamed bool) {
	if unnamed && (a.Adoption.Stage == Adopting || a.Adoption.Stage == Proving) {
		a.Adoption.Stage, d.Disowns, d.Thorough = Cancelled, true, true
	}
	a.Owed = a.Owed.plus(d)
}

// endSweep follows each whole sweep.
func (a *Account) endSweep(now time.Time) {
	switch {
	case a.Paying.Disowns:
		a.Adoption = Adoption{}
	case a.Adoption.Stage == Adopting && a.Position.IsZero():
		a.Adoption = Adoption{} // The log has promised nothing yet.
	case a.Adoption.Stage == Adopting:
		a.Adoption.Stage, a.Adoption.Swept = Proving, now
	}
	a.Paying = Debt{}
}

// reach moves the position. All that had been logged by asOf lies before it.
func (a *Account) reach(p dialect.LogPosition, asOf time.Time) {
	a.Position = p
	if a.Adoption.Stage == Proving && asOf.After(a.Adoption.Swept) {
		a.Adoption = Adoption{}
	}
}
