package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// hundred makes a table of the numbers below 100.
func (f foreign) hundred() string {
	table := f.create("hundred", "N INT", "0", "1", "2", "3", "4", "5", "6", "7", "8", "9")
	f.run(fmt.Sprintf("INSERT INTO %s SELECT 10 * A.N + B.N FROM %[1]s A, %[1]s B WHERE A.N BETWEEN 1 AND 9 AND B.N < 10", table))
	return table
}

// long is a query of more rows than any buffer holds. H2 and HSQLDB work out all of them before they send one.
func (f foreign) long(hundred string) string {
	sql := fmt.Sprintf("SELECT A.N, '%s' AS PADDING FROM %s A, %[2]s B", strings.Repeat("x", 200), hundred)
	if f.is(h2, hsqlDB) {
		return sql
	}
	return sql + fmt.Sprintf(", %s C, %[1]s D, %[1]s E", hundred)
}

// slow is a query that looks for many minutes, and finds nothing.
func slow(hundred string) string {
	return fmt.Sprintf("SELECT A.N FROM %s A, %[1]s B, %[1]s C, %[1]s D, %[1]s E WHERE A.N + B.N + C.N + D.N + E.N = -1", hundred)
}

// isWorking reports whether the server is running a statement of the reader's. A given one may not show that.
func (f foreign) isWorking() bool {
	return f.ask(map[string]string{
		firebird: "SELECT COUNT(*) FROM MON$STATEMENTS S JOIN MON$ATTACHMENTS A USING (MON$ATTACHMENT_ID) WHERE S.MON$STATE <> 0 AND MON$USER = ?",
		derby:    "SELECT COUNT(*) FROM SYSCS_DIAG.TRANSACTION_TABLE WHERE SQL_TEXT LIKE '%HUNDRED%' AND USERNAME = ?",
		h2:       "SELECT COUNT(*) FROM INFORMATION_SCHEMA.SESSIONS WHERE EXECUTING_STATEMENT LIKE '%HUNDRED%' AND USER_NAME = ?",
		hsqlDB:   "SELECT COUNT(*) FROM INFORMATION_SCHEMA.SYSTEM_SESSIONS WHERE CURRENT_STATEMENT LIKE '%HUNDRED%' AND USER_NAME = ?",
	}[f.scheme()], f.User) != "0"
}

// awaitRest waits until the server has stopped reading a table. On a given one, a reader's lock would keep the table from being dropped.
func (f foreign) awaitRest(table string) {
	f.t.Helper()
	if f.is(given) {
		f.run("DROP TABLE " + table)
		return
	}
	testrig.Eventually(f.t, "the statement to stop", func() bool { return !f.isWorking() })
}

// soon is how long a call may outlast its context, on a loaded machine.
const soon = 5 * time.Second

func closingAResultDoesNotReadTheRest(t *testing.T, f foreign) {
	table := f.hundred()
	c := f.connect(dialect.Settings{})
	rows, err := c.Query(t.Context(), f.long(table))
	check(t, err)
	_, err = rows.Next()
	check(t, errors.Join(err, rows.Close(), c.Close()))
	if _, err := rows.Next(); err == nil {
		t.Error("a closed result gave a row")
	}
	f.awaitRest(table)
}

func cancellingStopsTheStatement(t *testing.T, f foreign) {
	table := f.hundred()
	c := f.connect(dialect.Settings{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if f.is(derby) { // Its driver cannot cancel. The call ends at once, but the server goes on until the deadline.
		ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
	}
	done := make(chan error, 1)
	go func() {
		_, err := read(ctx, c.Query, slow(table))
		done <- err
	}()
	if f.is(given) {
		time.Sleep(time.Second) // Nothing shows that the statement has begun.
	} else {
		testrig.Eventually(t, "the statement to run", func() bool { return f.isWorking() || ctx.Err() != nil })
	}
	cancel()
	select {
	case err := <-done:
		if !errors.Is(err, ctx.Err()) {
			t.Errorf("the query ended with %v", err)
		}
	case <-time.After(soon):
		t.Fatal("the call outlasts its context")
	}
	f.awaitRest(table)
}

func deadlineStopsTheStatement(t *testing.T, f foreign) {
	table := f.hundred()
	c := f.connect(dialect.Settings{})
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := read(ctx, c.Query, slow(table))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the query ended with %v", err)
	}
	if deadline, _ := ctx.Deadline(); time.Since(deadline) > soon {
		t.Errorf("the call outlasts its deadline by %v", time.Since(deadline))
	}
	f.awaitRest(table)
}
