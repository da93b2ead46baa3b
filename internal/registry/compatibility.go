package registry

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// level is a compatibility level.
type level string

const defaultLevel level = "BACKWARD"

const transitive = "_TRANSITIVE"

// directions tells whether a new schema must read old data, and old schemas new data.
func (l level) directions() (backward, forward bool) {
	base := strings.TrimSuffix(string(l), transitive)
	return base == "BACKWARD" || base == "FULL", base == "FORWARD" || base == "FULL"
}

func (l level) valid() bool {
	backward, forward := l.directions()
	return backward || forward || l == "NONE"
}

// scope returns the versions that a new schema is checked against.
func (l level) scope(versions []version) []version {
	if strings.HasSuffix(string(l), transitive) {
		return versions
	}
	return versions[max(0, len(versions)-1):]
}

func (s *state) level(subject string) level { return cmp.Or(s.Levels[subject], s.Level) }

func (s *state) conflicts(candidate *avroschema.Schema, l level, versions []version) []string {
	backward, forward := l.directions()
	found := []string{}
	for _, v := range versions {
		old, err := s.parse(s.Schemas[v.ID-1])
		if err != nil {
			found = append(found, fmt.Sprintf("version %d: %v", v.Number, err))
			continue
		}
		if err := candidate.CanRead(old); backward && err != nil {
			found = append(found, fmt.Sprintf("it cannot read data of version %d (%v)", v.Number, err))
		}
		if err := old.CanRead(candidate); forward && err != nil {
			found = append(found, fmt.Sprintf("version %d cannot read its data (%v)", v.Number, err))
		}
	}
	return found
}

func (s *state) testCompatibility(req *http.Request) (any, error) {
	_, candidate, err := s.readSchema(req)
	if err != nil {
		return nil, err
	}
	subject := req.PathValue("subject")
	l := s.level(subject)
	versions := l.scope(s.live(subject))
	// As in Confluent's registry, anything is compatible with the latest version of a new subject.
	if name := req.PathValue("version"); name != "" && (name != "latest" || len(versions) > 0) {
		v, err := s.version(subject, name, false)
		if err != nil {
			return nil, err
		}
		versions = []version{v}
	}
	conflicts := s.conflicts(candidate, l, versions)
	answer := map[string]any{"is_compatible": len(conflicts) == 0}
	if flag(req, "verbose") {
		answer["messages"] = conflicts
	}
	return answer, nil
}

func (s *state) getLevel(req *http.Request) (any, error) {
	subject := req.PathValue("subject")
	if subject != "" && s.Levels[subject] == "" && !flag(req, "defaultToGlobal") {
		return nil, refuse(codeLevelNotSet, "subject %q has no compatibility level of its own", subject)
	}
	return map[string]level{"compatibilityLevel": s.level(subject)}, nil
}

func (s *state) setLevel(req *http.Request) (any, error) {
	var body struct {
		Level level `json:"compatibility"`
	}
	if err := readBody(req, &body); err != nil {
		return nil, err
	}
	if body.Level = level(strings.ToUpper(string(body.Level))); !body.Level.valid() {
		return nil, refuse(codeInvalidLevel, "compatibility must be NONE, or BACKWARD, FORWARD or FULL with or without %s", transitive)
	}
	if subject := req.PathValue("subject"); subject != "" {
		s.Levels[subject] = body.Level
	} else {
		s.Level = body.Level
	}
	return body, nil
}

func (s *state) deleteLevel(req *http.Request) (any, error) {
	subject := req.PathValue("subject")
	was := s.level(subject)
	switch {
	case subject == "":
		s.Level = defaultLevel
	case s.Levels[subject] == "":
		return nil, refuse(codeSubjectNotFound, "subject %q has no compatibility level of its own", subject)
	}
	delete(s.Levels, subject)
	return map[string]level{"compatibilityLevel": was}, nil
}
