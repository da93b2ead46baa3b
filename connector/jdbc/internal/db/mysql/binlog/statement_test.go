package binlog

import "testing"

func TestWhatAStatementMayDo(t *testing.T) {
	for text, want := range map[string]Kind{
		"BEGIN":                                  Harmless,
		"/* a\nnote */ commit":                   Commit,
		"XA COMMIT X'61',X'',1":                  XACommit,
		"SET PASSWORD FOR u = 'x'":               Harmless,
		"SET STATEMENT a=1 FOR DELETE FROM t":    Write,
		"/*!40000 ALTER TABLE t DISABLE KEYS */": Definition,
		"-- GRANT\nUPDATE t SET n = 1":           Write,
		"INSERT INTO mysql.heartbeat VALUES (1)": Harmless,
		"INSERT INTO mysql2.t VALUES (1)":        Write,
		"(SELECT f())":                           Write,
	} {
		if got, _ := (Statement{Text: text}).Kind(); got != want {
			t.Errorf("%q is of kind %d, want %d", text, got, want)
		}
	}
}

func TestWhichDefinitionsMayNameATable(t *testing.T) {
	for s, want := range map[Statement]bool{
		{"shop", "TRUNCATE `Order-Lines`"}:          true,
		{"other", "TRUNCATE shop.`order-lines`"}:    true,
		{"other", "DROP DATABASE shop"}:             true,
		{"other", "TRUNCATE `order-lines`"}:         false,
		{"shop", "ALTER TABLE order_lines FORCE"}:   false,
		{"shop", "CREATE TABLE shop.notes (a INT)"}: false,
	} {
		if got := s.Mentions().MayName("shop", "order-lines"); got != want {
			t.Errorf("%+v: got %t", s, got)
		}
	}
}
