package kafka

import "slices"

// Records is a run of encoded records for one topic, packed into one reusable buffer. Each record
// is a key, a value, and one value per header name, in that order.
type Records struct {
	Topic   string
	Headers []string
	// Partition, if set, takes all of the records, whatever their keys.
	Partition *int
	// Timestamps is empty, or has epoch milliseconds for each record.
	Timestamps []int64
	// Data holds the parts back to back. Append a part to it, then call EndPart.
	Data  []byte
	parts []part
}

type part struct {
	end  uint32
	null bool
}

// EndPart closes the part that was appended to Data since the last call.
func (r *Records) EndPart(null bool) {
	r.parts = append(r.parts, part{uint32(len(r.Data)), null})
}

// Add appends a key and a value, which any headers must follow. A nil key or value is null.
func (r *Records) Add(key, value []byte) {
	r.Data = append(r.Data, key...)
	r.EndPart(key == nil)
	r.Data = append(r.Data, value...)
	r.EndPart(value == nil)
}

// Reserve makes room for some records of about one size.
func (r *Records) Reserve(records, size int) {
	r.Data = slices.Grow(r.Data, records*(size+size/16))
	r.parts = slices.Grow(r.parts, records*(2+len(r.Headers)))
}

// Len returns the number of whole records.
func (r *Records) Len() int { return len(r.parts) / (2 + len(r.Headers)) }

// Truncate keeps the first n records.
func (r *Records) Truncate(n int) {
	r.parts = r.parts[:n*(2+len(r.Headers))]
	r.Data = r.Data[:r.start(len(r.parts))]
	r.Timestamps = r.Timestamps[:min(n, len(r.Timestamps))]
}

// Size returns the bytes of one record's parts.
func (r *Records) Size(record int) int {
	width := 2 + len(r.Headers)
	return int(r.start((record+1)*width) - r.start(record*width))
}

// Part returns a record's key (0), value (1) or header value (2 and up), or nil for a null.
func (r *Records) Part(record, index int) []byte {
	i := record*(2+len(r.Headers)) + index
	switch {
	case r.parts[i].null:
		return nil
	case r.Data == nil:
		return []byte{}
	}
	return r.Data[r.start(i):r.parts[i].end]
}

func (r *Records) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return r.parts[i-1].end
}

// AddFrom appends a record of other, which has the same headers.
func (r *Records) AddFrom(other *Records, record int) {
	for i := range 2 + len(r.Headers) {
		part := other.Part(record, i)
		r.Data = append(r.Data, part...)
		r.EndPart(part == nil)
	}
	if len(other.Timestamps) > 0 {
		r.Timestamps = append(r.Timestamps, other.Timestamps[record])
	}
}
