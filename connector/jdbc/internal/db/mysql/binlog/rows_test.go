package binlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const (
	tableAndFlags = "\x01\x00\x00\x00\x00\x00\x00\x00"
	// shopT is shop.t (VARCHAR(300), INT), in an encoding of one byte.
	shopT                  = tableAndFlags + "\x04shop\x00\x01t\x00\x02\x0f\x03\x02\x2c\x01"
	rowsHead               = tableAndFlags + "\x02\x00\x02"
	updateRows, deleteRows = 31, 32
)

func mapped(t *testing.T, body string) *Table {
	t.Helper()
	table, err := Event{Type: Map, Body: []byte(body)}.Table()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestRowsAreWalkedPastNullsAndColumnsThatAreLeftOut(t *testing.T) {
	table := mapped(t, shopT)
	// Before, only the number is present. The first row then has a text, and the second a null.
	body := rowsHead + "\xfe\xff" + "\x00\xff\xff\xff\xff" + "\x00\x02\x00ab\x07\x00\x00\x00" + "\x00\x02\x00\x00\x00" + "\x01\x02\x00\x00\x00"
	signed, _ := SpellingOf("int", "")
	var got []string
	err := table.Rows(Event{Type: updateRows, Body: []byte(body)}, func(before, after Image) {
		was, _ := signed.Append(nil, table, 1, before[1].Data)
		now, _ := signed.Append(nil, table, 1, after[1].Data)
		got = append(got, fmt.Sprintf("%t %s %q %s", before[0].Present, was, after[0].Data, now))
	})
	if want := []string{`false -1 "ab" 7`, `false 2 "" 2`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if err := table.Rows(Event{Type: updateRows, Body: []byte(body[:len(body)-1])}, func(_, _ Image) {}); !errors.Is(err, ErrMalformed) {
		t.Errorf("an event that is cut short gave %v", err)
	}
}

func TestRowsWithAColumnOfAnUnknownTypeAreNotGuessedAt(t *testing.T) {
	table := mapped(t, tableAndFlags+"\x04shop\x00\x01t\x00\x02\x63\x03\x00")
	err := table.Rows(Event{Type: deleteRows, Body: []byte(rowsHead + "\xff\x01\x07\x00\x00\x00")}, func(_, _ Image) { t.Error("a row was visited") })
	if err == nil {
		t.Error("there was no error")
	}
}

func TestNoiseInPlaceOfRowsIsReadOrRefused(t *testing.T) {
	table, r := mapped(t, shopT), rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		e := Event{Type: []Type{23, 30, 31, 32, 39, 167}[r.IntN(6)], Body: []byte(rowsHead)}
		for range r.IntN(30) {
			e.Body = append(e.Body, "\x00\x00\x01\x02\x03\xff"[r.IntN(6)])
		}
		if err := table.Rows(e, func(_, _ Image) {}); err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatalf("%q gave %v", e.Body, err)
		}
	}
}
