package config

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Values holds settings that Keys.Parse has checked. Asking for a key that was not defined is a
// programming error, and panics.
type Values struct {
	text  map[string]string
	given map[string]bool
}

// Has reports whether the key was given a valid, non-empty value.
func (v Values) Has(name string) bool {
	v.String(name)
	return v.given[name]
}

// String returns the key's value, or its default.
func (v Values) String(name string) string {
	text, ok := v.text[name]
	if !ok {
		panic("config: undefined key " + name)
	}
	return text
}

// Bool returns the value of a Boolean key.
func (v Values) Bool(name string) bool { return v.String(name) == "true" }

// Int64 returns the value of an Int or Long key: 0 if it has neither a value nor a default.
func (v Values) Int64(name string) int64 {
	n, _ := strconv.ParseInt(v.String(name), 10, 64) // Parse has checked it.
	return n
}

// Int returns the value of an Int key.
func (v Values) Int(name string) int { return int(v.Int64(name)) }

// Millis reads a count of milliseconds. Java users write the largest long for "never", so the
// result is capped at about 70 years, which leaves room for sums.
func (v Values) Millis(name string) time.Duration {
	const limit = math.MaxInt64 / 4 / int64(time.Millisecond)
	return time.Duration(max(-limit, min(v.Int64(name), limit))) * time.Millisecond
}

// List returns the trimmed, non-empty items of a List key.
func (v Values) List(name string) []string {
	var items []string
	for item := range strings.SplitSeq(v.String(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Under returns the settings whose keys start with prefix, with the prefix removed.
func Under(settings map[string]string, prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range settings {
		if rest, ok := strings.CutPrefix(key, prefix); ok && rest != "" {
			found[rest] = value
		}
	}
	return found
}

// NamesClass reports whether alias selects a Java class as Connect would: by its full name, its
// simple name, or its simple name less suffix ("Converter", say).
func NamesClass(alias, class, suffix string) bool {
	simple := class[strings.LastIndexByte(class, '.')+1:]
	return alias == class || alias == simple || alias == strings.TrimSuffix(simple, suffix)
}
