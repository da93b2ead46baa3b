package field

import "github.com/tidemark/tidemark/connector/jdbc/internal/dialect"

// Lossless returns "" if a field gives a value of its own to each that its column can hold. Otherwise
// it says which setting has it do so.
func (r *Record) Lossless(name string, column dialect.Column) string {
	i := r.Schema.FieldIndex(name)
	if i < 0 {
		return ""
	}
	switch f := &r.Fields[i]; f.conversion {
	case toFloat32:
		return "set types=complete"
	case decimalToFloat:
		return "set numeric.mapping=none"
	case toTime:
		if column.Scale > f.digits {
			return "set types=complete"
		}
	case toEpoch, toEpochText, toWallText:
		if column.Scale > f.digits {
			return "set timestamp.granularity=micros_long, or types=complete"
		}
		if r.zone.Shifts() {
			// A time that the clocks skip in spring is sent as the one an hour later.
			return "set db.timezone to UTC, or another zone without daylight saving"
		}
	}
	return ""
}
