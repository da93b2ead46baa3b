package mysql

import (
	"encoding/json"
	"errors"
	"os/exec"
	"runtime/debug"
	"testing"
)

func TestOnlyTheTestedDriverIsBypassed(t *testing.T) {
	const path = "github.com/go-sql-driver/mysql"
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-json", path).Output()
	var selected debug.Module
	if err := errors.Join(err, json.Unmarshal(listed, &selected)); err != nil {
		t.Fatal(err)
	}
	if !isTestedDriver(&selected) {
		t.Error("go.mod selects another driver; compare nextPacket with it, run the conformance tests, and update isTestedDriver")
	}
	for _, m := range []debug.Module{
		{Path: path, Version: "v1.99.0"},
		{Path: path, Version: "v1.11.0", Replace: &debug.Module{Path: "../fork"}},
		{Path: "example.com/other", Version: "v1.11.0"},
	} {
		if isTestedDriver(&m) {
			t.Errorf("%+v counts as tested", m)
		}
	}
}
