package datepattern

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"
)

// Parse returns the epoch milliseconds that text stands for. Like Java it is lenient: a field out
// of range carries over, a field left out is that of 1970-01-01, and trailing text is ignored.
// The error gives a position and does not repeat the text.
func (p *Pattern) Parse(text []byte) (int64, error) {
	var f fields
	rest := text
	for i, part := range p.parts {
		var after []byte
		var ok bool
		switch {
		case part.letter == 0:
			if ok = len(rest) > 0 && rest[0] == part.text[0]; ok {
				after = rest[1:]
			}
		case part.numeric():
			after, ok = p.readNumber(&f, part, rest, i+1 < len(p.parts) && p.parts[i+1].numeric())
		default:
			after, ok = f.readName(part, bytes.TrimLeft(rest, " \t"))
		}
		if !ok {
			return 0, fmt.Errorf("expected %s at position %d", part.describe(), len(text)-len(rest)+1)
		}
		rest = after
	}
	t := f.resolve()
	if f.centuryInDoubt && t.Before(p.century) {
		f.value[year] += 100
		f.value[weekYear] += 100
		t = f.resolve()
	}
	if seconds := t.Unix(); max(seconds, -seconds) >= math.MaxInt64/1000 {
		return 0, fmt.Errorf("the year %d is out of range", t.Year())
	}
	return t.UnixMilli(), nil
}

func (p part) describe() string {
	switch p.letter {
	case 0:
		return fmt.Sprintf("%q", p.text)
	case 'z', 'Z':
		return "a zone offset such as +0100, or UTC, GMT or a North American or European abbreviation"
	}
	return "the field " + strings.Repeat(string(p.letter), p.count)
}

// readNumber reads a numeric field. One that abuts the next has exactly the pattern's width.
func (p *Pattern) readNumber(f *fields, part part, text []byte, abuts bool) (rest []byte, ok bool) {
	window := text
	if abuts {
		if len(text) < part.count {
			return nil, false
		}
		window = text[:part.count]
	}
	digits, negative := bytes.CutPrefix(bytes.TrimLeft(window, " \t"), []byte("-"))
	n, size := leadingNumber(digits, len(digits))
	if size == 0 || n > math.MaxInt32 {
		return nil, false
	}
	switch {
	case negative:
		n = -n
	case part.letter|0x20 == 'y' && part.count <= 2 && size == 2:
		first := p.century.Year()
		n = first + (n-first%100+100)%100
		f.centuryInDoubt = n == first
	}
	f.setNumber(part.letter, n)
	return text[len(window)-len(digits)+size:], true
}

// leadingNumber reads at most limit digits. Too large a number reads as just beyond 32 bits.
func leadingNumber(text []byte, limit int) (n, size int) {
	for ; size < min(limit, len(text)) && text[size]-'0' <= 9; size++ {
		n = min(n*10+int(text[size]-'0'), math.MaxInt32+1)
	}
	return n, size
}

func (f *fields) readName(part part, text []byte) (rest []byte, ok bool) {
	switch part.letter {
	case 'G':
		return f.readChoice(era, text, 2, func(i int) string { return choose(i == 0, "BC", "AD") })
	case 'a':
		return f.readChoice(afternoon, text, 2, func(i int) string { return choose(i == 0, "AM", "PM") })
	case 'E':
		return f.readChoice(weekday, text, 7, func(i int) string { return time.Weekday(i).String() })
	case 'M', 'L':
		return f.readChoice(month, text, 12, func(i int) string { return time.Month(i + 1).String() })
	case 'X':
		if rest, ok = bytes.CutPrefix(text, []byte("Z")); ok {
			f.set(offset, 0)
			return rest, true
		}
		return f.readOffset(text, [...]string{"hh", "hhmm", "hh:mm"}[part.count-1])
	}
	return f.readZone(text)
}

// readChoice reads one of count names, in full or by its first three letters.
func (f *fields) readChoice(into field, text []byte, count int, name func(int) string) (rest []byte, ok bool) {
	for i := range count {
		full := name(i)
		if rest, ok = cutFold(text, full); !ok {
			rest, ok = cutFold(text, full[:min(3, len(full))])
		}
		if ok {
			f.set(into, i)
			return rest, true
		}
	}
	return nil, false
}

func cutFold(text []byte, prefix string) (rest []byte, ok bool) {
	if len(text) < len(prefix) || !bytes.EqualFold(text[:len(prefix)], []byte(prefix)) {
		return nil, false
	}
	return text[len(prefix):], true
}

func hasSign(text []byte) bool { return len(text) > 0 && (text[0] == '+' || text[0] == '-') }

func (f *fields) readZone(text []byte) (rest []byte, ok bool) {
	if hasSign(text) {
		return f.readOffset(text, "hhmm")
	}
	if rest, ok = cutFold(text, "GMT"); ok && hasSign(rest) {
		if len(rest) > 2 && rest[2] == ':' {
			return f.readOffset(rest, "h:mm")
		}
		return f.readOffset(rest, "hh:mm")
	}
	for _, zone := range [...]struct {
		name  string
		hours int
	}{
		{"UTC", 0}, {"GMT", 0}, {"Coordinated Universal Time", 0}, {"Greenwich Mean Time", 0},
		{"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
		{"WET", 0}, {"WEST", 1}, {"CET", 1}, {"CEST", 2}, {"EET", 2}, {"EEST", 3},
	} {
		if rest, ok = cutFold(text, zone.name); ok {
			f.set(offset, zone.hours*60)
			return rest, true
		}
	}
	return nil, false
}

// readOffset reads a sign and then digits in the given shape.
func (f *fields) readOffset(text []byte, shape string) (rest []byte, ok bool) {
	if !hasSign(text) || len(text) <= len(shape) {
		return nil, false
	}
	var hours, minutes int
	for i, c := range text[1 : 1+len(shape)] {
		switch {
		case shape[i] == 'h' && c-'0' <= 9:
			hours = hours*10 + int(c-'0')
		case shape[i] == 'm' && c-'0' <= 9:
			minutes = minutes*10 + int(c-'0')
		case shape[i] != ':' || c != ':':
			return nil, false
		}
	}
	if f.set(offset, hours*60+minutes); text[0] == '-' {
		f.value[offset] *= -1
	}
	return text[1+len(shape):], hours < 24 && minutes < 60
}
