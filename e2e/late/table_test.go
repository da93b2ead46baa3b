package late

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// engine is what the tests need to know of a kind of database.
type engine struct {
	name string
	open func(testing.TB, ...testrig.DatabaseOption) *testrig.Database
	// serial declares a key that numbers itself; fine and coarse are timestamp types, and now is the time.
	serial, fine, coarse, now string
	// session returns the name by which progress knows a connection.
	session string
	// sight holds the grants that show the server's role and its open transactions.
	sight []string
}

var (
	mySQL = engine{"MySQL", testrig.MySQL, "BIGINT AUTO_INCREMENT PRIMARY KEY", "DATETIME(6)", "DATETIME(0)", "NOW(6)",
		"SELECT CONCAT('connection ', CONNECTION_ID())", []string{"REPLICATION CLIENT ON *.*", "SELECT ON performance_schema.*"}}
	mariaDB = engine{"MariaDB", testrig.MariaDB, mySQL.serial, mySQL.fine, mySQL.coarse, mySQL.now,
		mySQL.session, []string{"PROCESS, SLAVE MONITOR ON *.*"}}
	postgres = engine{"PostgreSQL", testrig.Postgres, "BIGSERIAL PRIMARY KEY", "TIMESTAMP(6)", "TIMESTAMP(0)", "LOCALTIMESTAMP",
		"SELECT 'process ' || pg_backend_pid()", nil}
	sqLite = engine{name: "SQLite", serial: "INTEGER PRIMARY KEY", fine: "DATETIME", coarse: "DATETIME", now: "strftime('%Y-%m-%d %H:%M:%f', 'now')",
		open: func(t testing.TB, _ ...testrig.DatabaseOption) *testrig.Database {
			db := testrig.SQLite(t)
			db.Exec(t, "PRAGMA journal_mode = WAL")
			return db
		}}

	servers = []engine{mySQL, mariaDB, postgres}
	engines = []engine{mySQL, mariaDB, postgres, sqLite}
)

// database is a fresh database, read by an account with SELECT rights alone.
type database struct {
	*testrig.Database
	engine
}

func (e engine) database(t *testing.T) database { return database{e.open(t), e} }

// onEach runs a test on several engines at once. They mostly wait, so they do not count as parallel tests.
func onEach(t *testing.T, all []engine, test func(*testing.T, database)) {
	var running sync.WaitGroup
	for _, e := range all {
		running.Go(func() { t.Run(e.name, func(t *testing.T) { test(t, e.database(t)) }) })
	}
	running.Wait()
}

func (db database) grantSight(t *testing.T) {
	t.Helper()
	for _, rights := range db.sight {
		db.Grant(t, rights)
	}
}

// transaction begins one that is rolled back, at the latest, when the test ends.
func (db database) transaction(t *testing.T) *sql.Tx {
	t.Helper()
	tx, err := db.Admin.BeginTx(t.Context(), nil)
	check(t, err)
	return tx
}

// table has a timestamp ts and a note, by which the tests know a row.
type table struct {
	database
	table string
	// lastID numbers the rows of a SQLite table with a key, so that an id can be taken before its row is written.
	lastID   int
	numbered bool
}

// events creates the usual table: a serial key, and an index on the cursor.
func (db database) events(t *testing.T, timeType string) *table {
	t.Helper()
	x := db.create(t, "id "+db.serial+", ts "+timeType+" NOT NULL, note VARCHAR(40)", "ts, id")
	x.numbered = db.name == sqLite.name
	return x
}

func (db database) create(t *testing.T, columns, indexed string) *table {
	t.Helper()
	x := &table{database: db, table: strings.ReplaceAll(harness.Unique("t"), "-", "_")}
	db.Exec(t, fmt.Sprintf("CREATE TABLE %s (%s)", x.table, columns))
	if indexed != "" {
		db.Exec(t, fmt.Sprintf("CREATE INDEX %s_cursor ON %[1]s (%s)", x.table, indexed))
	}
	return x
}

// at returns a time as SQL, and second does so in whole seconds.
func at(moment time.Time) string     { return moment.UTC().Format("'2006-01-02 15:04:05.000'") }
func second(moment time.Time) string { return moment.UTC().Format("'2006-01-02 15:04:05'") }

func (x *table) insertion(note, stamp string) string {
	if x.numbered {
		x.lastID++
		return fmt.Sprintf("INSERT INTO %s (id, ts, note) VALUES (%d, %s, '%s')", x.table, x.lastID, stamp, note)
	}
	return fmt.Sprintf("INSERT INTO %s (ts, note) VALUES (%s, '%s')", x.table, stamp, note)
}

// insert commits a row with a stamp given as SQL.
func (x *table) insert(t *testing.T, note, stamp string) {
	t.Helper()
	x.Exec(t, x.insertion(note, stamp))
}

// add commits a row that the database stamps, later than every row before it.
func (x *table) add(t *testing.T, note string) {
	t.Helper()
	time.Sleep(2 * time.Millisecond) // The finest tick that every database has.
	x.insert(t, note, x.now)
}

// delay runs a statement that becomes visible only when commit is called. SQLite has one writer at a
// time, so there the statement itself waits.
func (x *table) delay(t *testing.T, statement string) (commit func()) {
	t.Helper()
	if x.name == sqLite.name {
		statement = strings.ReplaceAll(statement, x.now, at(time.Now()))
		return func() { x.Exec(t, statement) }
	}
	tx := x.transaction(t)
	_, err := tx.Exec(statement)
	check(t, err)
	return func() { check(t, tx.Commit()) }
}

// addFor keeps adding rows for some time, calling after with each, and returns their notes.
func (x *table) addFor(t *testing.T, d time.Duration, after func(note string)) (notes []string) {
	t.Helper()
	for began, over := time.Now(), false; !over; time.Sleep(d / 10) {
		over = time.Since(began) > d
		notes = append(notes, fmt.Sprint("meanwhile ", len(notes)))
		x.add(t, notes[len(notes)-1])
		after(notes[len(notes)-1])
	}
	return notes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
