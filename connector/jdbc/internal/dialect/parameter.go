package dialect

import "net/url"

// Bound is the type as which a value is passed to a JDBC driver. Ledgers store it, as a part of their keys.
type Bound string

// The types. A time is written in ISO 8601, without a zone.
const (
	BoundInteger   Bound = "bigint"
	BoundDecimal   Bound = "decimal"
	BoundText      Bound = "text"
	BoundNational  Bound = "ntext"
	BoundBytes     Bound = "bytes"
	BoundDate      Bound = "date"
	BoundTimestamp Bound = "timestamp"
	BoundInstant   Bound = "instant"
)

// Parameter writes a value into the SQL of a Foreign database, where it can stand for a literal: {? date '2024-03-01'}.
// The bridge takes it out again, and binds it. It is escaped so that any lexer reads it alike.
func Parameter(as Bound, value string) string {
	return "{? " + string(as) + " '" + url.PathEscape(value) + "'}"
}
