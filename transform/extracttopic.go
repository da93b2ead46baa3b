package transform

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

func extractTopicPlugins() []Plugin {
	plugin := func(suffix, fieldDoc string, find func(b *connector.Batch, path []string) (*connector.Vector, error)) Plugin {
		return Plugin{
			Class: "io.confluent.connect.transforms.ExtractTopic$" + suffix,
			Keys: config.Keys{
				{Name: "field", Type: config.String, Required: suffix == "Header", Doc: fieldDoc},
				{Name: "field.format", Type: config.String, Default: "PLAIN", Choices: []string{"PLAIN", "JSON_PATH"},
					Doc: "`JSON_PATH` takes a nested field, as `$.a.b` or `$[\"a\"][\"b\"]`."},
				{Name: "skip.missing.or.null", Type: config.Boolean, Default: "false",
					Doc: "If the field or header is missing or null, the record keeps its topic instead of causing an error."},
			},
			New: func(v config.Values) (Transform, error) {
				path, err := topicPath(v)
				return &extractTopic{path: path, find: find, skips: v.Bool("skip.missing.or.null")}, err
			},
		}
	}
	const fieldDoc = "The field that names the topic: text or an integer. By default, the whole key or value is the topic name."
	return []Plugin{plugin("Key", fieldDoc, keySide.find), plugin("Value", fieldDoc, valueSide.find),
		plugin("Header", "The header that names the topic.", findHeader)}
}

var pathStep = regexp.MustCompile(`^(?:\.([^.\[*]+)|\["([^"]+)"\]|\['([^']+)'\])`)

func topicPath(v config.Values) (path []string, _ error) {
	field := v.String("field")
	if field == "" {
		return nil, nil
	}
	if v.String("field.format") == "PLAIN" || field[0] != '$' {
		return []string{field}, nil
	}
	for rest := field[1:]; rest != "" || path == nil; {
		m := pathStep.FindStringSubmatch(rest)
		if m == nil {
			return nil, settingError{"field", `only paths of names are supported, as $.a.b or $["a"]["b"]`}
		}
		path, rest = append(path, m[1]+m[2]+m[3]), rest[len(m[0]):]
	}
	return path, nil
}

// find fails if the side lacks a field of the path.
func (s side) find(b *connector.Batch, path []string) (*connector.Vector, error) {
	v := *s.of(b)
	if v == nil {
		return nil, fmt.Errorf("the %s is null", s)
	}
	for _, name := range path {
		if v.Schema().Type != connector.Struct {
			return nil, fmt.Errorf("%s has no field %q", describe(v.Schema()), name)
		}
		i, err := fieldIndex(v.Schema(), name)
		if err != nil {
			return nil, err
		}
		v = v.Field(i)
	}
	return v, nil
}

func findHeader(b *connector.Batch, path []string) (*connector.Vector, error) {
	for _, h := range slices.Backward(b.Headers) {
		if h.Name == path[0] {
			return h.Values, nil
		}
	}
	return nil, fmt.Errorf("there is no header %q", path[0])
}

type extractTopic struct {
	path  []string
	find  func(*connector.Batch, []string) (*connector.Vector, error)
	skips bool
}

func (e *extractTopic) Apply(b *connector.Batch) error {
	names, missing := e.find(b, e.path)
	if missing == nil {
		null, err := isNull(names)
		if err != nil {
			return err
		}
		if null {
			missing = errors.New("the value that names the topic is null")
		}
	}
	switch {
	case missing == nil:
		return setTopic(b, names)
	case e.skips:
		return nil
	}
	return fmt.Errorf("%w; to leave such records in their own topic, set skip.missing.or.null=true", missing)
}

func setTopic(b *connector.Batch, names *connector.Vector) error {
	s := names.Schema()
	isText := s.Type == connector.String
	if isInteger := connector.Int8 <= s.Type && s.Type <= connector.Int64 && s.Name == ""; !isText && !isInteger {
		return fmt.Errorf("%s cannot name a topic; choose a field of text, or Cast it first", describe(s))
	}
	for row := range b.Len {
		if isText && !bytes.Equal(names.Bytes(row), names.Bytes(0)) || !isText && names.Int(row) != names.Int(0) {
			return ErrMixed
		}
	}
	if isText {
		b.Topic = string(names.Bytes(0))
	} else {
		b.Topic = strconv.FormatInt(names.Int(0), 10)
	}
	return nil
}
