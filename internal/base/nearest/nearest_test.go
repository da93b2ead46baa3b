package nearest

import (
	"strings"
	"testing"
)

func TestMatchesComeClosestFirst(t *testing.T) {
	tables := []string{"order_lines", "Orders", "users", "id"}
	for name, want := range map[string]string{"order": "Orders order_lines", "usres": "users", "ID": "id", "x": "", "invoices": "", "all_users": "users", "superusers_of_2020": ""} {
		if got := strings.Join(Matches(name, tables, 3), " "); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
