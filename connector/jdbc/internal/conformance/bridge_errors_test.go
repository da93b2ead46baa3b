package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// errNoTable is ErrDenied for HSQLDB, which has one error for "user lacks privilege or object not found".
// Only the calls that take a table can ask the catalog which it is.
func (f foreign) errNoTable() error {
	if f.is(hsqlDB) {
		return dialect.ErrDenied
	}
	return dialect.ErrNoTable
}

func (f foreign) wantNoSecret(err error, others ...string) {
	f.t.Helper()
	for _, secret := range append(others, f.Password) {
		if err != nil && secret != "" && strings.Contains(err.Error(), secret) {
			f.t.Errorf("a message shows a password: %q", strings.ReplaceAll(err.Error(), secret, "<here>"))
		}
	}
}

func whatDoesNotExistIsNamedAsSuch(t *testing.T, f foreign) {
	name := f.create("t", "ID INT")
	fresh := func() client { return f.connect(dialect.Settings{}) }
	c := fresh()
	absent := c.listed(name)
	absent.Name += "_ABSENT"
	sql := c.db.Render(dialect.Select{From: c.db.Syntax().Table(absent), Limit: 1})
	_, err := fresh().Query(t.Context(), sql)
	wantKind(t, "Query", err, f.errNoTable())
	wantError(t, err, permanent, absent.Name)
	_, err = fresh().Page(t.Context(), sql)
	wantKind(t, "Page", err, f.errNoTable())
	_, err = fresh().Scan(t.Context(), sql)
	wantKind(t, "Scan", err, f.errNoTable())
	_, err = fresh().Shape(t.Context(), absent)
	wantKind(t, "Shape", err, dialect.ErrNoTable)
	_, err = fresh().Declaration(t.Context(), absent)
	wantKind(t, "Declaration", err, dialect.ErrNoTable)
	wantKind(t, "a query's table", try(t.Context(), c.db, "SELECT * FROM "+c.nested(sql)), f.errNoTable())
	if absent.Namespace != "" {
		absent.Namespace += "_ABSENT"
		_, err = fresh().Shape(t.Context(), absent)
		wantKind(t, "a schema", err, dialect.ErrNoTable)
	}

	noColumn := dialect.ErrNoColumn
	if f.is(hsqlDB) {
		noColumn = f.errNoTable()
	}
	wantKind(t, "a column", try(t.Context(), c.db, "SELECT ABSENT FROM "+name), noColumn)
}

func missingRightIsErrDenied(t *testing.T, f foreign) {
	if f.is(given) {
		t.Skip("the given database has only the owner's account")
	}
	name := f.create("t", "ID INT", "1")
	c := f.connect(dialect.Settings{})
	table := c.listed(name)
	revoke := "REVOKE SELECT ON " + name + " FROM " + f.User
	if f.is(hsqlDB) {
		revoke += " RESTRICT"
	}
	f.run(revoke)
	sql := "SELECT * FROM " + c.db.Syntax().Table(table)
	wantKind(t, "Query", try(t.Context(), c.db, sql), dialect.ErrDenied)

	reading, err := c.Conn.(dialect.Adviser).GrantReading(t.Context(), nil, []dialect.Table{table})
	check(t, err)
	indexing, err := c.Conn.(dialect.Adviser).CreateIndex(t.Context(), table, "ID")
	check(t, err)
	for _, advice := range slices.Concat(reading.Grants, indexing) {
		f.run(strings.TrimSuffix(advice, ";"))
	}
	c = f.connect(dialect.Settings{})
	equal(t, "rows after the advice", c.values(sql), []string{"1"})
	equal(t, "indexes after the advice", c.shape(table).Indexes, [][]string{{"ID"}})
}

func mistakesInAQueryArePermanent(t *testing.T, f foreign) {
	table := f.create("t", "ID INT, V "+f.Types.Text(9), "0, 'x'")
	db := f.open(dialect.Settings{})
	for _, mistake := range []string{
		"SELECT * FROM %s WHERE ID = = 1", "SELECT NO_SUCH_FUNCTION(ID) FROM %s", "SELECT * FROM %s WHERE ID = ?", "SELECT 'open FROM %s",
		"SELECT 1 / ID FROM %s", "SELECT CAST(V AS INT) FROM %s",
	} {
		t.Log(mistake)
		err := try(t.Context(), db, fmt.Sprintf(mistake, table))
		wantError(t, err, permanent)
		f.wantNoSecret(err)
		if errors.Is(err, dialect.ErrNoTable) {
			t.Errorf("%s: %q is taken for a missing table", mistake, err)
		}
	}
}

func refusedLoginIsRetriable(t *testing.T, f foreign) {
	const wrong = "not-the-password"
	users := []string{"NOBODY"}
	if !f.is(given) { // A real server may lock the account.
		users = append(users, f.User)
	}
	for _, user := range users {
		settings := dialect.Settings{Properties: map[string]string{"user": user, "password": wrong}}
		err := f.connectError(settings)
		wantError(t, err, retriable, f.open(settings).Address())
		f.wantNoSecret(err, wrong)
		if !errors.Is(err, dialect.ErrLogin) {
			t.Errorf("%q must be ErrLogin", err)
		}
	}
}

func lostConnectionIsRetriable(t *testing.T, f foreign) {
	if f.Address() == "" {
		t.Skip("a proxy needs a URL with a host and a port")
	}
	sql := f.long(f.hundred())
	proxy := testrig.StartProxy(t, f.Address())
	f.JDBCDatabase = f.Via(proxy)
	idle, listing, busy := f.connect(dialect.Settings{}), f.connect(dialect.Settings{}), f.connect(dialect.Settings{})
	equal(t, "address", idle.db.Address(), proxy.Address())
	rows, err := busy.Query(t.Context(), sql)
	check(t, err)
	proxy.Cut()
	for err == nil {
		_, err = rows.Next()
	}
	check(t, rows.Close())
	_, clockError := idle.Clock(t.Context())
	_, listingError := listing.Tables(t.Context(), dialect.Scope{Types: []string{"TABLE"}})
	refused := f.connectError(dialect.Settings{})
	wantError(t, refused, retriable, proxy.Address())
	for _, err := range []error{err, clockError, listingError, refused} {
		wantError(t, err, retriable)
		f.wantNoSecret(err)
	}
	proxy.Restore(t)
	check(t, f.connectError(dialect.Settings{}))
}

func TestBridgeLoadsTheVendorsDriversAndRetriesAClosedPort(t *testing.T) {
	if slices.Contains(testrig.JDBCKinds(), given) {
		t.Skip("the given database may come with only its own driver")
	}
	t.Parallel()
	const password = "never-to-be-shown"
	for scheme, tc := range map[string]struct{ url, words string }{
		oracle: {"jdbc:oracle:thin:@//%s/ORCL", "ORA-12541"},
		// The driver would try again for 30 seconds.
		sqlServer: {"jdbc:sqlserver://%s;databaseName=shop;loginTimeout=1;connectRetryCount=0", "TCP/IP connection"},
		db2:       {"jdbc:db2://%s/SHOP", "ERRORCODE=-4499"},
	} {
		t.Run(scheme, func(t *testing.T) {
			closed := fmt.Sprint("127.0.0.1:", testrig.FreePort(t))
			f := foreign{&testrig.JDBCDatabase{URL: fmt.Sprintf(tc.url, closed), User: "reader", Password: password}, t}
			err := f.connectError(dialect.Settings{})
			wantError(t, err, retriable, "cannot connect to "+closed, tc.words, "refused")
			f.wantNoSecret(err)
			if errors.Is(err, dialect.ErrLogin) {
				t.Errorf("%q is taken for a refused login", err)
			}
		})
	}
}
