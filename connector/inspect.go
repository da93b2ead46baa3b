package connector

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/config"
)

// Inspector is a Source that can say what it would do.
type Inspector interface {
	// Inspect reports all that Validate does, and may take longer in order to find out more.
	// stored returns the offset of a partition, or nil.
	Inspect(ctx context.Context, settings map[string]string, stored func(Partition) json.RawMessage) ([]Preview, config.Problems)
}

// Preview is what a source would do for one stream.
type Preview struct {
	Name string
	// Statement is how it would read, and Guarantee what it would promise.
	Statement, Guarantee string
	// Method is as in Progress.
	Method string
	// Partitions is where it looks for an offset, and Offset what it found. A stream that is read whole
	// at every poll has neither.
	Partitions []Partition
	Offset     json.RawMessage
	// Start says where it would begin. It is empty if that is at the very beginning.
	Start string
	// Sample holds a row if there is one, and has the topic and schemas in any case.
	Sample   Batch
	Warnings []string
}

// OffsetChecker is a Source that can refuse an offset that a user wants to store.
type OffsetChecker interface {
	// CheckOffset is given two flat JSON objects.
	CheckOffset(partition, offset json.RawMessage) error
}
