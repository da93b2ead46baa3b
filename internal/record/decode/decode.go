// Package decode reads the keys and values of Kafka records, and trusts nothing in them. A Decoder
// renders them as JSON, for people to read. A Reader is the one parser of Avro data.
package decode

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

const maxCached = 1024

// Decoder is safe for concurrent use.
type Decoder struct {
	// registry is nil if there is none.
	registry *registryclient.Client

	mu sync.Mutex
	// schemas holds nil for an id that is not that of an Avro schema.
	schemas map[int]*avroschema.Type
}

// New returns a decoder for the registry that a converter's settings name, if they name one.
func New(registrySettings map[string]string) (*Decoder, error) {
	d := &Decoder{schemas: map[int]*avroschema.Type{}}
	if strings.TrimSpace(registrySettings[registryclient.URLKey]) == "" {
		return d, nil
	}
	client, problems := registryclient.New(registrySettings)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	d.registry = client
	return d, nil
}

// JSON renders Avro by its registered schema, JSON as it is, other text as a string, other bytes as
// base64, and nil as null. An outage of the registry is connector.Retriable.
func (d *Decoder) JSON(ctx context.Context, data []byte) (json.RawMessage, error) {
	if data == nil {
		return json.RawMessage("null"), nil
	}
	if id, body, framed := Unframe(data); framed {
		schema, err := d.Schema(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("cannot get schema %d: %w", id, err)
		}
		if schema != nil {
			out, err := render(schema, body)
			if err != nil {
				return nil, fmt.Errorf("the record is not valid Avro of schema %d: %w", id, err)
			}
			return out, nil
		}
	}
	switch {
	case !utf8.Valid(data):
	case json.Valid(data):
		return bytes.Clone(data), nil
	case !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return appendString(nil, data), nil
	}
	return appendBase64(nil, data), nil
}

// Schema returns nil for an unknown id, since other data starts with a zero too: a binary long, say.
func (d *Decoder) Schema(ctx context.Context, id int) (*avroschema.Type, error) {
	d.mu.Lock()
	root, known := d.schemas[id]
	d.mu.Unlock()
	if known || id <= 0 || d.registry == nil {
		return root, nil
	}
	switch found, err := d.registry.ByID(ctx, "", id); {
	case registryclient.IsMissing(err):
	case errors.Is(err, registryclient.ErrDenied):
		return nil, connector.Retriable(err) // Credentials may be in the middle of being rotated.
	case err != nil:
		return nil, err
	case found.Format == "":
		parsed, err := avroschema.Parse(found.Text, found.References...)
		if err != nil {
			return nil, err
		}
		root = parsed.Root
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.schemas) >= maxCached {
		clear(d.schemas)
	}
	d.schemas[id] = root
	return root, nil
}

// appendString quotes text. It escapes all controls, which a terminal would otherwise obey.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case unicode.IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}
