package task

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

// histories ties the history of each stream to the state store. It outlives a run, since there may be no
// such store, and is guarded by the task's mutex.
type histories struct {
	// byKey holds those of all of the connector's offsets, and stored their records as this run found them.
	byKey  map[string]*history
	stored map[string][]byte
	// open holds those of the latest run's streams.
	open map[*stream]*openHistory
}

type openHistory struct {
	*history
	key string
	// storable is set if the stream has an offset, or has a record to correct. Without an offset or a
	// ledger it sends all of its rows at each start.
	storable bool
	// stateLost is set if the offset names state that is not there.
	stateLost bool
	// sendsDeltas is set for a stream that no sweep or resync can make good.
	sendsDeltas bool
}

// loadHistories takes in those among the entries of the state store.
func (t *Task) loadHistories(entries map[string][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := &t.histories
	all.stored = map[string][]byte{}
	for name, record := range entries {
		key, ok := strings.CutSuffix(name, historySuffix)
		if !ok {
			continue
		}
		all.stored[key] = record
		if all.byKey[key] != nil {
			continue
		}
		h, err := decodeHistory(record)
		if err != nil {
			// No position depends on it.
			t.log.Warn("cannot read which topics a table has written to, so a topic that was deleted meanwhile goes unnoticed", "key", name, "error", err)
			continue
		}
		all.byKey[key] = h
	}
}

// storedShapes returns the topics of all of the connector's histories.
func (t *Task) storedShapes() map[string]kafka.Shape {
	t.mu.Lock()
	defer t.mu.Unlock()
	shapes := map[string]kafka.Shape{}
	for _, h := range t.histories.byKey {
		h.addShapes(shapes)
	}
	return shapes
}

func (h *history) addShapes(shapes map[string]kafka.Shape) {
	for _, w := range h.Topics {
		shapes[w.Name] = w.shape()
	}
}

// openHistory is for a stream that has just found its checkpoint. The caller holds the mutex.
func (r *run) openHistory(s *stream, key string) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(s.resume.Offset, &members) // The journal has refused anything but an object.
	_, namesState := members[journal.SequenceField]
	delete(members, journal.SequenceField)

	all, resumes := &r.histories, len(members) > 0 || r.Needs.Ledger
	if all.byKey[key] == nil {
		all.byKey[key] = &history{Cluster: r.cluster}
	}
	if !resumes {
		all.byKey[key].forgetLosses()
	}
	h := &openHistory{history: all.byKey[key], key: key, storable: resumes || all.stored[key] != nil, sendsDeltas: r.Needs.Sums}
	h.changed = !bytes.Equal(h.encode(), all.stored[key])
	h.stateLost = namesState && s.resume.State == nil && s.resumeErr == nil && s.KeepsState()
	if h.stateLost {
		r.log.Warn(stateLostWarning, "table", s.name)
	}
	all.open[s] = h
}

const stateLostWarning = "the state that the stored offset names is gone, perhaps because the state topic was deleted while no worker ran; " +
	"the open window is sent again, and these are forgotten: window counts, unfinished resyncs, the columns against which schema changes " +
	"and masks are checked, the record of skipped and dropped rows, and whether ids have started again"

// noteRows adds the topics of a chunk's rows to its stream's history, and reports whether one gets its first
// keyed records. The caller holds the mutex.
func (r *run) noteRows(c *chunk) (news bool) {
	if c.rows == 0 {
		return false // Markers come by themselves, and are no rows.
	}
	for _, records := range c.runs {
		shape, holdsRows := r.topics.ofRows(records.Topic)
		if holdsRows && records.Len() > 0 {
			news = r.histories.open[c.stream].sent(records.Topic, shape, records.Part(0, 0) != nil) || news
		}
	}
	return news
}

// announce has a topic that is about to get its first keyed records stored in the history before they go.
// After a crash, nothing else could tell how many partitions their keys were spread over.
func (s *stream) announce(ctx context.Context, c *chunk) error {
	r := s.run
	r.mu.Lock()
	h := r.histories.open[s]
	news := r.noteRows(c) && (h.storable || c.checkpoint != nil)
	h.storable = h.storable || news
	r.mu.Unlock()
	if !news || !s.KeepsState() || r.Worker.ExactlyOnce() {
		return nil // A transaction takes the history together with the records.
	}
	if err := s.enqueue(ctx, &chunk{stream: s}); err != nil {
		return err
	}
	// Only a warning depends on it, so rows do not wait out a fault of the state topic.
	limited, cancel := context.WithTimeout(ctx, r.Worker.Millis("offset.flush.timeout.ms"))
	defer cancel()
	_ = s.ticket().await(limited, &s.saved, r.urgent.Send)
	return ctx.Err()
}

// collectHistory adds a stream's history to a commit, if it has changed. The caller holds the mutex.
func (r *run) collectHistory(s *stream, c *commit) {
	h := r.histories.open[s]
	if s.acknowledged != nil {
		h.storable = true
	}
	if r.isDue(h) {
		c.State = append(c.State, offsets.Entry{Key: h.key + historySuffix, Value: h.encode()})
		h.changed = false
	}
}

func (r *run) isDue(h *openHistory) bool { return h.changed && h.storable && r.stores.State != nil }

// describeTopics adds what has become of a stream's topics to a copy of its progress. The caller holds the mutex.
func (t *Task) describeTopics(s *stream, p *connector.Progress) {
	h := t.histories.open[s]
	if slices.ContainsFunc(h.Topics, func(w written) bool { return w.Lost || w.Mirrored || w.Moved }) {
		h.describe(p, connectapi.Command("resync", t.connector(), "--table", s.name))
	}
	if h.stateLost {
		p.Warnings = append(slices.Clip(p.Warnings), stateLostWarning)
	}
}

// Resend is Resync, and counts a resync of all rows as the remedy for a topic that was deleted.
func (t *Task) Resend(ctx context.Context, name string, request progress.ResyncRequest) (connector.Resync, error) {
	t.awaitLook(ctx)
	accepted, err := t.Resync(ctx, name, request)
	if err != nil {
		return accepted, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s, h := range t.histories.open {
		if s.name == name {
			h.resyncing(request, accepted)
		}
	}
	return accepted, nil
}

// awaitLook waits a moment for the task to have noticed all that has happened to its topics. A resync that
// is asked for right after a topic was made again would otherwise seem to have come before that.
func (t *Task) awaitLook(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	asked := time.Now()
	for {
		t.mu.Lock()
		looked := t.looked.After(asked) && len(t.streams) > 0
		ended := t.ended
		t.mu.Unlock()
		if looked || ended {
			return
		}
		t.doubt.Send()
		if backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return
		}
	}
}
