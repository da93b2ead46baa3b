package primitive

import (
	"encoding/base64"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

const millisPerDay = 86_400_000

func headerPlugin() converter.Plugin {
	return converter.Plugin{
		Class: "org.apache.kafka.connect.storage.SimpleHeaderConverter",
		Parts: []converter.Part{converter.Header},
		New: func(settings map[string]string, part converter.Part) (converter.Converter, config.Problems) {
			problems := config.Keys{}.Unused(settings)
			if part != converter.Header {
				problems.Errorf("", "SimpleHeaderConverter writes only headers; use StringConverter")
				return nil, problems
			}
			return planner(func(*connector.Schema) (converter.Encoder, error) {
				return appender(func(dst []byte, v *connector.Vector, row int) []byte { return appendHeader(dst, v, row, false) }), nil
			}), problems
		},
	}
}

// appendHeader quotes strings and bytes only where they are nested in a struct or an array.
func appendHeader(dst []byte, v *connector.Vector, row int, nested bool) []byte {
	switch s := v.Schema(); {
	case v.IsNull(row):
		return append(dst, "null"...)
	case s.Type == connector.Struct:
		dst = append(dst, '{')
		for i, f := range s.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendHeader(append(appendQuoted(dst, f.Name), ':'), v.Field(i), row, true)
		}
		return append(dst, '}')
	case s.Type == connector.Array:
		dst = append(dst, '[')
		from, to := v.Span(row)
		for item := from; item < to; item++ {
			if item > from {
				dst = append(dst, ',')
			}
			dst = appendHeader(dst, v.Items(), item, true)
		}
		return append(dst, ']')
	}
	return appendScalar(dst, v, row, nested)
}

func appendScalar(dst []byte, v *connector.Vector, row int, nested bool) []byte {
	switch s := v.Schema(); {
	case s.Name == connector.DateName:
		return appendInstant(dst, v.Int(row)*millisPerDay)
	case s.Name == connector.TimeName, s.Name == connector.TimestampName:
		return appendInstant(dst, v.Int(row))
	case s.Type == connector.Int64:
		return strconv.AppendInt(dst, v.Int(row), 10)
	case s.Type == connector.String && nested:
		return appendQuoted(dst, v.Bytes(row))
	case s.Type != connector.Bytes || s.Name == connector.DecimalName:
		return javatext.AppendValue(dst, v, row)
	case nested:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(row)), '"')
	}
	return base64.StdEncoding.AppendEncode(dst, v.Bytes(row))
}

// appendQuoted escapes only quotes and backslashes.
func appendQuoted[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// appendInstant chooses the layout by the value, as Java does. Java also takes all that lies before
// 1970 for a time of day, which loses the date.
func appendInstant(dst []byte, millis int64) []byte {
	layout := "2006-01-02T15:04:05.000Z"
	switch {
	case millis >= 0 && millis < millisPerDay:
		layout = "15:04:05.000Z"
	case millis%millisPerDay == 0:
		layout = time.DateOnly
	}
	return time.UnixMilli(millis).UTC().AppendFormat(dst, layout)
}
