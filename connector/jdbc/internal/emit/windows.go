package emit

import (
	"fmt"
	"math/big"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// windowing counts the rows that are sent into their windows.
type windowing struct {
	*windows.Tracker
	summed, grouped string
	// stragglers counts the rows that polls found for closed windows.
	stragglers connector.Lateness
}

// openWindows goes on with the stored counts. Without any, rows have been sent up to a cursor.
func openWindows(t *table.Table, state *State, cursor int64) (*windowing, error) {
	w := t.Settings.Windows
	options := windows.Options{Width: w.Width.Microseconds(), MinRows: w.MinRows, MinSum: w.MinSum, Summed: t.Summed != "", Grouped: t.Grouped != ""}
	options.Signature = xxh3.HashString(fmt.Sprintf("%d %q %q %q", options.Width, t.Cursor.Times, t.Summed, t.Grouped))
	if options.Summed {
		s := t.Record.Schema.Fields[t.Record.Schema.FieldIndex(t.Summed)].Schema
		options.Scale = max(s.Scale(), 0)
		if s.Type == connector.Float32 || s.Type == connector.Float64 {
			options.Scale = -1
		}
	}
	sent := int64(windows.Unknown)
	if cursor != poll.Lowest {
		sent = t.Cursor.Instant(cursor)
	}
	tracker := windows.New(options, sent)
	for _, saved := range state.counts {
		if tracker.Load(saved) != nil {
			return nil, errDamaged
		}
	}
	state.tracker, state.counts = tracker, nil
	return &windowing{Tracker: tracker, summed: t.Summed, grouped: t.Grouped}, nil
}

// closed reports whether an instant lies in a window that has had its marker. w may be nil.
func (w *windowing) closed(at int64) bool { return w != nil && at != windows.Unknown && w.Closed(at) }

func (w *windowing) straggle(notes []note) {
	for _, n := range notes {
		w.stragglers.Add(time.Since(time.UnixMicro(n.at)))
	}
}

// count adds a row that is sent to its window.
func (w *windowing) count(values *connector.Vector, row int, at int64, late bool) error {
	var group windows.Group
	if w.grouped != "" {
		v := values.Field(values.Schema().FieldIndex(w.grouped))
		if group.Null = v.IsNull(row); !group.Null {
			group.Text = string(javatext.AppendValue(nil, v, row))
		}
	}
	var amount *big.Rat
	if w.summed != "" {
		switch v := values.Field(values.Schema().FieldIndex(w.summed)); {
		case v.IsNull(row):
		case v.Schema().Type == connector.Bytes:
			scale := v.Schema().Scale()
			n := decimal.Big(v.Bytes(row))
			amount = new(big.Rat).SetFrac(n.Mul(n, decimal.Power(max(-scale, 0))), decimal.Power(max(scale, 0)))
		case v.Schema().Type >= connector.Float32:
			amount = new(big.Rat).SetFloat64(v.Float(row)) // Nil for what is not finite.
		default:
			amount = big.NewRat(v.Int(row), 1)
		}
	}
	return w.Add(at, group, amount, late)
}
