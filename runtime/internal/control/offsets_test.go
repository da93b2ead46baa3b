package control

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// offsetsOn returns the commands of the worker "self", which stores one connector, "c".
func offsetsOn(t *testing.T, leader cluster.Member, target store.Target) *Connectors {
	worker, _ := setup.NewWorker(map[string]string{"offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets")},
		setup.Plugins{Connectors: []connector.Plugin{{Class: "Ours"}}})
	log := slog.New(slog.DiscardHandler)
	stores, err := store.Open(t.Context(), worker, log, store.Events{Changed: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stores.Close)
	if err := stores.Configs.Put(t.Context(), "c", map[string]string{"name": "c", "connector.class": "Ours"}, target); err != nil {
		t.Fatal(err)
	}
	return NewConnectors(worker, stores, func() cluster.View { return cluster.View{Self: "self", Leader: leader} }, log)
}

func TestOnlyTheLeaderAltersOffsetsAndOnlyOfAStoppedConnector(t *testing.T) {
	if err := offsetsOn(t, "other", store.Stopped).AlterOffsets(t.Context(), "c", nil); !errors.Is(err, ErrElsewhere) {
		t.Errorf("a follower answered %v", err)
	}
	for name, want := range map[string]int{"c": http.StatusBadRequest, "unknown": http.StatusNotFound} {
		err := offsetsOn(t, "self", store.Paused).AlterOffsets(t.Context(), name, nil)
		if refusal, _ := errors.AsType[Refusal](err); refusal.Code != want {
			t.Errorf("connector %s: got %d (%v), want %d", name, refusal.Code, err, want)
		}
	}
}

func TestOffsetsAreSetDeletedAndReset(t *testing.T) {
	o := offsetsOn(t, "self", store.Stopped)
	const a, b = `{"partition":{"table":"a"},"offset":{"n":1}}`, `{"partition":{"table":"b"},"offset":{"n":2}}`
	for _, step := range []struct{ changes, want string }{
		{"[" + b + "," + a + "]", "[" + a + "," + b + "]"},
		{`[{"partition":{"table":"a"},"offset":null}]`, "[" + b + "]"},
		{"[]", "null"},
	} {
		var changes []Offset
		if err := json.Unmarshal([]byte(step.changes), &changes); err != nil {
			t.Fatal(err)
		}
		if err := o.AlterOffsets(t.Context(), "c", changes); err != nil {
			t.Fatal(err)
		}
		listed, err := o.Offsets(t.Context(), "c")
		if got, _ := json.Marshal(listed); err != nil || string(got) != step.want {
			t.Errorf("after %s: got %s, %v; want %s", step.changes, got, err, step.want)
		}
	}
}
