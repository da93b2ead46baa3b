package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/base/nearest"
)

// Type is the type of a key's value, spelled as Connect's REST API spells it.
type Type string

// The value types. A List is split on commas; a Password is never shown.
const (
	Boolean  Type = "BOOLEAN"
	String   Type = "STRING"
	Int      Type = "INT"
	Long     Type = "LONG"
	List     Type = "LIST"
	Class    Type = "CLASS"
	Password Type = "PASSWORD"
)

// Key defines one setting.
type Key struct {
	// Name ending in "*" stands for every key with that prefix; Parse leaves those alone.
	Name     string
	Type     Type
	Default  string
	Required bool
	// Choices lists the allowed values. Any letter case is accepted, and read as spelled here.
	Choices []string
	// Check, if set, judges a non-empty value that already has the right type.
	Check func(value string) error
	// Doc is one or two sentences of Markdown.
	Doc string
}

// Keys defines the settings of a worker or plugin.
type Keys []Key

// AtLeast returns a Check for whole numbers with a lower limit.
func AtLeast(least int64) func(string) error {
	return func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < least {
			return fmt.Errorf("must be at least %d", least)
		}
		return nil
	}
}

// Parse trims and checks the settings that ks defines, and reports every problem. A key with a
// problem reads as its default, so that callers can go on to find further problems.
func (ks Keys) Parse(settings map[string]string) (Values, Problems) {
	values := Values{text: make(map[string]string, len(ks)), given: map[string]bool{}}
	var problems Problems
	for _, k := range ks {
		values.text[k.Name] = k.Default
		text := strings.TrimSpace(settings[k.Name])
		if text == "" {
			if k.Required {
				problems.Errorf(k.Name, "is required%s", k.choicesHint())
			}
			continue
		}
		canonical, err := k.parse(text)
		switch {
		case err == nil:
			values.text[k.Name], values.given[k.Name] = canonical, true
		case k.Type == Password || IsSecret(k.Name):
			problems.Errorf(k.Name, "%v", err)
		default:
			problems.Errorf(k.Name, "%q: %v", text, err)
		}
	}
	return values, problems
}

func (k Key) choicesHint() string {
	if len(k.Choices) == 0 {
		return ""
	}
	return "; use one of " + strings.Join(k.Choices, ", ")
}

func (k Key) parse(text string) (string, error) {
	freeText := (k.Type == String || k.Type == Password || k.Type == List) && len(k.Choices) == 0
	if !freeText && strings.ContainsAny(text[:1], `"'`) {
		return "", errors.New("the quotation marks have become part of the value; remove them")
	}
	switch k.Type {
	case Boolean:
		if text = strings.ToLower(text); text != "true" && text != "false" {
			return "", errors.New("must be true or false")
		}
	case Int, Long:
		bits := 64
		if k.Type == Int {
			bits = 32
		}
		if _, err := strconv.ParseInt(text, 10, bits); err != nil {
			return "", fmt.Errorf("must be a whole number of at most %d bits", bits)
		}
	}
	if len(k.Choices) > 0 {
		i := slices.IndexFunc(k.Choices, func(c string) bool { return strings.EqualFold(c, text) })
		if i < 0 {
			return "", fmt.Errorf("unknown value%s", k.choicesHint())
		}
		text = k.Choices[i]
	}
	if k.Check != nil {
		return text, k.Check(text)
	}
	return text, nil
}

// Defines reports whether name is one of the keys, or falls under one of the prefixes.
func (ks Keys) Defines(name string) bool {
	return slices.ContainsFunc(ks, func(k Key) bool {
		prefix, wild := strings.CutSuffix(k.Name, "*")
		return k.Name == name || (wild && strings.HasPrefix(name, prefix))
	})
}

// Unused warns of each setting that ks does not define, naming the nearest key that it does.
func (ks Keys) Unused(settings map[string]string) Problems {
	names := make([]string, len(ks))
	for i, k := range ks {
		names[i] = k.Name
	}
	var problems Problems
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !ks.Defines(name) {
			problems.Warnf(name, "is not a known key and has no effect%s", nearest.Hint(name, names))
		}
	}
	return problems
}
