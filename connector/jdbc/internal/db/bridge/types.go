package bridge

import (
	"math"
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// The constants of java.sql.Types, and some that vendors add.
const (
	typeBit, typeBoolean                               = -7, 16
	typeTinyInt, typeSmallInt, typeInteger, typeBigInt = -6, 5, 4, -5
	typeReal, typeFloat, typeDouble                    = 7, 6, 8
	typeNumeric, typeDecimal                           = 2, 3
	typeChar, typeVarchar, typeLongVarchar             = 1, 12, -1
	typeNChar, typeNVarchar, typeLongNVarchar          = -15, -9, -16
	typeClob, typeNClob, typeXML, typeDatalink         = 2005, 2011, 2009, 70
	typeBinary, typeVarbinary, typeLongVarbinary       = -2, -3, -4
	typeBlob                                           = 2004
	typeDate, typeTime, typeTimestamp                  = 91, 92, 93
	typeZonedTimestamp                                 = 2014
	typeJavaObject, typeStruct, typeArray, typeRef     = 2000, 2002, 2003, 2006
	typeDateTimeOffset                                 = -155
	typeOracleZoned, typeOracleLocal                   = -101, -102
	typeOracleFloat, typeOracleDouble                  = 100, 101
)

// unsetScale is Oracle's for a NUMBER that has none, and widestScale what Java sends in its place.
const unsetScale, widestScale = -127, 127

// plan is what a column of a result becomes, and how it is read.
type plan struct {
	dialect.Column
	getter jvm.Getter
	// zoned is set if its times are instants.
	zoned bool

	// from is what the driver has said, and complete is types=complete.
	from     jvm.Column
	complete bool
}

// planColumn applies Java's generic mapping, and then the profile's.
func (p profile) planColumn(from jvm.Column, complete bool) plan {
	c := plan{Column: dialect.Column{Name: from.Label, TypeName: from.TypeName, Optional: !from.NotNull}, from: from, complete: complete}
	switch from.Type {
	case typeBoolean:
		c.as(dialect.Boolean, jvm.GetBoolean, "")
	case typeBit, typeTinyInt, typeSmallInt, typeInteger, typeBigInt:
		c.asInteger()
	case typeReal:
		c.as(dialect.Float32, jvm.GetFloat, "")
	case typeFloat, typeDouble:
		c.as(dialect.Float64, jvm.GetDouble, "")
	case typeNumeric, typeDecimal:
		c.asDecimal()
	case typeChar, typeVarchar:
		c.as(dialect.Text, jvm.GetString, dialect.BoundText)
	case typeNChar, typeNVarchar:
		c.as(dialect.Text, jvm.GetString, dialect.BoundNational)
	case typeLongVarchar, typeLongNVarchar, typeDatalink:
		c.as(dialect.Text, jvm.GetLongString, "")
	case typeClob:
		c.as(dialect.Text, jvm.GetClob, "")
	case typeNClob:
		c.as(dialect.Text, jvm.GetNClob, "")
	case typeXML:
		c.as(dialect.Text, jvm.GetXML, "")
	case typeBinary, typeVarbinary:
		c.as(dialect.Bytes, jvm.GetBytes, dialect.BoundBytes)
	case typeLongVarbinary:
		c.as(dialect.Bytes, jvm.GetLongBytes, "")
	case typeBlob:
		c.as(dialect.Bytes, jvm.GetBlob, "")
	case typeDate:
		c.as(dialect.Date, jvm.GetDate, dialect.BoundDate)
	case typeTime:
		c.asTime(p.digits(from))
		c.zoned = isZoned(from)
	case typeTimestamp:
		c.asTimestamp(p.digits(from))
		if isZoned(from) {
			c.asInstant(c.Scale)
		}
	default:
		c.asUnknown(p)
	}
	if p.retype != nil {
		p.retype(&c)
	}
	return c
}

func (c *plan) as(kind dialect.Kind, getter jvm.Getter, bound dialect.Bound) {
	c.Kind, c.getter, c.Bound = kind, getter, bound
	c.Precision, c.Scale = 0, 0
}

func (c *plan) asInteger() {
	kind, wider := dialect.Int64, dialect.Int64
	switch c.from.Type {
	case typeBit, typeTinyInt:
		kind, wider = dialect.Int8, dialect.Int16
	case typeSmallInt:
		kind, wider = dialect.Int16, dialect.Int32
	case typeInteger:
		kind = dialect.Int32
	}
	switch isBit := c.from.Type == typeBit; {
	case c.complete && isBit && c.from.Precision > 7:
		c.as(dialect.Int64, jvm.GetLong, "")
	case isBit && strings.HasPrefix(strings.ToLower(c.TypeName), "bool"): // Its driver may give no number for it.
		c.as(kind, jvm.GetBoolean, "")
	case isBit:
		c.as(kind, jvm.GetLong, "")
	case c.complete && kind == dialect.Int64 && c.from.Unsigned:
		c.as(dialect.Decimal, jvm.GetDecimal, dialect.BoundDecimal)
		c.Precision = 20
	case c.from.Unsigned:
		c.as(wider, jvm.GetLong, dialect.BoundInteger)
	default:
		c.as(kind, jvm.GetLong, dialect.BoundInteger)
	}
}

func (c *plan) asDecimal() {
	from := c.from
	// Some drivers give the greatest scale that they can.
	floats := from.Precision <= 0 || from.Scale == unsetScale || from.Scale >= math.MaxInt16 || strings.EqualFold(from.TypeName, "DECFLOAT")
	if floats && c.complete {
		c.as(dialect.Text, jvm.GetDecimal, dialect.BoundDecimal)
		return
	}
	c.as(dialect.Decimal, jvm.GetDecimal, dialect.BoundDecimal)
	c.Precision, c.Scale = from.Precision, from.Scale
	if from.Scale == unsetScale {
		c.Scale = widestScale // No numeric.mapping applies to it.
	} else if from.Type == typeNumeric {
		c.Kind = dialect.Numeric
	}
}

func (c *plan) asTime(digits int) {
	c.as(dialect.Time, jvm.GetTime, "")
	if c.Scale = digits; digits > 3 {
		c.getter = jvm.GetFineTime
	}
}

// nanoDigits is as much of a second's fraction as JDBC carries.
const nanoDigits = 9

func (c *plan) asTimestamp(digits int) {
	c.as(dialect.Timestamp, jvm.GetTimestamp, dialect.BoundTimestamp)
	c.Scale = digits
}

func (c *plan) asInstant(digits int) {
	c.asTimestamp(digits)
	c.Bound, c.zoned = dialect.BoundInstant, true
}

// asUnknown is for the types that Java leaves out.
func (c *plan) asUnknown(p profile) {
	kind := c.from.Type
	isComposite := kind == typeStruct || kind == typeArray || kind == typeRef || kind == typeJavaObject
	switch {
	case kind == typeJavaObject && p.serialises, isComposite && !c.complete:
		// The first would be deserialised, and the text of the others may be only an address in memory.
		c.as(dialect.Omitted, jvm.GetNothing, "")
	case !c.complete:
		c.as(dialect.Omitted, jvm.GetString, "")
	case isZoned(c.from):
		c.asInstant(p.digits(c.from))
	default:
		c.as(dialect.Text, jvm.GetString, "")
	}
}

func isZoned(c jvm.Column) bool {
	switch c.Type {
	case typeZonedTimestamp, typeDateTimeOffset, typeOracleZoned, typeOracleLocal:
		return true
	}
	return (c.Type == typeTimestamp || c.Type == typeTime) && zonedName.MatchString(c.TypeName)
}

// zonedName matches the types that some drivers report as a plain time or timestamp, though they hold instants.
var zonedName = regexp.MustCompile(`(?i)^time(stamp)?_?l?tz\b|with (local )?time ?zone`)
