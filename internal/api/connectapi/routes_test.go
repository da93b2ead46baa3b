package connectapi

import "testing"

func TestAVersionTellsWhichRoutesThereAre(t *testing.T) {
	for version, want := range map[string][2]bool{
		"2.8.2": {false, false}, "3.4.1": {false, false}, "3.5.0": {true, false}, "3.6.2": {true, false}, "3.7.0": {true, true},
		"3.10.0": {true, true}, "4.0.0": {true, true}, "6.2.1-ccs": {false, false}, "7.4.0-ce": {false, false},
		"7.6.1-ccs": {true, false}, "8.0.0-ccs": {true, true}, "3.9.0-tidemark-0.1.0": {true, true}, "unknown": {true, true},
	} {
		if c := (Cluster{Version: version}); [2]bool{c.ShowsOffsets(), c.TakesOffsets()} != want {
			t.Errorf("%s shows offsets: %t, takes them: %t; want %v", version, c.ShowsOffsets(), c.TakesOffsets(), want)
		}
	}
}

func TestACommandIsQuotedForAShell(t *testing.T) {
	got := Command("resync", "Ada's shop", "--table", "public.order$lines")
	if want := `tidemark resync 'Ada'\''s shop' --table 'public.order$lines'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
