package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// Reveal has those invisible columns read that the settings cannot do without, and reports whether there are any.
// A mirror can do without all, and column lists would not apply to them.
func (f *Found) Reveal(s *settings.Connector, target Target) bool {
	invisible := f.Shape.Invisible
	if s.Auto || s.Lists.Given() {
		return false
	}
	needed := f.needed(s, target)
	for _, name := range invisible.Columns {
		if slices.ContainsFunc(needed, func(given string) bool { return strings.EqualFold(given, name) }) {
			f.revealed = append(f.revealed, name)
		}
	}
	f.Shape = f.Shape.Revealing(f.revealed)
	return len(f.revealed) > 0
}

func (f *Found) needed(s *settings.Connector, target Target) []string {
	invisible, mapped := f.Shape.Invisible, s.KeyMapping.Mapped(target.Listed)
	names := slices.Concat(s.MessageKey, mapped, s.CursorNames(target.Listed, invisible.AutoIncrement))
	if len(f.Shape.PrimaryKey) > 0 {
		return names
	}
	if s.KeyByPrimary && mapped == nil && len(invisible.Keys) > 0 {
		names = append(names, invisible.Keys[0]...)
	}
	return append(names, s.Late.Key...)
}

// invisibleHint returns a clause for the error about a column that is not read, or "".
func (f Found) invisibleHint(names ...string) string {
	for _, name := range f.Shape.Invisible.Columns {
		if slices.Contains(names, name) {
			return fmt.Sprintf("column %s is INVISIBLE, and invisible columns are not read with column lists or mode=auto; make it visible", name)
		}
	}
	return ""
}

func (f Found) invisibleAdvice() (warnings []string) {
	for _, name := range f.Shape.Invisible.Columns {
		warnings = append(warnings, fmt.Sprintf("column %s is INVISIBLE, and so is neither sent nor used as a key; make it visible if it is wanted", name))
	}
	return warnings
}
