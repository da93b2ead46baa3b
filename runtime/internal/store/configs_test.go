package store

import (
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/kafka"
)

// replay opens a store over records given as key, value, key, value. An empty value is a tombstone.
func replay(t *testing.T, records ...string) map[string]Connector {
	c, err := OpenConfigs(func(apply func(kafka.Message)) (Log, error) {
		for i := 0; i < len(records); i += 2 {
			m := kafka.Message{Key: []byte(records[i])}
			if records[i+1] != "" {
				m.Value = []byte(records[i+1])
			}
			apply(m)
		}
		return InMemory(apply)
	}, slog.New(slog.DiscardHandler), Events{Restart: func(string, Restart) { t.Error("an old restart request was acted on") }})
	if err != nil {
		t.Fatal(err)
	}
	return c.All()
}

func TestReplayOfJavasRecords(t *testing.T) {
	const one, two = `{"properties":{"v":"1"}}`, `{"properties":{"v":"2"}}`
	v1, v2 := map[string]string{"v": "1"}, map[string]string{"v": "2"}
	running := []string{"connector-a-1", one, "task-a-1-0", one, "commit-a-1", `{"tasks":1}`}
	for name, c := range map[string]struct {
		more []string
		want Connector
	}{
		"a name with a dash":         {nil, Connector{Settings: v1, Target: Started, Tasks: []map[string]string{v1}}},
		"tasks before their commit":  {[]string{"task-a-1-0", two}, Connector{Settings: v1, Target: Started, Tasks: []map[string]string{v1}}},
		"a commit that lacks a task": {[]string{"task-a-1-1", two, "commit-a-1", `{"tasks":2}`}, Connector{Settings: v1, Target: Started}},
		"new settings":               {[]string{"connector-a-1", two}, Connector{Settings: v2, Target: Started}},
		"an old worker's pause":      {[]string{"target-state-a-1", `{"state":"PAUSED"}`}, Connector{Settings: v1, Target: Paused, Tasks: []map[string]string{v1}}},
		"a stop":                     {[]string{"target-state-a-1", `{"state":"PAUSED","state.v2":"STOPPED"}`}, Connector{Settings: v1, Target: Stopped}},
		"deleted and made again": {[]string{"target-state-a-1", `{"state":"PAUSED"}`, "tasks-fencing-a-1", `{"task-count":1}`, "connector-a-1", "", "connector-a-1", two},
			Connector{Settings: v2, Target: Started, Fenced: true, Producers: 1}},
		"a commit after the fencing": {[]string{"tasks-fencing-a-1", `{"task-count":1}`, "commit-a-1", `{"tasks":0}`}, Connector{Settings: v1, Target: Started, Producers: 1}},
		"records to pass over": {[]string{"session-key", `{"key":"x"}`, "connector-a-1", "not json", "restart-connector-a-1", `{"include-tasks":true}`, "", "x"},
			Connector{Settings: v1, Target: Started, Tasks: []map[string]string{v1}}},
	} {
		if diff := cmp.Diff(map[string]Connector{"a-1": c.want}, replay(t, append(running[:6:6], c.more...)...)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
