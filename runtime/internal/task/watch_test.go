package task

import (
	"testing"

	"golang.org/x/sync/semaphore"
)

// A transaction that holds a chunk without the one before it would wait for ever.
func TestTheWatchersChunkIsQueuedInTheOrderOfItsStream(t *testing.T) {
	r := &run{Task: &Task{}, gate: newGate(), queue: make(chan *chunk, 2), room: semaphore.NewWeighted(queueBytes)}
	s := &stream{run: r}
	s.sending = func() { r.beginTransaction(t.Context(), s) } // In the midst of the stream's own call.
	if err := s.enqueue(t.Context(), &chunk{stream: s}); err != nil {
		t.Fatal(err)
	}
	if len(s.flight) != 2 || <-r.queue != s.flight[0] || <-r.queue != s.flight[1] {
		t.Error("the queue and the stream have the chunks in different orders")
	}
}
