// Package datepattern formats and parses times by the patterns of java.text.SimpleDateFormat, in
// UTC and US English.
//
// The calendar is Gregorian throughout, like every date that a source produces. Java switches to
// the Julian calendar before 15 October 1582.
package datepattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const letters = "GyYMLwWDdFEuaHkKhmsSzZX"

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	parts []part
	// century is the start of the hundred years in which a two-digit year lies.
	century time.Time
}

// part is a run of one pattern letter or, if letter is 0, literal text.
type part struct {
	letter byte
	count  int
	text   string
}

func (p part) numeric() bool {
	if p.letter == 'M' || p.letter == 'L' {
		return p.count < 3
	}
	return strings.IndexByte("yYwWDdFuHkKhmsS", p.letter) >= 0
}

// Compile parses a pattern.
func Compile(pattern string) (*Pattern, error) {
	p := &Pattern{century: time.Now().UTC().AddDate(-80, 0, 0)}
	quoted := false
	for rest := pattern; rest != ""; {
		c, size := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			p.parts, size = append(p.parts, part{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			p.parts = append(p.parts, part{text: rest[:1]})
		case strings.IndexByte(letters, c) < 0:
			return nil, fmt.Errorf("%c is not a date pattern letter; write '%c' for the letter itself", c, c)
		default:
			if size = len(rest) - len(strings.TrimLeft(rest, rest[:1])); c == 'X' && size > 3 {
				return nil, errors.New("a zone offset is X, XX or XXX")
			}
			p.parts = append(p.parts, part{letter: c, count: size})
		}
		rest = rest[size:]
	}
	if quoted {
		return nil, errors.New("a quote is not closed; write '' for an apostrophe")
	}
	return p, nil
}

// Append formats a time given in epoch milliseconds.
func (p *Pattern) Append(dst []byte, millis int64) []byte {
	t := time.UnixMilli(millis).UTC()
	for _, part := range p.parts {
		switch {
		case part.letter == 0:
			dst = append(dst, part.text...)
		case !part.numeric():
			dst = append(dst, part.name(t)...)
		case part.letter|0x20 == 'y' && part.count == 2:
			dst = appendPadded(dst, number(part.letter, t)%100, 2)
		default:
			dst = appendPadded(dst, number(part.letter, t), part.count)
		}
	}
	return dst
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var room [20]byte
	digits := strconv.AppendInt(room[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func (p part) name(t time.Time) string {
	switch p.letter {
	case 'G':
		return choose(t.Year() > 0, "AD", "BC")
	case 'a':
		return choose(t.Hour() < 12, "AM", "PM")
	case 'z':
		return choose(p.count < 4, "UTC", "Coordinated Universal Time")
	case 'Z':
		return "+0000"
	case 'X':
		return "Z"
	}
	name := choose(p.letter == 'E', t.Weekday().String(), t.Month().String())
	return choose(p.count < 4, name[:3], name)
}

func choose(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func number(letter byte, t time.Time) int {
	switch letter {
	case 'y':
		return max(t.Year(), 1-t.Year()) // The year 0 is 1 BC.
	case 'M', 'L':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	case 'S':
		return t.Nanosecond() / 1e6
	}
	// A week runs from Sunday, and belongs to the year of its Saturday.
	toSaturday := int(time.Saturday - t.Weekday())
	switch letter {
	case 'Y':
		return t.AddDate(0, 0, toSaturday).Year()
	case 'w':
		return (t.AddDate(0, 0, toSaturday).YearDay() + 6) / 7
	case 'W':
		return (t.Day() + toSaturday + 6) / 7
	case 'F':
		return (t.Day() + 6) / 7
	case 'u':
		return int(t.Weekday()+6)%7 + 1
	}
	return t.YearDay()
}
