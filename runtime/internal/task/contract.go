package task

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

// This file holds a source to the contract of connector.Stream.

var errRunReturned = errors.New("the source used a stream after its Run had returned; Run must wait for the goroutines that it starts")

// gate lets a source's calls in until its Run returns, after which the queue and the producer are closed.
type gate struct {
	mu     sync.Mutex
	open   context.Context
	cancel context.CancelFunc
	inside sync.WaitGroup
}

func newGate() *gate {
	g := &gate{}
	g.open, g.cancel = context.WithCancel(context.Background())
	return g
}

// pass runs call, with a context that also ends when the gate shuts.
func (g *gate) pass(ctx context.Context, call func(context.Context) error) error {
	g.mu.Lock()
	if g.isShut() {
		g.mu.Unlock()
		return errRunReturned
	}
	g.inside.Add(1)
	g.mu.Unlock()
	defer g.inside.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.open, cancel)()
	err := call(ctx)
	if err != nil && g.isShut() {
		return errRunReturned
	}
	return err
}

func (g *gate) isShut() bool { return g.open.Err() != nil }

// shut ends the calls under way, and waits for them.
func (g *gate) shut() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.inside.Wait()
}

// checkBatch refuses a batch that claims more rows than it has.
func checkBatch(b connector.Batch) error {
	short := func(v *connector.Vector) bool { return v != nil && v.Len() < b.Len }
	refuse := func(part string, rows int) error {
		return fmt.Errorf("the source sent a batch with Len %d, whose %s has %d row(s)", b.Len, part, rows)
	}
	switch {
	case b.Len < 0:
		return fmt.Errorf("the source sent a batch with Len %d", b.Len)
	case short(b.Key):
		return refuse("Key", b.Key.Len())
	case short(b.Value):
		return refuse("Value", b.Value.Len())
	case b.Timestamps != nil && len(b.Timestamps) < b.Len:
		return refuse("Timestamps", len(b.Timestamps))
	}
	for _, h := range b.Headers {
		if short(h.Values) {
			return refuse("header "+h.Name, h.Values.Len())
		}
	}
	return nil
}

// storable returns a checkpoint, which may be nil, in the form that the journal needs.
func storable(given *connector.Checkpoint) (*connector.Checkpoint, error) {
	switch {
	case given == nil:
		return nil, nil //nolint:nilnil // A batch needs no checkpoint.
	case len(given.Offset) > 0:
		offset, err := flatOffset(given.Offset)
		return &connector.Checkpoint{Offset: offset, State: given.State, Replace: given.Replace}, err
	case len(given.State) > 0:
		return nil, errors.New("the source sent a checkpoint with State and no Offset; state is found through its offset, which may be {}")
	}
	// This deletes the offset, as a null one does in Java, and so the state that it names.
	return &connector.Checkpoint{Replace: true}, nil
}

func flatOffset(given json.RawMessage) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(given, &members) != nil || members == nil {
		return nil, fmt.Errorf("the source sent the offset %.200q, which is not a JSON object", given)
	}
	for name, value := range members {
		if value[0] == '{' || value[0] == '[' {
			return nil, fmt.Errorf("the source sent an offset whose member %q is not a string, number, boolean or null; put the rest in the checkpoint's State", name)
		}
	}
	// A source may hand back the offset that it resumed from, which names the state of that time.
	if _, named := members[journal.SequenceField]; named {
		delete(members, journal.SequenceField)
		return json.Marshal(members)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, given)
	return compact.Bytes(), err
}
