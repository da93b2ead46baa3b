package lease

import (
	"fmt"
	"io"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// readAll returns the error that ends a statement, if any.
func (s *stand) readAll(t *testing.T, sql string) error {
	rows, err := s.Query(t.Context(), sql)
	for err == nil {
		_, err = rows.Next()
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
		return nil
	}
	return err
}

func TestOnlyALostConnectionClosesTheIdleOnes(t *testing.T) {
	for name, server := range map[string]struct {
		create func(testing.TB, ...testrig.DatabaseOption) *testrig.Database
		driver dialect.Driver
		// timeout is a URL's query that sets a time-out, which slow then meets. kill ends a session.
		timeout, slow, kill string
	}{
		"MySQL":      {testrig.MySQL, mysql.Driver(), "sessionVariables=max_execution_time=1000", "SELECT 1 FROM t WHERE SLEEP(5) = 0", "KILL %d"},
		"MariaDB":    {testrig.MariaDB, mysql.Driver(), "sessionVariables=max_statement_time=1", "SELECT 1 FROM t WHERE SLEEP(5) = 0", "KILL %d"},
		"PostgreSQL": {testrig.Postgres, postgres.Driver(), "options=-c%20statement_timeout=1000", "SELECT pg_sleep(5)", "SELECT pg_terminate_backend(%d, 60000)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := server.create(t)
			db.Exec(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2), (3)")
			database, problems := server.driver.Open(dialect.Settings{URL: db.URL() + "?" + server.timeout, Properties: map[string]string{"user": db.User, "password": db.Password}})
			check(t, problems.Err())
			s := newStand(database, 16, 0)
			defer s.account.Leave()
			spares := func(fault func()) bool {
				s.begin(t)
				idle, err := s.account.Borrow(t.Context(), pool.Request{})
				check(t, err)
				idle.Return(pool.Sound)
				fault()
				s.End()
				next, err := s.account.Borrow(t.Context(), pool.Request{})
				check(t, err)
				defer next.Return(pool.Sound)
				return next == idle
			}
			equal(t, "a bad row spares them", spares(func() {
				rows, err := s.Query(t.Context(), "SELECT * FROM t")
				check(t, err)
				_, err = rows.Next()
				check(t, err)
				check(t, rows.Close())
			}), true)
			equal(t, "a refused statement spares them", spares(func() {
				equal(t, "it is refused", s.readAll(t, "SELECT absent FROM t") != nil, true)
			}), true)
			equal(t, "a time-out spares them", spares(func() {
				equal(t, "it times out", connector.IsRetriable(s.readAll(t, server.slow)), true)
			}), true)
			equal(t, "a lost connection spares them", spares(func() {
				db.Exec(t, fmt.Sprintf(server.kill, s.conn.Session.ID))
				testrig.Eventually(t, "the connection to be lost", func() bool { return s.readAll(t, "SELECT * FROM t") != nil })
			}), false)
		})
	}
}

// Behind a pooler the process that a connection began with is soon idle, while another runs its statement.
func TestAPoolersConnectionHasNoSessionToBeTakenForDead(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	for url, direct := range map[string]bool{db.URL(): true, db.StartPooler(t, db.Address()).URL(): false} {
		database, problems := postgres.Driver().Open(dialect.Settings{URL: url, Properties: map[string]string{"user": db.User, "password": db.Password}})
		check(t, problems.Err())
		s := newStand(database, 1, 0)
		s.begin(t)
		equal(t, "a session is known through "+url, s.conn.Session.ID != 0, direct)
		s.End()
		s.account.Leave()
	}
}
