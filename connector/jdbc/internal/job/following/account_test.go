package following

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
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

func TestAnAdoptionShowsItsFirstPositionOnlyOnceThatIsStored(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(1), "mode", "incrementing", "incrementing.column.name", "id")
	b.Join()
	first := dialect.LogPosition{Source: "server", File: "binlog.000001", Offset: 4}
	hub := follow.NewHub(follow.Limits{}, time.Now)
	hub.Admit(b.Conn.Table.Listed, follow.Account{Position: first, Adoption: follow.Adoption{Stage: follow.Adopting}})
	a, err := openAccount(b.Out, b.Settings)
	if err != nil {
		t.Fatal(err)
	}
	a.member = hub.Member(b.Conn.Table.Listed)
	j := &job{conn: b.Conn, out: b.Out, member: a.member, account: a, fetcher: &fetcher{}}
	if shown := b.Report(j).Log.Position; shown != "" {
		t.Errorf("before anything is stored, it shows %s", shown)
	}
	b.Stream.Unstored = errors.New("the broker is away")
	if err := a.store(t.Context()); !errors.Is(err, b.Stream.Unstored) {
		t.Fatalf("got %v, want the broker's fault", err)
	}
	if shown := b.Report(j).Log.Position; shown != "" {
		t.Errorf("with its checkpoint sent but not stored, it shows %s", shown)
	}
	j.due = time.Now().Add(time.Hour)
	if now, _ := j.Claim(false); !now {
		t.Error("it does not ask for a turn in which to store the position")
	}
	b.Stream.Unstored = nil
	if err := a.store(t.Context()); err != nil {
		t.Fatal(err)
	}
	shown, kept := b.Report(j).Log.Position, Recall(b.Stream.Checkpoint.State).Position
	if shown != first.String() || kept != first {
		t.Errorf("it shows %s and has stored %s, want %s", shown, kept, first)
	}
}
