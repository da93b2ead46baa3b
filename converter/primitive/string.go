package primitive

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

func stringPlugin() converter.Plugin {
	keys := config.Keys{{
		Name: "converter.encoding", Type: config.String, Default: "UTF-8", Doc: "The character set.",
		Check: func(name string) error {
			if javatext.Charset(name) == nil {
				return errors.New("is not a supported character set; use an IANA name such as UTF-8, UTF-16 or ISO-8859-1")
			}
			return nil
		},
	}}
	return converter.Plugin{
		Class: "org.apache.kafka.connect.storage.StringConverter",
		Keys:  keys,
		Parts: allParts(),
		New: func(settings map[string]string, _ converter.Part) (converter.Converter, config.Problems) {
			v, problems := keys.Parse(settings)
			if problems.Add("", keys.Unused(settings)); problems.Err() != nil {
				return nil, problems
			}
			name := v.String("converter.encoding")
			set := javatext.Charset(name)
			return planner(func(*connector.Schema) (converter.Encoder, error) {
				if set == unicode.UTF8 {
					return appender(javatext.AppendValue), nil
				}
				return &transcoder{name: name, encoder: set.NewEncoder()}, nil
			}), problems
		},
	}
}

// transcoder writes text in a character set other than UTF-8.
type transcoder struct {
	name    string
	encoder *encoding.Encoder
	text    []byte
}

func (t *transcoder) Append(dst []byte, values *connector.Vector, row int) ([]byte, bool, error) {
	if values.IsNull(row) {
		return dst, true, nil
	}
	if t.text = javatext.AppendValue(t.text[:0], values, row); len(t.text) == 0 {
		return dst, false, nil // Java writes no byte-order mark for an empty text.
	}
	// No character set needs more than this, escape sequences and a byte-order mark included.
	out := slices.Grow(dst, 4*len(t.text)+8)
	t.encoder.Reset()
	n, _, err := t.encoder.Transform(out[len(out):cap(out)], t.text, true)
	if err != nil {
		return dst, false, fmt.Errorf("the text has a character that %s lacks; set converter.encoding to UTF-8", t.name)
	}
	return out[:len(out)+n], false, nil
}
