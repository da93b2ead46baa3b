package outlet

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// MoveJudge is a connector.Source that can tell what stands in the way of moving a connector between clusters.
type MoveJudge interface {
	// JudgeMove asks the database, and changes nothing. stored gives the offsets that would be moved.
	JudgeMove(ctx context.Context, settings map[string]string, stored func(connector.Partition) json.RawMessage) (Obstacles, config.Problems)
}

// Obstacles holds sentences for the user. It is the body of a REST answer too.
type Obstacles struct {
	// Beyond names the offsets that lie beyond their tables, as Tidemark reads them.
	Beyond []string `json:"beyond"`
	// Java says what the Java connector could not run, and Differences what it would take in another sense.
	Java        []string `json:"java"`
	Differences []string `json:"differences"`
	// Unchecked says what could not be looked at.
	Unchecked []string `json:"unchecked"`
}
