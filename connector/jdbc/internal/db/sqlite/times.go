package sqlite

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// times reads the forms in which SQLite's users store a time.
type times struct {
	// unit is the microseconds in one step of a number since 1970.
	unit int64
	zone *time.Location
}

// moment is a stored time.
type moment struct {
	micros int64
	// instant is set for a number since 1970 and for text with a zone. The rest is wall time.
	instant bool
}

func (m moment) state() dialect.State {
	if m.instant {
		return dialect.Instant
	}
	return dialect.Value
}

// Julian day numbers.
const (
	julian1900, julian1970, julian2100, julian9999 = 2415021, 2440587.5, 2488070, 5373484.5
)

// isJulian tells a Julian day at noon, which SQLite stores as an integer, from a number since 1970.
// The second reading would lie in January 1970.
func isJulian(n int64) bool { return julian1900 <= n && n <= julian2100 }

func (t times) fromInteger(n int64) (moment, bool) {
	if isJulian(n) {
		return t.fromReal(float64(n))
	}
	return moment{n * t.unit, true}, n <= math.MaxInt64/t.unit && n >= math.MinInt64/t.unit
}

func (t times) fromReal(f float64) (moment, bool) {
	if 0 <= f && f < julian9999 {
		// A Julian day is exact only to some 40 microseconds, and SQLite rounds it to milliseconds.
		return moment{micros: int64(math.Round((f-julian1970)*(civil.Day/1000))) * 1000}, true
	}
	micros := math.Round(f * float64(t.unit))
	return moment{int64(micros), true}, math.Abs(micros) < 1<<62
}

// fromText reads a date, then perhaps a clock, then perhaps a zone. It returns the zone as written.
func fromText(text []byte) (m moment, zone []byte, ok bool) {
	days, rest, ok := civil.CutDate(text)
	if m.micros = days * civil.Day; !ok || len(rest) == 0 {
		return m, nil, ok
	}
	clock, zone, ok := civil.CutClock(rest[1:])
	if m.micros += clock; !ok || (rest[0] != ' ' && rest[0] != 'T') {
		return m, nil, false
	}
	if trimmed := bytes.Trim(zone, " "); len(trimmed) > 0 {
		var offset int64
		offset, ok = zoneOffset(trimmed)
		m = moment{m.micros - offset, true}
	}
	return m, zone, ok
}

// zoneOffset reads Z, +HH, +HHMM or +HH:MM.
func zoneOffset(zone []byte) (int64, bool) {
	if len(zone) < 3 {
		return 0, len(zone) == 1 && zone[0]|0x20 == 'z'
	}
	tail := bytes.TrimPrefix(zone[3:], []byte(":"))
	hours, minutes := civil.Digits(zone[1:3]), civil.Digits(tail)
	offset := hours*civil.Hour + minutes*civil.Minute
	if zone[0] == '-' {
		offset = -offset
	}
	return offset, (zone[0] == '+' || zone[0] == '-') && (len(zone) == 3 || len(tail) == 2) &&
		0 <= hours && hours <= 18 && 0 <= minutes && minutes < 60
}

// instant applies db.timezone to a wall time. As in Java, a repeated time is the later one, and a
// skipped one moves forward.
func (t times) instant(m moment) int64 {
	if m.instant {
		return m.micros
	}
	offsetAt := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(t.zone).Zone()
		return int64(seconds) * civil.Second
	}
	if after := offsetAt(m.micros + civil.Day); offsetAt(m.micros-after) == after {
		return m.micros - after
	}
	return m.micros - offsetAt(m.micros-civil.Day)
}

// A stored value is text as it is, or one of these tags and 64 bits. No time's text begins with one.
const (
	integerTag = iota + 1
	realTag
)

func appendStored(dst []byte, value driver.Value) []byte {
	switch v := value.(type) {
	case int64:
		return binary.LittleEndian.AppendUint64(append(dst, integerTag), uint64(v))
	case float64:
		return binary.LittleEndian.AppendUint64(append(dst, realTag), math.Float64bits(v))
	case string:
		if v != "" && v[0] > realTag {
			return append(dst, v...)
		}
	}
	return dst
}

func cutTag(stored []byte) (tag byte, bits uint64) {
	if len(stored) != 9 {
		return 0, 0
	}
	return stored[0], binary.LittleEndian.Uint64(stored[1:])
}

func (t times) readStored(stored []byte) (moment, bool) {
	switch tag, bits := cutTag(stored); tag {
	case integerTag:
		return t.fromInteger(int64(bits))
	case realTag:
		return t.fromReal(math.Float64frombits(bits))
	}
	m, _, ok := fromText(stored)
	return m, ok
}

func storedLiteral(cell dialect.Cell) (string, bool) {
	switch tag, bits := cutTag(cell.B); tag {
	case integerTag:
		return strconv.FormatInt(int64(bits), 10), true
	case realTag:
		return strconv.FormatFloat(math.Float64frombits(bits), 'e', -1, 64), true
	}
	return "'" + strings.ReplaceAll(string(cell.B), "'", "''") + "'", len(cell.B) > 0
}
