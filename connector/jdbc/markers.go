package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

const (
	markerSuffix = ".windows"
	passHeader   = "tidemark.pass"
)

func (l *layout) findWindowColumns() error {
	for key, column := range map[string]*string{"windows.sum.column": &l.summed, "windows.group.by": &l.grouped} {
		if l.Has(key) {
			names, err := l.findFields(key, l.String(key))
			if err != nil {
				return err
			}
			*column = names[0]
		}
	}
	if l.summed != "" {
		s := l.record.Schema.Fields[l.record.Schema.FieldIndex(l.summed)].Schema
		if s.Name != connector.DecimalName && (s.Name != "" || s.Type < connector.Int8 || s.Type > connector.Float64) {
			return keyError{"windows.sum.column", fmt.Errorf("column %s of %s is not a number", l.summed, l.name)}
		}
	}
	return nil
}

// openWindows goes on with the stored counts. Without any, rows have been sent up to a cursor.
func (o *output) openWindows(cursor int64) error {
	l := o.l
	options := windows.Options{Width: l.Millis("windows.ms").Microseconds(), MinRows: l.Int64("windows.min.rows"), Summed: l.summed != "", Grouped: l.grouped != ""}
	options.Signature = xxh3.HashString(fmt.Sprintf("%d %q %q %q", options.Width, l.times, l.summed, l.grouped))
	if options.MinSum, _ = new(big.Rat).SetString(l.String("windows.min.sum")); options.Summed {
		s := l.record.Schema.Fields[l.record.Schema.FieldIndex(l.summed)].Schema
		if options.Scale = max(s.Scale(), 0); s.Type == connector.Float32 || s.Type == connector.Float64 {
			options.Scale = -1
		}
	}
	sent := int64(windows.Unknown)
	if cursor != poll.Lowest {
		sent = l.instant(cursor)
	}
	o.windows = windows.New(options, sent)
	for _, saved := range o.state.counts {
		if o.windows.Load(saved) != nil {
			return errors.New(damagedState)
		}
	}
	o.state.tracker, o.state.counts = o.windows, nil
	return nil
}

// count adds a row that is sent to its window.
func (o *output) count(values *connector.Vector, row int, at int64, late bool) error {
	var group windows.Group
	if o.l.grouped != "" {
		v := values.Field(values.Schema().FieldIndex(o.l.grouped))
		if group.Null = v.IsNull(row); !group.Null {
			group.Text = string(javatext.AppendValue(nil, v, row))
		}
	}
	var amount *big.Rat
	if o.l.summed != "" {
		switch v := values.Field(values.Schema().FieldIndex(o.l.summed)); {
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
	return o.windows.Add(at, group, amount, late)
}

// stageMarker stages a marker under the table's name, so that a table's markers keep their order.
func stageMarker[T any](ctx context.Context, r *reader, marker T) (err error) {
	if r.markerTopic == "" {
		sample, err := ledger.Preview(r.layout.ledgerShape(), r.buffer.sample())
		if err == nil {
			r.markerTopic, err = r.stream.Route(sample)
		}
		if err != nil {
			return undeliverable{err}
		}
	}
	text, err := json.Marshal(marker)
	if err == nil {
		err = r.stream.StageRecord(ctx, r.markerTopic+markerSuffix, []byte(r.target.name), text)
	}
	if err != nil {
		return undeliverable{err}
	}
	return nil
}

// idleBound returns the instant before which, by the database's clock, a poll that begins now and finds
// nothing open will have sent every row. Only a primary can tell.
func (r *reader) idleBound(ctx context.Context, a *access) (int64, error) {
	now, _, err := a.Clock(ctx)
	if err != nil {
		return 0, err
	}
	horizon, err := a.Horizon(ctx)
	if err != nil || !horizon.Primary || horizon.Clear.IsZero() || r.suffix.SQL != "" {
		return windows.Unknown, err
	}
	behind := max(time.Since(horizon.Clear), 0) + max(r.Millis("late.lookback.ms"), r.Millis("timestamp.delay.interval.ms")) + a.axis.Tick
	return a.instant(now) - behind.Microseconds(), nil
}

// publishMarkers closes the windows that the tidemark has passed, or on an idle table the clock.
func (r *reader) publishMarkers(ctx context.Context, idle int64) error {
	before, s := int64(windows.Unknown), r.poller.Status()
	if s.Tidemark > beforeYearOne {
		before = r.layout.instant(s.Tidemark) + 1
	}
	if s.Tidemark >= s.Cursor.Major {
		before = max(before, idle)
	}
	tracker := r.buffer.out.windows
	for markers := tracker.Due(before); len(markers) > 0; markers = tracker.Due(before) {
		// The markers go to another topic, so only this keeps them behind the rows that they count.
		if err := r.stream.Acknowledged(ctx); err != nil {
			return undeliverable{err}
		}
		for _, m := range markers {
			m.Table = r.target.name
			if err := stageMarker(ctx, r, m); err != nil {
				return err
			}
		}
		if err := r.checkpoint(ctx); err != nil {
			return err
		}
	}
	if tracker.Changed() {
		return r.checkpoint(ctx)
	}
	return nil
}

// passMarker closes an atomic pass.
type passMarker struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	Table   string    `json:"table"`
	Pass    string    `json:"pass"`
	Rows    int64     `json:"rows"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
}

// pollAtomically sends the whole table from one statement, and so from one snapshot, and then its marker.
func (r *reader) pollAtomically(ctx context.Context, a *access) error {
	marker := passMarker{Version: windows.MarkerVersion, Type: "pass", Table: r.target.name, Start: time.Now().UTC()}
	marker.Pass = strconv.FormatInt(marker.Start.UnixMicro(), 10)
	out, before := r.buffer.out, r.buffer.rows
	if out.pass == nil {
		out.pass = connector.NewVector(&connector.Schema{Type: connector.String})
	}
	out.pass.Truncate(0)
	out.pass.AppendBytes([]byte(marker.Pass))
	if _, err := r.bulk.Poll(ctx, a); err != nil {
		return err
	}
	marker.Rows, marker.End = r.buffer.rows-before, time.Now().UTC()
	return stageMarker(ctx, r, marker)
}
