package offsets

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// The pieces of a HashMap<byte[], byte[]> in Java's object serialization. Nothing else is ever in
// an offsets file, so they are matched literally.
const (
	// hashMapClass is the stream's header, then the class with its version and two fields.
	hashMapClass = "\xAC\xED\x00\x05" + "\x73\x72\x00\x11java.util.HashMap\x05\x07\xDA\xC1\xC3\x16\x60\xD1" +
		"\x03\x00\x02" + "F\x00\x0AloadFactor" + "I\x00\x09threshold" + "\x78\x70"
	loadFactor = "\x3F\x40\x00\x00" // 0.75
	// sizesBlock precedes the number of buckets and the number of entries.
	sizesBlock = "\x77\x08"
	// firstArray describes the class of byte arrays, and laterArray refers back to that.
	firstArray  = "\x75\x72\x00\x02[B\xAC\xF3\x17\xF8\x06\x08\x54\xE0\x02\x00\x00\x78\x70"
	laterArray  = "\x75\x71\x00\x7E\x00\x02"
	repeatArray = "\x71"
	nullArray   = "\x70"
	endOfMap    = "\x78"
	// firstArrayHandle follows the handles of the map's class, the map and the arrays' class.
	firstArrayHandle = 0x7E0003
)

// writeHashMap leaves errors to w, which reports the first one when it is flushed.
func writeHashMap(w *bufio.Writer, entries map[string][]byte) {
	buckets := 16
	for len(entries) > buckets/4*3 {
		buckets *= 2
	}
	put := func(marker string, n int, data []byte) {
		_, _ = w.Write(binary.BigEndian.AppendUint32(append(w.AvailableBuffer(), marker...), uint32(n)))
		_, _ = w.Write(data)
	}
	put(hashMapClass+loadFactor, buckets/4*3, nil)
	put(sizesBlock, buckets, nil)
	put("", len(entries), nil)
	marker := firstArray
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		put(marker, len(key), []byte(key))
		marker = laterArray
		put(marker, len(entries[key]), entries[key])
	}
	_, _ = w.WriteString(endOfMap)
}

// parseHashMap returns the entries of a file, less those with a null key or value: Java keeps a
// deleted offset as a null. No data means no entries.
func parseHashMap(data []byte) (map[string][]byte, error) {
	entries := map[string][]byte{}
	if len(data) == 0 {
		return entries, nil
	}
	r := mapReader{rest: data, size: len(data)}
	r.expect(hashMapClass, "a serialized java.util.HashMap")
	r.take(8) // The load factor and threshold.
	r.expect(sizesBlock, "the number of entries")
	r.take(4) // The number of buckets.
	for count := r.uint32(); count > 0 && r.err == nil; count-- {
		if key, value := r.array(), r.array(); key != nil && value != nil {
			entries[string(key)] = value
		}
	}
	if r.expect(endOfMap, "the end of the map"); len(r.rest) > 0 {
		r.fail("the end of the file")
	}
	if r.err != nil {
		return nil, r.err
	}
	return entries, nil
}

// mapReader keeps its first error, and reads nothing after it.
type mapReader struct {
	rest   []byte
	size   int
	arrays [][]byte
	err    error
}

func (r *mapReader) fail(want string) {
	if r.err == nil {
		r.err = fmt.Errorf("expected %s at byte %d of %d", want, r.size-len(r.rest), r.size)
	}
	r.rest = nil
}

func (r *mapReader) accept(marker string) (ok bool) {
	r.rest, ok = bytes.CutPrefix(r.rest, []byte(marker))
	return ok
}

func (r *mapReader) expect(marker, want string) {
	if !r.accept(marker) {
		r.fail(want)
	}
}

func (r *mapReader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(fmt.Sprintf("%d more bytes", n))
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *mapReader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (r *mapReader) array() []byte {
	switch {
	case r.accept(nullArray):
		return nil
	case r.accept(repeatArray):
		if i := uint64(r.uint32() - firstArrayHandle); i < uint64(len(r.arrays)) {
			return r.arrays[i]
		}
		r.fail("a reference to an earlier key or value")
		return nil
	case len(r.arrays) == 0:
		r.expect(firstArray, "a key or value")
	default:
		r.expect(laterArray, "a key or value")
	}
	// A copy, so that one long-lived entry does not keep the whole file in memory.
	array := bytes.Clone(r.take(r.uint32()))
	r.arrays = append(r.arrays, array)
	return array
}
