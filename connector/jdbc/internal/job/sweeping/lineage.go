package sweeping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// lineage remembers that a ledger has accounted for the table's topic. Its successor, after a change of the
// key or the loss of the ledger, may be unable to tell which of the topic's rows have been deleted: versions
// cannot be read back, and nor can records that lack the key's columns. It is stored.
type lineage struct {
	TopicID string `json:"topic_id"`
	// Book names that ledger's part for the table.
	Book string `json:"book,omitempty"`
	// Loss is the token of such a break, until the user accepts it.
	Loss string `json:"loss,omitempty"`
}

// follow returns what holds for a ledger that has just been opened.
func (l lineage) follow(book outlet.Book, format changes.Format, accepted []string) lineage {
	// A book is new only once, and the task may end before its first checkpoint.
	replaced := book.New || l.Book != "" && l.Book != book.Name
	broken := replaced && (format == changes.Versioned || book.Unreadable > 0)
	topicID := fmt.Sprint(format, " ", book.TopicID) // Rows that were sent in another format never had versions.
	// Versions that were on their way as the topic was replaced, or were mirrored into it, are in no ledger.
	hadVersions := strings.HasPrefix(l.TopicID, string(changes.Versioned))
	strayVersions := hadVersions && format == changes.Versioned && book.New && !book.Blank
	switch {
	case strayVersions:
		return lineage{TopicID: topicID, Book: book.Name, Loss: outlet.NewToken()}
	case l.TopicID != topicID, slices.Contains(accepted, l.Loss) && !broken:
		return lineage{TopicID: topicID, Book: book.Name}
	case broken:
		l.Loss = outlet.NewToken()
	}
	l.Book = book.Name
	return l
}

func (l lineage) leftOut() []string {
	if l.Loss == "" {
		return nil
	}
	return []string{fmt.Sprintf("the table's ledger was lost, or its key or topic has changed, so the topic may keep earlier records of rows that are deleted; "+
		"start again on a new topic or, if those records do no harm, add %s to deletes.accept", l.Loss)}
}
