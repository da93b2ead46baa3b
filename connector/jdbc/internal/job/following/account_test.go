package following

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestTheAccountIsStoredAsBefore(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	text, err := json.Marshal(stored{
		Account: follow.Account{
			Position:  dialect.LogPosition{Source: "server", Epoch: 1, File: "binlog.000002", Offset: 3},
			Signature: 4,
			Paying:    follow.Debt{Causes: []string{"one"}, Since: at, Thorough: true},
			Owed:      follow.Debt{Causes: []string{"another"}, Since: at, Disowns: true},
			Adoption:  follow.Adoption{Stage: follow.Proving, Bound: 5, Swept: at},
		},
		CaughtUp: true,
		Terms:    6,
		Slots:    []string{"tidemark_shop"},
	})
	if err != nil {
		t.Fatal(err)
	}
	fixture.Pinned(t, "account-v2.txt", map[string][]byte{"G": text})
}
