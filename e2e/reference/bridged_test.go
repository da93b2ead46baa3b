package reference

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// bridgedDifferences holds the cases in which a JDBC driver gives another result than the built-in dialect.
// Each edits Java's recording in place of the case's entry in differences, and is named in docs/compatibility.md.
func bridgedDifferences() map[string]func(edit) {
	asInJava := func(mentions ...string) func(edit) {
		return func(e edit) { e.mentions = mentions }
	}
	return map[string]func(edit){
		// Connector/J prepares statements by itself, and so gets the server's text of six digits.
		"mysql/types-float":      asInJava(),
		"mysql/types-zero-dates": asInJava("id=2", "column d", "Zero date value prohibited"),
		// pgjdbc reads the bits as decimal digits, and cannot parse a separator of thousands.
		"postgres/types-bit":   asInJava("id=2", "column v", "10100101", "types=complete"),
		"postgres/types-money": asInJava("id=4", "column v", "1,234.56", "cast the column"),
		"postgres/types-temporal-extremes": func(e edit) {
			differences()["postgres/types-temporal-extremes"](e)
			e.mentions = []string{"public.date_x", "public.ts_x", "infinite", "cast the column"}
		},
	}
}

// checkWhoUsesDriver tells the workers apart by how they report a wrong password. Most cases would pass
// just as well if both read with the built-in dialect.
func checkWhoUsesDriver(t *testing.T, kind string, workers ...*bench) {
	// Only a java.sql.SQLException has both a state and a vendor's code.
	sqlException := regexp.MustCompile(`\(SQLSTATE 28\w{3}, error \d+\)`)
	db := database(t, kind)
	settings := harness.Settings{"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "mode": "bulk", "topic.prefix": "db-",
		"connection.url": db.URL(), "connection.user": db.User, "connection.password": db.Password + "-wrong"}
	for _, b := range workers {
		answer := b.Call(t, http.StatusBadRequest, "PUT", "/connectors/"+harness.Unique("refused")+"/config", settings)
		if sqlException.MatchString(answer.Body) != b.bridged {
			t.Errorf("want an error from the JDBC driver: %t, got %s", b.bridged, answer.Body)
		}
	}
}
