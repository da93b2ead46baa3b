package snapshot

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
)

func TestAPassIsItsRowsAndThenAMarkerThatTheyName(t *testing.T) {
	const rows = 3000
	b := jobtest.New(t, jobtest.Rows(rows), "mode", "bulk", "transaction.boundary", "connector")
	job := b.Join(Join).Poll
	passes := map[string]bool{}
	for range 2 {
		b.Stream.Headers = nil
		more, err := job.Step(t.Context())
		sent := b.Stream.Take()
		if more || err != nil || len(sent) != rows+1 {
			t.Fatalf("one step sent %d records, with more %t and %v", len(sent), more, err)
		}
		topic, text, _ := strings.Cut(sent[rows], " ")
		var m struct {
			Type, Table, Pass string
			Rows              int64
		}
		if err := json.Unmarshal([]byte(text), &m); err != nil || topic != "t.windows" || m.Rows != rows || m.Type != "pass" || m.Table != "t" || passes[m.Pass] {
			t.Errorf("the marker is %s: %v", sent[rows], err)
		}
		if !slices.Equal(b.Stream.Headers, slices.Repeat([]string{"tidemark.pass=" + m.Pass}, rows)) {
			t.Errorf("pass %s has the headers %q", m.Pass, slices.Compact(b.Stream.Headers))
		}
		passes[m.Pass] = true
	}
}
