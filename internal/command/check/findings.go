package check

import (
	"slices"
	"strings"
)

// finding is one thing to say: a note, and those of other tables that say the same.
type finding []note

// findingsOf groups notes, and puts the errors last, where a terminal leaves them in view. quoted holds
// statements that are printed elsewhere.
func findingsOf(notes []note, quoted []string) []finding {
	var findings []finding
	byKind := map[note]int{}
	for _, n := range notes {
		n.Message = withoutSQL(n.Message, quoted)
		same, alike := note{Problem: n.Problem}, n.kind()
		i, found := byKind[same]
		if !found {
			i, found = byKind[alike]
			// Two notes of one table are about two things, however alike.
			found = found && !findings[i].has(n.table)
		}
		switch {
		case !found:
			i = len(findings)
			findings = append(findings, finding{n})
			byKind[alike] = i
		case !findings[i].has(n.table):
			findings[i] = append(findings[i], n)
		}
		byKind[same] = i
	}
	warnings := slices.DeleteFunc(slices.Clone(findings), finding.isError)
	errs := slices.DeleteFunc(findings, func(f finding) bool { return !f.isError() })
	return append(warnings, errs...)
}

// kind is the same for two tables with one fault. A message states that first, and after a semicolon goes on to
// hints, which differ from table to table.
func (n note) kind() note {
	kind := note{Problem: n.Problem}
	if n.table == "" {
		return kind
	}
	kind.table = "any"
	kind.Message, _, _ = strings.Cut(n.Message, "; ")
	bare := n.table[strings.LastIndexByte(n.table, '.')+1:]
	for _, name := range []string{n.topic, n.table, bare} {
		for _, at := range slices.Backward(wordsAt(kind.Message, name)) {
			kind.Message = kind.Message[:at] + "\x00" + kind.Message[at+len(name):]
		}
	}
	return kind
}

// withoutSQL points to the script, in place of the statements that end a message.
func withoutSQL(message string, quoted []string) string {
	rest := message
	for {
		i := slices.IndexFunc(quoted, func(statement string) bool { return strings.HasSuffix(rest, " "+statement) })
		if i < 0 {
			break
		}
		rest = strings.TrimSuffix(rest, " "+quoted[i])
	}
	if rest == message {
		return message
	}
	if purpose, leadsIn := strings.CutSuffix(rest, ":"); leadsIn {
		return purpose + ", run the SQL below"
	}
	return rest + " See the SQL below."
}

func (f finding) isError() bool { return !f[0].Warning }

func (f finding) has(table string) bool {
	return slices.ContainsFunc(f, func(n note) bool { return n.table == table })
}

// isUniform reports whether all of its tables have the very same message.
func (f finding) isUniform() bool {
	return !slices.ContainsFunc(f, func(n note) bool { return n.Message != f[0].Message })
}

func (f finding) tables() (names []string) {
	for _, n := range f {
		if n.table != "" {
			names = append(names, n.table)
		}
	}
	return names
}
