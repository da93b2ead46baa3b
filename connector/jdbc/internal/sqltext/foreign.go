package sqltext

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var (
	// disputed matches what databases disagree about, as to where a string, a name or a comment ends.
	disputed = regexp.MustCompile(`(?is)\\['"]|\$\w*\$|//|#|\bn?q'|/\*.*/\*|[\x60\[]|--\S|\r[^\n]`)
	// loneReturn matches a line's end that only some take for the end of a comment.
	loneReturn = regexp.MustCompile(`--[^\n]*\r[^\n]`)
)

// changes holds the words by which a query can write, in one vendor's SQL or another's.
func changes() []string { return []string{"INSERT", "UPDATE", "DELETE", "MERGE", "UPSERT", "INTO"} }

// transactStarts holds the words that give away a further statement of Transact-SQL, or one for another server. All but the
// last are reserved, so none can be a name. Other statements need a semicolon before them.
func transactStarts() []string {
	return strings.Fields(`ADD ALTER BACKUP BEGIN BULK CHECKPOINT CLOSE COMMIT CREATE DBCC DEALLOCATE DECLARE DELETE DENY DROP DUMP
		EXEC EXECUTE GOTO GRANT IF INSERT INTO KILL MERGE OPEN OPENDATASOURCE OPENQUERY OPENROWSET PRINT RAISERROR READTEXT RECONFIGURE RESTORE RETURN REVERT REVOKE
		ROLLBACK SAVE SET SETUSER SHUTDOWN TRIGGER TRUNCATE UPDATE UPDATETEXT USE WAITFOR WHILE WRITETEXT CONVERSATION`)
}

// guardForeign goes further than Guard, since the driver may not keep a transaction from writing.
func (s Statement) guardForeign(sql string, syntax dialect.Syntax) error {
	if loneReturn.MatchString(sql) {
		return errors.New("a comment holds a carriage return without a line feed; end its line in the usual way")
	}
	for i, t := range s.tokens {
		takesNumber := t.is("NEXT") && s.at(i+1).is("VALUE") || t.is("NEXTVAL") && !syntax.TransactSQL
		if takesNumber {
			return errors.New("a query cannot write, and no rollback undoes taking a sequence's next value")
		}
	}
	if syntax.TransactSQL {
		return s.guardTransact()
	}
	if strings.Contains(s.SQL, ";") && isDisputed(s.SQL, syntax) {
		return errors.New("it is not certain that this database treats the semicolon as part of a string or comment; put the query in a view")
	}
	for i, t := range s.tokens {
		isFunction := t.is("INSERT") && s.at(i+1).is("(")
		qualified := s.at(i-1).is(".") && !isNumber(s.at(i-2))
		if word := (token{kind: t.kind, text: t.name()}); word.isAny(changes()...) && !isFunction && !qualified {
			return cannotWrite(word.text)
		}
	}
	return nil
}

// isDisputed reports whether a database of unknown ways could split a statement into other tokens than we do.
func isDisputed(sql string, syntax dialect.Syntax) bool {
	if isKnown := syntax.AlternativeQuotes || syntax.HashComments || syntax.DollarQuotes; isKnown {
		return false
	}
	// Within a quoted name, only a backslash is in doubt.
	return disputed.MatchString(Requote(sql, syntax, func(name string) string {
		if strings.Contains(name, `\`) {
			return syntax.Name(name)
		}
		return `""`
	}))
}

func cannotWrite(word string) error {
	return fmt.Errorf("a query cannot write or go on to another statement; remove its %s, or quote that if it is a name", strings.ToUpper(word))
}

// at returns a token, or a blank one beyond either end.
func (s Statement) at(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{}
	}
	return s.tokens[i]
}

func (s Statement) guardTransact() error {
	starts, depth, selects := transactStarts(), 0, false
	for i, t := range s.tokens {
		depth += nesting(t)
		if t.is("SELECT") && depth == 0 {
			if selects && !s.at(i-1).isAny("UNION", "ALL", "EXCEPT", "INTERSECT") {
				return errors.New("only one statement can be run; remove the second SELECT, or join it by UNION")
			}
			selects = true
		}
		if t.kind != word || s.isHarmless(i) {
			continue
		}
		// The server also ends a word at any space or sign of currency beyond ASCII.
		for part := range strings.FieldsFuncSeq(strings.ToUpper(t.text), isNoPartOfName) {
			if at := slices.IndexFunc(starts, func(start string) bool { return begins(part, start) }); at >= 0 {
				return cannotWrite(starts[at])
			}
		}
	}
	return nil
}

func isNoPartOfName(r rune) bool { return r > unicode.MaxASCII && !unicode.IsLetter(r) }

// begins reports whether a word is a keyword, or a number that runs into one: 1e0DELETE, 0xUPDATE, $1DROP.
func begins(word, keyword string) bool {
	isNumeric := word[0] == '$' || '0' <= word[0] && word[0] <= '9'
	return word == keyword || isNumeric && strings.Contains(word, keyword)
}

// isHarmless reports whether a word that may begin a statement of Transact-SQL is a hint or a name here.
func (s Statement) isHarmless(i int) bool {
	switch t, next := s.tokens[i], s.at(i+1); {
	case t.is("MERGE"):
		return next.isAny("JOIN", "UNION")
	case t.is("USE"):
		return next.isAny("HINT", "PLAN") && s.at(i-1).isAny("(", ",")
	case t.is("CONVERSATION"):
		return !s.at(i-1).isAny("END", "MOVE", "GET")
	}
	return false
}

// DirtyHint returns a hint by which the text reads what is not committed, or skips what is locked, or "".
func (t Text) DirtyHint() string {
	for i, k := range t.tokens {
		switch {
		case !t.foreign:
		case k.isAny("NOLOCK", "READUNCOMMITTED", "READPAST"):
			return strings.ToUpper(k.text)
		case i > 0 && (k.is("UR") && t.tokens[i-1].is("WITH") || k.is("LOCKED") && t.tokens[i-1].is("SKIP")):
			return strings.ToUpper(t.tokens[i-1].text + " " + k.text)
		}
	}
	return ""
}
