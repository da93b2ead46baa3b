package task

import (
	"context"

	"github.com/tidemark/tidemark/internal/kafka"
)

// followMove carries the histories over to another Kafka cluster, where a new id says nothing about a topic.
// One that has records there is taken for a mirror. Any other keeps its old id, and so shows as lost.
func (r *run) followMove(ctx context.Context) (err error) {
	if r.cluster, err = r.producer.ClusterID(ctx); err != nil {
		return err
	}
	mirrors := map[string]kafka.Shape{}
	for name := range r.shapesElsewhere() {
		facts, err := r.producer.Facts(ctx, name)
		if err != nil {
			return err
		}
		if facts.Written() {
			mirrors[name] = kafka.Shape{ID: facts.ID, Partitions: len(facts.Ends)}
			r.log.Warn("a topic is now in another Kafka cluster, and is assumed to be a replicated copy; `tidemark audit` shows whether it has every row", "topic", name)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.histories.byKey {
		h.moveTo(r.cluster, mirrors)
	}
	return nil
}

// shapesElsewhere returns the topics that were last seen in another cluster.
func (r *run) shapesElsewhere() map[string]kafka.Shape {
	r.mu.Lock()
	defer r.mu.Unlock()
	shapes := map[string]kafka.Shape{}
	for _, h := range r.histories.byKey {
		if h.isElsewhere(r.cluster) {
			h.addShapes(shapes)
		}
	}
	return shapes
}

func (h *history) isElsewhere(cluster string) bool { return h.Cluster != "" && h.Cluster != cluster }

func (h *history) moveTo(cluster string, mirrors map[string]kafka.Shape) {
	for i := range h.Topics {
		w := &h.Topics[i]
		if mirror, found := mirrors[w.Name]; found && h.isElsewhere(cluster) {
			// Partitions that it has gained are left for the next look to find.
			w.ID, w.Partitions = mirror.ID, min(w.Partitions, mirror.Partitions)
			w.Mirrored = !w.Lost
		}
	}
	h.Cluster = cluster
}
