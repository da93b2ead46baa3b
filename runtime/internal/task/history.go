package task

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
)

const (
	// historySuffix follows an offset's key in the key of its history, which so is deleted with its state.
	historySuffix  = "#topics"
	historyVersion = 1
	// mostTopics bounds a history against a router that keeps inventing topics.
	mostTopics = 16
)

// history is what has become of the topics that a stream has sent rows to. An offset says that rows have
// been sent, and only this can tell that they are no longer there.
type history struct {
	// Topics is in the order of their first rows.
	Topics []written `json:"topics"`
	// Resync is the id of a resync of all rows that began after the last loss.
	Resync string `json:"resync,omitempty"`
	// Cluster is the id of the Kafka cluster that gave the topics their ids.
	Cluster string `json:"cluster,omitempty"`

	// changed is set while the history differs from what is stored.
	changed bool
}

// written is a topic as it was last seen. It has no partitions while it is deleted.
type written struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Partitions int    `json:"partitions"`
	Keyed      bool   `json:"keyed,omitempty"`
	// Lost is set while the topic lacks rows that an earlier one of its name had.
	Lost bool `json:"lost,omitempty"`
	// Mirrored is set while nothing shows that a topic in another cluster has all the rows of its original.
	Mirrored bool `json:"mirrored,omitempty"`
	// Moved is set once keys have moved to other partitions.
	Moved bool `json:"moved,omitempty"`
}

func (w *written) shape() kafka.Shape { return kafka.Shape{ID: w.ID, Partitions: w.Partitions} }

func (h *history) index(topic string) int {
	return slices.IndexFunc(h.Topics, func(w written) bool { return w.Name == topic })
}

// isLate reports whether a topic takes the late rows of another.
func (h *history) isLate(topic string) bool {
	main, late := strings.CutSuffix(topic, outlet.LateSuffix)
	return late && h.index(main) >= 0
}

// sent notes that rows are on their way to a topic, and reports whether they are its first with keys.
func (h *history) sent(topic string, shape kafka.Shape, keyed bool) (news bool) {
	i := h.index(topic)
	if i < 0 {
		h.Topics = append(h.Topics[max(0, len(h.Topics)-mostTopics+1):], written{Name: topic})
		i = len(h.Topics) - 1
	}
	w := &h.Topics[i]
	before := *w
	if !w.shape().Exists() {
		w.ID, w.Partitions = shape.ID, shape.Partitions
	}
	w.Keyed = w.Keyed || keyed
	h.changed = h.changed || *w != before
	return keyed && *w != before
}

// forgetLosses is for a stream that starts from its first row. Only the topics with keys still matter.
func (h *history) forgetLosses() {
	h.Resync = ""
	h.Topics = slices.DeleteFunc(h.Topics, func(w written) bool { return !w.Keyed || w.Lost || w.Mirrored })
}

// observe takes in the present shapes of some topics.
func (h *history) observe(shapes map[string]kafka.Shape) {
	for i := len(h.Topics) - 1; i >= 0; i-- {
		w := &h.Topics[i]
		now, seen := shapes[w.Name]
		if !seen || now == w.shape() {
			continue
		}
		h.changed = true
		superseded := !h.isLate(w.Name) && slices.ContainsFunc(h.Topics[i+1:], func(later written) bool { return !h.isLate(later.Name) })
		switch {
		case !now.Exists() && superseded:
			// The rows go elsewhere by now, as with a topic for each day, so this one was merely cleared away.
			h.Topics = slices.Delete(h.Topics, i, i+1)
			continue
		case !w.shape().Exists(): // It has been made again.
		case now.Continues(w.shape()):
			w.Moved = w.Keyed
		default:
			w.Lost, w.Mirrored, w.Moved = true, false, false
			h.Resync = ""
		}
		w.ID, w.Partitions = now.ID, now.Partitions
	}
}

// hasLoss reports whether a topic lacks rows, or may.
func (h *history) hasLoss() bool {
	return slices.ContainsFunc(h.Topics, func(w written) bool { return w.Lost || w.Mirrored })
}

// mend forgets the losses that a stream's progress shows to have been made good. The stream must not
// have used a lost topic since it was opened, which holds because a run that has is ended.
func (h *history) mend(p *connector.Progress) {
	resynced := slices.ContainsFunc(p.Resyncs, func(r connector.Resync) bool { return r.ID == h.Resync && r.State == "DONE" })
	// A ledger begins anew with its table's topic, so its first sweep sends every row.
	swept := p.Sweep != nil && p.Sweep.Completed > 0
	for i, w := range h.Topics {
		refilled := resynced || swept && !h.isLate(w.Name)
		if refilled && (w.Lost || w.Mirrored) {
			h.Topics[i].Lost, h.Topics[i].Mirrored = false, false
			h.changed = true
		}
	}
}

// resyncing notes a resync that has been accepted.
func (h *history) resyncing(request progress.ResyncRequest, accepted connector.Resync) {
	whole := !request.Cancel && len(request.From)+len(request.To) == 0 && request.Since.IsZero() && request.Until.IsZero()
	// One that has sent rows was asked for earlier, perhaps before the loss.
	if whole && accepted.Rows == 0 && h.hasLoss() {
		h.Resync, h.changed = accepted.ID, true
	}
}

// describe adds to a copy of a stream's progress. resync is the command that sends its rows again.
func (h *openHistory) describe(p *connector.Progress, resync string) {
	for _, w := range h.Topics {
		if w.Lost {
			remedy := "send them again with `" + resync + "`, or stop the connector and reset its offsets"
			switch {
			case h.sendsDeltas:
				// Some may have reached the new topic before it was noticed, so not even that is fit for use.
				remedy = "the topic's sums are wrong. Stop the connector and reset its offsets; before it resumes, delete that topic again " +
					"or send the deltas to a new topic, and empty any store that has summed them"
			case p.Sweep != nil && !h.isLate(w.Name):
				remedy = "the next sweep sends them again, and `" + resync + "` does so at once"
			}
			p.LeftOut = append(slices.Clip(p.LeftOut), fmt.Sprintf("topic %s was deleted, so the rows that were sent before that are gone; %s", w.Name, remedy))
		}
		if w.Mirrored {
			p.Warnings = append(slices.Clip(p.Warnings), fmt.Sprintf("topic %s is now in another Kafka cluster, and is assumed to be a replicated copy; "+
				"`tidemark audit` shows whether it has every row, and `%s` sends them again", w.Name, resync))
		}
		if w.Moved {
			p.Warnings = append(slices.Clip(p.Warnings), fmt.Sprintf("topic %s has gained partitions, so a key's newer records and its tombstone may lie in another "+
				"partition than its older ones, which compaction then keeps; if consumers rely on keys, delete the topic, create it with its final number of partitions, and run `%s`", w.Name, resync))
		}
	}
}

// encode returns a version byte, JSON, and a CRC-32 of both; or nil if there is nothing to store.
func (h *history) encode() []byte {
	if len(h.Topics) == 0 {
		return nil
	}
	text, _ := json.Marshal(h) // It is plain data.
	record := append([]byte{historyVersion}, text...)
	return binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record))
}

func decodeHistory(record []byte) (*history, error) {
	if len(record) > 0 && record[0] > historyVersion {
		return nil, fmt.Errorf("it has format version %d, which needs a later release", record[0])
	}
	h, end := &history{}, len(record)-crc32.Size
	sound := end > 0 && bytes.Equal(record[end:], binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(record[:end])))
	if !sound || json.Unmarshal(record[1:end], h) != nil {
		return nil, errors.New("it is damaged")
	}
	return h, nil
}
