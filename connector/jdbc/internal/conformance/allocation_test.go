package conformance

import (
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Allocations are counted over the whole process, so this test does not run in parallel.
func TestReadingARowAllocatesNothingBeyondTheDriver(t *testing.T) {
	// The SQLite driver boxes each of the four values, and first makes two strings.
	for kind, limit := range map[string]float64{mySQL: 0, postgreSQL: 0, sqLite: 6} {
		t.Run(kind, func(t *testing.T) {
			s := newSubject(t, kind)
			s.run(`CREATE TABLE t (id BIGINT, name VARCHAR(9), price DECIMAL(9,2), at TIMESTAMP(6));
				INSERT INTO t VALUES (100000, 'name', 1.25, '2020-01-01 10:00:00.123456'); INSERT INTO t SELECT * FROM t; INSERT INTO t SELECT * FROM t`)
			rows, err := s.connect(dialect.Settings{}).Query(t.Context(), "SELECT a.* FROM t a, t b, t c, t d, t e")
			check(t, err)
			defer rows.Close()
			perRow := testing.AllocsPerRun(1023, func() {
				_, err := rows.Next()
				check(t, err)
			})
			if perRow > limit {
				t.Errorf("%v allocations a row, want at most %v", perRow, limit)
			}
		})
	}
}
