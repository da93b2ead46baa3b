package transform

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/datepattern"
)

const dayMillis = 24 * 60 * 60 * 1000

// The forms in which Connect writes and recognises times when no pattern is given.
const (
	isoDate      = "yyyy-MM-dd"
	isoTime      = "HH:mm:ss.SSS'Z'"
	isoTimestamp = isoDate + "'T'" + isoTime
)

func mustCompile(pattern string) *datepattern.Pattern {
	p, err := datepattern.Compile(pattern)
	if err != nil {
		panic(err)
	}
	return p
}

func isMicros(name string) bool {
	return name == connector.MicroTimeName || name == connector.MicroTimestampName
}

func isTemporal(s *connector.Schema) bool {
	return s.Name == connector.DateName || s.Name == connector.TimeName || s.Name == connector.TimestampName || isMicros(s.Name)
}

func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}

// toMillis returns the epoch milliseconds of a value of a temporal schema.
func toMillis(name string, n int64) int64 {
	switch {
	case name == connector.DateName:
		return n * dayMillis
	case isMicros(name):
		return floorDiv(n, 1000)
	}
	return n
}

// fromMillis returns the part of a time that Connect's Date, Time or Timestamp holds.
func fromMillis(name string, millis int64) int64 {
	switch name {
	case connector.DateName:
		return floorDiv(millis, dayMillis)
	case connector.TimeName:
		return millis - floorDiv(millis, dayMillis)*dayMillis
	}
	return millis
}

// The units of Unix times, as counts per second.
const (
	perSecond = 1
	perMilli  = 1_000
	perMicro  = 1_000_000
	perNano   = 1_000_000_000
)

// rescale changes a count's unit as Java's TimeUnit does: it rounds towards zero, and saturates.
func rescale(n, from, to int64) int64 {
	if to <= from {
		return n / (from / to)
	}
	switch factor := to / from; {
	case n > math.MaxInt64/factor:
		return math.MaxInt64
	case n < math.MinInt64/factor:
		return math.MinInt64
	default:
		return n * factor
	}
}

func timestampConverterPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("TimestampConverter"),
		Keys: config.Keys{
			{Name: "target.type", Type: config.String, Required: true, Choices: []string{"string", "unix", "Date", "Time", "Timestamp"},
				Doc: "The type to convert the time to."},
			{Name: "field", Type: config.String, Doc: "The field to convert, or empty for the whole key or value. A name that matches no field is ignored."},
			{Name: "format", Type: config.String, Check: parses(datepattern.Compile), Doc: "The `SimpleDateFormat` pattern of strings read or written, in UTC."},
			{Name: "unix.precision", Type: config.String, Default: "milliseconds", Choices: []string{"seconds", "milliseconds", "microseconds", "nanoseconds"},
				Doc: "The unit of `int64` values read or written."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) { return newTimestampConverter(s, v) },
		refine: func(_ config.Keys, settings map[string]string) (problems config.Problems) {
			if strings.Contains(settings["format"], "ss.sss") {
				problems.Warnf("format", "has the seconds twice, since a small s means seconds; milliseconds are SSS")
			}
			return problems
		},
	}
}

type timestampConverter struct {
	target string
	// format is nil if none was given.
	format *datepattern.Pattern
	unit   int64
}

func newTimestampConverter(s side, v config.Values) (_ Transform, err error) {
	units := map[string]int64{"seconds": perSecond, "milliseconds": perMilli, "microseconds": perMicro, "nanoseconds": perNano}
	c := timestampConverter{target: v.String("target.type"), unit: units[v.String("unix.precision")]}
	if v.Has("format") {
		if c.format, err = datepattern.Compile(v.String("format")); err != nil {
			return nil, settingError{"format", err.Error()}
		}
	} else if c.target == "string" {
		return nil, settingError{"format", "is required when target.type is string; an example is yyyy-MM-dd HH:mm:ss"}
	}
	if !v.Has("field") {
		return &planned{side: s, nulls: nullIsPlanned, plan: func(in *connector.Schema) (step, error) {
			if in.Type == connector.Struct {
				return nil, fmt.Errorf("the %s is a struct; set field to the one that holds the time", s)
			}
			conversion, err := c.conversion(in)
			return conversion.ofSide(s), err
		}}, nil
	}
	return onStruct(s, nullIsPlanned, func(in *connector.Schema) (step, error) {
		columns := sharedColumns(in)
		if i := in.FieldIndex(v.String("field")); i >= 0 {
			conversion, err := c.conversion(in.Fields[i].Schema)
			if err != nil {
				return nil, fmt.Errorf("field %q: %w", in.Fields[i].Name, err)
			}
			columns[i] = conversion.ofField(in, i)
		}
		return assemble(s, *in, columns)
	}), nil
}

func (c timestampConverter) conversion(from *connector.Schema) (conversion, error) {
	if !isTemporal(from) && from.Type != connector.Int64 && from.Type != connector.String {
		return conversion{}, fmt.Errorf("%s is not a time; Cast it to int64 first if it counts from the epoch", describe(from))
	}
	to := &connector.Schema{Type: connector.Int64, Optional: from.Optional}
	switch c.target {
	case "string":
		to.Type = connector.String
	case "unix":
		if isMicros(from.Name) && c.unit > perMilli {
			return convert(to, func(out, in *connector.Vector, row int) error {
				out.AppendInt(rescale(in.Int(row), perMicro, c.unit))
				return nil
			}), nil
		}
	default:
		to = connector.Logical("org.apache.kafka.connect.data."+c.target, from.Optional)
	}
	read, write := c.reader(from), c.writer(to)
	return convert(to, func(out, in *connector.Vector, row int) error {
		millis, err := read(in, row)
		if err != nil {
			return err
		}
		return write(out, millis)
	}), nil
}

func (c timestampConverter) reader(from *connector.Schema) func(in *connector.Vector, row int) (millis int64, err error) {
	switch {
	case isTemporal(from):
		return func(in *connector.Vector, row int) (int64, error) { return toMillis(from.Name, in.Int(row)), nil }
	case from.Type == connector.Int64:
		return func(in *connector.Vector, row int) (int64, error) { return rescale(in.Int(row), c.unit, perMilli), nil }
	}
	return func(in *connector.Vector, row int) (int64, error) {
		if c.format == nil {
			return 0, errors.New("it is a string; set format to the pattern that it follows")
		}
		millis, err := c.format.Parse(in.Bytes(row))
		if err != nil {
			return 0, fmt.Errorf("the text does not follow format: %w", err)
		}
		return millis, nil
	}
}

func (c timestampConverter) writer(to *connector.Schema) func(out *connector.Vector, millis int64) error {
	var text []byte
	return func(out *connector.Vector, millis int64) error {
		switch {
		case to.Type == connector.String:
			text = c.format.Append(text[:0], millis)
			out.AppendBytes(text)
		case to.Name == "":
			out.AppendInt(rescale(millis, perMilli, c.unit))
		default:
			n := fromMillis(to.Name, millis)
			if wrapTo(to.Type, n) != n {
				return errors.New("the time is beyond the range of a Date; check unix.precision")
			}
			out.AppendInt(n)
		}
		return nil
	}
}
