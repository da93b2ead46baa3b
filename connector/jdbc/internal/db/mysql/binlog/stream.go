package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// Silence is how long a server may send nothing, though it has been asked for heartbeats.
	Silence = 15 * time.Second

	bufferBytes = 256 << 10
	// longestPacket is the length of one that another continues.
	longestPacket = 1<<24 - 1
)

// Refusal is the error that a server has sent in place of an event.
type Refusal struct {
	Number  uint16
	State   [5]byte
	Message string
}

func (r Refusal) Error() string { return r.Message }

// Stream reads the events that a server sends.
type Stream struct {
	conn   net.Conn
	reader *bufio.Reader
	// deadline is the connection's, and silent how long reads have waited in vain.
	deadline time.Time
	silent   time.Duration
	// checksums is set if the events of the present file end in one.
	checksums bool
	// compressed gives the events of a transaction while inside is set, each in scratch. They all end at insideEnd.
	compressed *zstd.Decoder
	inside     bool
	insideEnd  uint32
	scratch    []byte
}

// Request says what to read.
type Request struct {
	File   string
	Offset uint32
	// Replica must be no other reader's id, or the server ends that one.
	Replica uint32
	// Finite ends the stream at the log's end.
	Finite bool
}

// Open asks for the log on a connection that has logged in, and is idle.
func Open(conn net.Conn, r Request) (*Stream, error) {
	const dump = 0x12
	var flags uint16
	if r.Finite {
		flags = 1
	}
	command := binary.LittleEndian.AppendUint32([]byte{dump}, r.Offset)
	command = binary.LittleEndian.AppendUint16(command, flags)
	command = append(binary.LittleEndian.AppendUint32(command, r.Replica), r.File...)
	if err := conn.SetWriteDeadline(time.Now().Add(Silence)); err != nil {
		return nil, err
	}
	_, err := conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(command))), command...))
	return &Stream{conn: conn, reader: bufio.NewReaderSize(conn, bufferBytes)}, err
}

// Close leaves the connection to its owner.
func (s *Stream) Close() {
	if s.compressed != nil {
		s.compressed.Close()
	}
}

// Next returns an event, unless none begins to arrive in time.
func (s *Stream) Next(until time.Time) (_ Event, ok bool, err error) {
	if s.inside {
		if e, err := s.nextInside(); !errors.Is(err, io.EOF) {
			return e, err == nil, err
		}
		s.inside, s.scratch = false, nil
	}
	if ok, err := s.await(until); !ok {
		return Event{}, false, err
	}
	packet, err := s.packet()
	if err != nil {
		return Event{}, false, err
	}
	e, err := s.parse(packet)
	if err == nil && e.Type == payload {
		if err = s.enter(e); err == nil {
			return s.Next(until)
		}
	}
	return e, err == nil, err
}

func (s *Stream) setDeadline(at time.Time) error {
	if at.Equal(s.deadline) {
		return nil
	}
	s.deadline = at
	return s.conn.SetReadDeadline(at)
}

// await waits for the first byte of a packet.
func (s *Stream) await(until time.Time) (arrived bool, err error) {
	if s.reader.Buffered() > 0 {
		return true, nil
	}
	if err := s.setDeadline(until); err != nil {
		return false, err
	}
	began := time.Now()
	if _, err = s.reader.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		s.silent = 0
		return err == nil, err
	}
	if s.silent += time.Since(began); s.silent > Silence {
		return false, err
	}
	return false, nil
}

// take returns the next bytes, which are valid until the next call.
func (s *Stream) take(n int) ([]byte, error) {
	if s.reader.Buffered() < n {
		const slowestBytesPerSecond = 100 << 10
		patience := Silence + time.Duration(n/slowestBytesPerSecond)*time.Second
		if err := s.setDeadline(time.Now().Add(patience)); err != nil {
			return nil, err
		}
	}
	if n > bufferBytes {
		data := make([]byte, n)
		_, err := io.ReadFull(s.reader, data)
		return data, err
	}
	data, err := s.reader.Peek(n)
	if err == nil {
		_, err = s.reader.Discard(n)
	}
	return data, err
}

func (s *Stream) packet() (whole []byte, err error) {
	for {
		header, err := s.take(4)
		if err != nil {
			return nil, err
		}
		length := int(littleEndian(header[:3]))
		part, err := s.take(length)
		if err != nil || whole == nil && length < longestPacket {
			return part, err
		}
		if whole = append(whole, part...); length < longestPacket {
			return whole, nil
		}
	}
}

func (s *Stream) parse(packet []byte) (Event, error) {
	const end, refusal, stateEnd = 0xfe, 0xff, 9
	switch {
	case len(packet) >= stateEnd && packet[0] == refusal:
		return Event{}, Refusal{binary.LittleEndian.Uint16(packet[1:]), [5]byte(packet[4:stateEnd]), string(packet[stateEnd:])}
	case len(packet) > 0 && packet[0] == end:
		return Event{}, io.EOF
	case len(packet) < 1+headerSize:
		return Event{}, ErrMalformed
	}
	data := packet[1:]
	e, _ := parseHeader(data)
	e.Body = data[headerSize:]
	switch {
	case e.Type == Format:
		const crc = 1
		s.checksums = len(e.Body) > crc32.Size && e.Body[len(e.Body)-crc32.Size-1] == crc
	case e.Type == Heartbeat, e.Type == HeartbeatV2:
	case e.Type == Rotate && !endsInChecksum(data): // One that the server makes up need not have it.
	case e.Type != Rotate && !s.checksums:
	case e.Type == Rotate || endsInChecksum(data):
		e.Body = e.Body[:len(e.Body)-crc32.Size]
	default:
		return Event{}, fmt.Errorf("%w: its checksum is wrong", ErrMalformed)
	}
	return e, nil
}

func endsInChecksum(event []byte) bool {
	end := len(event) - crc32.Size
	return end >= headerSize && crc32.ChecksumIEEE(event[:end]) == binary.LittleEndian.Uint32(event[end:])
}

// enter prepares to read a compressed transaction, which may be far too large to inflate at once.
func (s *Stream) enter(e Event) (err error) {
	const endMark, compression, zstandard = 0, 2, 0
	f := fields{data: e.Body}
	for kind := f.packed(); kind != endMark; kind = f.packed() {
		value := fields{data: f.take(f.packed())}
		if kind == compression && value.packed() != zstandard {
			return fmt.Errorf("%w: a transaction is compressed in an unknown way", ErrMalformed)
		}
	}
	if s.compressed == nil {
		if s.compressed, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true)); err != nil {
			return err
		}
	}
	// The body lies in the reader's buffer, which is left alone until the transaction has ended.
	s.inside, s.insideEnd = true, e.End
	return errors.Join(f.err(), s.compressed.Reset(bytes.NewReader(f.data)))
}

// nextInside returns io.EOF after the transaction's last event.
func (s *Stream) nextInside() (Event, error) {
	var header [headerSize]byte
	_, err := io.ReadFull(s.compressed, header[:])
	if errors.Is(err, io.EOF) {
		return Event{}, io.EOF
	}
	e, size := parseHeader(header[:])
	if err != nil || size < headerSize {
		return Event{}, ErrMalformed
	}
	length := int(size - headerSize)
	s.scratch = slices.Grow(s.scratch[:0], length)[:length]
	if _, err := io.ReadFull(s.compressed, s.scratch); err != nil {
		return Event{}, ErrMalformed
	}
	e.Start, e.End, e.Body = 0, s.insideEnd, s.scratch
	return e, nil
}
