package jdbc

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

func TestOneSlowMatchEndsTheSelectionOfTables(t *testing.T) {
	t.Parallel()
	c, problems := settings.NewWorker(nil).Parse(map[string]string{"connection.url": "jdbc:postgresql://localhost/shop", "connection.user": "reader",
		"mode": "bulk", "topic.prefix": "db-", "table.include.list": ".*(a*)*(a*)*b"})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	// Each of these would use up the second that a match may take.
	tables := make([]dialect.Table, 60)
	for i := range tables {
		tables[i] = dialect.Table{Namespace: "public", Name: fmt.Sprint(strings.Repeat("a", 50), i)}
	}
	began := time.Now()
	_, err := catalog{c}.selectTables(tables)
	if took := time.Since(began); !strings.Contains(fmt.Sprint(err), "nested repetition") || took > 30*time.Second {
		t.Errorf("after %v: %v", took, err)
	}
}

func TestASlowPatternIsBlamedOnItsOwnList(t *testing.T) {
	t.Parallel()
	c, _ := settings.NewWorker(nil).Parse(map[string]string{"connection.url": "jdbc:postgresql://localhost/shop", "connection.user": "reader",
		"mode": "bulk", "table.include.list": ".*", "table.exclude.list": ".*(a*)*(a*)*b"})
	_, err := catalog{c}.selectTables([]dialect.Table{{Namespace: "public", Name: strings.Repeat("a", 50)}})
	if !strings.HasPrefix(fmt.Sprint(err), "table.exclude.list: ") {
		t.Errorf("got %v", err)
	}
}
