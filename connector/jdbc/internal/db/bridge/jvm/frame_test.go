package jvm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// twoRows is a chunk with every tag.
func twoRows() []byte {
	return []byte{1, byte(Null), byte(Number), 3, byte(Bytes), 2, 'a', 'b', 1, byte(Moment), 4, 9, byte(Unreadable), 1, '!', byte(Oversized), 8, 0, 1}
}

func TestAChunkIsReadWholeOrFails(t *testing.T) {
	want := [][]Value{{{}, {Tag: Number, N: -2}, {Tag: Bytes, B: []byte("ab")}}, {{Tag: Moment, N: 2, Nanos: 9}, {Tag: Unreadable, B: []byte("!")}, {Tag: Oversized, N: 4}}}
	same := func(a, b Value) bool {
		return a.Tag == b.Tag && a.N == b.N && a.Nanos == b.Nanos && bytes.Equal(a.B, b.B)
	}
	c, row := newChunk(twoRows()), make([]Value, 3)
	for _, values := range want {
		if !c.next(row) || !slices.EqualFunc(row, values, same) {
			t.Errorf("got %v, want %v", row, values)
		}
	}
	if c.next(row) || c.Failed || !c.more {
		t.Errorf("after the last row: %+v", c)
	}
	for length := range len(twoRows()) {
		c := newChunk(twoRows()[:length])
		for c.next(row) {
		}
		if !c.Failed {
			t.Errorf("its first %d bytes pass for a chunk", length)
		}
	}
}

// FuzzReplies reads any output as frames, and each frame as every kind of reply.
func FuzzReplies(f *testing.F) {
	f.Add(frame{replyDone, 300, twoRows()}.encode(), uint8(3))
	f.Add(append(frame{kind: replyClosed, session: 1}.encode(), frame{replyFault, 2, []byte("\x01\x0508006\x02\x04lost")}.encode()...), uint8(0))
	f.Add(frame{replyDone, 1, []byte("\x01\x02id\x08\x03INT\x14\x00\x01\x00")}.encode(), uint8(1))
	f.Add([]byte("Terminating due to java.lang.OutOfMemoryError"), uint8(1))
	f.Fuzz(func(t *testing.T, output []byte, width uint8) {
		const most = 1 << 12
		for from := bytes.NewReader(output); ; {
			reply, err := readReply(from, most)
			if err != nil {
				return
			}
			again, err := readReply(bytes.NewReader(reply.encode()), most)
			if err != nil || again.kind != reply.kind || again.session != reply.session || !bytes.Equal(again.payload, reply.payload) {
				t.Fatalf("%+v came back as %+v, %v", reply, again, err)
			}
			if fault := readFault(&wire.Reader{Data: reply.payload}); len(fault.State)+len(fault.Message) > len(reply.payload) {
				t.Fatalf("%x gave %+v", reply.payload, fault)
			}
			if columns := readColumns(&wire.Reader{Data: reply.payload}); len(columns) > len(reply.payload) {
				t.Fatalf("%d bytes gave %d columns", len(reply.payload), len(columns))
			}
			c, row := newChunk(reply.payload), make([]Value, width)
			for rows := 1; c.next(row); rows++ {
				badNanos := slices.ContainsFunc(row, func(v Value) bool { return v.Nanos < 0 || v.Nanos >= 1e9 })
				if rows*(1+len(row)) > len(reply.payload) || badNanos {
					t.Fatalf("row %d of %x is %v", rows, reply.payload, row)
				}
			}
		}
	})
}
