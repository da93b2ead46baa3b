package jdbc

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/ledger"
)

// versions remembers that a ledger has accounted for a topic of versions. Such a ledger cannot be made
// again from the topic, so once it is lost, no one knows which of the topic's rows have been deleted.
type versions struct {
	TopicID string `json:"topic_id"`
	// Loss is the token of such a loss, until the user accepts it.
	Loss string `json:"loss,omitempty"`
}

// follow returns what holds for a book that has just been opened.
func (v versions) follow(book *ledger.Book, accepted []string) versions {
	switch {
	case v.TopicID != book.TopicID, slices.Contains(accepted, v.Loss) && !book.New:
		return versions{TopicID: book.TopicID}
	case book.New:
		v.Loss = strings.ToLower(rand.Text()[:8])
	}
	return v
}

func (v versions) leftOut() []string {
	if v.Loss == "" {
		return nil
	}
	return []string{fmt.Sprintf("the table's ledger was lost or its key has changed, so a row that was deleted at about that time is never marked as such; "+
		"start again on a new topic or, if none was, add %s to deletes.accept", v.Loss)}
}
