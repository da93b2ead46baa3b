package digest_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/digest"
)

func withList() []cell {
	return append(everyType(), cell{"l", &connector.Schema{Type: connector.Array, Items: of(connector.Int64)}, []int{1, 2}})
}

// digester returns a function that digests the values of one format. Its registry holds two schemas: that
// of the present columns, and that of an earlier table with other ones.
func digester(t *testing.T, format string) func(value string) string {
	c, present := configure(t, both(format)), row(nil, withList()...)
	send(t, c, present)
	send(t, c, row(nil, earlier()...))
	p := plan(t, c, present, "id")
	return func(value string) string {
		digested, err := p.Record(t.Context(), nil, []byte(value))
		if errors.Is(err, digest.ErrUnreadable) {
			return "unreadable"
		}
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%s %016x", digested.Identity, digested.Fingerprint)
	}
}

func earlier() []cell {
	cells := []cell{{"id", of(connector.String), "k"}, {"f", of(connector.Float64), 0.5}, {"price", connector.Decimal(5, 1, true), "2.5"}}
	for _, c := range withList() {
		c.name = "old_" + c.name
		cells = append(cells, c)
	}
	return cells
}

// Each line of testdata/records.txt has a format, a record's value, and its digest. Ledgers hold such
// digests, so a line must never change without a new version of their format.
func TestRecordsKeepTheirStoredDigests(t *testing.T) {
	lines, err := os.ReadFile("testdata/records.txt")
	if err != nil {
		t.Fatal(err)
	}
	digesters := map[string]func(string) string{}
	for line := range strings.Lines(string(lines)) {
		var format, value, want string
		if _, err := fmt.Sscanf(line, "%s %q %q", &format, &value, &want); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if digesters[format] == nil {
			digesters[format] = digester(t, format)
		}
		if got := digesters[format](value); got != want {
			t.Errorf("%s %q: got %q, want %q", format, value, got, want)
		}
	}
	if len(digesters) != len(formats) {
		t.Errorf("the file covers %d of %d formats", len(digesters), len(formats))
	}
}
