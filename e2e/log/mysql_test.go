package log

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestCascadesAreRepairedByASweep(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec(`CREATE TABLE grandparent (id INT PRIMARY KEY);
			CREATE TABLE parent (note INT, id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES grandparent (id) ON DELETE CASCADE);
			INSERT INTO grandparent VALUES (1), (2); INSERT INTO parent VALUES (0, 1, 1), (0, 2, 2), (0, 3, 2);
			UPDATE t SET n = id; ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE`)
		s.follow()
		s.byLog(func() { s.exec("UPDATE parent SET note = 1; INSERT INTO parent VALUES (0, 9, 2)") })
		for _, change := range []string{"DELETE FROM grandparent WHERE id = 1", "DELETE FROM parent WHERE id = 2", "UPDATE parent SET id = 30 WHERE id = 3"} {
			s.exec("%s", change)
			s.converge()
			s.settle()
		}
		s.wantSent("-1", "-2", "3=30")
	})
}

func TestAKeyThatACascadeChangesIsRepairedByASweep(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec(`CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);
			ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parent (id) ON UPDATE CASCADE`)
		s.follow()
		s.byLog(func() { s.exec("DELETE FROM t WHERE id = 3; DELETE FROM parent WHERE id = 3") })
		// Row 3 comes back as the last sweep saw it.
		s.exec("UPDATE parent SET id = 3 WHERE id = 2")
		s.wantSent("-3", "3=0", "-2")
	})
}

func TestEveryFormOfRowsIsRead(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.exec("ALTER TABLE t ADD doc JSON FIRST, ALTER id SET DEFAULT 99")
		s.exec(`UPDATE t SET doc = JSON_OBJECT('a', 1, 'b', REPEAT('x', 999))`)
		s.follow()
		forms := []string{"SET binlog_row_image = MINIMAL", "SET binlog_row_image = NOBLOB", "SET GLOBAL binlog_checksum = NONE", "SET GLOBAL binlog_checksum = CRC32",
			e.pick("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = FULL", "SET binlog_row_image = FULL", ""),
			e.pick("SET binlog_transaction_compression = ON", "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10", ""),
			e.pick("SET binlog_rows_query_log_events = ON", "SET binlog_annotate_row_events = ON", "")}
		writer := s.session()
		var want []string
		s.byLog(func() {
			for i, form := range forms {
				id := 10 * (i + 1)
				s.run(writer, form, fmt.Sprintf("INSERT INTO t VALUES (JSON_OBJECT('a', 1, 'b', REPEAT('x', 999)), %d, %s, 0)", id, longAgo))
				s.converge()
				s.run(writer, fmt.Sprintf("UPDATE t SET doc = JSON_SET(doc, '$.a', %d), n = %[1]d WHERE id IN (1, 2)", id), fmt.Sprintf("UPDATE t SET id = id + 1 WHERE id = %d", id))
				s.converge()
				s.run(writer, fmt.Sprintf("DELETE FROM t WHERE id = %d", id+1))
				s.converge()
				want = append(want, strings.Fields(fmt.Sprintf("%d=0 1=%[1]d 2=%[1]d -%[1]d %d=0 -%[2]d", id, id+1))...)
			}
		})
		// The log may lack a key that is left to its default.
		s.run(writer, forms[0], "INSERT INTO t (at, n) VALUES ("+longAgo+", 0)")
		s.converge()
		s.run(writer, "ALTER TABLE t COMMENT 'a statement that is long enough to be compressed'", "TRUNCATE TABLE t")
		s.wantSent(append(want, "99=0", "-99", "-1", "-2", "-3")...)
	})
}

func TestXATransactionsCountWhenTheyCommit(t *testing.T) {
	on(t, []engine{mysql, noGTIDs, mariaDB}, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.follow()
		prepare := func(xid, change string) (commit func(outcome string)) {
			conn := s.session("XA START '"+xid+"'", change, "XA END '"+xid+"'", "XA PREPARE '"+xid+"'")
			return func(outcome string) { s.run(conn, "XA "+outcome+" '"+xid+"'") }
		}
		s.byLog(func() {
			kept, undone := prepare("kept", "UPDATE t SET n = 1 WHERE id = 1"), prepare("undone", "DELETE FROM t WHERE id = 2")
			s.settle()
			kept("COMMIT")
			undone("ROLLBACK")
			s.session("XA START 'once'", "UPDATE t SET n = 3 WHERE id = 3", "XA END 'once'", "XA COMMIT 'once' ONE PHASE")
		})
		late := prepare("late", "DELETE FROM t WHERE id = 3")
		before := s.settle().Log.Position
		// The position passes it, and is stored.
		testrig.Eventually(t, "a later position", func() bool {
			s.exec("FLUSH BINARY LOGS")
			return s.settle().Log.Position != before
		})
		s.settle()
		s.behind(func() { late("COMMIT") })
		s.wantSent("1=1", "3=3", "-3")
	})
}

func TestStatementsInPlaceOfRowsAreRepairedByASweep(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.exec("CREATE VIEW v AS SELECT * FROM t; CREATE TABLE mysql.beat (id INT PRIMARY KEY)")
		s.follow()
		writer := s.session("SET binlog_format = STATEMENT")
		s.byLog(func() {
			s.run(writer, "INSERT INTO mysql.beat VALUES (1)", "CREATE TABLE other (id INT)", "GRANT SELECT ON t TO "+s.db.User)
		})
		s.run(writer, "/* by hand */ DELETE FROM v WHERE id = 1")
		s.wantSent("-1")
	})
}

func TestATableThatIsAlteredWithoutLogging(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.open(t)
		s.follow()
		s.byLog(func() { s.exec("UPDATE t SET n = 2 WHERE id = 1") })
		s.session("SET sql_log_bin = 0", "ALTER TABLE t MODIFY n INTEGER FIRST", "DELETE FROM t WHERE id = 3", "SET sql_log_bin = 1", "DELETE FROM t WHERE id = 1")
		s.converge()
		contains(t, strings.Join(s.history(), " "), "-1", "-3")
		equal(t, "row 2", strings.Contains(strings.Join(s.history(), " "), "-2"), false)
	})
}

func TestALostBinaryLogHealsByItself(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		reset := e.pick("RESET BINARY LOGS AND GTIDS", "RESET MASTER", "")
		s.exec("CREATE TABLE filler (text LONGTEXT); %s", reset)
		s.follow()
		file := func() string { return strings.Split(s.settle().Log.Position, ":")[0] }
		first := file()

		s.behind(func() {
			// The new file has the old one's name, and grows beyond its position.
			s.exec("%s", reset)
			s.exec("DELETE FROM t WHERE id = 1; INSERT INTO filler VALUES (REPEAT('x', 99999))")
		})
		s.wantSent("-1")
		equal(t, "the file", file(), first)
		contains(t, s.Log(), "the binary log was reset")

		s.behind(func() {
			s.exec("UPDATE t SET n = 2 WHERE id = 2; FLUSH BINARY LOGS")
			testrig.Eventually(t, "the purge", func() bool {
				s.exec("PURGE BINARY LOGS TO '%s2'", strings.TrimSuffix(first, "1"))
				_, err := s.db.Admin.Exec("SHOW BINLOG EVENTS IN '" + first + "' LIMIT 1")
				return err != nil
			})
		})
		s.wantSent("-1", "2=2")
		contains(t, s.Log(), first+" has been purged")

		// MariaDB refuses this while the log is being read.
		if _, err := s.db.Admin.Exec(reset); err != nil && e.name != mariaDB.name {
			t.Fatal(err)
		}
		s.exec("DELETE FROM t WHERE id = 3; INSERT INTO filler VALUES (REPEAT('x', 999999))")
		s.wantSent("-1", "2=2", "-3")
	})
}

func TestTheLogIsReadOverTLS(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		certificates := testrig.NewCertificates(t)
		s := e.openOn(t, e.private(t, testrig.TLS(certificates)))
		s.follow("connection.url", s.db.URL()+e.pick("?sslMode=REQUIRED&useCompression=true", "?sslMode=trust", "?sslmode=require"))
		s.byLog(func() { s.exec("DELETE FROM t WHERE id = 1") })
	})
}

func TestAServerWhoseLogLacksChangesIsRefused(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		server := e.private(t, testrig.Setting("binlog-ignore-db", "other"), testrig.Setting("log-slave-updates", "OFF"))
		s := e.openOn(t, server)
		s.db.Grant(t, e.pick("PROCESS ON *.*", "SLAVE MONITOR ON *.*", ""))
		s.exec(e.pick("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d", "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d", ""), server.Port)
		contains(t, s.refused(), "binary log is filtered", "does not log them")
	})
}

func TestAnAccountThatMayNotReadTheLogIsGivenTheGrant(t *testing.T) {
	on(t, mysqlish, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec("REVOKE REPLICATION SLAVE ON *.* FROM %s", s.db.User)
		contains(t, s.refused(), "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '"+s.db.User)
	})
}
