// Package civil reads and writes dates and times of the proleptic Gregorian calendar as counts of
// days and microseconds since 1970.
package civil

import (
	"fmt"
	"strings"
	"time"
)

// Lengths of time in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// The first and last microsecond of the years that have four digits.
const (
	Year0000 = -719528 * Day
	Year9999 = 2932897*Day - 1
)

// FloorDiv divides, rounding towards minus infinity. d must be positive.
func FloorDiv(n, d int64) int64 {
	if n%d < 0 {
		return n/d - 1
	}
	return n / d
}

// Tick returns the microseconds between two values that have so many digits of a second's fraction.
func Tick(digits int) int64 {
	return [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[max(0, min(digits, 6))]
}

// Days returns the day number of a date in a year from 0 on, or false if there is no such date.
func Days(year, month, day int64) (int64, bool) {
	if year < 0 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	before := [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}
	start, end := before[month-1], before[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if month > 2 {
			start++
		}
		if month >= 2 {
			end++
		}
	}
	leapDays := (year+3)/4 - (year+99)/100 + (year+399)/400
	return Year0000/Day + year*365 + leapDays + start + day - 1, day <= end-start
}

// Digits reads a run of decimal digits. It returns -1 if there is any other character.
func Digits(text []byte) int64 {
	var n int64
	for _, c := range text {
		if c -= '0'; c > 9 {
			return -1
		}
		n = n*10 + int64(c)
	}
	return n
}

// CutDate reads YYYY-MM-DD from the start of text.
func CutDate(text []byte) (days int64, rest []byte, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return 0, nil, false
	}
	days, ok = Days(Digits(text[:4]), Digits(text[5:7]), Digits(text[8:10]))
	return days, text[10:], ok
}

// CutClock reads HH:MM, HH:MM:SS or HH:MM:SS.F from the start of text. The fraction may have any
// length, and is cut to microseconds. The latest time is 24:00:00.
func CutClock(text []byte) (micros int64, rest []byte, ok bool) {
	if len(text) < 5 || text[2] != ':' {
		return 0, nil, false
	}
	hours, minutes, rest := Digits(text[:2]), Digits(text[3:5]), text[5:]
	var seconds int64
	if len(rest) >= 3 && rest[0] == ':' {
		seconds, rest = Digits(rest[1:3]), rest[3:]
		if len(rest) > 1 && rest[0] == '.' {
			end := 1
			for end < len(rest) && rest[end]-'0' <= 9 {
				end++
			}
			kept := min(end-1, 6)
			micros, rest = Digits(rest[1:1+kept])*Tick(kept), rest[end:]
		}
	}
	micros += hours*Hour + minutes*Minute + seconds*Second
	return micros, rest, min(hours, minutes, seconds) >= 0 && max(minutes, seconds) < 60 && micros <= Day
}

// FormatDate writes YYYY-MM-DD, for a year from 0 on.
func FormatDate(days int64) string {
	return time.Unix(days*(Day/Second), 0).UTC().Format(time.DateOnly)
}

// FormatClock writes HH:MM:SS and as much of the fraction as is not zero.
func FormatClock(micros int64) string {
	text := fmt.Sprintf("%02d:%02d:%02d.%06d", micros/Hour, micros/Minute%60, micros/Second%60, micros%Second)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// Format writes a date and a clock with a space between them.
func Format(micros int64) string {
	days := FloorDiv(micros, Day)
	return FormatDate(days) + " " + FormatClock(micros-days*Day)
}
