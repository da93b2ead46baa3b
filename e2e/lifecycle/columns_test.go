package lifecycle

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// columnType is a type that the tests can declare, fill and read.
type columnType string

const (
	smallint  columnType = "smallint"
	integer   columnType = "int"
	bigint    columnType = "bigint"
	decimal   columnType = "decimal"
	finer     columnType = "finer decimal"
	double    columnType = "double"
	boolean   columnType = "boolean"
	varchar   columnType = "varchar"
	digits    columnType = "varchar of digits"
	longText  columnType = "text"
	document  columnType = "json"
	uuid      columnType = "uuid"
	binary    columnType = "binary"
	date      columnType = "date"
	timestamp columnType = "timestamp"
	// closeTimes is a timestamp whose values are less than a millisecond apart.
	closeTimes columnType = "timestamp 100 µs apart"
	// secretText is a key whose values can be recognised wherever they turn up.
	secretText columnType = "varchar to be kept out"
	// wide can hold a value, tooWide, that no record can.
	wide columnType = "wide"
)

func tooWide(e engine) string { return spelling{"18446744073709551615", "'NaN'", "1e300"}.on(e) }

func (c columnType) declaration(e engine) string {
	return map[columnType]spelling{
		smallint:   everywhere("SMALLINT"),
		integer:    everywhere("INT"),
		bigint:     everywhere("BIGINT"),
		decimal:    everywhere("DECIMAL(10,2)"),
		finer:      everywhere("DECIMAL(14,4)"),
		double:     everywhere("DOUBLE PRECISION"),
		boolean:    everywhere("BOOLEAN"),
		varchar:    everywhere("VARCHAR(40)"),
		digits:     everywhere("VARCHAR(40)"),
		secretText: everywhere("VARCHAR(40)"),
		longText:   {"MEDIUMTEXT", "text", "TEXT"},
		document:   {"JSON", "jsonb", "TEXT"},
		uuid:       {"CHAR(36)", "uuid", "TEXT"},
		binary:     {"VARBINARY(16)", "bytea", "BLOB"},
		date:       everywhere("DATE"),
		timestamp:  {"DATETIME(6)", "timestamp(6)", "TIMESTAMP"},
		closeTimes: {"DATETIME(6)", "timestamp(6)", "TIMESTAMP"},
		wide:       {"BIGINT UNSIGNED", "numeric(5,1)", "REAL"},
	}[c].on(e)
}

const sqlTime = "2006-01-02 15:04:05.000000"

// literal returns the type's value number i as SQL. All but booleans differ for each i below 10,000.
func (c columnType) literal(e engine, i int) string {
	origin := time.Date(2021, 3, 4, 5, 6, 7, 0, time.UTC)
	switch c {
	case smallint, integer, bigint:
		return strconv.Itoa(3*i - 10)
	case digits:
		return fmt.Sprintf("'%d'", 3*i-10)
	case decimal, finer, double:
		return fmt.Sprintf("%.2f", float64(i-10)*1.25)
	case boolean:
		return strconv.FormatBool(i%2 == 0)
	case varchar, longText:
		return fmt.Sprintf("'%c''é %d'", 'a'+i%7, i)
	case secretText:
		return fmt.Sprintf("'%s key %d'", secretMark, i)
	case document:
		return fmt.Sprintf(`'{"i": %d}'`, i)
	case uuid:
		return fmt.Sprintf("'%08x-e89b-12d3-a456-426614174000'", uint32(i)*2654435761)
	case binary:
		return fmt.Sprintf(spelling{"X'%s'", `'\x%s'`, "X'%s'"}.on(e), fmt.Sprintf("00%04xff", i))
	case date:
		return origin.AddDate(0, 0, i).Format("'2006-01-02'")
	case timestamp:
		return quoteTime(origin.Add(time.Duration(i)*time.Millisecond + time.Duration(i%3)*321*time.Microsecond))
	case closeTimes:
		return quoteTime(origin.Add(time.Duration(i) * 100 * time.Microsecond))
	}
	return "NULL"
}

func quoteTime(at time.Time) string { return "'" + at.UTC().Format(sqlTime) + "'" }

func (c columnType) isTime() bool { return c == timestamp || c == closeTimes }

// text turns what database/sql has read into what harness.Fields has for it. Times are in microseconds.
func (c columnType) text(read string) (string, error) {
	switch c {
	case decimal, finer, double, wide:
		if number, ok := new(big.Rat).SetString(read); ok {
			return harness.DecimalText(number), nil
		}
	case binary:
		return base64.StdEncoding.EncodeToString([]byte(read)), nil
	case date:
		day, err := time.Parse(time.DateOnly, read[:len(time.DateOnly)])
		return strconv.FormatInt(day.Unix()/86400, 10), err
	case timestamp, closeTimes:
		at, err := time.Parse(time.DateTime, strings.TrimSuffix(strings.Replace(read, "T", " ", 1), "Z"))
		return strconv.FormatInt(at.UnixMicro(), 10), err
	}
	return read, nil
}

// microsDigits is the length of the tests' times in epoch microseconds. In milliseconds they are shorter.
const microsDigits = 16

// inMillis returns a time, given in either unit, in milliseconds.
func inMillis(text string) string {
	if len(text) == microsDigits {
		return text[:microsDigits-3]
	}
	return text
}
