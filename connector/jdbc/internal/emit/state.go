package emit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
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
)

// Part is the tag of a frame that holds JSON.
type Part = byte

// The parts. Those from PartIDs on are new in version 2, which is otherwise version 1.
const (
	PartSweep   Part = 'S'
	PartResyncs Part = 'R'
	partColumns Part = 'C'
	PartIDs     Part = 'I'
	partKeptOut Part = 'K'
	partLeftOut Part = 'L'
	partLists   Part = 'X'
	partMirror  Part = 'M'
	partOwed    Part = 'O'
	PartPass    Part = 'A'
	PartLog     Part = 'G'
)

// State is all that is stored of a table beside its offset.
type State struct {
	// poll and counts are as they were read, until the poller and the tracker have taken them.
	poll   []byte
	counts [][]byte

	parts   map[byte][]byte
	changed map[byte]bool
	tracker *windows.Tracker
	// size is that of the last snapshot, and bytes and frames measure what has been added to it.
	size, bytes, frames int
}

var errDamaged = withRemedy(errors.New("the stored state is damaged"))

func withRemedy(err error) error {
	return fmt.Errorf("%w; to go on without that state, stop the connector and set its offset back to its tidemark through PATCH /connectors/{name}/offsets", err)
}

// shiftedBound matches a resync's bound as version 1 could store it: the first value lies over the opening
// bracket, and so ends in two quotation marks.
var shiftedBound = regexp.MustCompile(`("(?:from|to)":)("(?:[^"\\]|\\.)*")"([,\]])`)

func readState(data []byte) (*State, error) {
	s, r := &State{parts: map[byte][]byte{}, changed: map[byte]bool{}}, wire.Reader{Data: data}
	if len(data) == 0 {
		return s, nil
	}
	if version := r.Byte(); version == 0 || version > stateVersion {
		return nil, withRemedy(fmt.Errorf("the stored state has format version %d, which needs another release", version))
	}
	for r.More() {
		switch tag, payload := r.Byte(), r.Bytes(); tag {
		case framePollAnew:
			s.poll = slices.Clone(payload)
		case framePoll:
			s.poll = append(s.poll, payload...)
		case frameWindows:
			s.counts = append(s.counts, payload)
		case PartResyncs:
			s.parts[tag] = shiftedBound.ReplaceAll(payload, []byte("$1[$2$3"))
		case PartSweep, partColumns, PartIDs, partKeptOut, partLeftOut, partLists, partMirror, partOwed, PartPass, PartLog:
			s.parts[tag] = slices.Clone(payload)
		default:
			r.Failed = true
		}
	}
	if r.Failed {
		return nil, errDamaged
	}
	return s, nil
}

// Load reads a part, and leaves value alone if there is none.
func Load[T any](s *State, tag Part, value *T) error {
	if text := s.parts[tag]; text != nil && json.Unmarshal(text, value) != nil {
		return errDamaged
	}
	return nil
}

// Peek reads a part of a stored state.
func Peek[T any](stored []byte, tag Part, value *T) error {
	state, err := readState(stored)
	if err != nil {
		return err
	}
	return Load(state, tag, value)
}

// Store has a part go out with the next checkpoint.
func Store[T any](s *State, tag Part, value T) {
	if text, _ := json.Marshal(value); !bytes.Equal(text, s.parts[tag]) { // The parts are plain data.
		s.parts[tag], s.changed[tag] = text, true
	}
}

// Has reports whether there is a part.
func (s *State) Has(tag Part) bool { return s.parts[tag] != nil }

// keepWanted drops the parts of features that have been turned off, which would be stale if they came back.
func (s *State) keepWanted(c *settings.Connector) {
	for tag, wanted := range map[Part]bool{
		partColumns: c.Halts, partKeptOut: c.Transformed, PartSweep: c.Compares(),
		partLists: c.Lists.Given(), partMirror: c.Auto, PartPass: c.Method.Keyless,
		PartLog: c.Capture.Log || string(s.parts[PartLog]) != "{}", // It names a slot until that has been dropped.
	} {
		if !wanted && s.Has(tag) {
			delete(s.parts, tag)
			s.changed[tag] = true // The first checkpoint is a snapshot.
		}
	}
}

// Unsaved reports whether anything has changed since the last checkpoint.
func (s *State) Unsaved() bool { return len(s.changed) > 0 || s.tracker != nil && s.tracker.Changed() }

// save returns the state for a poller's checkpoint. The poller starts afresh far more often than the
// rest needs to, so that becomes a snapshot only once the changes have outgrown the last.
func (s *State) save(at *poll.Checkpoint) (data []byte, replace bool) {
	if at.Replace && len(at.State)+len(s.parts) == 0 && s.tracker == nil {
		s.size = 0
		clear(s.changed)
		return nil, true
	}
	frame := func(tag byte, payload []byte) { data = wire.AppendBytes(append(data, tag), payload) }
	outgrown := s.bytes+len(at.State) >= s.size || s.frames > 256
	replace = at.Replace && outgrown
	if replace {
		data = append(make([]byte, 0, len(at.State)+64), stateVersion)
	}
	for _, tag := range slices.Sorted(maps.Keys(s.parts)) {
		if replace || s.changed[tag] {
			frame(tag, s.parts[tag])
		}
	}
	clear(s.changed)
	if s.tracker != nil && (replace || s.tracker.Changed()) {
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
