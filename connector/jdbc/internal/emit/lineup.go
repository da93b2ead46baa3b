package emit

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// lineup is a table's columns at some time, in their order.
type lineup []declared

func (l lineup) index(name string) int {
	return slices.IndexFunc(l, func(c declared) bool { return c.Name == name })
}

func (l lineup) has(name string) bool { return l.index(name) >= 0 }

func (l lineup) asDeclared() (columns []dialect.Declared) {
	for _, c := range l {
		columns = append(columns, dialect.Declared{Name: c.Name, Type: c.Type})
	}
	return columns
}

// family returns what a type stays when it is widened.
func (c declared) family() string {
	name, _, _ := strings.Cut(c.Type, "(")
	if lower := strings.ToLower(name); strings.Contains(lower, "char") || strings.Contains(lower, "text") {
		return "text"
	}
	return name
}

// likelyHeirs is heirs, in which a neighbour counts only if the two were named alike.
func (l lineup) likelyHeirs(name string, now lineup) []string {
	heirs := l.heirs(name, now, false)
	for _, neighbour := range l.heirs(name, now, true) {
		alike := strings.Contains(name, neighbour) || strings.Contains(neighbour, name)
		if alike && !slices.Contains(heirs, neighbour) {
			heirs = append(heirs, neighbour)
		}
	}
	return heirs
}

// heirs returns the present columns that a former one may have been renamed to. A renamed column keeps its
// type and its place, but may take the name of another. With strict set, even a neighbour counts: dropping
// that one and taking its name looks just like being dropped.
func (l lineup) heirs(name string, now lineup, strict bool) (heirs []string) {
	gone, place := !now.has(name), l.index(name)
	// A new name in its very place is the plain explanation.
	replaced := place >= 0 && place < len(now) && !l.has(now[place].Name) && now[place].Type == l[place].Type
	survivors := slices.DeleteFunc(slices.Clone(l), func(c declared) bool { return !now.has(c.Name) })
	displacers := l.displacers(place, now)
	for i, c := range now {
		sameType := place >= 0 && l[place].Type == c.Type
		was := l.index(c.Name)
		if was < 0 {
			// As when ssn becomes ssn_old, and a new column is called ssn.
			namedAfter := strings.Contains(c.Name, name) && place >= 0 && l[place].family() == c.family()
			if gone || displacers.has(c.Name) || sameType && i == place || namedAfter {
				heirs = append(heirs, c.Name)
			}
			continue
		}
		moved := survivors[0].Name != c.Name
		survivors = survivors[1:]
		neighbour := gone && strict && !replaced && (was == place-1 || was == place+1)
		if sameType && (moved || neighbour) {
			heirs = append(heirs, c.Name)
		}
	}
	return heirs
}

// displacers returns the new columns that stand where a former one stood, whatever their types, unless renamings
// of its neighbours explain them.
func (l lineup) displacers(place int, now lineup) lineup {
	if place < 0 {
		return nil
	}
	anchor := place - 1
	for anchor >= 0 && !now.has(l[anchor].Name) {
		anchor--
	}
	after := now
	if anchor >= 0 {
		after = now[now.index(l[anchor].Name)+1:]
	}
	if end := slices.IndexFunc(after, func(c declared) bool { return l.has(c.Name) }); end >= 0 {
		after = after[:end]
	}
	if vanished := place - 1 - anchor; len(after) <= vanished {
		return nil
	}
	return after
}
