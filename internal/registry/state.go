package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const formatVersion = 1

// state is all that the registry knows, and the format of its file.
type state struct {
	Format int `json:"format"`
	// Level is the compatibility level of subjects that have none in Levels.
	Level  level            `json:"compatibility"`
	Levels map[string]level `json:"subjectCompatibility"`
	// Schemas only grows, so that no id is used twice. The id of a schema is its index plus one.
	Schemas []schema `json:"schemas"`
	// Subjects holds the versions of each subject, oldest first.
	Subjects map[string][]version `json:"subjects"`
}

type version struct {
	Number int `json:"version"`
	ID     int `json:"id"`
	// Deleted marks a soft deletion, after which the id can still be read.
	Deleted bool `json:"deleted,omitempty"`
}

func newState() *state {
	return &state{Format: formatVersion, Level: defaultLevel, Levels: map[string]level{}, Subjects: map[string][]version{}}
}

func (s *state) clone() *state {
	c := *s
	c.Levels, c.Schemas, c.Subjects = maps.Clone(s.Levels), slices.Clip(s.Schemas), maps.Clone(s.Subjects)
	for subject, versions := range c.Subjects {
		c.Subjects[subject] = slices.Clone(versions)
	}
	return &c
}

func load(path string) (*state, error) {
	s := newState()
	data, err := os.ReadFile(filepath.Clean(path))
	if errors.Is(err, fs.ErrNotExist) {
		return s, s.save(path) // An unwritable path shows now, not at the first registration.
	}
	if err != nil {
		return nil, err
	}
	s.Format = 0
	err = json.Unmarshal(data, s)
	if s.Format > formatVersion {
		return nil, fmt.Errorf("it has format %d and this release reads format %d; use a newer release", s.Format, formatVersion)
	}
	if err != nil || !s.consistent() {
		return nil, errors.New("it is damaged or not a registry's file; restore it, or remove it together with the topics that use its schemas")
	}
	for i := range s.Schemas {
		s.Schemas[i].sorted = sortMembers(s.Schemas[i].Text)
	}
	return s, nil
}

func (s *state) consistent() bool {
	for _, versions := range s.Subjects {
		if slices.ContainsFunc(versions, func(v version) bool { return v.ID < 1 || v.ID > len(s.Schemas) }) {
			return false
		}
	}
	for _, l := range s.Levels {
		if !l.valid() {
			return false
		}
	}
	return s.Format == formatVersion && s.Level.valid() && s.Levels != nil && s.Subjects != nil
}

// save replaces the file in one step, so that a crash leaves the old state or the new.
func (s *state) save(path string) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	folder := filepath.Dir(path)
	file, err := os.CreateTemp(folder, filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	dir, err := os.Open(filepath.Clean(folder))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
