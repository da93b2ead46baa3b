package datepattern

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/javatest"
)

const (
	sample = 1609038245078 // Sunday 27 December 2020, 03:04:05.078
	iso    = "2006-01-02 15:04:05.999"
)

var formatCases = map[string]string{
	"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2020-12-27T03:04:05.078Z", "ss.S ss.SSSSSS ss.sss": "05.78 05.000078 05.005",
	"YYYY-ww W F D u": "2021-01 5 4 362 7", "EEE EEEE, d MMM MMMM yy G": "Sun Sunday, 27 Dec December 20 AD",
	"h 'o''clock' a, k K ''": "3 o'clock AM, 3 3 '", "z zzzz Z": "UTC Coordinated Universal Time +0000", "y年M月": "2020年12月",
	"yyyy-MM-ddTHH": "error", "'open": "error", "XXXX": "error", "n": "error",
}

var parseCases = []struct{ pattern, text, want string }{
	{"dd/MM/yyyy HH:mm", "2/1/2020 3:04 and more", "2020-01-02 03:04:00"}, {"yyyy-MM-dd", "2020-13-45", "2021-02-14 00:00:00"},
	{"yyyyMMddHHmmss", "20200102030405", "2020-01-02 03:04:05"}, {"HH:mm", " 25: -1", "1970-01-02 00:59:00"},
	{"ss.SSS", "01.5", "1970-01-01 00:00:01.005"}, {"ss.SSSSSS", "01.123456", "1970-01-01 00:02:04.456"},
	{"ss.sss", "01.123", "1970-01-01 00:02:03"}, {"yy", "20", "2020-01-01 00:00:00"}, {"yy", "99", "1999-01-01 00:00:00"},
	{"yyyy", "20", "0020-01-01 00:00:00"}, {"YYYY-MM-dd", "2020-06-15", "2019-12-29 00:00:00"}, {"yyyy-DDD", "2020-060", "2020-02-29 00:00:00"},
	{"EEE, d MMM yyyy", "monday, 4 JULY 2001", "2001-07-04 00:00:00"}, {"h:mm a", "12:30 am", "1970-01-01 00:30:00"},
	{"yyyy-MM F E", "2020-03 -1 Tue", "2020-03-31 00:00:00"}, {"ddMMMyyyy", "1Feb2020", "2020-02-01 00:00:00"},
	{"yyyy HHXXX", "2020 03+05:30", "2019-12-31 21:30:00"}, {"yyyy HHX", "2020 03-0130", "2020-01-01 04:00:00"},
	{"yyyy HH Z", "2020 03 -0130", "2020-01-01 04:30:00"}, {"yyyy HH z", "2020 03 GMT+1:00", "2020-01-01 02:00:00"},
	{"yyyy HH z", "2020 03 PDT", "2020-01-01 10:00:00"}, {"yyyy HH z", "2020 03 CET", "2020-01-01 02:00:00"},
	{"yyyy-MM-dd", "2020/01/02", "error"}, {"yyyy-MM-dd HH", "2020-01-02", "error"}, {"yyyy", "", "error"}, {"MMM", "13", "error"},
	{"HHZ", "03Z", "error"}, {"HHXXX", "03+0100", "error"}, {"HHZ", "03+01:00", "error"}, {"HHX", "03+24", "error"}, {"yyyyMMdd", "20201", "error"},
}

func format(pattern string, millis int64) string {
	p, err := Compile(pattern)
	if err != nil {
		return "error"
	}
	return string(p.Append(nil, millis))
}

func parse(pattern, text string) string {
	if p, err := Compile(pattern); err == nil {
		if millis, err := p.Parse([]byte(text)); err == nil {
			return strconv.FormatInt(millis, 10)
		}
	}
	return "error"
}

func TestLettersFormatAsInJava(t *testing.T) {
	for pattern, want := range formatCases {
		if got := format(pattern, sample); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}

func TestParsingIsLenient(t *testing.T) {
	for _, c := range parseCases {
		got := parse(c.pattern, c.text)
		if millis, err := strconv.ParseInt(got, 10, 64); err == nil {
			got = time.UnixMilli(millis).UTC().Format(iso)
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTwoDigitYearsLieInTheHundredFromTheCenturysStart(t *testing.T) {
	p, _ := Compile("yy-MM")
	p.century = time.Date(1946, 6, 15, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]int{"45-12": 2045, "46-06": 2046, "46-07": 1946, "47-01": 1947} {
		if millis, err := p.Parse([]byte(text)); err != nil || time.UnixMilli(millis).UTC().Year() != want {
			t.Errorf("%s: got %v, %v", text, time.UnixMilli(millis).UTC(), err)
		}
	}
}

func TestNumbersTooLargeAreRefused(t *testing.T) {
	for _, text := range []string{"2000000000", "99999999999999999999999"} {
		if got := parse("yyyy", text); got != "error" {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestResultsEqualTheJVMs(t *testing.T) {
	var questions, ours []string
	askFormat := func(pattern string, millis int64) {
		questions, ours = append(questions, fmt.Sprintf("format|%s|%d", pattern, millis)), append(ours, format(pattern, millis))
	}
	askParse := func(pattern, text string) {
		questions, ours = append(questions, "parse|"+pattern+"|"+text), append(ours, parse(pattern, text))
	}
	for pattern := range formatCases {
		askFormat(pattern, sample)
	}
	for _, c := range parseCases {
		askParse(c.pattern, c.text)
	}
	random := rand.New(rand.NewPCG(7, 8))
	for range 3000 {
		var pattern string
		for _, i := range random.Perm(len(letters))[:1+random.IntN(7)] {
			pattern += strings.Repeat(letters[i:i+1], 1+random.IntN(4)) + []string{"-", " ", ":", "'T'"}[random.IntN(4)]
		}
		millis := random.Int64N(6e12) - 2e12
		askFormat(pattern, millis)
		askParse(pattern, format(pattern, millis))
		askFormat("yyyy-MM-dd G EEE", random.Int64N(4e14)-1e14)
		askParse("yyyyMMddHHmmssSSS", strconv.FormatUint(random.Uint64()>>random.IntN(20), 10))
	}
	for i, want := range javatest.Run(t, "testdata/Dates.java", questions) {
		if ours[i] != want {
			t.Errorf("%s: got %s, want %s", questions[i], ours[i], want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for pattern, text := range formatCases {
		f.Add(pattern, text)
	}
	for _, c := range parseCases {
		f.Add(c.pattern, c.text)
	}
	full, _ := Compile("G yyyy-MM-dd HH:mm:ss.SSS")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if err != nil {
			return
		}
		millis, err := p.Parse([]byte(text))
		if err != nil {
			return
		}
		p.Append(nil, millis)
		if again, err := full.Parse(full.Append(nil, millis)); err != nil || again != millis {
			t.Errorf("%d was written and read back as %d, %v", millis, again, err)
		}
	})
}
