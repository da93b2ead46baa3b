package field

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// Append adds a row to a vector of the record's schema, and returns about how many bytes it took.
// After an error, which names the column, the vector is as it was.
func (r *Record) Append(v *connector.Vector, row []dialect.Cell) (int, error) {
	size := 0
	for i := range r.Fields {
		f := &r.Fields[i]
		cell := &row[f.Column]
		if err := r.append(f, v.Field(i), cell); err != nil {
			v.Truncate(v.Len())
			return 0, fmt.Errorf("column %s: %w", f.Name, err)
		}
		size += 9 + len(cell.B)
		for j := range cell.Items {
			size += 9 + len(cell.Items[j].B)
		}
	}
	v.EndRow()
	return size, nil
}

func (r *Record) append(f *Field, v *connector.Vector, cell *dialect.Cell) error {
	switch cell.State {
	case dialect.Null:
		if !f.Schema.Optional {
			return errors.New("the value is null, but the schema says that it cannot be; set types=complete")
		}
		v.AppendNull()
		return nil
	case dialect.Invalid:
		return errors.New(string(cell.B))
	}
	switch f.conversion {
	case toInteger:
		return f.appendInteger(v, cell.N)
	case toBytes:
		v.AppendBytes(cell.B)
	case toFloat64:
		v.AppendFloat(math.Float64frombits(uint64(cell.N)))
	case toFloat32:
		wide := math.Float64frombits(uint64(cell.N))
		narrow := float64(float32(wide))
		if math.IsInf(narrow, 0) && !math.IsInf(wide, 0) || narrow == 0 && wide != 0 {
			return f.tooWide(strconv.FormatFloat(wide, 'g', -1, 64))
		}
		v.AppendFloat(narrow)
	case toDecimal, decimalToInteger, decimalToFloat:
		return r.appendDecimal(f, v, cell.B)
	case toDate:
		v.AppendInt(r.days(cell.N))
	case toTime:
		r.appendTime(f, v, cell)
	case toEpoch, toEpochText, toWallText:
		return r.appendTimestamp(f, v, cell)
	case toArray:
		for i := range cell.Items {
			if err := r.append(f.item, v.Items(), &cell.Items[i]); err != nil {
				return err
			}
		}
		v.EndRow()
	}
	return nil
}

func (f *Field) appendInteger(v *connector.Vector, n int64) error {
	if n < f.least || n > f.most {
		return f.tooWide(strconv.FormatInt(n, 10))
	}
	v.AppendInt(n)
	return nil
}

func (f *Field) tooWide(value string) error {
	if f.wasInteger {
		return fmt.Errorf("%.80s does not fit the 64-bit integer that this column has been sent as; reset the table's offsets and give it a new topic, where the column will be a decimal", value)
	}
	kind := f.Schema.Type.String()
	if f.conversion == toDecimal {
		kind = fmt.Sprintf("a decimal of scale %d", f.digits)
	}
	return fmt.Errorf("%.80s does not fit %s, the type that the Java connector gives this column; set types=complete", value, kind)
}

func (r *Record) appendDecimal(f *Field, v *connector.Vector, text []byte) error {
	if f.conversion == decimalToFloat {
		value, err := decimal.ParseFloat(text, 64)
		if err == nil {
			v.AppendFloat(value)
		}
		return err
	}
	unscaled, err := decimal.AppendUnscaled(r.scratch[:0], text, f.digits)
	if err != nil {
		return f.tooWide(string(text))
	}
	if r.scratch = unscaled; f.conversion == toDecimal {
		v.AppendBytes(unscaled)
		return nil
	}
	n, ok := decimal.Int(unscaled)
	if !ok {
		return f.tooWide(string(text))
	}
	return f.appendInteger(v, n)
}

// days returns a date as a count of days. In the Julian calendar an old date has another count.
func (r *Record) days(proleptic int64) int64 {
	const gregorianStart = -141427
	if !r.options.Julian || proleptic >= gregorianStart || proleptic == math.MinInt32 {
		return proleptic
	}
	// Years counted from March put the leap day last.
	year, month, day := time.Unix(proleptic*86400, 0).UTC().Date()
	y, m := int64(year), int64(month)-3
	if m < 0 {
		y, m = y-1, m+12
	}
	const epoch = 719470
	return 365*y + civil.FloorDiv(y, 4) + (153*m+2)/5 + int64(day) - 1 - epoch
}

func (r *Record) appendTime(f *Field, v *connector.Vector, cell *dialect.Cell) {
	micros := cell.N
	if cell.State != dialect.Instant {
		// Java takes a time of day for one on 1970-01-01 in db.timezone, and fails if that leaves the day.
		if micros = r.zone.Instant(micros); micros < 0 || micros > civil.Day {
			micros = (micros + civil.Day) % civil.Day
		}
	}
	if f.digits == 3 {
		micros /= 1000
	}
	v.AppendInt(micros)
}

func (r *Record) appendTimestamp(f *Field, v *connector.Vector, cell *dialect.Cell) error {
	instant := cell.N
	if infinite := instant == math.MaxInt64 || instant == math.MinInt64; !infinite {
		if day := civil.FloorDiv(instant, civil.Day); r.options.Julian && f.conversion != toWallText {
			instant += (r.days(day) - day) * civil.Day
		}
		if cell.State != dialect.Instant {
			instant = r.zone.Instant(instant)
		}
	}
	switch {
	case f.conversion == toWallText:
		layout := "2006-01-02T15:04:05.000000000"
		wall := time.UnixMicro(r.zone.Wall(instant)).Add(time.Duration(cell.Nanos))
		r.scratch = wall.UTC().AppendFormat(r.scratch[:0], layout[:20+f.digits])
		v.AppendBytes(r.scratch)
	case f.conversion == toEpochText && f.digits == 9 && cell.Nanos != 0:
		nanos := new(big.Int).Mul(big.NewInt(instant), big.NewInt(1000))
		r.scratch = nanos.Add(nanos, big.NewInt(int64(cell.Nanos))).Append(r.scratch[:0], 10)
		v.AppendBytes(r.scratch)
	case f.conversion == toEpochText:
		if r.scratch = strconv.AppendInt(r.scratch[:0], instant, 10); f.digits == 9 && instant != 0 {
			r.scratch = append(r.scratch, "000"...)
		}
		v.AppendBytes(r.scratch)
	case f.digits == 3:
		v.AppendInt(civil.FloorDiv(instant, 1000))
	case f.digits == 6:
		v.AppendInt(instant)
	case instant > (math.MaxInt64-int64(cell.Nanos))/1000 || instant < math.MinInt64/1000:
		return fmt.Errorf("%s does not fit 64 bits of nanoseconds; set timestamp.granularity=nanos_string or micros_long, or leave it unset with types=complete",
			time.UnixMicro(instant).UTC().Format(time.DateTime))
	default:
		v.AppendInt(instant*1000 + int64(cell.Nanos))
	}
	return nil
}
