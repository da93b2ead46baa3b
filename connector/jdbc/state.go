package jdbc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// A table's state is a version byte and then frames, each a tag, a length and a payload. A later frame
// takes the place of an earlier one of its tag, except as noted.
const (
	stateVersion = 2

	framePoll     = 'P' // The poller's state, added to what there is.
	framePollAnew = 'p' // The same, in its place.
	frameWindows  = 'W' // The changes of the windows, added to what there is.
	frameSweep    = 'S'
	frameResyncs  = 'R'
	frameColumns  = 'C'
	// These are new in version 2, which is otherwise version 1.
	frameIDs     = 'I'
	frameKeptOut = 'K'
	frameLeftOut = 'L'
)

// state is all that is stored of a table beside its offset.
type state struct {
	// poll and counts are as they were read, until the poller and the tracker have taken them.
	poll   []byte
	counts [][]byte

	parts   map[byte][]byte
	changed map[byte]bool
	tracker *windows.Tracker
	// size is that of the last snapshot, and bytes and frames measure what has been added to it.
	size, bytes, frames int
}

const damagedState = "the stored state is damaged"

func readState(data []byte) (*state, error) {
	s, r := &state{parts: map[byte][]byte{}, changed: map[byte]bool{}}, wire.Reader{Data: data}
	if len(data) == 0 {
		return s, nil
	}
	if version := r.Byte(); version == 0 || version > stateVersion {
		return nil, fmt.Errorf("the stored state has format version %d, which needs another release", version)
	}
	for r.More() {
		switch tag, payload := r.Byte(), r.Bytes(); tag {
		case framePollAnew:
			s.poll = slices.Clone(payload)
		case framePoll:
			s.poll = append(s.poll, payload...)
		case frameWindows:
			s.counts = append(s.counts, payload)
		case frameSweep, frameResyncs, frameColumns, frameIDs, frameKeptOut, frameLeftOut:
			s.parts[tag] = slices.Clone(payload)
		default:
			r.Failed = true
		}
	}
	if r.Failed {
		return nil, errors.New(damagedState)
	}
	return s, nil
}

// loadPart reads a part, and leaves value alone if there is none.
func loadPart[T any](s *state, tag byte, value *T) error {
	if text := s.parts[tag]; text != nil && json.Unmarshal(text, value) != nil {
		return errors.New(damagedState)
	}
	return nil
}

// storePart has a part go out with the next checkpoint.
func storePart[T any](s *state, tag byte, value T) {
	if text, _ := json.Marshal(value); !bytes.Equal(text, s.parts[tag]) { // The parts are plain data.
		s.parts[tag], s.changed[tag] = text, true
	}
}

func (s *state) unsaved() bool { return len(s.changed) > 0 || s.tracker != nil && s.tracker.Changed() }

// save returns the state for a poller's checkpoint. The poller starts afresh far more often than the
// rest needs to, so that becomes a snapshot only once the changes have outgrown the last.
func (s *state) save(at *poll.Checkpoint) (data []byte, replace bool) {
	if at.Replace && len(at.State)+len(s.parts) == 0 && s.tracker == nil {
		s.size = 0
		return nil, true
	}
	frame := func(tag byte, payload []byte) { data = wire.AppendBytes(append(data, tag), payload) }
	if replace = at.Replace && (s.bytes+len(at.State) >= s.size || s.frames > 256); replace {
		data = append(make([]byte, 0, len(at.State)+64), stateVersion)
	}
	for _, tag := range slices.Sorted(maps.Keys(s.parts)) {
		if replace || s.changed[tag] {
			frame(tag, s.parts[tag])
		}
	}
	if clear(s.changed); s.tracker != nil && (replace || s.tracker.Changed()) {
		frame(frameWindows, s.tracker.Save(replace))
	}
	if replace {
		s.size, s.bytes, s.frames = len(data), -len(data), 0
	}
	if at.Replace {
		frame(framePollAnew, at.State)
	} else {
		frame(framePoll, at.State)
	}
	s.bytes, s.frames = s.bytes+len(data), s.frames+1
	return data, replace
}
