package pgoutput

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// header comes before each message but a Keepalive.
var header = "w" + strings.Repeat("\x00", 24)

const table = "\x00\x00\x40\x01"

func TestMessagesAreReadWholeOrNotAtAll(t *testing.T) {
	const zeros, lsn = "\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x01\x00\x00\x00\x02"
	for data, want := range map[string]Message{
		"k" + lsn: {Kind: Keepalive, LSN: 1<<32 + 2},
		header + "B" + lsn + zeros + "\xff\x00\x00\x07":                                           {Kind: Begin, LSN: 1<<32 + 2, XID: 0xff000007},
		header + "C\x00" + zeros + lsn:                                                            {Kind: Commit, LSN: 1<<32 + 2},
		header + "R" + table + "public\x00t\x00d\x00\x02\x01id\x00" + zeros + "\x00n\x00" + zeros: {Kind: Relation, Table: 0x4001, Columns: []string{"id", "n"}},
		header + "I" + table + "N\x00\x03t\x00\x00\x00\x0212nt\x00\x00\x00\x00":                   {Kind: Insert, Table: 0x4001, New: Tuple{[]byte("12"), nil, {}}},
		header + "U" + table + "K\x00\x01t\x00\x00\x00\x011N\x00\x01u":                            {Kind: Update, Table: 0x4001, Old: Tuple{[]byte("1")}, New: Tuple{nil}},
		header + "D" + table + "O\x00\x01t\x00\x00\x00\x011":                                      {Kind: Delete, Table: 0x4001, Old: Tuple{[]byte("1")}},
		header + "T\x00\x00\x00\x02\x00" + table + table:                                          {Kind: Truncate, Truncated: []uint32{0x4001, 0x4001}},
	} {
		var got Message
		if err := got.Parse([]byte(data)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if err := got.Parse([]byte(data[:len(data)-1])); !errors.Is(err, ErrMalformed) {
			t.Errorf("a %c that is cut short gave %v", want.Kind, err)
		}
	}
}

func TestNoiseGivesNoValueFromBeyondTheMessage(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var m Message
	for range 20_000 {
		data := append([]byte(header), "BCRIUDT"[r.IntN(7)])
		for range r.IntN(40) {
			data = append(data, "\x00\x00\x00\x00\x01\x02NKtn"[r.IntN(10)])
		}
		err := m.Parse(data)
		size := 0
		for _, value := range append(m.Old, m.New...) {
			size += len(value)
		}
		if size > len(data) || err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatalf("%q gave %+v, %v", data, m, err)
		}
	}
}
