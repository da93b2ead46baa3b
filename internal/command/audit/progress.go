package audit

import "sync/atomic"

// Phase is what the audit of a table is busy with.
type Phase int32

// The phases, in order. Waiting and Rereading occur only if rows may be in flight.
const (
	Reading Phase = iota
	Comparing
	Waiting
	Rereading
	Done
)

func (p Phase) String() string {
	return [...]string{"reading", "comparing", "waiting for rows in flight", "reading recent rows again", "done"}[p]
}

// Progress shows how far the audit of a table has come. It may be read from any goroutine.
type Progress struct {
	// Records counts up to Total, in offsets. How many Rows there will be is not known.
	Rows, Records, Total atomic.Int64
	phase                atomic.Int32
}

// Phase returns the present phase.
func (p *Progress) Phase() Phase { return Phase(p.phase.Load()) }

func (p *Progress) set(phase Phase) { p.phase.Store(int32(phase)) }
