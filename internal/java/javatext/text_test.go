package javatext

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/internal/test/javatest"
)

func TestFloatsHaveJavasSpelling(t *testing.T) {
	for bits, texts := range map[int][]string{
		64: {"0.0", "-0.0", "1.0", "-1.5", "100.0", "0.001", "9.99E-4", "9999999.0", "1.0E7", "1.23456789E7", "0.1", "NaN", "Infinity",
			"-Infinity", "1.9999999999999998E23", "4.9E-324", "1.7976931348623157E308", "2.82879384806159008E17"},
		32: {"0.1", "3.1415927", "1.6777216E7", "1.0E10", "1.4E-45", "3.4028235E38", "1.17549435E-38"},
	} {
		for _, want := range texts {
			f, _ := strconv.ParseFloat(want, bits)
			if got := string(AppendFloat([]byte("="), f, bits)); got != "="+want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestDecimalsHaveJavasSpelling(t *testing.T) {
	for _, c := range []struct {
		unscaled int64
		scale    int
		want     string
	}{{1050, 2, "10.50"}, {-5, 2, "-0.05"}, {0, 0, "0"}, {0, 6, "0.000000"}, {0, 8, "0E-8"}, {1, -3, "1E+3"}, {123, 9, "1.23E-7"}} {
		if got := string(AppendDecimal(nil, decimal.AppendInt(nil, c.unscaled), c.scale)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestJSONStringsAreEscapedAsJacksonDoes(t *testing.T) {
	const want = `"a\"\\\b\t\n\u000B\f\r\u001F<&/é` + "\u2028\uFFFD" + `\uD83D\uDE00"`
	if got := string(AppendJSONString(nil, []byte("a\"\\\b\t\n\v\f\r\x1F<&/é\u2028\xFF😀"))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStructsPrintWithoutNullsOrAllocation(t *testing.T) {
	v := connector.NewVector(&connector.Schema{Type: connector.Struct, Fields: []connector.Field{
		{Name: "none", Schema: &connector.Schema{Type: connector.String, Optional: true}},
		{Name: "total", Schema: connector.Decimal(8, 2, false)},
		{Name: "at", Schema: connector.Logical(connector.MicroTimestampName, false)},
		{Name: "list", Schema: &connector.Schema{Type: connector.Array, Items: &connector.Schema{Type: connector.Float64, Optional: true}}},
		{Name: "raw", Schema: &connector.Schema{Type: connector.Bytes}},
		{Name: "ok", Schema: &connector.Schema{Type: connector.Boolean}},
	}})
	v.Field(0).AppendNull()
	v.Field(1).AppendBytes(decimal.AppendInt(nil, -300))
	v.Field(2).AppendInt(1577872802123450)
	for _, f := range []float64{0.5, 1e15, 0.1234567890123} {
		v.Field(3).Items().AppendFloat(f)
	}
	v.Field(3).Items().AppendNull()
	v.Field(3).EndRow()
	v.Field(4).AppendBytes([]byte{0xCA, 0xFE})
	v.Field(5).AppendBool(true)
	v.EndRow()
	const want = "Struct{total=-3.00,at=2020-01-01 10:00:02.12345,list=[0.5, 1.0E15, 0.1234567890123, null],raw=cafe,ok=true}"
	var got []byte
	if n := testing.AllocsPerRun(10, func() { got = AppendValue(got[:0], v, 0) }); n != 0 || string(got) != want {
		t.Errorf("got %s with %v allocations, want %s", got, n, want)
	}
}

func TestTextEqualsTheJVMs(t *testing.T) {
	questions, ours := []string{"version"}, []string{""}
	ask := func(text []byte, question ...any) {
		line := fmt.Sprintln(question...)
		questions, ours = append(questions, line[:len(line)-1]), append(ours, string(text))
	}
	random := rand.New(rand.NewPCG(3, 4))
	for power := -1074; power < 1024; power++ {
		round, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", random.IntN(1000), random.IntN(60)-25), 64)
		for _, f := range []float64{math.Ldexp(1, power), math.Float64frombits(random.Uint64()), round, random.NormFloat64() * 1e4, float64(random.Int64() >> random.IntN(40))} {
			ask(AppendFloat(nil, f, 64), "double", math.Float64bits(f))
			ask(AppendFloat(nil, f, 32), "float", math.Float32bits(float32(f)))
		}
		unscaled, scale := decimal.AppendInt(nil, int64(random.Uint64())>>random.IntN(64)), random.IntN(40)-5
		unscaled = append(unscaled, make([]byte, random.IntN(2)*random.IntN(20))...)
		ask(AppendDecimal(nil, unscaled, scale), "decimal", fmt.Sprintf("%x", unscaled), scale)
		millis, days, clock := (random.Int64N(1e12)-1e11)*[]int64{1, 10, 100}[random.IntN(3)], random.Int64N(1e6)-1e5, random.Int64N(86400000)
		ask(appendInteger(nil, connector.TimestampName, millis), "timestamp", millis)
		ask(appendInteger(nil, connector.DateName, days), "date", days)
		ask(appendInteger(nil, connector.TimeName, clock), "time", clock)
		text := []byte(string([]rune{random.Int32N(0x100), random.Int32N(0x30), random.Int32N(0x20000)}))
		ask(AppendJSONString(nil, text), "json", fmt.Sprintf("%x", text))
	}
	answers := javatest.Run(t, "testdata/Text.java", questions)
	version, _ := strconv.Atoi(answers[0])
	for i := 1; i < len(answers); i++ {
		if ours[i] != answers[i] && !sameFloat(questions[i], ours[i], answers[i], version) {
			t.Errorf("%s: got %s, want %s", questions[i], ours[i], answers[i])
		}
	}
}

// sameFloat allows another spelling of the same float where AppendFloat makes no promise.
func sameFloat(question, ours, java string, version int) bool {
	bits, tiny := 64, 1e-321
	if strings.HasPrefix(question, "float") {
		bits, tiny = 32, 1e-42
	} else if !strings.HasPrefix(question, "double") {
		return false
	}
	a, _ := strconv.ParseFloat(ours, bits)
	b, _ := strconv.ParseFloat(java, bits)
	size := math.Abs(a)
	return a == b && (version > 18 || size < tiny || (size > 1e24 && size < 1e26))
}
