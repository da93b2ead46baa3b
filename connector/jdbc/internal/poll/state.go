package poll

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// State is a sequence of operations, each a tag and its fields. Numbers are varints and hashes take
// eight bytes. A snapshot starts with opBegin, and each checkpoint ends with opHead. The values of
// entries and gaps are written as differences from the one before, from 0 in each checkpoint.
const (
	// Version 2 is version 1 with opLoad, and is written only during a load.
	plainVersion, stateVersion = 1, 2

	opBegin     = 'B' // version, signature
	opHead      = 'H' // cursor and top, each major and minor; mark, floor, shower, tie key
	opLoad      = 'L' // through, floor, server, spelling, last key; before each opHead of a load
	opServer    = 'S' // the server of the entries that follow
	opEntry     = 'e' // identity, timestamp
	opPrinted   = 'p' // identity, timestamp, fingerprint
	opPresent   = 'n' // identity, rows present
	opSummaries = 'M' // count; then for each: through, rows, sum
	opGap       = 'g' // above, through
	opFilled    = 'f' // id
)

// head is the part of the state that each checkpoint repeats.
type head struct {
	position
	marks
}

// marks says how far a window is closed.
type marks struct {
	// mark is the tidemark. floor is the value at or below which the window remembers nothing. It is
	// higher while the rows of a settled value are half read; shower is then a server that has them all.
	mark, floor int64
	shower      uint32
}

// state is what checkpoints held.
type state struct {
	head
	contents
	gaps []gap
}

// journal collects the changes of state since the last checkpoint.
type journal struct {
	off bool
	ops []byte
	// last and server are what the next entry is written relative to.
	last   int64
	server uint32
	// summaries is set if they have changed.
	summaries []summary
	// begun is set once a snapshot has been made, of a window of the given size; bytes and count
	// measure the changes since.
	begun              bool
	size, bytes, count int
	stored             head
}

// restart makes the next checkpoint a snapshot.
func (j *journal) restart() {
	j.begun, j.ops, j.last, j.server, j.summaries = false, nil, 0, 0, nil
}

func (j *journal) recording() bool { return j.begun && !j.off }

func (j *journal) relative(value int64) {
	j.ops, j.last = binary.AppendVarint(j.ops, value-j.last), value
}

func (j *journal) entry(s sent, server uint32, printed bool) {
	if !j.recording() {
		return
	}
	if server != j.server {
		j.ops, j.server = binary.AppendUvarint(append(j.ops, opServer), uint64(server)), server
	}
	tag := byte(opEntry)
	if printed {
		tag = opPrinted
	}
	j.ops = binary.BigEndian.AppendUint64(append(j.ops, tag), s.identity)
	j.relative(s.Major)
	if printed {
		j.ops = binary.BigEndian.AppendUint64(j.ops, s.fingerprint)
	}
}

func (j *journal) present(identity uint64, rows int32) {
	if j.recording() {
		j.ops = binary.AppendUvarint(binary.BigEndian.AppendUint64(append(j.ops, opPresent), identity), uint64(rows))
	}
}

func (j *journal) gap(s Span) {
	if j.recording() {
		j.ops = append(j.ops, opGap)
		j.relative(s.Above)
		j.relative(s.Through)
	}
}

func (j *journal) filled(id int64) {
	if j.recording() {
		j.ops = append(j.ops, opFilled)
		j.relative(id)
	}
}

func (p *Poller) head() head {
	if p.window == nil {
		return head{p.position, marks{mark: p.cursor.Major, floor: p.top.Major}}
	}
	return head{p.position, p.window.marks()}
}

// checkpoint describes the present position. It writes a snapshot whenever the changes since the
// last have outgrown one, or the window has shrunk far below it. That bounds both what is stored and
// the work of storing it.
func (p *Poller) checkpoint() *Checkpoint {
	j := &p.journal
	j.stored = p.head()
	c := &Checkpoint{Cursor: p.cursor, Tidemark: p.tidemark()}
	if j.off || p.window == nil && p.top == p.cursor && !p.load.active {
		j.restart()
		c.Replace = true
		return c
	}
	size := 0
	if p.window != nil {
		size = p.window.size()
	}
	if c.Replace = !j.begun || j.bytes > 2*size+256 || j.size > 4*size+256 || j.count > 1024; c.Replace {
		j.restart()
		j.ops = binary.BigEndian.AppendUint64(append(make([]byte, 0, size+64), opBegin, p.load.version()), p.config.Signature)
		j.begun, j.size, j.bytes, j.count = true, size, 0, 0
		if p.window != nil {
			p.window.save(j)
		}
	}
	if len(j.summaries) > 0 {
		j.ops = binary.AppendUvarint(append(j.ops, opSummaries), uint64(len(j.summaries)))
		for _, m := range j.summaries {
			j.ops = binary.BigEndian.AppendUint64(binary.AppendVarint(binary.AppendVarint(j.ops, m.through), m.rows), m.sum)
		}
	}
	j.ops = append(p.load.append(j.ops), opHead)
	for _, n := range []int64{p.cursor.Major, p.cursor.Minor, p.top.Major, p.top.Minor, j.stored.mark, j.stored.floor, int64(j.stored.shower)} {
		j.ops = binary.AppendVarint(j.ops, n)
	}
	c.State = append(binary.AppendUvarint(j.ops, uint64(len(p.tie))), p.tie...)
	if !c.Replace {
		j.bytes += len(c.State)
		j.count++
	}
	j.ops, j.last, j.server, j.summaries = nil, 0, 0, nil
	return c
}

func (l load) version() byte {
	if l.active {
		return stateVersion
	}
	return plainVersion
}

func (l load) append(ops []byte) []byte {
	if !l.active {
		return ops
	}
	ops = append(ops, opLoad)
	for _, n := range []int64{l.through, l.floor, int64(l.server), int64(l.spelling)} {
		ops = binary.AppendVarint(ops, n)
	}
	return wire.AppendBytes(ops, []byte(l.after))
}

var errState = errors.New("the stored state is damaged")

// readState returns nil if there is no state, or if it was made under other settings.
func readState(data []byte, config Config) (*state, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := stateReader{Reader: wire.Reader{Data: data}}
	switch tag, version := r.Take(1)[0], r.Take(1)[0]; {
	case tag != opBegin || version == 0:
		return nil, errState
	case version > stateVersion:
		return nil, fmt.Errorf("the stored state has format version %d, which needs a later release", version)
	}
	if r.Fixed() != config.Signature && !r.Failed {
		return nil, nil
	}
	s := &state{contents: contents{entries: map[uint64]entry{}, further: map[uint64][]uint64{}}}
	var tag byte
	for len(r.Data) > 0 && !r.Failed {
		tag = r.Take(1)[0]
		s.apply(tag, &r, config.Unique)
	}
	if r.Failed || tag != opHead || !s.ordered() {
		return nil, errState
	}
	if s.load.active && s.load.spelling != config.Spelling {
		return nil, nil // The offset is still the first, so the load starts again.
	}
	return s, nil
}

// ordered reports whether the positions and lists are in the order that the poller relies on.
func (s *state) ordered() bool {
	for i, m := range s.summaries {
		if i > 0 && m.through <= s.summaries[i-1].through {
			return false
		}
	}
	for i, o := range s.gaps {
		if o.Above >= o.Through || o.Through >= s.top.Major || i > 0 && o.Above < s.gaps[i-1].Through {
			return false
		}
	}
	return !s.top.before(s.cursor) && s.mark <= s.floor && s.floor <= s.top.Major
}

func (s *state) apply(tag byte, r *stateReader, unique bool) {
	switch tag {
	case opHead:
		s.cursor, s.top = Cursor{r.Signed(), r.Signed()}, Cursor{r.Signed(), r.Signed()}
		s.marks = marks{r.Signed(), r.Signed(), uint32(r.Signed())}
		s.tie = Key(r.Take(r.Length()))
		r.last, r.server = 0, 0
	case opLoad:
		s.load = load{active: true, through: r.Signed(), floor: r.Signed(), server: uint32(r.Signed()), spelling: uint32(r.Signed()), after: Key(r.Bytes())}
	case opServer:
		r.server = uint32(r.Unsigned())
	case opEntry, opPrinted:
		row := sent{identity: r.Fixed(), Cursor: Cursor{Major: r.relative()}}
		if tag == opPrinted {
			row.fingerprint = r.Fixed()
		}
		s.add(row, r.server, unique)
	case opPresent:
		identity, rows := r.Fixed(), r.Unsigned()
		if e, ok := s.entries[identity]; ok {
			e.present = int32(rows)
			s.entries[identity] = e
		}
	case opSummaries:
		s.summaries = make([]summary, r.Length())
		for i := range s.summaries {
			s.summaries[i] = summary{r.Signed(), r.Signed(), r.Fixed()}
		}
	case opGap:
		s.gaps = append(s.gaps, gap{Span: Span{r.relative(), r.relative()}})
	case opFilled:
		id := r.relative()
		if i, ok := findGap(s.gaps, id); ok {
			s.gaps = fillGap(s.gaps, i, id)
		}
	default:
		r.Failed = true
	}
}

// stateReader also reads the fields that are stored relative to earlier ones.
type stateReader struct {
	wire.Reader
	last   int64
	server uint32
}

func (r *stateReader) relative() int64 {
	r.last += r.Signed()
	return r.last
}
