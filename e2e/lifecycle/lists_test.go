package lifecycle

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

const (
	salt = "the salt of a history"

	listBegun     = "begin to list"
	secretRenamed = "rename the kept-out column"
	secretDropped = "drop the listed column"
)

func lists() []concealment { return []concealment{excludeList, maskList, hashList} }

func (k concealment) isList() bool { return slices.Contains(lists(), k) }

func listKinds() []kind {
	// Deltas stop at a longer list, for good.
	canList := func(d *drawer) bool { return !d.concealed && d.format != delta }
	canDrop := func(d *drawer) bool { return d.listed && d.source != fromView && d.present.secret != "" }
	return []kind{
		{listBegun, operations, 3, canList, func(d *drawer) event { return d.concealBy(oneOf(d.Rand, lists()...)) }},
		{secretDropped, operations, 3, canDrop, (*drawer).dropSecret},
	}
}

// dropSecret ends by removing the pattern, without which a standalone worker would not start again.
func (d *drawer) dropSecret() event {
	name := d.present.secret
	after := d.present.without(name)
	after.secret = ""
	drop := d.alter(after, "DROP COLUMN "+name)
	return sequence(judgement(), drop, d.insert(), judgement(), act("remove its pattern", func(s *site) { s.updateList(nil) }))
}

// patternOf leaves the table open, since a mirror also meets the copies that events make.
func patternOf(column string) string { return ".*[.]" + column }

// withLists returns settings in which one list has the secret column, unless that is gone, and the key is hashed or not.
func withLists(c harness.Settings, list concealment, secret string, hashesKey bool) harness.Settings {
	patterns := map[concealment][]string{}
	if secret != "" {
		patterns[list] = []string{patternOf(secret)}
	}
	if hashesKey {
		patterns[hashList] = append(patterns[hashList], patternOf(keyColumn))
	}
	for _, key := range lists() {
		c = c.With(string(key), strings.Join(patterns[key], ","))
	}
	if len(patterns[hashList]) == 0 {
		return c.With("column.hash.salt", "")
	}
	return c.With("column.hash.salt", salt)
}

// updateList is the remedy for a list whose column has gone. Any change of the settings includes it.
func (s *site) updateList([]string) { s.configure(s.settings) }

// underLists returns a snapshot with the values that records should have. Its secret column is then like any other.
func (s snapshot) underLists(list concealment, hashesKey bool) snapshot {
	conceal := func(rows map[rowID]harness.Fields) map[rowID]harness.Fields {
		concealed := map[rowID]harness.Fields{}
		for _, row := range rows {
			switch value, given := row[s.shape.secret]; {
			case !given:
			case list == excludeList:
				delete(row, s.shape.secret)
			case list == maskList:
				row[s.shape.secret] = ""
			default:
				row[s.shape.secret] = hashOf(varchar, value)
			}
			if hashesKey {
				row[keyColumn] = hashOf(s.shape.kindOf(keyColumn), row[keyColumn])
			}
			concealed[s.shape.idOf(row)] = row
		}
		return concealed
	}
	s.rows, s.hidden = conceal(s.rows), conceal(s.hidden)
	s.shape.secret = ""
	return s
}

// hashOf follows docs/columns.md. It is given a value as harness.Fields has it.
func hashOf(kind columnType, field string) string {
	text := []byte(field)
	switch {
	case kind == binary:
		text, _ = base64.StdEncoding.DecodeString(field) // The snapshot has encoded it.
	case kind == date:
		text = []byte(time.Unix(number(field)*86400, 0).UTC().Format(time.DateOnly))
	case kind.isTime():
		written := time.UnixMicro(number(field)).UTC().Format(sqlTime)
		text = []byte(strings.TrimSuffix(strings.TrimRight(written, "0"), "."))
	}
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil))
}

// lookForLeak notes a violation if a text has a value that the lists have kept out from the start.
func (s *site) lookForLeak(place, text string) {
	at := strings.Index(text, secretMark)
	if at >= 0 && s.setup.concealment.isList() && s.violation == nil {
		s.violation = fmt.Errorf("a kept-out value is in %s: %.400q", place, text[max(at-200, 0):])
	}
}

func (s *site) lookForLeaksIn(topics ...string) {
	if !s.setup.concealment.isList() {
		return
	}
	for _, topic := range topics {
		for _, r := range harness.OpenTopic(s.t, s.broker, topic).Records(s.t) {
			s.lookForLeak("topic "+topic, string(bytesOf(r)))
		}
	}
}
