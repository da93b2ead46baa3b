package lease

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// blockBytes is how much of a spool is kept in memory before it is written.
const blockBytes = 64 << 10

// Disk is the room that some spools share in the folder for temporary files.
type Disk struct {
	bytes int64
	room  *semaphore.Weighted
}

// NewDisk returns room for so many bytes.
func NewDisk(bytes int64) *Disk { return &Disk{bytes: bytes, room: semaphore.NewWeighted(bytes)} }

// spool is a queue of rows. They pass in blocks from tail, through a file if need be, to head.
type spool struct {
	disk *Disk
	rows int

	tail []byte
	head wire.Reader
	// blocks holds the sizes of the unread blocks in the file, which lie between read and written.
	file          *os.File
	blocks        []int
	read, written int64
	// cells is the row that was last taken.
	cells []dialect.Cell
}

// makeRoom prepares for another row. After an error, the spool still has all that it was given.
func (s *spool) makeRoom() error {
	size := int64(len(s.tail))
	if size < blockBytes {
		return nil
	}
	if !s.disk.room.TryAcquire(size) {
		return fmt.Errorf("the worker's %d MiB of temporary files are used up", s.disk.bytes>>20)
	}
	if err := s.write(s.tail); err != nil {
		s.disk.room.Release(size)
		return fmt.Errorf("%w; point TMPDIR at a writable folder with room", err)
	}
	s.blocks = append(s.blocks, len(s.tail))
	s.written += size
	s.tail = s.tail[:0]
	return nil
}

func (s *spool) write(block []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "tidemark-rows-")
		if err != nil {
			return err
		}
		// Without a name, the rows can neither be opened by others nor outlive a crash.
		if err := os.Remove(file.Name()); err != nil {
			return errors.Join(err, file.Close())
		}
		s.file = file
	}
	_, err := s.file.WriteAt(block, s.written)
	return err
}

func (s *spool) add(cells []dialect.Cell) {
	s.tail = appendCells(s.tail, cells)
	s.rows++
}

// take returns the oldest row, which is valid until the next call.
func (s *spool) take() ([]dialect.Cell, error) {
	switch {
	case s.head.More():
	case len(s.blocks) == 0:
		s.head.Data, s.tail = s.tail, nil
	default:
		block := make([]byte, s.blocks[0])
		if _, err := s.file.ReadAt(block, s.read); err != nil {
			return nil, fmt.Errorf("cannot read back the rows that were set aside in a temporary file: %w", err)
		}
		s.head.Data, s.blocks = block, s.blocks[1:]
		s.read += int64(len(block))
	}
	s.cells = readCells(s.cells[:0], &s.head)
	s.rows--
	return s.cells, nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
		s.disk.room.Release(s.written)
	}
	*s = spool{disk: s.disk}
}

// noBytes is the size that stands for a nil B, which SQLite's cells tell from an empty one.
const noBytes = -1

func appendCells(data []byte, cells []dialect.Cell) []byte {
	data = binary.AppendUvarint(data, uint64(len(cells)))
	for _, cell := range cells {
		data = append(data, byte(cell.State))
		data = binary.AppendUvarint(data, uint64(cell.Nanos))
		data = binary.AppendVarint(data, cell.N)
		size := len(cell.B)
		if cell.B == nil {
			size = noBytes
		}
		data = binary.AppendVarint(data, int64(size))
		data = append(data, cell.B...)
		data = appendCells(data, cell.Items)
	}
	return data
}

// readCells appends to cells what one call of appendCells wrote.
func readCells(cells []dialect.Cell, r *wire.Reader) []dialect.Cell {
	for range r.Unsigned() {
		cell := dialect.Cell{State: dialect.State(r.Byte()), Nanos: uint16(r.Unsigned()), N: r.Signed()}
		if size := r.Signed(); size != noBytes {
			cell.B = r.Take(int(size))
		}
		cell.Items = readCells(nil, r)
		cells = append(cells, cell)
	}
	return cells
}
