package jdbc

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

// absenceGrace is how long a table that only a wildcard selects must be absent before it counts as dropped.
const absenceGrace = 5 * time.Second

// roster decides, from one listing of the catalog after another, which tables a connector reads. A listing
// is one look, and may fall between two renames, so a table is not given up or replaced on its strength.
type roster struct {
	catalog catalog
	// reading holds the tables of the latest plan, and absent when each was first missed, by its name.
	reading []dialect.Table
	absent  map[string]time.Time
	// unread holds what the connector should read, and cannot.
	unread []unread
}

// settled reports whether all that the connector should read is there.
func (r *roster) settled() bool { return len(r.absent) == 0 && len(r.unread) == 0 }

// update takes in a listing: all the tables in scope, and those of them that the lists select.
func (r *roster) update(all, selected []dialect.Table, now time.Time) {
	kept := r.keep(all, selected, now)
	tables, clashing := r.resolveClashes(slices.Concat(selected, kept))
	r.unread = slices.Concat(r.missingEntries(slices.Concat(all, kept)), clashing)
	// Another order would be another plan, and restart the tasks.
	if !sameTables(tables, r.reading) {
		r.reading = tables
	}
}

// keep returns the tables that are being read, are not in the listing, and stay in the plan all the same.
func (r *roster) keep(all, selected []dialect.Table, now time.Time) (kept []dialect.Table) {
	present := nameSet(selected)
	absent := map[string]time.Time{}
	// A table that may give up has to leave the plan, as in Java, so that its return starts its task again.
	waits := r.catalog.Pace.Attempts <= 0
	for _, t := range r.reading {
		if present[t.String()] || !qualifiedAlike(t, all) {
			continue
		}
		since, missedBefore := r.absent[t.String()]
		if !missedBefore {
			since = now
		}
		hasNamesake := slices.ContainsFunc(selected, func(other dialect.Table) bool { return r.catalog.topicName(other) == r.catalog.topicName(t) })
		if now.Sub(since) < absenceGrace || hasNamesake || waits && r.askedFor(t, all) {
			kept = append(kept, t)
			absent[t.String()] = since
		}
	}
	r.absent = absent
	return kept
}

// qualifiedAlike reports whether a table is named as those of a listing are. One that a Java worker
// planned may lack its schema, and is then no other table than its namesake.
func qualifiedAlike(t dialect.Table, all []dialect.Table) bool {
	return len(all) == 0 || (t.Namespace == "") == (all[0].Namespace == "")
}

// askedFor reports whether an entry of the lists would go unmet without a table.
func (r *roster) askedFor(t dialect.Table, all []dialect.Table) bool {
	if r.catalog.listed(t, r.catalog.Tables.Whitelist) {
		return true
	}
	return slices.ContainsFunc(r.catalog.Tables.Include, func(pattern *javaregex.Regexp) bool {
		return matchesAny(pattern, t) && (spellsOut(pattern.String()) || !matchesAny(pattern, all...))
	})
}

// resolveClashes sets aside the tables that would share a topic, but for one that is being read already.
func (r *roster) resolveClashes(candidates []dialect.Table) (tables []dialect.Table, clashing []unread) {
	reading := nameSet(r.reading)
	namesakes := map[string][]string{}
	for _, t := range candidates {
		namesakes[r.catalog.topicName(t)] = append(namesakes[r.catalog.topicName(t)], t.String())
	}
	for _, t := range candidates {
		rivals := slices.DeleteFunc(slices.Clone(namesakes[r.catalog.topicName(t)]), func(name string) bool { return name == t.String() })
		if len(rivals) == 0 || reading[t.String()] {
			tables = append(tables, t)
		} else {
			clashing = append(clashing, unread{Name: t.String(), Rival: rivals[0]})
		}
	}
	return tables, clashing
}

// missingEntries returns the entries of the lists that select none of some tables.
func (r *roster) missingEntries(tables []dialect.Table) (missing []unread) {
	spelled := map[string]bool{}
	for _, t := range tables {
		for _, name := range r.catalog.spellings(t) {
			spelled[name] = true
		}
	}
	var entries []string
	for _, name := range r.catalog.Tables.Whitelist {
		if !spelled[norm.NFC.String(name)] {
			entries = append(entries, name)
		}
	}
	for _, pattern := range r.catalog.Tables.Include {
		if !matchesAny(pattern, tables...) {
			entries = append(entries, pattern.String())
		}
	}
	slices.Sort(entries)
	for _, name := range slices.Compact(entries) {
		missing = append(missing, unread{Name: name})
	}
	return missing
}

func nameSet(tables []dialect.Table) map[string]bool {
	names := make(map[string]bool, len(tables))
	for _, t := range tables {
		names[t.String()] = true
	}
	return names
}

func sameTables(a, b []dialect.Table) bool {
	inB := make(map[dialect.Table]bool, len(b))
	for _, t := range b {
		inB[t] = true
	}
	return len(a) == len(b) && !slices.ContainsFunc(a, func(t dialect.Table) bool { return !inB[t] })
}

var wildcard = regexp.MustCompile(`[*+{\[]|\\[dwDSp]`)

// spellsOut reports whether a pattern names its tables, as opposed to taking whichever there are. Its
// schema may be any, and [.] is a plain dot.
func spellsOut(pattern string) bool {
	name := strings.TrimPrefix(pattern, ".*")
	name = strings.ReplaceAll(name, "[.]", `\.`)
	return name != "" && !wildcard.MatchString(name)
}

// matchesAny takes a match that is too slow to decide for one, which ends the search.
func matchesAny(pattern *javaregex.Regexp, tables ...dialect.Table) bool {
	return slices.ContainsFunc(tables, func(t dialect.Table) bool {
		matches, slow := pattern.Match(t.String())
		return matches || slow != nil
	})
}
