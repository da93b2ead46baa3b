package jdbc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAnExaminationThatRunsOutOfTimeFails(t *testing.T) {
	db := testrig.SQLite(t)
	for _, name := range []string{"a", "b", "c"} {
		db.Exec(t, "CREATE TABLE "+name+" (id INTEGER PRIMARY KEY NOT NULL)")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stored := func(p connector.Partition) json.RawMessage {
		if p["table"] == "b" {
			cancel()
		}
		return nil
	}
	settings := harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id")
	_, problems := outlet.Examine(ctx, jdbc.Plugins(nil)[0].Source, settings, stored)
	if err := problems.Err(); !strings.Contains(fmt.Sprint(err), "time to check only 1 of 3 tables") {
		t.Errorf("the error is %v, among %v", err, problems)
	}
}
