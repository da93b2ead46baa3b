package testrig_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// login connects as the database's own account.
func login(t *testing.T, d *testrig.Database) *sql.DB {
	t.Helper()
	driver, source := "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", d.User, d.Password, d.Address(), d.Name)
	if strings.HasPrefix(d.URL(), "jdbc:postgresql:") {
		driver, source = "pgx", fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", d.User, d.Password, d.Address(), d.Name)
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { db.Close() })
	return db
}

func wantRows(t *testing.T, db *sql.DB, table string, want int) {
	t.Helper()
	var got int
	if err := db.QueryRow("SELECT count(*) FROM " + table).Scan(&got); err != nil || got != want {
		t.Fatalf("%s has %d rows (%v), want %d", table, got, err, want)
	}
}

func TestAccountOnlyReadsAndOnlyItsOwnDatabase(t *testing.T) {
	for name, fresh := range map[string]func(testing.TB, ...testrig.DatabaseOption) *testrig.Database{
		"mysql": testrig.MySQL, "mariadb": testrig.MariaDB, "postgres": testrig.Postgres,
	} {
		t.Run(name, func(t *testing.T) {
			d := fresh(t, testrig.Named("rig_named"))
			d.Exec(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT * FROM t")
			reader := login(t, d)
			wantRows(t, reader, "v", 1)
			if _, err := reader.Exec("INSERT INTO t VALUES (2)"); err == nil {
				t.Error("the account could write")
			}
			d.Grant(t, "INSERT ON t")
			if _, err := reader.Exec("INSERT INTO t VALUES (2)"); err != nil {
				t.Errorf("after a grant: %v", err)
			}
			other := *fresh(t)
			other.User, other.Password = d.User, d.Password
			if login(t, &other).Ping() == nil {
				t.Error("the account could open another database")
			}
		})
	}
}

func TestAccountReadsWhatIsCreatedLater(t *testing.T) {
	d := testrig.Postgres(t)
	d.Exec(t, "CREATE SCHEMA s; CREATE TABLE s.t (id INT)")
	wantRows(t, login(t, d), "s.t", 0)

	d = testrig.MySQL(t)
	d.AlsoRead(t, "rig_second")
	d.Exec(t, "CREATE DATABASE rig_second; CREATE TABLE rig_second.t (id INT)")
	wantRows(t, login(t, d), "rig_second.t", 0)
}

func TestSQLiteFileExistsBeforeItsFirstTable(t *testing.T) {
	if info, err := os.Stat(testrig.SQLite(t).Name); err != nil || info.Size() == 0 {
		t.Fatalf("got %v, %v", info, err)
	}
}

func TestPrivateServerKeepsItsDataAndReplicates(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...testrig.Option) *testrig.DatabaseServer{
		"mysql": testrig.StartMySQL, "mariadb": testrig.StartMariaDB, "postgres": testrig.StartPostgres,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, testrig.Setting("max_connections", "77"))
			d := server.NewDatabase(t)
			d.Exec(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
			server.Kill(t)
			if login(t, d).Ping() == nil {
				t.Fatal("a killed server answered")
			}
			server.Start(t)
			wantRows(t, d.Admin, "t", 1)
			if name == "mariadb" {
				server.Stop(t)
				return
			}

			replica := server.StartReplica(t)
			proxy := testrig.StartProxy(t, server.Address())
			reader := login(t, d.Via(proxy))
			replica.Stall(t)
			d.Exec(t, "INSERT INTO t VALUES (2)")
			wantRows(t, reader, "t", 2)
			proxy.Switch(t, replica.Address())
			wantRows(t, reader, "t", 1)
			proxy.Cut()
			if reader.Ping() == nil {
				t.Fatal("a cut proxy answered")
			}
			proxy.Restore(t)
			replica.Resume(t)
			replica.CatchUp(t)
			wantRows(t, reader, "t", 2)
			wantRows(t, replica.Database(t, d).Admin, "t", 2)
		})
	}
}

func TestAccountNeedsTLSOnAServerThatHasIt(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...testrig.Option) *testrig.DatabaseServer{
		"mysql": testrig.StartMySQL, "mariadb": testrig.StartMariaDB, "postgres": testrig.StartPostgres,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t, testrig.TLS(testrig.NewCertificates(t))).NewDatabase(t)
			if login(t, d).Ping() == nil {
				t.Error("the account logged in without TLS")
			}
		})
	}
}
