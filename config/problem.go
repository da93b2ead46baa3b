package config

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is something wrong with one setting. A warning does not stop it from being used.
type Problem struct {
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

func (p Problem) String() string {
	if p.Key == "" {
		return p.Message
	}
	return p.Key + ": " + p.Message
}

// Problems collects findings, so that a user learns of all of them at once.
type Problems []Problem

// Errorf adds an error.
func (ps *Problems) Errorf(key, format string, args ...any) {
	*ps = append(*ps, Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (ps *Problems) Warnf(key, format string, args ...any) {
	*ps = append(*ps, Problem{Key: key, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Add appends the problems of settings that the user wrote under prefix.
func (ps *Problems) Add(prefix string, more Problems) {
	for _, p := range more {
		p.Key = strings.TrimSuffix(prefix+p.Key, ".")
		*ps = append(*ps, p)
	}
}

// Err returns the errors, one per line, or nil if there are only warnings.
func (ps Problems) Err() error {
	var errs []error
	for _, p := range ps {
		if !p.Warning {
			errs = append(errs, errors.New(p.String()))
		}
	}
	return errors.Join(errs...)
}
