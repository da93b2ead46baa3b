package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// tally counts what a run has covered.
type tally struct {
	mu                      sync.Mutex
	played, failed          int
	setups, events, endings map[string]int
}

func (t *tally) add(s *site) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.played == 0 {
		t.setups, t.events, t.endings = map[string]int{}, map[string]int{}, map[string]int{}
	}
	t.played++
	if s.t.Failed() {
		t.failed++
	}
	for _, trait := range []any{s.setup.engine, s.setup.deployment, "from a " + s.setup.source, "mode " + s.setup.mode, "format " + s.setup.format} {
		t.setups[fmt.Sprint(trait)]++
	}
	if s.setup.mirrors() {
		t.setups["mode auto, at first by "+string(s.setup.table.method)]++
	}
	if s.list != "" {
		t.setups[string(s.list)]++
	}
	if s.setup.hashesKey {
		t.setups["a hashed key"]++
	}
	for _, k := range kinds() {
		t.events[k.name] += s.happened[k.name]
	}
	for ending, count := range s.endings {
		t.endings[ending] += count
	}
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d histories, of which %d failed", t.played, t.failed)
	list := func(title string, counts map[string]int) {
		fmt.Fprintf(&text, "\n%s:", title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "\n%6d %s", counts[name], name)
		}
	}
	list("setups", t.setups)
	list("events", t.events)
	list("endings of judgements", t.endings)
	return text.String()
}
