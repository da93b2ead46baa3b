package registry

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// registered is a version as clients see it.
type registered struct {
	use
	ID int `json:"id"`
	schema
}

func (s *state) describe(subject string, v version) registered {
	return registered{use{subject, v.Number}, v.ID, s.Schemas[v.ID-1]}
}

func (s *state) live(subject string) []version {
	return slices.DeleteFunc(slices.Clone(s.Subjects[subject]), func(v version) bool { return v.Deleted })
}

// versions returns at least one version, or an error.
func (s *state) versions(subject string, deletedToo bool) ([]version, error) {
	versions := s.Subjects[subject]
	if !deletedToo {
		versions = s.live(subject)
	}
	if len(versions) == 0 {
		return nil, refuse(codeSubjectNotFound, "there is no subject %q", subject)
	}
	return versions, nil
}

func (s *state) version(subject, name string, deletedToo bool) (version, error) {
	latest := name == "latest" || name == "-1"
	number, err := strconv.ParseInt(name, 10, 32)
	if !latest && (err != nil || number < 1) {
		return version{}, refuse(codeInvalidVersion, `version %q is neither a positive number nor "latest"`, name)
	}
	versions, err := s.versions(subject, deletedToo)
	if err != nil {
		return version{}, err
	}
	for _, v := range slices.Backward(versions) {
		if latest || v.Number == int(number) {
			return v, nil
		}
	}
	return version{}, refuse(codeVersionNotFound, "subject %q has no version %s", subject, name)
}

func (s *state) listSubjects(req *http.Request) (any, error) {
	subjects := []string{}
	for _, subject := range slices.Sorted(maps.Keys(s.Subjects)) {
		_, err := s.versions(subject, flag(req, "deleted"))
		if err == nil && strings.HasPrefix(subject, strings.TrimPrefix(req.URL.Query().Get("subjectPrefix"), ":*:")) {
			subjects = append(subjects, subject)
		}
	}
	return subjects, nil
}

func (s *state) listVersions(req *http.Request) (any, error) {
	versions, err := s.versions(req.PathValue("subject"), flag(req, "deleted"))
	return numbers(versions), err
}

func numbers(versions []version) []int {
	list := make([]int, len(versions))
	for i, v := range versions {
		list[i] = v.Number
	}
	return list
}

func (s *state) getVersion(req *http.Request) (any, error) {
	v, err := s.version(req.PathValue("subject"), req.PathValue("version"), flag(req, "deleted"))
	if err != nil {
		return nil, err
	}
	return s.describe(req.PathValue("subject"), v), nil
}

func (s *state) getVersionText(req *http.Request) (any, error) {
	v, err := s.version(req.PathValue("subject"), req.PathValue("version"), flag(req, "deleted"))
	if err != nil {
		return nil, err
	}
	return json.RawMessage(s.Schemas[v.ID-1].Text), nil
}

// newest returns the last version of the request's subject whose schema matches.
func (s *state) newest(req *http.Request, matches func(schema) bool) (any, error) {
	subject := req.PathValue("subject")
	versions, err := s.versions(subject, flag(req, "deleted"))
	if err != nil {
		return nil, err
	}
	for _, v := range slices.Backward(versions) {
		if matches(s.Schemas[v.ID-1]) {
			return s.describe(subject, v), nil
		}
	}
	return nil, refuse(codeSchemaNotFound, "subject %q has no such schema", subject)
}

func (s *state) lookUp(req *http.Request) (any, error) {
	given, _, err := s.readSchema(req)
	if err != nil {
		return nil, err
	}
	return s.newest(req, given.same)
}

func (s *state) getByMetadata(req *http.Request) (any, error) {
	keys, values := req.URL.Query()["key"], req.URL.Query()["value"]
	return s.newest(req, func(candidate schema) bool {
		properties, _ := candidate.Metadata["properties"].(map[string]any)
		return slices.EqualFunc(keys, values, func(key, value string) bool { return properties[key] == value })
	})
}

func (s *state) register(req *http.Request) (any, error) {
	subject := req.PathValue("subject")
	if strings.ContainsFunc(subject, unicode.IsControl) || !utf8.ValidString(subject) {
		return nil, refuse(codeInvalidSubject, "subject %q must be text without control characters", subject)
	}
	given, parsed, err := s.readSchema(req)
	if err != nil {
		return nil, err
	}
	id := slices.IndexFunc(s.Schemas, given.same) + 1
	live := s.live(subject)
	if i := slices.IndexFunc(live, func(v version) bool { return v.ID == id }); i >= 0 {
		return s.describe(subject, live[i]), nil
	}
	l := s.level(subject)
	if conflicts := s.conflicts(parsed, l, l.scope(live)); len(conflicts) > 0 {
		return nil, refuse(codeIncompatible, "the schema breaks %s compatibility of subject %q: %s", l, subject, strings.Join(conflicts, "; "))
	}
	if id == 0 {
		s.Schemas = append(s.Schemas, given)
		id = len(s.Schemas)
	}
	added := version{Number: 1, ID: id}
	if all := s.Subjects[subject]; len(all) > 0 {
		added.Number = all[len(all)-1].Number + 1
	}
	s.Subjects[subject] = append(s.Subjects[subject], added)
	return s.describe(subject, added), nil
}

func (s *state) deleteSubject(req *http.Request) (any, error) {
	subject, permanent := req.PathValue("subject"), flag(req, "permanent")
	versions, err := s.versions(subject, true)
	switch live := s.live(subject); {
	case err != nil:
		return nil, err
	case permanent && len(live) > 0:
		return nil, refuse(codeSubjectNotDeleted, "delete subject %q without permanent=true first", subject)
	case !permanent && len(live) == 0:
		return nil, refuse(codeSubjectDeleted, "subject %q is already deleted; add permanent=true to remove it for good", subject)
	case !permanent:
		versions = live
	}
	delete(s.Levels, subject)
	doomed := numbers(versions)
	return doomed, s.remove(subject, doomed, permanent)
}

func (s *state) deleteVersion(req *http.Request) (any, error) {
	subject, name, permanent := req.PathValue("subject"), req.PathValue("version"), flag(req, "permanent")
	v, err := s.version(subject, name, permanent || (name != "latest" && name != "-1"))
	switch {
	case err != nil:
		return nil, err
	case permanent && !v.Deleted:
		return nil, refuse(codeVersionNotDeleted, "delete version %d without permanent=true first", v.Number)
	case !permanent && v.Deleted:
		return nil, refuse(codeVersionDeleted, "version %d is already deleted; add permanent=true to remove it for good", v.Number)
	}
	return v.Number, s.remove(subject, []int{v.Number}, permanent)
}

func (s *state) remove(subject string, doomed []int, permanent bool) error {
	var kept []version
	for _, v := range s.Subjects[subject] {
		hit := slices.Contains(doomed, v.Number)
		v.Deleted = v.Deleted || hit
		if !hit || !permanent {
			kept = append(kept, v)
		}
	}
	if s.Subjects[subject] = kept; len(kept) == 0 {
		delete(s.Subjects, subject)
	}
	for user := range s.Subjects {
		for _, v := range s.live(user) {
			for _, ref := range s.Schemas[v.ID-1].References {
				if ref.Subject == subject && slices.Contains(doomed, ref.Version) {
					return refuse(codeReferenced, "version %d of subject %q refers to version %d; delete that first", v.Number, user, ref.Version)
				}
			}
		}
	}
	return nil
}
