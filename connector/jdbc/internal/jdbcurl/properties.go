package jdbcurl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/base/nearest"
)

// Key is the connector setting that holds the URL.
const Key = "connection.url"

// Properties holds a driver's checked properties, and what is wrong with them.
type Properties struct {
	config.Values
	Problems config.Problems

	text map[string]string
	// setting maps a property to the connection.* key that gave it, unless the URL did.
	setting map[string]string
}

// Properties merges the URL's properties with those given as connection.* settings, and checks them
// against keys. Letter case in names is ignored, so that a miswritten "sslmode" still protects.
func (u URL) Properties(keys config.Keys, given map[string]string) *Properties {
	p := &Properties{text: map[string]string{}, setting: map[string]string{}}
	fromURL := func() {
		for _, prop := range u.properties {
			p.add(keys, prop, Key)
		}
	}
	if !u.URLWins {
		fromURL()
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p.add(keys, property{name: name, value: given[name]}, "connection."+name)
	}
	if u.URLWins {
		fromURL()
	}
	var found config.Problems
	p.Values, found = keys.Parse(p.text)
	for _, problem := range found {
		p.Errorf(problem.Key, "%s", problem.Message)
	}
	return p
}

// Sets reports whether the URL gives a property, in any letter case.
func (u URL) Sets(name string) bool {
	return slices.ContainsFunc(u.properties, func(p property) bool { return strings.EqualFold(p.name, name) })
}

func (p *Properties) add(keys config.Keys, prop property, setting string) {
	i := slices.IndexFunc(keys, func(k config.Key) bool { return strings.EqualFold(k.Name, prop.name) })
	if i < 0 {
		p.warnUnknown(keys, prop, setting)
		return
	}
	key := keys[i]
	if key.Type == config.Boolean {
		switch strings.ToLower(strings.TrimSpace(prop.value)) {
		case "", "yes", "1":
			prop.value = "true"
		case "no", "0":
			prop.value = "false"
		}
	}
	p.text[key.Name], p.setting[key.Name] = prop.value, setting
}

func (p *Properties) warnUnknown(keys config.Keys, prop property, setting string) {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.Name
	}
	hint := nearest.Hint(prop.name, names)
	subject := ""
	switch {
	case prop.afterSecret:
		subject = "what follows the password (in which & must be written %26) "
	case setting == Key:
		subject = prop.name + " "
	}
	p.Problems.Warnf(setting, "%sis not a known property of this database and has no effect%s", subject, hint)
}

// Secret returns a property exactly as it was given, spaces and all.
func (p *Properties) Secret(name string) string { return p.text[name] }

// First returns the first of a property's spellings that was given, or else the first.
func (p *Properties) First(spellings ...string) string {
	return spellings[max(0, slices.IndexFunc(spellings, p.Has))]
}

// Errorf adds an error about a property, under the setting that gave it.
func (p *Properties) Errorf(name, format string, args ...any) {
	p.Problems = append(p.Problems, p.problem(name, fmt.Sprintf(format, args...), false))
}

// Warnf adds a warning about a property, under the setting that gave it.
func (p *Properties) Warnf(name, format string, args ...any) {
	p.Problems = append(p.Problems, p.problem(name, fmt.Sprintf(format, args...), true))
}

func (p *Properties) problem(name, message string, warning bool) config.Problem {
	if setting := p.setting[name]; setting != "" && setting != Key {
		return config.Problem{Key: setting, Message: message, Warning: warning}
	}
	return config.Problem{Key: Key, Message: name + ": " + message, Warning: warning}
}

// Harmless defines properties that are accepted and change nothing, for the reason given.
func Harmless(reason string, names ...string) config.Keys {
	keys := make(config.Keys, len(names))
	for i, name := range names {
		keys[i] = config.Key{Name: name, Type: config.String, Doc: "No effect: " + reason + "."}
	}
	return keys
}

// Refused defines properties that cannot be honoured, for the reason given.
func Refused(reason string, names ...string) config.Keys {
	keys := make(config.Keys, len(names))
	for i, name := range names {
		// As a Password, the value stays out of the error.
		keys[i] = config.Key{Name: name, Type: config.Password, Doc: "Refused: " + reason + ".",
			Check: func(string) error { return errors.New("is not supported: " + reason) }}
	}
	return keys
}

// Fixed defines properties of which only one value can be honoured.
func Fixed(value string, names ...string) config.Keys {
	kind := config.String
	if value == "true" || value == "false" {
		kind = config.Boolean
	}
	keys := make(config.Keys, len(names))
	for i, name := range names {
		keys[i] = config.Key{Name: name, Type: kind, Default: value, Doc: "Any other value is refused.",
			Check: func(given string) error {
				if !strings.EqualFold(given, value) {
					return fmt.Errorf("only %s is supported", value)
				}
				return nil
			}}
	}
	return keys
}
