package zone

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func load(t *testing.T, id string) *Zone {
	t.Helper()
	location, err := Load(id)
	if err != nil {
		t.Fatal(id, err)
	}
	return New(location)
}

const layout = "2006-01-02 15:04:05.999999"

func micros(t *testing.T, text string) int64 {
	t.Helper()
	at, err := time.Parse(layout, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMicro()
}

func show(micros int64) string { return time.UnixMicro(micros).UTC().Format(layout) }

func TestJavasZoneIDsAreKnown(t *testing.T) {
	july := micros(t, "2024-07-01 00:00:00")
	for id, hours := range map[string]float64{"UTC": 0, "Z": 0, "Europe/Berlin": 2, "+05:30": 5.5, "GMT+2": 2, "UTC-0330": -3.5, "Etc/GMT+2": -2, "EST": -5, "PST": -7} {
		if got := float64(load(t, id).Wall(july)-july) / 3600e6; got != hours {
			t.Errorf("%s: got %v hours, want %v", id, got, hours)
		}
	}
	for _, id := range []string{"Local", "Berlin", "+19:00", "+01:60", "../UTC"} {
		if _, err := Load(id); err == nil {
			t.Errorf("%s was accepted", id)
		}
	}
}

func TestARepeatedTimeIsTheLaterAndASkippedOneMovesForward(t *testing.T) {
	z := load(t, "Europe/Berlin")
	for _, c := range [][2]string{
		{"2024-03-28 12:00:00", "2024-03-28 11:00:00"},
		{"2024-03-31 01:59:59", "2024-03-31 00:59:59"},
		{"2024-03-31 02:30:00", "2024-03-31 01:30:00"},
		{"2024-03-31 03:00:00", "2024-03-31 01:00:00"},
		{"2024-10-27 01:59:59", "2024-10-26 23:59:59"},
		{"2024-10-27 02:00:00", "2024-10-27 01:00:00"},
		{"2024-10-27 02:30:00", "2024-10-27 01:30:00"},
		{"1800-07-01 12:00:00", "1800-07-01 11:00:00"},
	} {
		if got := show(z.Instant(micros(t, c[0]))); got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

// Earlier is compared with its definition, minute by minute around changes of the clocks.
func TestEarlierNeverClaimsATimeThatMayStillCome(t *testing.T) {
	const minute, hour = 60 * second, 3600 * second
	for _, c := range [][2]string{
		{"Europe/Berlin", "2024-03-31 01:00:00"}, {"Europe/Berlin", "2024-10-27 01:00:00"}, {"America/New_York", "2024-11-03 06:00:00"},
		{"Australia/Lord_Howe", "2024-04-06 15:00:00"}, {"Europe/Dublin", "2024-10-27 01:00:00"}, {"UTC", "2024-10-27 01:00:00"},
	} {
		z, change := load(t, c[0]), micros(t, c[1])
		for _, d := range []time.Duration{0, time.Minute, 90 * time.Minute} {
			for now := change - 3*hour; now < change+4*hour; now += 7 * minute {
				got := z.Earlier(z.Wall(now), d)
				for later := now - d.Microseconds() + 1; later < change+6*hour; later += minute {
					if z.Wall(later) <= got {
						t.Fatalf("%s, %v before %s: got %s, but the clocks show %s later", c[0], d, show(now), show(got), show(z.Wall(later)))
					}
				}
				if exact := z.Wall(now - d.Microseconds()); (now < change-hour || now > change+3*hour) && got != exact || got < exact-2*hour {
					t.Fatalf("%s, %v before %s: got %s, want about %s", c[0], d, show(now), show(got), show(exact))
				}
			}
		}
	}
}
