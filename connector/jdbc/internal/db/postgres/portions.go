package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// firstPortion is the rows to ask for before their size and speed are known.
	firstPortion = 100
	portionBytes = 1 << 20
	// portionsPerLimit is how many portions should fit into the time limit.
	portionsPerLimit = 8
)

// portions reads a result through a cursor. The server's statement_timeout then applies to each
// portion, as it does to Java's. A portion is read whole before its first row is used, so that the
// time spent waiting for Kafka does not count.
type portions struct {
	pg      *pgconn.PgConn
	formats []int16
	limit   time.Duration
	// size is how many rows the present portion may have, and last is set once one has had fewer.
	size int
	last bool
	// result is set while a portion is being read. rows, bytes and began measure that portion.
	result      *pgconn.ResultReader
	rows, bytes int
	began       time.Time
	// values holds those of the rows that have been read, row after row, and data their bytes. The
	// rows from taken up to held have not been used yet.
	values      [][]byte
	data        []byte
	taken, held int
}

func openPortions(ctx context.Context, pg *pgconn.PgConn, sql string, formats []int16, limit time.Duration) (*portions, error) {
	// A cursor is otherwise planned for its first rows alone.
	declare := batchOf("SELECT pg_catalog.set_config('cursor_tuple_fraction', '1', true)", "DECLARE tidemark NO SCROLL CURSOR FOR "+sql)
	if err := pg.ExecBatch(ctx, declare).Close(); err != nil {
		return nil, err
	}
	// data is never nil, since a nil value is a null.
	return &portions{pg: pg, formats: formats, limit: limit, size: firstPortion, data: []byte{}}, nil
}

// next returns a row's values, and reports whether there was one.
func (p *portions) next(ctx context.Context) (values [][]byte, ok bool, err error) {
	for p.taken == p.held {
		if p.last {
			return nil, false, nil
		}
		if err := p.fill(ctx); err != nil {
			return nil, false, err
		}
	}
	width := len(p.formats)
	p.taken++
	return p.values[(p.taken-1)*width : p.taken*width], true, nil
}

// fill reads a portion, or a part of one whose rows are far larger than expected.
func (p *portions) fill(ctx context.Context) error {
	if p.result == nil {
		p.rows, p.bytes, p.began = 0, 0, time.Now()
		p.result = p.pg.ExecParams(ctx, "FETCH "+strconv.Itoa(p.size)+" FROM tidemark", nil, nil, nil, p.formats)
	}
	p.values, p.data, p.taken, p.held = p.values[:0], p.data[:0], 0, 0
	for p.result.NextRow() {
		if p.hold(p.result.Values()); len(p.data) > 4*portionBytes {
			return nil
		}
	}
	_, err := p.result.Close()
	p.result, p.last = nil, p.rows < p.size
	p.size = nextPortion(p.size, p.bytes, time.Since(p.began), p.limit)
	return err
}

func (p *portions) hold(row [][]byte) {
	const sliceHeader = 24
	for _, value := range row {
		if value != nil {
			start := len(p.data)
			p.data = append(p.data, value...)
			value = p.data[start:len(p.data):len(p.data)]
		}
		p.values = append(p.values, value)
		p.bytes += sliceHeader + len(value)
	}
	p.rows++
	p.held++
}

// abandon ends a portion that is half read. The statement's context must have ended.
func (p *portions) abandon() {
	if p.result != nil {
		_, _ = p.result.Close()
	}
}

// nextPortion returns the size of a portion, given what the last one was like.
func nextPortion(rows, bytes int, took, limit time.Duration) int {
	const fastestGrowth = 2
	bySize := portionBytes / float64(max(bytes, 1))
	byTime := float64(limit/portionsPerLimit) / float64(max(took, 1))
	return max(1, int(float64(rows)*min(bySize, byTime, fastestGrowth)))
}
