package core

import (
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
)

func TestADeleteThatIsRolledBackGetsNoTombstone(t *testing.T) {
	t.Parallel()
	for variable, e := range map[string]engine{"transaction_isolation": mysql(), "tx_isolation": mariadb()} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			db, s := e.orders(t, 3), standalone(t, "ledger.cache.dir", t.TempDir())
			connectors := map[string]harness.Settings{
				"asked":     swept(db).With("transaction.isolation.mode", "READ_UNCOMMITTED"),
				"inherited": swept(db).With("connection.sessionVariables", variable+"='READ-UNCOMMITTED'"),
			}
			contains(t, check(t, connectors["asked"]).Stdout, "warning: transaction.isolation.mode: READ_COMMITTED is used")
			for name, c := range connectors {
				s.Create(t, name, c)
				s.awaitVerdict(t, name, "complete")
			}
			writer, err := db.Admin.BeginTx(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Rollback() //nolint:errcheck // The test has ended.
			if _, err := writer.Exec("DELETE FROM orders WHERE id = 2"); err != nil {
				t.Fatal(err)
			}
			for name, c := range connectors {
				before := s.Progress(t, name).Tables[0].Sweep.Completed
				s.awaitTable(t, name, "to be swept again", func(p progress.Table) bool { return p.Sweep.Completed > before+3 })
				equal(t, "live keys of "+name, len(s.feed(t, c, "orders").Latest(t)), 3)
			}
		})
	}
}
