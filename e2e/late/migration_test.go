package late

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
)

func TestAColumnThatIsAbsentForAWhileIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.create(t, "id "+db.serial+", ts "+db.fine+" NOT NULL, note VARCHAR(40), tenant INT", "ts, id")
		x.add(t, "first")
		r := w.read(t, x.settings("message.key", "tenant"))
		r.await(t, "first")
		for _, column := range []string{"ts", "id", "tenant"} {
			// A missing key column shows only when there is a row to read.
			x.Exec(t, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO away", x.table, column))
			stamped := "ts"
			if column == "ts" {
				stamped = "away"
			}
			x.Exec(t, fmt.Sprintf("INSERT INTO %s (%s, note) VALUES (%s, 'without %s')", x.table, stamped, x.now, column))
			named := func(p progress.Table) bool {
				return p.State == "RETRYING" && strings.Contains(p.Error, "column") && strings.Contains(p.Error, column)
			}
			r.awaitTable(t, "the absence of "+column+" to show", named)
			if column == "id" {
				r.restart(t)
				r.awaitTable(t, "it to show after a restart", named)
			}
			x.Exec(t, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN away TO %s", x.table, column))
			r.await(t, "without "+column)
		}
		r.want(t, "first", "without ts", "without id", "without tenant")
	})
}
