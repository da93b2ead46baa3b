package ledger

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestEveryVersionIsStillRead(t *testing.T) {
	row := fixture.Row()
	c, err := changes.New(changes.Shape{Format: changes.Delta, Key: []string{"id", "code"}, Measures: []string{"price"}, Cursor: []string{"at"}}, row)
	if err != nil {
		t.Fatal(err)
	}
	identity, values, fingerprint := c.Describe(row.Value, 0)
	entry := Entry{Fingerprint: fingerprint, Swept: true, Version: 300, Source: "-7", Key: []byte{0, 1}, Row: values}
	h := head{at: time.UnixMilli(1_700_000_000_123), forgets: true, entries: 3, fields: []uint64{1, 1 << 63}}
	s := shelf{prefix: prefixOf(StreamID(`["c",{"query":"query"}]`), "orders", "topic-id", changes.Shape{Format: changes.Delta, Key: []string{"id", "code"}})}
	key := slices.Clone(s.keyOf(kindEntry, identity))
	for _, written := range [][]byte{key, slices.Clone(s.keyOf(kindHead, nil)), slices.Clone(s.keyOf(kindMemo, nil)), slices.Clone(s.keyOf(kindEntry, make([]byte, 300)))} {
		if !changes.IsLedgerKey(written) {
			t.Errorf("the key %x is not known for a ledger's", written)
		}
	}
	first := fixture.Stored(t, "v1.txt")
	if got, err := decodeEntry(first["entry"]); err != nil || !reflect.DeepEqual(got, entry) {
		t.Errorf("the entry of version 1 reads as %+v, %v", got, err)
	}
	if got, err := decodeHead(first["head"]); err != nil || !reflect.DeepEqual(got, h) || !bytes.Equal(first["key"], key) {
		t.Errorf("the head of version 1 reads as %+v, %v, and the key is now %x", got, err, key)
	}

	entry.Spelling, entry.Residue, entry.Former = 0xabcdef01, 1<<63|1, [][]byte{{0, 2}, {3}}
	h.proof = outlet.Proof{Filter: outlet.FilterOf("policy"), Steady: 7, Holds: 3, Held: 5, HeldOf: 9}
	lossy := changes.Shape{Format: changes.Delta, Lossless: "set something"}
	stored := fixture.Pinned(t, "v2.txt", map[string][]byte{"entry": entry.append(nil), "head": h.append(nil), "key": key,
		"memo-key": (&shelf{prefix: memoPrefix("public.orders")}).keyOf(kindMemo, nil), "lossy-key": s.keyOf(kindEntry, lossy.WithResidue(identity, entry.Residue))})

	if got, err := decodeEntry(stored["entry"]); err != nil || !reflect.DeepEqual(got, entry) {
		t.Errorf("the entry reads as %+v, %v", got, err)
	}
	if got, err := decodeHead(stored["head"]); err != nil || !reflect.DeepEqual(got, h) {
		t.Errorf("the head reads as %+v, %v", got, err)
	}
	versions, _ := changes.New(changes.Shape{Format: changes.Versioned, Key: []string{"id", "code"}}, row)
	err = versions.AddDeletion(entry.Row, 1)
	versions.AddVersion(row.Value, 0, 1, true)
	both := versions.Take("").Value
	if got, want := javatext.AppendValue(nil, both, 0), javatext.AppendValue(nil, both, 1); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the row reads as %s, %v; want %s", got, err, want)
	}
	for cut := range len(stored["entry"]) {
		if _, err := decodeEntry(stored["entry"][:cut]); !errors.Is(err, changes.ErrDamaged) {
			t.Errorf("%d bytes of an entry give %v", cut, err)
		}
	}
	if _, err := decodeEntry(append([]byte{version + 1}, stored["entry"][1:]...)); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later version gives %v", err)
	}
}
