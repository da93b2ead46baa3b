package testrig_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testrig.CloseJDBC(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestJDBCHoldsATransactionAndReadsBackEveryType(t *testing.T) {
	for _, kind := range testrig.JDBCKinds() {
		t.Run(kind, func(t *testing.T) {
			d := testrig.JDBC(t, kind)
			y := d.Types
			table := d.CreateTable(t, "typed", strings.Join([]string{
				"ID " + y.Identity + " PRIMARY KEY", "I " + y.Int, "B " + y.BigInt, "TS " + y.Timestamp, "N " + y.Timestamp,
				"D " + y.Date, "T " + y.Text(9), "M " + y.Decimal(9, 2), "X " + y.Bytes(4), "BL " + y.Blob, "CL " + y.Clob, "F " + y.Double,
			}, ", "))
			view := d.CreateView(t, "seen", "SELECT ID FROM "+table)
			at := time.Date(2024, 2, 29, 1, 2, 3, 123456789, time.UTC)
			insert := fmt.Sprintf("INSERT INTO %s (I, B, TS, N, T, M, X, BL, CL, F) VALUES (1, 2, %s, %s, ?, 3.25, ?, ?, ?, 1.5)", table, d.Timestamp(at), y.Now)
			held, err := d.Admin.Begin()
			must(t, err)
			_, err = held.Exec(insert, "é\t", []byte{0, 255}, []byte{1}, "long")
			must(t, err)
			undone, err := d.Admin.Begin()
			must(t, err)
			_, err = undone.Exec("INSERT INTO " + table + " (I) VALUES (9)")
			must(t, err)
			must(t, undone.Rollback())
			must(t, held.Commit())

			reader := d.Open(t, d.User, d.Password)
			wantRows(t, reader, view, 1)
			var id, stamp, text, number, bytes, blob, clob string
			var date sql.NullString
			row := reader.QueryRow("SELECT ID, TS, T, M, X, BL, CL, D FROM " + table)
			must(t, row.Scan(&id, &stamp, &text, &number, &bytes, &blob, &clob, &date))
			got := fmt.Sprintln(id, stamp, text, number, bytes, blob, clob, date.Valid)
			want := fmt.Sprintln(1, "2024-02-29 01:02:03."+"123456789"[:y.TimestampDigits], "é\t", 3.25, "00ff", "01", "long", false)
			if got != want {
				t.Errorf("read %q, want %q", got, want)
			}
			if kind != "given" {
				wantRefusals(t, d, table)
			}
		})
	}
}

func wantRefusals(t *testing.T, d *testrig.JDBCDatabase, table string) {
	t.Helper()
	if d.Open(t, d.User, "wrong").Ping() == nil {
		t.Error("a wrong password is accepted")
	}
	reader := d.Open(t, d.User, d.Password)
	if _, err := reader.Exec("DELETE FROM " + table); err == nil {
		t.Error("the reader can write")
	}
	d.Exec(t, "CREATE TABLE HIDDEN (I INTEGER)")
	hidden := "HIDDEN"
	if d.Kind == "derby" {
		hidden = d.Owner + ".HIDDEN"
	}
	if _, err := reader.Exec("SELECT I FROM " + hidden); err == nil {
		t.Error("the reader can read without the right")
	}
}

func TestJDBCServerKeepsCommitsThroughAKillAndAStop(t *testing.T) {
	for _, kind := range []string{"firebird", "derby", "h2-oracle", "hsqldb"} {
		t.Run(kind, func(t *testing.T) {
			s := testrig.StartJDBC(t, kind)
			d := s.NewDatabase(t)
			table := d.CreateTable(t, "kept", "I INTEGER")
			reader := d.Via(testrig.StartProxy(t, d.Address())).Open(t, d.User, d.Password)
			for i, end := range []func(testing.TB){s.Kill, s.Stop} {
				d.Exec(t, "INSERT INTO "+table+" VALUES (1)")
				end(t)
				s.Start(t)
				wantRows(t, reader, table, i+1)
			}
		})
	}
}
