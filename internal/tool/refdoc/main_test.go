package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConfigurationPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), render()); diff != "" {
		t.Errorf("docs/configuration.md is stale; run make docs (-file +definitions):\n%s", diff)
	}
}
