package civil

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestDaysAgreeWithTheStandardLibrary(t *testing.T) {
	for _, year := range []int{0, 1, 4, 100, 400, 1582, 1900, 1969, 1970, 2000, 2024, 2100, 9999} {
		for month := range 14 {
			for day := range 33 {
				date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
				exists := int(date.Month()) == month && date.Day() == day
				if got, ok := Days(int64(year), int64(month), int64(day)); ok != exists || (ok && got*Day != date.UnixMicro()) {
					t.Fatalf("%d-%d-%d is day %d, %t", year, month, day, got, ok)
				}
			}
		}
	}
}

func TestFormattedTimesAreReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		tick := Tick(random.IntN(7))
		at := FloorDiv(Year0000+random.Int64N(Year9999-Year0000), tick) * tick
		text := Format(at)
		days, rest, okDate := CutDate([]byte(text))
		clock, rest, okClock := CutClock(rest[1:])
		if want := time.UnixMicro(at).UTC().Format("2006-01-02 15:04:05.999999"); text != want || !okDate || !okClock || len(rest) > 0 || days*Day+clock != at {
			t.Fatalf("%s is written %s and read as %d + %d", want, text, days, clock)
		}
	}
}

func TestImpossibleClocksAreRefused(t *testing.T) {
	for _, text := range []string{"", "1:00", "24:00:01", "10:60", "10:00:60", "-1:00:00", "838:59:59", "1x:00"} {
		if micros, _, ok := CutClock([]byte(text)); ok {
			t.Errorf("%q is read as %d", text, micros)
		}
	}
}
