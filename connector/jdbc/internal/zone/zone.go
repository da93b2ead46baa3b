// Package zone converts between wall times and instants as the Java connector does. Both count
// microseconds since 1970.
package zone

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

const (
	second = int64(time.Second / time.Microsecond)
	day    = 86400 * second
	// Java's time zones begin in 1900. Before that it applies today's standard offset.
	year1900 = -2208988800 * second
)

var offsetID = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d))?(?::?(\d\d))?$`)

// Load returns the location of a Java zone id: an IANA name, an offset, or a three-letter id.
func Load(id string) (*time.Location, error) {
	if long, ok := map[string]string{
		"Z": "UTC", "UT": "UTC", "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
		"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
		"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
		"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
		"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix",
		"PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
		"EST": "-05:00", "MST": "-07:00", "HST": "-10:00",
	}[id]; ok {
		id = long
	}
	if m := offsetID.FindStringSubmatch(id); m != nil {
		var n [3]int
		for i := range n {
			n[i], _ = strconv.Atoi(m[i+2]) // An absent part is 0.
		}
		seconds := n[0]*3600 + n[1]*60 + n[2]
		if seconds > 18*3600 || n[1] > 59 || n[2] > 59 {
			return nil, errors.New("the offset is out of range")
		}
		if m[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(id, seconds), nil
	}
	location, err := time.LoadLocation(id)
	if err != nil || id == "Local" {
		return nil, errors.New("unknown time zone; use a name such as Europe/Berlin, or an offset such as +02:00")
	}
	return location, nil
}

// Zone converts in one location. It remembers the last offset, so one goroutine uses it at a time.
type Zone struct {
	location *time.Location
	// Wall times from:to all have this offset, and none is near a change.
	from, to, offset int64
}

// New returns a Zone.
func New(location *time.Location) *Zone { return &Zone{location: location} }

// Shifts reports whether the zone's clocks have ever been changed.
func (z *Zone) Shifts() bool {
	start, end := time.Now().In(z.location).ZoneBounds()
	return !start.IsZero() || !end.IsZero()
}

func (z *Zone) offsetAt(instant int64) int64 {
	if instant < year1900 {
		winter := func(month time.Month) int64 {
			return z.offsetAt(time.Date(2025, month, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
		}
		return min(winter(time.January), winter(time.July))
	}
	_, offset := time.UnixMicro(instant).In(z.location).Zone()
	return int64(offset) * second
}

// Wall returns the wall time of an instant.
func (z *Zone) Wall(instant int64) int64 { return instant + z.offsetAt(instant) }

// Instant returns the instant of a wall time. A repeated wall time is the later of its two instants,
// and a skipped one moves forward.
func (z *Zone) Instant(wall int64) int64 {
	if z.location == time.UTC {
		return wall
	}
	if z.from <= wall && wall < z.to {
		return wall - z.offset
	}
	before, after := z.offsetAt(wall-2*day), z.offsetAt(wall+2*day)
	if before == after {
		z.from, z.to, z.offset = wall-day, wall+day, before
	} else if z.offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - before
}

// unrepeated returns wall or, if the clocks show that time twice, the last moment before the hour
// that they repeat.
func (z *Zone) unrepeated(wall int64) int64 {
	before, after := z.offsetAt(wall-2*day), z.offsetAt(wall+2*day)
	if before <= after || z.offsetAt(wall-before) != before || z.offsetAt(wall-after) != after {
		return wall
	}
	change, _ := time.UnixMicro(wall - after).In(z.location).ZoneBounds()
	return change.UnixMicro() + after - 1
}

// Earlier returns a wall time such that every moment that the clocks showed it, or anything lower,
// was at least d before they showed wall.
func (z *Zone) Earlier(wall int64, d time.Duration) int64 {
	return min(wall, z.unrepeated(z.Wall(z.Instant(z.unrepeated(wall))-d.Microseconds())))
}
