package connector

// Batch is a run of records for one topic that share their schemas and header names. Every vector
// in it has Len rows.
type Batch struct {
	Topic string
	Len   int
	// Key and Value are nil where the records have neither the part nor a schema for it. A nil
	// Value makes tombstones.
	Key, Value *Vector
	Headers    []Header
	// Timestamps holds each record's time in epoch milliseconds. If nil, the time of sending is used.
	Timestamps []int64
}

// Header is one header of every record in a batch.
type Header struct {
	Name   string
	Values *Vector
}

// Slice returns a batch that shares the rows from:to. It can be transformed without affecting b.
func (b Batch) Slice(from, to int) Batch {
	s := Batch{Topic: b.Topic, Len: to - from}
	if b.Key != nil {
		s.Key = b.Key.Slice(from, to)
	}
	if b.Value != nil {
		s.Value = b.Value.Slice(from, to)
	}
	for _, h := range b.Headers {
		s.Headers = append(s.Headers, Header{h.Name, h.Values.Slice(from, to)})
	}
	if b.Timestamps != nil {
		s.Timestamps = b.Timestamps[from:to]
	}
	return s
}
