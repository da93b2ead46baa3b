package field

import "github.com/tidemark/tidemark/connector/jdbc/internal/dialect"

// Loss reports whether a field's kind of conversion can give two values of a column the same one. If it
// does so for this column, remedy says which setting keeps them apart.
func (r *Record) Loss(name string, column dialect.Column) (inexact bool, remedy string) {
	i := r.Schema.FieldIndex(name)
	if i < 0 {
		return false, ""
	}
	f := &r.Fields[i]
	isTimestamp := column.Kind == dialect.Timestamp
	isTime := column.Kind == dialect.Time
	switch {
	case f.conversion == toFloat32, isTime && column.Scale > f.digits:
		return true, "set types=complete"
	case f.conversion == decimalToFloat:
		return true, "set numeric.mapping=none"
	case isTimestamp && column.Scale > max(f.digits, 6):
		return true, "set timestamp.granularity=nanos_string"
	case isTimestamp && column.Scale > f.digits:
		return true, "set timestamp.granularity=micros_long, or types=complete"
	case isTimestamp && r.zone.Shifts():
		// A time that the clocks skip in spring is sent as the one an hour later.
		return true, "set db.timezone to UTC, or another zone without daylight saving"
	}
	return isTimestamp || isTime, ""
}
