package binlog

import (
	"regexp"
	"slices"
	"strings"
)

// Statement is one that the log has as text. It is not parsed: whatever may have changed a table counts.
type Statement struct {
	// Schema was the session's default.
	Schema, Text string
}

// Statement reads a Query or CompressedQuery event.
func (e Event) Statement() (Statement, error) {
	f := fields{data: e.Body}
	f.take(8)
	schemaLength := f.number(1)
	f.take(2)
	f.take(f.number(2))
	schema := string(f.take(schemaLength))
	f.take(1)
	if e.Type == CompressedQuery {
		f.inflate()
	}
	return Statement{schema, string(f.data)}, f.err()
}

// Kind is what a statement does.
type Kind uint8

// The kinds.
const (
	// Harmless ones change no row of a user's.
	Harmless Kind = iota
	Commit
	XAStart
	XAEnd
	XACommit
	XARollback
	// Definition changes no table but those that it names.
	Definition
	// Write may change any, through views, triggers and functions.
	Write
)

var (
	// A comment with an exclamation mark is run, so only its opening is passed over.
	leadingWords = regexp.MustCompile(`^(?s:\s|/\*M?!\d*|/\*.*?\*/|(?:#|--\s)[^\n]*\n)*(\w+)\s*(\w*)`)
	// Managed services write a heartbeat to the system's schema, as a statement.
	ownWrite = regexp.MustCompile("(?i)^\\s*(?:(?:INSERT|REPLACE)\\s+INTO|DELETE\\s+FROM)\\s+`?mysql`?\\.")
	xaVerbs  = map[string]Kind{"START": XAStart, "END": XAEnd, "COMMIT": XACommit, "ROLLBACK": XARollback}
)

// Kind returns the statement's, and for one of XA the transaction's id as the server writes it.
func (s Statement) Kind() (_ Kind, xid string) {
	if s.Text == "BEGIN" {
		return Harmless, ""
	}
	words := leadingWords.FindStringSubmatch(s.Text)
	if words == nil {
		return Write, ""
	}
	switch first, second := strings.ToUpper(words[1]), strings.ToUpper(words[2]); first {
	case "COMMIT":
		return Commit, ""
	case "XA":
		return xaVerbs[second], strings.TrimSpace(s.Text[len(words[0]):])
	case "BEGIN", "SAVEPOINT", "ROLLBACK", "RELEASE", "GRANT", "REVOKE", "ANALYZE", "OPTIMIZE", "FLUSH":
		return Harmless, ""
	case "SET":
		if second != "STATEMENT" { // A password or a role, unless it is MariaDB's prefix to any statement.
			return Harmless, ""
		}
	case "CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "REPAIR":
		return Definition, ""
	}
	if ownWrite.MatchString(s.Text) {
		return Harmless, ""
	}
	return Write, ""
}

// Mentions is the words of a Definition.
type Mentions struct {
	schema string
	words  map[string]bool
}

// wordsOf leaves out all but ASCII, which is the same in any character set that a client can use.
func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.Map(lowerASCII, text), func(r rune) bool { return r == ' ' })
}

// lowerASCII returns a space for what is no part of a word.
func lowerASCII(r rune) rune {
	switch {
	case 'A' <= r && r <= 'Z':
		return r - 'A' + 'a'
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9', r == '_', r == '$':
		return r
	}
	return ' '
}

// Mentions returns the statement's.
func (s Statement) Mentions() Mentions {
	m := Mentions{schema: s.Schema, words: map[string]bool{}}
	for _, word := range wordsOf(s.Text) {
		m.words[word] = true
	}
	return m
}

func (m Mentions) has(name string) bool {
	return !slices.ContainsFunc(wordsOf(name), func(word string) bool { return !m.words[word] })
}

// MayName reports whether the statement may be about a table.
func (m Mentions) MayName(schema, table string) bool {
	dropsSchema := (m.words["drop"] || m.words["replace"]) && (m.words["database"] || m.words["schema"])
	if m.has(schema) && dropsSchema {
		return true
	}
	return m.has(table) && (m.has(schema) || strings.EqualFold(m.schema, schema))
}
