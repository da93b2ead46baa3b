// Package digest reduces a Kafka record to the identity of its row and a fingerprint of its content,
// so that records can be compared whatever their schema version or format.
//
// Identities and fingerprints are stored in ledgers. Any change to either is a change of that format:
// the files in testdata pin them.
package digest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decode"
	"github.com/tidemark/tidemark/transform"
)

var (
	// ErrNoKey means that records do not say which row they are of.
	ErrNoKey = errors.New("records cannot be matched with rows")
	// ErrUnreadable marks a record that cannot be decoded, or has no identity.
	ErrUnreadable = errors.New("unreadable record")
)

// Plan digests the records of one table. It is for one goroutine.
type Plan struct {
	// Topic is the table's topic, after the transforms.
	Topic string
	// Keyed is set if the record key depends on all the key columns and on no other, so that a
	// tombstone identifies a row.
	Keyed bool
	// Fields holds the sorted hashes of the paths of the leaves that fingerprints cover.
	Fields []uint64

	// key is nil unless it gives the identity, and value is nil if records have none.
	key, value *part
	identity   []byte
	// byContent is set if rows have no key, and a fingerprint is all the identity there is.
	byContent bool

	chain      *transform.Chain
	experiment *experiment
	example    connector.Batch
	// columns holds the positions of the key columns.
	columns []int
}

// Record is the digest of one record.
type Record struct {
	// Identity is the text of the key columns, parted by commas. It is valid until the plan's next call.
	Identity []byte
	// ByKey is set if the identity came from the record's key.
	ByKey bool
	// Fingerprint covers the leaves of the value that are not null and that the present schema has, or that
	// the transforms leave out. It is 0 only for a tombstone.
	Fingerprint uint64
	// Number is the first key column, if IsNumbered: a whole number, or an instant in microseconds.
	Number     int64
	IsNumbered bool
}

// numbered adds the first key column that a part has just read.
func (r Record) numbered(from *part) Record {
	first := &from.captured[0]
	r.Number, r.IsNumbered = first.n, first.kind == whole || first.kind == instant
	return r
}

// Record digests a record as it is, or will be, in the topic. A tombstone's value is nil. An error wraps
// ErrUnreadable, unless the registry could not be asked.
func (p *Plan) Record(ctx context.Context, key, value []byte) (_ Record, err error) {
	var fingerprint uint64
	if value != nil {
		var sum uint64
		if p.value != nil {
			if sum, err = p.value.read(ctx, value); err != nil {
				return Record{}, err
			}
		}
		fingerprint = max(sum+1, 1)
	}
	if p.byContent {
		p.identity = binary.LittleEndian.AppendUint64(p.identity[:0], fingerprint)
		return Record{Identity: p.identity, Fingerprint: fingerprint}, nil
	}
	if key != nil && p.key != nil {
		if _, err = p.key.read(ctx, key); err == nil && p.identify(p.key) {
			return Record{Identity: p.identity, ByKey: true, Fingerprint: fingerprint}.numbered(p.key), nil
		}
		// The key may date from another configuration, and the value can still tell.
		if err != nil && !errors.Is(err, ErrUnreadable) {
			return Record{}, err
		}
	}
	switch {
	case value != nil && p.value != nil && p.identify(p.value):
		return Record{Identity: p.identity, Fingerprint: fingerprint}.numbered(p.value), nil
	case err != nil:
		return Record{}, err
	}
	return Record{}, errNoIdentity
}

// Release lets go of the last record, which may be part of a buffer that holds a whole page of them.
func (p *Plan) Release() {
	for _, part := range []*part{p.key, p.value} {
		if part != nil {
			clear(part.captured)
			part.reader, part.decoder = decode.Reader{}, jx.Decoder{}
		}
	}
}

var errNoIdentity = fmt.Errorf("%w: it does not hold the key columns", ErrUnreadable)

// identify renders what a part has just read. A key may be null in part, but not altogether.
func (p *Plan) identify(from *part) (ok bool) {
	p.identity = p.identity[:0]
	for i := range from.captured {
		v := &from.captured[i]
		if v.kind == absent {
			return false
		}
		if i > 0 {
			p.identity = append(p.identity, ',')
		}
		p.identity, ok = v.appendText(p.identity), ok || v.kind != null
	}
	return ok
}

// Route returns what the transforms make of another table's topic, or "" if they drop its records.
func (p *Plan) Route(topic string) (string, error) {
	batch := p.example
	batch.Topic = topic
	if err := p.chain.Apply(&batch); err != nil || batch.Len == 0 {
		return "", err
	}
	return batch.Topic, nil
}

// StandIn returns a row with the key columns of one of a batch's, and made-up values in the others. Its
// record's key tells the identity of a row that cannot become a record itself.
func (p *Plan) StandIn(batch connector.Batch, row int) connector.Batch {
	given := batch.Value.Slice(row, row+1)
	fields := make([]*connector.Vector, len(given.Schema().Fields))
	for i := range fields {
		fields[i] = p.example.Value.Field(i)
	}
	for _, i := range p.columns {
		fields[i] = given.Field(i)
	}
	standIn := connector.Batch{Topic: batch.Topic, Len: 1, Value: connector.Compose(given.Schema(), 1, given, fields)}
	if batch.Key != nil {
		standIn.Key = batch.Key.Slice(row, row+1)
	}
	return standIn
}

// StandIns is StandIn for rows that have only the key's columns, in its order.
func (p *Plan) StandIns(keys *connector.Vector) connector.Batch {
	e := p.experiment
	fields := make([]*connector.Vector, len(e.rows.Fields))
	for i, f := range e.rows.Fields {
		if at := slices.Index(p.columns, i); at >= 0 {
			fields[i] = keys.Field(at).As(f.Schema)
			continue
		}
		fields[i] = connector.NewVector(f.Schema)
		for range keys.Len() {
			invent(fields[i], 0, e.texts[i][0])
		}
	}
	return e.batch(connector.Compose(e.rows, keys.Len(), nil, fields))
}
