package jobtest

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
)

// KeyedRows is how many rows KeyedBy inserts. They make several pages.
const KeyedRows = 3000

// LooseKeys returns values for a key of two columns, in terms of a number i, that do not find their rows again.
func LooseKeys() map[string]string {
	return map[string]string{
		"blobs in text":      "iif(i % 2, CAST(10000 + i AS BLOB), 10000 + i), 0",
		"only blobs":         "CAST(10000 + i AS BLOB), 0",
		"null first columns": "iif(i % 3, 10000 + i, NULL), i",
		"null last columns":  "10000 + i / 7, nullif(i % 7, 0)",
	}
}

// KeyedBy returns a script that makes the table t (id, a, b, pad), whose primary key is a and b.
func KeyedBy(values string) string {
	return fmt.Sprintf(`CREATE TABLE t (id INTEGER NOT NULL, a TEXT, b INTEGER, pad TEXT, PRIMARY KEY (a, b));
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d)
		INSERT INTO t SELECT i, %s, hex(zeroblob(500)) FROM s`, KeyedRows, values)
}

// ExpectEachOnce finishes a job, and fails the test unless that sends each row of KeyedBy once, and nothing else.
func (b *Bench) ExpectEachOnce(job feed.Job) {
	b.t.Helper()
	sent, ids := b.Finish(job), map[string]bool{}
	for _, row := range sent {
		id, _, _ := strings.Cut(row, " ")
		ids[id] = true
	}
	if len(sent) != KeyedRows || len(ids) != KeyedRows {
		b.t.Fatalf("sent %d records of %d rows, want %d", len(sent), len(ids), KeyedRows)
	}
}
