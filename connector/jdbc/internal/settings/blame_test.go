package settings

import (
	"errors"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func TestADroppedTableIsBlamedOnlyOnAListThatNamesIt(t *testing.T) {
	for setting, want := range map[string]string{"table.whitelist": "table.whitelist", "table.exclude.list": "", "connection.url": ""} {
		err := Tables{Setting: setting}.Blame(dialect.ErrNoTable)
		if blamed, _ := errors.AsType[Error](err); blamed.Setting != want || !errors.Is(err, dialect.ErrNoTable) {
			t.Errorf("under %s: got %v, want the key %q", setting, err, want)
		}
	}
}
