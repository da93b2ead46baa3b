package table

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// Access is what a table's key and indexes allow.
type Access struct {
	// Paged is set if an index gives the rows in the cursor's order. SortsTies is set if the server must still
	// sort the rows of one timestamp to give them in order of id.
	Paged, SortsTies bool
	// MixesTies is set if the cursor's order is not that of the ids within one value of the axis.
	MixesTies bool
	// Keyed is set if rows can be read in the order of their key, from a given one on. Ranged is set if that holds
	// for all that belong in the topic, and PagesByKey if a poll can do so without sorting for each page.
	Keyed, Ranged, PagesByKey bool
	// KeyInDoubt is set if a key, as it is read, may not find its row again, or may find others too.
	KeyInDoubt bool
	// ComparesContent is set if late.changes applies.
	ComparesContent bool
}

func accessOf(t *Table) Access {
	s, suffixed := t.Settings, t.Settings.Query.Suffix.SQL != ""
	a := Access{Paged: slices.ContainsFunc(t.Shape.Indexes, t.servesCursor), Keyed: t.Key.searchable()}
	tieAsRange := t.Cursor.Axis.TieAsRange
	a.SortsTies = s.Mode == settings.ByTimeAndID && a.Paged && tieAsRange && !t.indexesTies(t.Cursor.ID)
	a.MixesTies = s.Mode == settings.ByTimeAndID && t.Cursor.Axis.Finer
	a.Ranged = a.Keyed && (s.Mode != settings.Bulk || !suffixed)
	a.KeyInDoubt = a.Keyed && t.doubtKey() != ""
	a.PagesByKey = a.Keyed && !suffixed && (s.Mode != settings.ByTime || !tieAsRange || t.indexesTies(t.Key.Names...))
	// Without a key to go by, a view or query could hold a column such as NOW(), by which every row would
	// look changed at every check.
	steady := t.Key.Unique || len(s.Late.Key) > 0 || len(t.Shape.Indexes) > 0
	wanted := s.Late.Changes || s.Late.ChangesIfCoarse && t.Cursor.Axis.Tick >= time.Second
	a.ComparesContent = wanted && s.Mode.UsesTime() && steady
	return a
}

// LoadsByKey reports whether load.order=key applies.
func (t *Table) LoadsByKey() bool { return t.Settings.Load.ByKey && t.whyNotByKey() == "" }

// whyNotByKey returns what keeps a first load from going in key order, or "".
func (t *Table) whyNotByKey() string {
	switch s := t.Settings; {
	case !t.Keyed:
		return "the table has no primary key that can be searched for"
	case s.Mode == settings.ByID && !t.idIsKey():
		return "the gaps between ids show only in their own order"
	case t.KeyInDoubt:
		return t.doubtKey()
	case s.Mode == settings.ByID:
	case s.Query.Suffix.SQL != "":
		return "query.suffix applies to a statement in the cursor's order"
	case s.Windows.Width > 0:
		return "no window could close before the load had ended"
	case s.Late.Policy != settings.Emit:
		return "late.policy could apply to rows that change during the load"
	case s.Cursor.Initial.Millis != nil:
		return "the rows from timestamp.initial on are found by their timestamp"
	}
	return ""
}

// doubtKey says why paging by the key might pass over rows, or returns "".
func (t *Table) doubtKey() string {
	syntax := t.Settings.Database.Syntax()
	isText := func(c dialect.Column) bool { return c.Kind == dialect.Text }
	switch {
	case t.Key.untyped:
		return "in SQLite any key but an INTEGER PRIMARY KEY can hold nulls, and values of other types"
	case syntax.Foreign && slices.ContainsFunc(t.Key.Columns, isText):
		return "a JDBC driver does not tell whether a key of text converts to Unicode and back"
	}
	for _, name := range t.Key.Names {
		if set := t.Shape.LossySets[name]; set != "" {
			return fmt.Sprintf("the key column %s has the character set %s, which may not convert to Unicode and back", name, set)
		}
	}
	return t.Shape.KeyDoubt
}

// MayMiss reports whether looking a key up may fail to find a row that is still there.
func (t *Table) MayMiss(key poll.Key) bool {
	if !t.KeyInDoubt {
		return false
	}
	// Every character set gives ASCII back, apart from ~, the ? that stands for a bad byte, and \, which is written in hex.
	isOdd := func(r rune) bool { return r >= '~' || r == '?' || r == '\\' }
	isPlain := !strings.ContainsFunc(string(key), isOdd) && !strings.Contains(string(key), "X'")
	return t.Key.untyped || t.Settings.Database.Syntax().Foreign || !isPlain
}

func (t *Table) idIsKey() bool {
	return t.Settings.Mode == settings.ByID && slices.Equal(t.Key.Names, []string{t.Cursor.ID})
}

func (t *Table) servesCursor(index []string) bool {
	switch c := t.Cursor; {
	case t.Settings.Mode == settings.ByID:
		return index[0] == c.ID
	case len(c.Times) != 1 || !c.Axis.Plain || index[0] != c.Times[0]:
		return false
	case t.Settings.Mode == settings.ByTime:
		return true
	case len(index) > 1:
		return index[1] == c.ID
	case c.Axis.WholeOrder:
		return false
	}
	// Every index ends in the primary key, or the planner sorts each timestamp's rows by itself.
	return slices.Equal(t.Shape.PrimaryKey, []string{t.Cursor.ID})
}

// indexesTies reports whether an index gives the rows of one timestamp in the order of some columns.
func (t *Table) indexesTies(columns ...string) bool {
	wanted := slices.Concat(t.Cursor.Times, columns)
	return slices.ContainsFunc(t.Shape.Indexes, func(index []string) bool {
		if t.Cursor.Axis.KeyFollows {
			index = slices.Concat(index, t.Shape.PrimaryKey)
		}
		return len(index) >= len(wanted) && slices.Equal(index[:len(wanted)], wanted)
	})
}
