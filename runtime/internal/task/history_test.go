package task

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestAStoredHistoryOpensWholeUnlessItIsDamagedOrTooNew(t *testing.T) {
	stored, err := os.ReadFile("testdata/history-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	h, err := decodeHistory(stored)
	if err != nil || !h.hasLoss() || !bytes.Equal(h.encode(), stored) {
		t.Fatalf("got %+v, %v", h, err)
	}
	for i := range stored {
		damaged := slices.Clone(stored)
		damaged[i]++
		_, changed := decodeHistory(damaged)
		if _, cut := decodeHistory(stored[:i]); changed == nil || cut == nil {
			t.Fatalf("damage at byte %d goes unnoticed", i)
		}
	}
}

func TestAMovedHistoryIsStillRead(t *testing.T) {
	h := historyOf("orders")
	h.Cluster = "here"
	h.moveTo("there", map[string]kafka.Shape{"orders": {ID: "second", Partitions: 1}})
	read, err := decodeHistory(fixture.Pinned(t, "history-v1-moved.txt", map[string][]byte{"history": h.encode()})["history"])
	if err != nil || read.Cluster != "there" || !read.Topics[0].Mirrored {
		t.Errorf("got %+v, %v", read, err)
	}
}

func historyOf(topics ...string) *history {
	h := &history{}
	for _, topic := range topics {
		h.sent(topic, kafka.Shape{ID: "first", Partitions: 1}, true)
	}
	return h
}

func TestOnlyATopicThatIsStillInUseIsMissed(t *testing.T) {
	for gone, missed := range map[string]bool{"monday": false, "tuesday": true, "tuesday.late": true} {
		h := historyOf("monday", "tuesday", "tuesday.late")
		if h.observe(map[string]kafka.Shape{gone: {}}); h.hasLoss() != missed {
			t.Errorf("without %s, the history is %+v", gone, h)
		}
	}
}

func TestALossIsMendedOnlyByWhatBeganAfterIt(t *testing.T) {
	done := &connector.Progress{Sweep: &connector.Sweep{}, Resyncs: []connector.Resync{{ID: "r", State: "DONE"}}}
	h := historyOf("t")
	expect := func(after string, lost bool) {
		t.Helper()
		if h.mend(done); h.hasLoss() != lost {
			t.Fatalf("after %s, the history is %+v", after, h)
		}
	}
	h.observe(map[string]kafka.Shape{"t": {}})
	expect("an earlier resync", true)
	h.resyncing(progress.ResyncRequest{}, connector.Resync{ID: "r", Rows: 10})
	expect("a resync that was under way", true)

	h.resyncing(progress.ResyncRequest{}, connector.Resync{ID: "r"})
	h.sent("t", kafka.Shape{ID: "second", Partitions: 1}, true)
	h.observe(map[string]kafka.Shape{"t": {ID: "third", Partitions: 1}})
	expect("a resync into a topic that was deleted in turn", true)
	h.resyncing(progress.ResyncRequest{}, connector.Resync{ID: "r"})
	expect("a new resync", false)
}
