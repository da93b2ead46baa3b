package civil

import (
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Grid is the set of times that an SQL expression can take: the multiples of Tick from Min to Max.
// Servers round or refuse a literal that is not among them, so Compare writes no such literal.
type Grid struct {
	Expression string
	// Tick is in microseconds, and Min is a multiple of it.
	Tick, Min, Max int64
	Literal        func(at int64) string
}

// Compare returns a condition that is equivalent to "expression op at".
func (g Grid) Compare(op dialect.Op, at int64) string {
	last := FloorDiv(g.Max, g.Tick) * g.Tick
	below := FloorDiv(max(g.Min, min(at, last)), g.Tick) * g.Tick
	upwards := op == dialect.Greater || op == dialect.AtLeast
	switch {
	case at == below:
	case op == dialect.Equal:
		return "1 = 0"
	case at < g.Min && upwards:
		op = dialect.AtLeast
	case at < g.Min:
		op = dialect.Less
	case upwards:
		op = dialect.Greater
	default:
		op = dialect.AtMost
	}
	return g.Expression + " " + string(op) + " " + g.Literal(below)
}

// Coalesce returns SQL for the first of some expressions that is not null.
func Coalesce(expressions []string) string {
	if len(expressions) == 1 {
		return expressions[0]
	}
	return "COALESCE(" + strings.Join(expressions, ", ") + ")"
}
