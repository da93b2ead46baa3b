package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func (c client) axis(sql string) (dialect.Axis, result) {
	c.t.Helper()
	r := c.query(sql)
	axis, err := c.Axis(c.t.Context(), "t", r.columns[:1], []string{r.columns[0].Name})
	check(c.t, err)
	return axis, r
}

func (c client) filtered(from string) string {
	c.t.Helper()
	sql, err := c.SelectVisibility(c.t.Context(), from)
	check(c.t, err)
	return c.values(sql)[0]
}

func TestPostgreSQLWorksInTheSessionsZone(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (at timestamptz PRIMARY KEY); INSERT INTO t VALUES ('2020-01-01 20:00Z'), ('0044-03-15 12:00Z BC')")
		c := s.connect(dialect.Settings{URL: "options=-c+TimeZone=Asia/Tokyo"})
		const day = "SELECT max(at)::date::text FROM t"
		equal(t, "the day in Tokyo", c.values(day), []string{"2020-01-02"})
		equal(t, "the day by default", s.connect(dialect.Settings{}).values(day), []string{"2020-01-01"})
		axis, r := c.axis("SELECT at FROM t")
		for _, row := range r.rows {
			literal, _ := c.db.Literal(r.columns[0], row[0])
			for _, condition := range []string{"at = " + literal, axis.Compare(dialect.Equal, row[0].N)} {
				equal(t, condition, c.values("SELECT count(*) FROM t WHERE "+condition), []string{"1"})
			}
		}
		there, errThere := c.Clock(t.Context())
		here, errHere := s.connect(dialect.Settings{}).Clock(t.Context())
		equal(t, "the server", fmt.Sprint(there.Server, errThere), fmt.Sprint(here.Server, errHere))
		wantError(t, s.connectError(dialect.Settings{URL: "options=--timezone=Nowhere"}), permanent, "Nowhere")
	})
}

func TestPostgreSQLNeedsNoRightOnItsOwnViews(t *testing.T) {
	for _, c := range []struct {
		right string
		blind bool
	}{
		{"SELECT ON pg_stat_activity", false}, {"EXECUTE ON FUNCTION pg_stat_get_activity(int)", false},
		{"SELECT ON pg_locks", true}, {"EXECUTE ON FUNCTION pg_lock_status()", true}, {"SELECT ON pg_prepared_xacts", true},
	} {
		t.Run(c.right, func(t *testing.T) {
			t.Parallel()
			s := newSubject(t, postgreSQL)
			s.run(`CREATE TABLE t (id INT); INSERT INTO t VALUES (1); CREATE TABLE "a b" (id INT); ALTER TABLE "a b" ENABLE ROW LEVEL SECURITY;
				ALTER TABLE "a b" FORCE ROW LEVEL SECURITY; CREATE VIEW v AS SELECT * FROM "a b"`)
			earlier := s.connect(dialect.Settings{})
			s.run("REVOKE " + c.right + " FROM PUBLIC")
			s.session("BEGIN", "INSERT INTO t VALUES (2)")
			later := s.connect(dialect.Settings{Isolation: "REPEATABLE READ"})
			for _, conn := range []client{earlier, later} {
				a := conn.activity()
				equal(t, "primary, blind, sees the writer", []bool{a.Primary, a.Blind, len(a.Writers) == 1}, []bool{true, c.blind, !c.blind})
				equal(t, "advises a grant", strings.Contains(fmt.Sprint(a.Advice), "GRANT SELECT ON pg_catalog."), true)
				equal(t, "rows", conn.values("SELECT id FROM t"), []string{"1"})
				equal(t, "filtered", []string{conn.filtered("t"), conn.filtered(`"public"."v"`)}, []string{"", `"a b"`})
				_, err := conn.Conn.(dialect.Remote).Inquire(t.Context(), dialect.Session{}, time.Second)
				check(t, err)
			}
		})
	}
}

func TestPostgreSQLNeedsMoneyOnlyForAColumnOfIt(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.run("ALTER TYPE money RENAME TO cash")
		equal(t, "rows", s.connect(dialect.Settings{}).values("SELECT 1"), []string{"1"})
	})
}

func TestPostgreSQLNamesTextThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	s, server := private(t, postgreSQL)
	_, err := server.Admin.Exec("CREATE DATABASE raw ENCODING 'SQL_ASCII' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0")
	check(t, err)
	s.Name = "raw"
	got := s.connect(dialect.Settings{}).values(`SELECT convert_from(b::bytea, 'SQL_ASCII') FROM (VALUES ('ok'), ('\x636166e9'), ('\xc3a9')) v (b)`)
	if len(got) != 3 || got[0] != "ok" || !strings.HasPrefix(got[1], "!the text is not UTF-8") || got[2] != "é" {
		t.Errorf("got %q", got)
	}
}

func TestMySQLIsReadWithoutPreparedStatements(t *testing.T) {
	t.Parallel()
	s, _ := private(t, mySQL)
	s.run(`CREATE TABLE t (a TINYINT(1), b BIGINT UNSIGNED, c INT(5) ZEROFILL, d DECIMAL(6,2), e DOUBLE, f FLOAT, g BIT(9), h YEAR, i DATE,
			j DATETIME(6), k TIMESTAMP NULL, l TIME(3), m VARCHAR(9), n BLOB, o JSON, p ENUM('x'), q BIGINT);
		INSERT INTO t VALUES (1, 18446744073709551615, 7, -1.5, 0.1, 0.5, 257, 2020, '2020-02-29', '1969-12-31 23:59:59.000001', '2020-01-01',
			'-100:00:01.5', 'é', X'00FF', '[1]', 'x', -9223372036854775808), (` + strings.Repeat("NULL, ", 16) + `NULL)`)
	readAll := func() (results []result) {
		for _, complete := range []bool{false, true} {
			results = append(results, s.connect(dialect.Settings{Complete: complete}).query("SELECT * FROM t"))
		}
		return results
	}
	prepared := readAll()
	s.run("SET GLOBAL max_prepared_stmt_count = 0")
	for i, r := range readAll() {
		equal(t, "columns", r.columns, prepared[i].columns)
		equal(t, "rows", r.rows, prepared[i].rows)
	}
}

func TestMySQLSendsAPartlyZeroDateAsNullOnlyIfAsked(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		s.run("SET sql_mode = ''; CREATE TABLE t (born DATE NOT NULL); INSERT INTO t VALUES ('1975-00-00')")
		const asked = "zeroDateTimeBehavior=CONVERT_TO_NULL"
		equal(t, "asked", s.connect(dialect.Settings{URL: asked, Complete: true}).values("SELECT * FROM t"), []string{"null"})
		equal(t, "the way on", strings.Contains(s.connect(dialect.Settings{Complete: true}).values("SELECT * FROM t")[0], asked), true)
	})
}

// picky returns a MySQL server behind a relay that has it refuse some statements with an error number. With
// proxy set, the greeting is another's, as a proxy's is.
func picky(t *testing.T, refused string, number int, proxy bool) subject {
	s, pattern := newSubject(t, mySQL), regexp.MustCompile(refused)
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", testrig.FreePort(t)))
	check(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	relay := func(to, from net.Conn, change func(packet []byte, sequence byte) []byte) {
		defer to.Close()
		for header := make([]byte, 4); ; {
			_, errHeader := io.ReadFull(from, header)
			packet := make([]byte, binary.LittleEndian.Uint32(header)&0xffffff)
			if _, err := io.ReadFull(from, packet); errHeader != nil || err != nil {
				return
			}
			packet = change(packet, header[3])
			_, _ = to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(packet))|uint32(header[3])<<24), packet...)) // The next read fails.
		}
	}
	greet := func(packet []byte, sequence byte) []byte {
		if proxy && sequence == 0 {
			packet[bytes.IndexByte(packet, 0)+4] ^= 1
		}
		return packet
	}
	refuse := func(packet []byte, sequence byte) []byte {
		if sequence == 0 && pattern.Match(packet) {
			return fmt.Appendf(nil, "\x03SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = %d", number)
		}
		return packet
	}
	address := s.Address()
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			running.Go(func() { relay(client, server, greet) })
			running.Go(func() { relay(server, client, refuse) })
		}
	})
	s.Database = s.Via(&testrig.Proxy{Host: s.Host, Port: listener.Addr().(*net.TCPAddr).Port})
	return s
}

func TestWhatOnlySpeaksMySQLsProtocolMayRefuseWhatIsOptional(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]subject{
		"as TiDB":     picky(t, "READ ONLY|SHOW (REPLICA|SLAVE)", 1235, false),
		"as ProxySQL": picky(t, "^\x03SET (.*,|net_write_timeout)", 9006, true),
	} {
		c := s.connect(dialect.Settings{URL: "sslMode=DISABLED"})
		equal(t, name, c.values("SELECT 1"), []string{"1"})
		c.activity()
	}
}

func TestNumbersAndDatesAreTimes(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (n BIGINT, d DATE); INSERT INTO t VALUES (-86400, '1969-12-31'), (0, '1970-01-01'), (86400, '1970-01-02')")
		c := s.connect(dialect.Settings{EpochUnit: time.Second})
		for _, column := range strings.Fields(s.pick("n d", "n d", "n")) {
			axis, r := c.axis("SELECT " + column + " FROM t ORDER BY 1")
			for i, row := range r.rows {
				stamp, _ := axis.Stamp(row[0])
				equal(t, "the time", stamp.N, int64(i-1)*civil.Day)
				for condition, want := range map[string]int{axis.Compare(dialect.Equal, stamp.N): 1, axis.Compare(dialect.Equal, stamp.N+1): 0,
					axis.Compare(dialect.AtMost, stamp.N-1): i, axis.Compare(dialect.Greater, stamp.N-1): 3 - i} {
					equal(t, condition, c.values("SELECT count(*) FROM t WHERE "+condition), []string{fmt.Sprint(want)})
				}
			}
		}
	})
}

func TestSQLiteMakesAnAliasedColumnOptional(t *testing.T) {
	on(t, []string{sqLite}, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INTEGER NOT NULL)")
		columns := s.connect(dialect.Settings{}).query("SELECT id, id AS other FROM t").columns
		equal(t, "optional", []bool{columns[0].Optional, columns[1].Optional}, []bool{false, true})
	})
}

func TestWhatSweepsAndMirrorsAskFor(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id " + s.pick("INT AUTO_INCREMENT", "serial", "") + " PRIMARY KEY, a TEXT); INSERT INTO t (a) VALUES (''), (NULL), ('')")
		c := s.connect(dialect.Settings{})
		hash, err := c.RowHash(t.Context(), c.query("SELECT a FROM t").columns)
		check(t, err)
		equal(t, "hashes", c.values(fmt.Sprintf("SELECT count(DISTINCT h) FROM (SELECT %s AS h FROM t) q WHERE h BETWEEN 0 AND %d", hash, dialect.HashModulus-1)), []string{"2"})
		equal(t, "columns", len(c.declaration(s.table("t")).Columns), 2)
		numbering, err := c.Numbering(t.Context(), dialect.IDColumn{From: "t", Table: s.table("t"), Name: "id", Automatic: true})
		check(t, err)
		equal(t, "ids in blocks", numbering.Blocks, "")
		adviser := c.Conn.(dialect.Adviser)
		_, err = adviser.EstimateRows(t.Context())
		check(t, err)
		index, err := adviser.CreateIndex(t.Context(), s.table("t"), "id")
		check(t, err)
		equal(t, "statements", len(index), 1)
		if s.kind == postgreSQL {
			equal(t, "filtered", c.filtered("t"), "")
			s.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)")
			equal(t, "filtered", c.filtered("t"), "t")
		}
	})
}
