package handover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/outlet"
)

// traces reads "4a 5b": a digit for the id and the cursor, and a letter for the content. A ! gives no record.
func traces(list string) (all []outlet.Trace) {
	for _, item := range strings.Fields(list) {
		id := int64(item[0] - '0')
		t := outlet.Trace{Identity: uint64(id) << 32, Content: uint64(id)<<8 | uint64(item[1]), Number: id, IsNumbered: true}
		if item[1] == '!' {
			t = outlet.Trace{Number: id}
		}
		all = append(all, t)
	}
	return all
}

// open returns those of the values up to 9 that a poll would still send.
func open(in *poll.Inheritance, byID bool) string {
	if in == nil {
		return "unknown"
	}
	var text string
	for id := max(in.Floor+1, 1); id <= 9; id++ {
		isOpen := !byID
		for _, gap := range in.Gaps {
			isOpen = isOpen || gap.Above < id && id <= gap.Through
		}
		for _, sent := range in.Sent {
			isOpen = isOpen && sent.Major != id
		}
		if isOpen {
			text += fmt.Sprint(id)
		}
	}
	return text
}

func TestWhatStaysOpenBehindAnOffsetOfNine(t *testing.T) {
	for name, c := range map[string]struct {
		evidence
		records, rows, want string
	}{
		"a late id":                    {evidence{byID: true}, "5a 6a 8a 9a", "9a 8a 7a 6a 5a", "7"},
		"an id whose row has changed":  {evidence{byID: true}, "7a 8a 9a", "9a 8b 7a", ""},
		"another's id, before its row": {evidence{byID: true, isGiven: true, floor: 6}, "7a 8x 9a", "9a 7a", "8"},
		"another's id, beside its row": {evidence{byID: true, isGiven: true, floor: 6}, "7a 7x 8x 9a", "9a 8a 7a", "8"},
		"ids below the tail":           {evidence{byID: true, isGiven: true, floor: 5}, "8a 9a", "9a 8a", "67"},
		"an id that was set":           {evidence{byID: true}, "5a 6a", "", "unknown"},
		"a late row":                   {evidence{floor: 5}, "6a 8a 9a", "9a 8a 7a 6a", "7"},
		"a late update":                {evidence{floor: 6}, "7a 8a 9a", "9a 8b 7a", "8"},
		"a change under one identity":  {evidence{floor: 6, isExact: true}, "7a 8a 9a", "9a 8b 7a", ""},
		"contents that all differ":     {evidence{floor: 6}, "7a 9a", "9b 8b 7b", "8"},
		"a row that gives no record":   {evidence{floor: 6}, "7a 9a", "9a 8! 7a", "8"},
		"a cut tail":                   {evidence{floor: 2, tail: outlet.Tail{Cut: true}}, "7a 9a", "9a 8a 7a 6a", "8"},
		"a cut tail and a tidemark":    {evidence{floor: 5, isGiven: true, tail: outlet.Tail{Cut: true}}, "7a 9a", "9a 8a 7a 6a", "68"},
		"a time that was set":          {evidence{floor: 5}, "6a", "9a 8a 7a 6a", "unknown"},
	} {
		e := c.evidence
		e.cursor, e.numbers, e.tail.Records = poll.Cursor{Major: 9}, []int64{9}, traces(c.records)
		for _, trace := range traces(c.rows) {
			r := row{Inherited: poll.Inherited{Cursor: poll.Cursor{Major: trace.Number}}}
			if trace.IsNumbered {
				r.trace = trace
			}
			e.rows = append(e.rows, r)
		}
		if got := open(e.inheritance(), e.byID); got != c.want {
			t.Errorf("%s: %q stay open, want %q", name, got, c.want)
		}
	}
}
