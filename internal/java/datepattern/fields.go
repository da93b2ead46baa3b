package datepattern

import "time"

type field int

const (
	era field = iota // 0 is BC.
	year
	weekYear
	month // January is 0.
	weekOfYear
	weekOfMonth
	weekdayInMonth // Such as the 2 of "the second Tuesday".
	dayOfYear
	day
	weekday // Sunday is 0.
	afternoon
	hourOfDay
	hour
	minute
	second
	millisecond
	offset // Minutes east of UTC.
	fieldCount
)

// fields holds what a text said. Where fields contradict each other, the last one read decides.
type fields struct {
	value [fieldCount]int
	// order is 0 for a field that was not read, and higher for one read later.
	order [fieldCount]int
	count int
	// centuryInDoubt marks a two-digit year that is both the first and the last of the hundred.
	centuryInDoubt bool
}

func (f *fields) set(which field, value int) {
	f.count++
	f.value[which], f.order[which] = value, f.count
}

func (f *fields) setNumber(letter byte, n int) {
	switch {
	case letter == 'M' || letter == 'L':
		n--
	case letter == 'u' && n == 7, letter == 'k' && n == 24, letter == 'h' && n == 12:
		n = 0
	}
	f.set([...]field{
		'y': year, 'Y': weekYear, 'M': month, 'L': month, 'w': weekOfYear, 'W': weekOfMonth, 'F': weekdayInMonth,
		'D': dayOfYear, 'd': day, 'u': weekday, 'H': hourOfDay, 'k': hourOfDay, 'K': hour, 'h': hour,
		'm': minute, 's': second, 'S': millisecond,
	}[letter], n)
}

func (f *fields) or(which field, fallback int) int {
	if f.order[which] == 0 {
		return fallback
	}
	return f.value[which]
}

// pair returns the order of two fields that count only together.
func (f *fields) pair(a, b field) int {
	if f.order[a] == 0 || f.order[b] == 0 {
		return 0
	}
	return max(f.order[a], f.order[b])
}

func (f *fields) resolve() time.Time {
	hours := f.value[hour] + 12*f.value[afternoon]
	if f.order[hourOfDay] > f.pair(hour, afternoon) {
		hours = f.value[hourOfDay]
	}
	seconds := (hours*60+f.value[minute]-f.value[offset])*60 + f.value[second]
	return time.Unix(f.date().Unix()+int64(seconds), int64(f.value[millisecond])*1e6).UTC()
}

func (f *fields) date() time.Time {
	y := f.or(year, 1970)
	if f.or(era, 1) == 0 {
		y = 1 - y
	}
	if f.order[weekYear] > f.order[year] {
		// A week year admits only a week and a weekday: YYYY-MM-dd ignores its month and day.
		return f.inWeek(midnight(f.value[weekYear], 0, 1), f.or(weekOfYear, 1))
	}
	m := f.value[month]
	switch f.deciding() {
	case dayOfYear:
		return midnight(y, 0, f.value[dayOfYear])
	case weekOfYear:
		return f.inWeek(midnight(y, 0, 1), f.value[weekOfYear])
	case weekOfMonth:
		return f.inWeek(midnight(y, m, 1), f.value[weekOfMonth])
	case weekdayInMonth:
		n := f.or(weekdayInMonth, 1)
		if n < 0 {
			m, n = m+1, n+1 // Counted back from the end of the month.
		}
		first := midnight(y, m, 1)
		return first.AddDate(0, 0, ((f.value[weekday]-int(first.Weekday()))%7+7)%7+7*(n-1))
	default:
		return midnight(y, m, f.or(day, 1))
	}
}

// deciding returns the field that picks the day: the last read of those that are complete, which
// for a week means that there is a weekday too; failing that, the last week read.
func (f *fields) deciding() field {
	best, latest := day, f.order[day]
	if f.order[dayOfYear] > latest {
		best, latest = dayOfYear, f.order[dayOfYear]
	}
	week := weekdayInMonth
	for _, other := range [...]field{weekOfMonth, weekOfYear} {
		if f.order[other] > f.order[week] {
			week = other
		}
	}
	if f.pair(week, weekday) > latest || (latest == 0 && f.order[week]+f.order[weekday] > 0) {
		return week
	}
	return best
}

// inWeek returns the weekday of the nth week, counting the week that holds first as 1.
func (f *fields) inWeek(first time.Time, n int) time.Time {
	return first.AddDate(0, 0, 7*(n-1)+f.value[weekday]-int(first.Weekday()))
}

func midnight(year, month, day int) time.Time {
	return time.Date(year, time.Month(month+1), day, 0, 0, 0, 0, time.UTC)
}
