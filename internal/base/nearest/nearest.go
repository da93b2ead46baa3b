// Package nearest finds the names that a misspelt one was probably meant to be.
package nearest

import (
	"cmp"
	"slices"
	"strings"
)

// longest is the length beyond which a text is no name. Comparing costs the product of two lengths.
const longest = 500

// Matches returns up to limit candidates that resemble name, closest first. Case is ignored.
func Matches(name string, candidates []string, limit int) []string {
	type match struct {
		name     string
		distance int
	}
	if len(name) > longest {
		return nil
	}
	want := []rune(strings.ToLower(name))
	tolerance := max(2, len(want)/3)
	var found []match
	for _, c := range candidates {
		have := []rune(strings.ToLower(c))
		// A short candidate is part of many names that have nothing to do with it.
		related := min(len(want), len(have)) >= 4 && 2*len(have) > len(want) &&
			(strings.Contains(string(have), string(want)) || strings.Contains(string(want), string(have)))
		if !related && max(len(want)-len(have), len(have)-len(want)) > tolerance {
			continue // The distance is at least that, and costs the product of the lengths.
		}
		d := distance(want, have)
		if related || (d <= tolerance && d < len(want)) {
			found = append(found, match{c, d})
		}
	}
	slices.SortFunc(found, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	found = slices.Compact(found)
	names := make([]string, min(limit, len(found)))
	for i := range names {
		names[i] = found[i].name
	}
	return names
}

// Hint returns a clause to end a message with, or "" when no candidate resembles name.
func Hint(name string, candidates []string) string {
	if m := Matches(name, candidates, 1); len(m) > 0 {
		return "; did you mean " + m[0] + "?"
	}
	return ""
}

// distance is the Levenshtein distance.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
