package kafka

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func record(partition int, millis int64, value string) Message {
	m := Message{Partition: partition, Time: time.UnixMilli(millis), Key: []byte("k")}
	if value != "" {
		m.Value = []byte(value)
	}
	return m
}

// view is a log's latest records, and what its user has been given.
type view struct {
	latest
	value string
}

func newView() *view { return &view{latest: latest{records: map[string]*newest{}}} }

func (v *view) read(topicID string, messages ...Message) {
	for _, m := range messages {
		if v.take(m, topicID) {
			v.value = string(m.Value)
		}
	}
}

func TestTheLastWriteCountsInWhateverOrderPartitionsAreRead(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions := make([][]Message, 3)
		var want string
		writes := 1 + random.IntN(8)
		for i := range writes {
			want = []string{"", fmt.Sprint(i)}[random.IntN(2)]
			p := random.IntN(len(partitions))
			partitions[p] = append(partitions[p], record(p, int64(i+1), want))
		}
		v := newView()
		for writes > 0 {
			if p := random.IntN(len(partitions)); len(partitions[p]) > 0 {
				v.read("a", partitions[p][0])
				partitions[p], writes = partitions[p][1:], writes-1
			}
		}
		if v.value != want {
			t.Fatalf("seed %d: got %q, want %q", seed, v.value, want)
		}
	}
}

func TestClocksDoNotCountWithinAPartitionOrAgainstOurOwnWrite(t *testing.T) {
	ahead := time.Now().Add(time.Minute).UnixMilli()
	v := newView()
	v.read("a", record(0, ahead+5, "first"), record(0, ahead, "second"))
	if v.value != "second" {
		t.Errorf("got %q", v.value)
	}
	var next Records
	next.Add([]byte("k"), []byte("third"))
	v.read("a", record(1, v.place(&next)[0].Timestamps[0], "third"))
	if v.value != "third" {
		t.Errorf("got %q", v.value)
	}
}

func TestWhatASlowerWorkerRestoresUndoesNothing(t *testing.T) {
	restored := record(0, 1, "old")
	restored.Headers = map[string][]byte{restoredHeader: nil}
	for _, newer := range []string{"new", ""} {
		v := newView()
		v.read("a", record(0, 1, "old"))
		if missing := v.missingFrom("b"); missing.Len() != 1 || string(missing.Part(0, 1)) != "old" {
			t.Fatalf("%d records are to be restored", missing.Len())
		}
		v.read("b", record(0, 2, newer), restored)
		if v.value != newer || v.missingFrom("b").Len() > 0 {
			t.Errorf("got %q, want %q and nothing to restore", v.value, newer)
		}
	}
}
