package jvm

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// errGarbled is for output that is no frame, as when a driver's native code prints.
var errGarbled = errors.New("it wrote something that is not an answer")

// frame is a request or a reply. It travels as four bytes of length, the highest first, and then
// its type, its session as a varint, and its payload.
type frame struct {
	kind    byte
	session uint64
	payload []byte
}

const lengthBytes = 4

func (f frame) encode() []byte {
	data := make([]byte, lengthBytes, lengthBytes+1+binary.MaxVarintLen64+len(f.payload))
	data = binary.AppendUvarint(append(data, f.kind), f.session)
	data = append(data, f.payload...)
	binary.BigEndian.PutUint32(data, uint32(len(data)-lengthBytes))
	return data
}

// readReply reads one that is no longer than most.
func readReply(from io.Reader, most int64) (frame, error) {
	var head [lengthBytes + 1]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return frame{}, err
	}
	length, kind := int64(binary.BigEndian.Uint32(head[:])), head[lengthBytes]
	if length < 2 || length > most || kind < replyDone || kind > replyClosed {
		return frame{}, errGarbled
	}
	r := wire.Reader{Data: make([]byte, length-1)}
	if _, err := io.ReadFull(from, r.Data); err != nil {
		return frame{}, err
	}
	session := r.Unsigned()
	if r.Failed {
		return frame{}, errGarbled
	}
	return frame{kind, session, r.Data}, nil
}
