// Package journal stores the state that belongs to an offset.
//
// State is a chain of records, each keyed "<offset key>#<sequence number>" and naming the one before
// it. The offset names the last. Records are written before the offset that names them and deleted
// only after a later offset has stopped needing them, so a crash between any two writes leaves an
// offset with exactly its own state. Sequence numbers come from the clock, so a deposed writer does
// not overwrite its successor's records.
package journal

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/offsets"
)

// The two fields of ours in an offset. The source writes the first, and this package the second.
const (
	TidemarkField = "tidemark"
	SequenceField = "tidemark_seq"
)

// A record is a version byte, the previous sequence number (0 for none) in eight bytes, the payload,
// and a CRC-32 of all that.
const (
	version    = 1
	overhead   = 1 + 8 + 4
	maxPayload = 512 << 10
)

// Journal turns the checkpoints of one partition into entries to store.
type Journal struct {
	key string
	// stored lists the records that exist; last is the end of the chain, or 0 before the first write.
	stored []int64
	last   int64
}

// Records holds the state records of some offsets: by offset key, then by sequence number.
type Records map[string]map[int64][]byte

// Index sorts the entries of a state store by the offset that they belong to.
func Index(entries map[string][]byte) Records {
	records := Records{}
	for key, value := range entries {
		i := strings.LastIndexByte(key, '#')
		if seq, err := strconv.ParseInt(key[i+1:], 10, 64); i > 0 && err == nil {
			if records[key[:i]] == nil {
				records[key[:i]] = map[int64][]byte{}
			}
			records[key[:i]][seq] = value
		}
	}
	return records
}

// Open returns the journal of an offset key, and the checkpoint that is stored for it. If the offset
// names no state, or a record of its chain is gone, the checkpoint has none. A damaged record is an
// error.
func Open(key string, offset []byte, records Records) (*Journal, connector.Checkpoint, error) {
	j := &Journal{key: key, stored: slices.Collect(maps.Keys(records[key]))}
	checkpoint := connector.Checkpoint{Offset: offset}
	if offset == nil {
		return j, checkpoint, nil
	}
	var named struct {
		Seq int64 `json:"tidemark_seq"`
	}
	if err := json.Unmarshal(offset, &named); err != nil {
		return j, checkpoint, fmt.Errorf("the stored offset %.200s is not a JSON object that Tidemark can read; correct or reset it through PATCH or DELETE /connectors/{name}/offsets", offset)
	}
	var payloads [][]byte
	for seq := named.Seq; seq != 0; {
		record, ok := records[key][seq]
		if !ok {
			return j, checkpoint, nil
		}
		previous, payload, err := decode(record, seq)
		if err != nil {
			return j, checkpoint, fmt.Errorf("state record %s %w", j.recordKey(seq), err)
		}
		payloads, seq = append(payloads, payload), previous
	}
	slices.Reverse(payloads)
	checkpoint.State = slices.Concat(payloads...)
	return j, checkpoint, nil
}

func decode(record []byte, seq int64) (previous int64, payload []byte, err error) {
	if len(record) > 0 && record[0] > version {
		return 0, nil, fmt.Errorf("has format version %d, which needs a later release", record[0])
	}
	if end := len(record) - 4; len(record) >= overhead && crc32.ChecksumIEEE(record[:end]) == binary.BigEndian.Uint32(record[end:]) {
		if previous = int64(binary.BigEndian.Uint64(record[1:])); previous < seq {
			return previous, record[9:end], nil
		}
	}
	return 0, nil, fmt.Errorf("is damaged; to go on without it, stop the connector and set its offset back to its tidemark through PATCH /connectors/{name}/offsets")
}

// Commit is what to store for some checkpoints, in this order.
type Commit struct {
	State, Offsets, Obsolete []offsets.Entry
}

// Add extends a commit by a checkpoint. Once called, the commit must be stored before a later one.
func (j *Journal) Add(c *Commit, checkpoint connector.Checkpoint) {
	first := time.Now().UnixMicro()
	for _, seq := range j.stored {
		first = max(first, seq+1)
	}
	if checkpoint.Replace || j.last == 0 {
		for _, seq := range j.stored {
			c.Obsolete = append(c.Obsolete, offsets.Entry{Key: j.recordKey(seq)})
		}
		j.stored, j.last = nil, 0
	}
	for payload := range slices.Chunk(checkpoint.State, maxPayload) {
		record := binary.BigEndian.AppendUint64([]byte{version}, uint64(j.last))
		record = append(record, payload...)
		record = binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record))
		j.last = max(first, j.last+1)
		j.stored = append(j.stored, j.last)
		c.State = append(c.State, offsets.Entry{Key: j.recordKey(j.last), Value: record})
	}
	offset := checkpoint.Offset
	if j.last != 0 {
		offset = slices.Clone(offset[:len(offset)-1])
		if len(offset) > 1 {
			offset = append(offset, ',')
		}
		offset = fmt.Appendf(offset, "%q:%d}", SequenceField, j.last)
	}
	c.Offsets = append(c.Offsets, offsets.Entry{Key: j.key, Value: offset})
}

func (j *Journal) recordKey(seq int64) string { return j.key + "#" + strconv.FormatInt(seq, 10) }

// Merge returns one checkpoint that has the effect of earlier, which may be nil, and then later.
func Merge(earlier, later *connector.Checkpoint) *connector.Checkpoint {
	switch {
	case later == nil:
		return earlier
	case earlier == nil || later.Replace:
		return later
	}
	earlier.Offset, earlier.State = later.Offset, append(earlier.State, later.State...)
	return earlier
}
