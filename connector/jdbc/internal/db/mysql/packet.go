package mysql

import (
	"encoding/binary"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// nextPacket is the driver's own step before it decodes a row. Its Next would allocate for each value
// and print each date. docs/performance.md has what that costs.
//
//go:linkname nextPacket github.com/go-sql-driver/mysql.(*mysqlRows).readRowPacket
func nextPacket(rows unsafe.Pointer, binary bool) ([]byte, error)

// hasTestedDriver reports whether nextPacket may be called. A program that embeds Tidemark can select another version.
func hasTestedDriver() bool {
	build, known := debug.ReadBuildInfo()
	return known && slices.ContainsFunc(build.Deps, isTestedDriver)
}

func isTestedDriver(m *debug.Module) bool {
	return m.Path == "github.com/go-sql-driver/mysql" && m.Version == "v1.11.0" && m.Replace == nil
}

// ReadPackets chooses how a database of this package reads rows. It is for tests, whose binaries list no modules.
func ReadPackets(db dialect.Database, on bool) { db.(*database).readsPackets = on }

func (r *rows) usePackets() {
	r.packets = reflect.ValueOf(r.result).Elem().FieldByName("mysqlRows").Addr().UnsafePointer()
}

// readPacket fills the cells from the next row's packet.
func (r *rows) readPacket() error {
	packet, err := nextPacket(r.packets, true)
	if err != nil {
		return err
	}
	// A zero byte comes first, and then a bit for each null, of which the first two are unused.
	start := 1 + (len(r.cells)+2+7)/8
	if len(packet) < start {
		return mysql.ErrMalformPkt
	}
	nulls, rest := packet[1:start], packet[start:]
	for i := range r.cells {
		cell, how := &r.cells[i], &r.readers[i]
		cell.State, cell.N, cell.B = dialect.Value, 0, nil
		if nulls[(i+2)/8]&(1<<((i+2)%8)) != 0 {
			cell.State = dialect.Null
			continue
		}
		size := uint64(how.width)
		if size == 0 {
			size, rest = cutLength(rest)
		}
		if size > uint64(len(rest)) {
			return mysql.ErrMalformPkt
		}
		value := rest[:size:size]
		switch rest = rest[size:]; how.decoder {
		case decodeBytes:
			cell.B = value
		case decodeInteger:
			if cell.N = integer(value, how.unsigned); cell.N < 0 && how.unsigned {
				*cell = r.decodeNumber(i, cell.N)
			}
		case decodeFloat:
			if cell.N = integer(value, true); size == 4 {
				cell.N = int64(math.Float64bits(float64(math.Float32frombits(uint32(cell.N)))))
			}
		case decodeDate, decodeTimestamp:
			var b [11]byte // A year, a month, a day and a clock. The server leaves out trailing zeros.
			copy(b[:], value)
			r.decodeMoment(i, int64(binary.LittleEndian.Uint16(b[:])), int64(b[2]), int64(b[3]), clock(b[4:]))
		case decodeTime, decodeTimeText:
			var b [12]byte // A sign, four bytes of days and a clock, likewise.
			copy(b[:], value)
			*cell = r.decodeTime(how, b[0] != 0, int64(binary.LittleEndian.Uint32(b[1:]))*civil.Day+clock(b[5:]))
		case decodeBit, decodeBitText:
			*cell = r.decodeNumber(i, int64(bigEndian(value)))
		default:
			*cell = r.decodeNumber(i, integer(value, how.unsigned))
		}
	}
	if len(rest) > 0 {
		return mysql.ErrMalformPkt
	}
	return nil
}

// cutLength reads the length before a value. A malformed one is longer than any packet.
func cutLength(b []byte) (uint64, []byte) {
	switch {
	case len(b) > 0 && b[0] < 0xfb:
		return uint64(b[0]), b[1:]
	case len(b) > 2 && b[0] == 0xfc:
		return uint64(binary.LittleEndian.Uint16(b[1:])), b[3:]
	case len(b) > 3 && b[0] == 0xfd:
		return uint64(binary.LittleEndian.Uint32(b) >> 8), b[4:]
	case len(b) > 8 && b[0] == 0xfe:
		return binary.LittleEndian.Uint64(b[1:]), b[9:]
	}
	return math.MaxUint64, nil
}

// integer reads 1, 2, 4 or 8 bytes.
func integer(b []byte, unsigned bool) int64 {
	var n uint64
	switch len(b) {
	case 8:
		return int64(binary.LittleEndian.Uint64(b))
	case 4:
		n = uint64(binary.LittleEndian.Uint32(b))
	case 2:
		n = uint64(binary.LittleEndian.Uint16(b))
	default:
		n = uint64(b[0])
	}
	if unsigned {
		return int64(n)
	}
	unused := 64 - 8*len(b)
	return int64(n<<unused) >> unused
}

// clock reads an hour, a minute, a second and four bytes of microseconds.
func clock(b []byte) int64 {
	return int64(b[0])*civil.Hour + int64(b[1])*civil.Minute + int64(b[2])*civil.Second + int64(binary.LittleEndian.Uint32(b[3:]))
}
