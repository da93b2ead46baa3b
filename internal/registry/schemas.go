package registry

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// schema is what an id stands for. Metadata and rules are kept for clients, and not acted on.
type schema struct {
	Text       string         `json:"schema"`
	References []reference    `json:"references,omitempty"`
	Metadata   map[string]any `json:"metadata,omitempty"`
	RuleSet    map[string]any `json:"ruleSet,omitempty"`
	// sorted is what sortMembers makes of Text.
	sorted string
}

type reference struct {
	Name string `json:"name"`
	use
}

type use struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// same ignores spacing and the order of members, but counts every property.
func (a schema) same(b schema) bool {
	return a.sorted == b.sorted && slices.Equal(a.References, b.References) &&
		reflect.DeepEqual(a.Metadata, b.Metadata) && reflect.DeepEqual(a.RuleSet, b.RuleSet)
}

// sortMembers rewrites JSON with the members of each object in order, and no spacing.
func sortMembers(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var node any
	if decoder.Decode(&node) != nil {
		return text
	}
	sorted, _ := json.Marshal(node) // What was decoded can be encoded.
	return string(sorted)
}

// readSchema returns the valid schema that a request carries.
func (s *state) readSchema(req *http.Request) (schema, *avroschema.Schema, error) {
	var body struct {
		schema
		Type string `json:"schemaType"`
	}
	if err := readBody(req, &body); err != nil {
		return schema{}, nil, err
	}
	if body.Type != "" && body.Type != "AVRO" {
		return schema{}, nil, refuse(codeInvalidSchema, "the embedded registry holds only AVRO schemas, not %s", body.Type)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(body.Text)); err != nil {
		return schema{}, nil, refuse(codeInvalidSchema, "the schema is not valid JSON: %v", err)
	}
	body.Text, body.sorted = compact.String(), sortMembers(compact.String())
	parsed, err := s.parse(body.schema)
	return body.schema, parsed, err
}

func (s *state) parse(given schema) (*avroschema.Schema, error) {
	texts, err := s.referenced(given, map[use]bool{})
	if err != nil {
		return nil, err
	}
	parsed, err := avroschema.Parse(given.Text, texts...)
	if err != nil {
		return nil, refuse(codeInvalidSchema, "the schema is not valid Avro: %v", err)
	}
	return parsed, nil
}

// referenced returns the texts that a schema depends on, each after those that it depends on.
func (s *state) referenced(given schema, seen map[use]bool) ([]string, error) {
	var texts []string
	for _, ref := range given.References {
		if seen[ref.use] {
			continue
		}
		seen[ref.use] = true
		v, err := s.version(ref.Subject, strconv.Itoa(ref.Version), true)
		if err != nil {
			return nil, refuse(codeInvalidSchema, "reference %q: %v", ref.Name, err)
		}
		inner, err := s.referenced(s.Schemas[v.ID-1], seen)
		if err != nil {
			return nil, err
		}
		texts = append(append(texts, inner...), s.Schemas[v.ID-1].Text)
	}
	return texts, nil
}

// uses returns the schema with the request's id and where it is registered.
func (s *state) uses(req *http.Request) (schema, []use, error) {
	id, _ := strconv.Atoi(req.PathValue("id")) // No schema has id 0.
	uses, known := []use{}, false
	for _, subject := range slices.Sorted(maps.Keys(s.Subjects)) {
		for _, v := range s.Subjects[subject] {
			known = known || v.ID == id
			if v.ID == id && (!v.Deleted || flag(req, "deleted")) {
				uses = append(uses, use{subject, v.Number})
			}
		}
	}
	if !known {
		return schema{}, nil, refuse(codeSchemaNotFound, "no schema has id %s", req.PathValue("id"))
	}
	return s.Schemas[id-1], uses, nil
}

func (s *state) getSchema(req *http.Request) (any, error) {
	found, _, err := s.uses(req)
	return found, err
}

func (s *state) getSchemaText(req *http.Request) (any, error) {
	found, _, err := s.uses(req)
	return json.RawMessage(found.Text), err
}

func (s *state) listUses(req *http.Request) (any, error) {
	_, uses, err := s.uses(req)
	return uses, err
}

func (s *state) listUsers(req *http.Request) (any, error) {
	_, uses, err := s.uses(req)
	subjects := make([]string, len(uses))
	for i, u := range uses {
		subjects[i] = u.Subject
	}
	return slices.Compact(subjects), err
}
