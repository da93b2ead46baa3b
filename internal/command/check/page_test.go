package check

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/config"
)

func warned(name string, warnings ...string) Table {
	return Table{Table: name, Topic: "shop." + name, Warnings: warnings}
}

func textOf(verbose bool, reports ...Report) string {
	return Result{Connectors: reports}.Text(verbose)
}

func wantCount(t *testing.T, text, part string, want int) {
	t.Helper()
	if got := strings.Count(text, part); got != want {
		t.Errorf("%q appears %d times, want %d, in:\n%s", part, got, want, text)
	}
}

func TestOneFaultOfSeveralTablesIsSaidOnce(t *testing.T) {
	r := NewReport("shop")
	r.addTable(warned("fine"))
	for _, name := range []string{"a", "b", "c"} {
		r.addTable(warned(name, "topic shop."+name+" of "+name+" is small; grow it to "+strings.ToUpper(name)))
	}
	wantCount(t, textOf(false, r), "is small", 1)
	wantCount(t, textOf(false, r), "and likewise for b, c\n", 1)
	wantCount(t, textOf(true, r), "is small", 3)
}

func TestTwoFaultsOfOneTableStayApartHoweverAlike(t *testing.T) {
	r := NewReport("shop")
	r.addTable(warned("a", "it is slow; add an index", "it is slow; add memory"))
	r.addTable(warned("b", "it is slow; add memory"))
	text := textOf(false, r)
	wantCount(t, text, "[1] warning: a: it is slow; add an index\n", 1)
	wantCount(t, text, "[2] warning: it is slow; add memory (all 2 tables)\n", 1)
}

func TestAnErrorIsNeverFoldedIntoAWarning(t *testing.T) {
	r := NewReport("shop")
	for _, name := range []string{"a", "b"} {
		r.addTable(warned(name))
		r.addOf(warned(name), config.Problems{{Message: "it has no offset", Warning: name == "a"}}, byCheck)
	}
	text := textOf(false, r)
	if !strings.HasPrefix(text, "FAILS    b") {
		t.Errorf("the failing table is not first:\n%s", text)
	}
	wantCount(t, text, "2 table(s), of which 1 will fail, 1 error(s), 1 warning(s)", 1)
}

func TestConnectorsThatNeedTheSameSQLShareOneBlock(t *testing.T) {
	const grant = "GRANT PROCESS ON *.* TO reader;"
	var reports []Report
	for _, name := range []string{"orders", "line\nbreak"} {
		r := NewReport(name)
		r.SQL, r.quoted = []string{grant}, []string{grant}
		r.addTable(warned("a", "To see transactions: "+grant))
		reports = append(reports, r)
	}
	text := textOf(false, reports...)
	wantCount(t, text, grant, 1)
	wantCount(t, text, "To see transactions, run the SQL below", 2)
	if !strings.HasSuffix(text, `"orders" and "line\nbreak"`+"\n"+grant+"\n") {
		t.Errorf("the report does not end with the SQL:\n%s", text)
	}
}

func TestNoControlCharacterOfANameIsPrinted(t *testing.T) {
	const name = "a\x1b[31m\r\nb\u009b"
	r := NewReport("shop")
	r.SQL = []string{"-- To read " + name, `GRANT SELECT ON "` + name + `" TO reader;`, "GRANT SELECT ON fine TO reader;"}
	r.addTable(warned("fine"))
	r.addTable(Table{Table: name, Statement: "SELECT * FROM " + name, Value: name, Guarantee: name, Warnings: []string{"column " + name + " is odd"}})
	for _, verbose := range []bool{false, true} {
		text := textOf(verbose, r)
		if strings.ContainsAny(text, "\x1b\r\u009b") {
			t.Errorf("the report has a control character: %q", text)
		}
		wantCount(t, text, `column a\x1b[31m\r\nb\u009b is odd`, 1)
		wantCount(t, text, "\n-- Left out, since a name has a control character", 1)
		wantCount(t, text, "\nGRANT ", 1)
	}
}
