package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/connectapi"
)

// Writer is another connector of the cluster that writes to a topic.
type Writer struct {
	Name      string
	HasLedger bool
}

// claim makes the book's topic known as its own. A new book that is refused makes no claim, so that it
// does not stop the one that was there first.
func (b *Book) claim(ctx context.Context) error {
	if !b.New {
		b.out.Claim(b.topic)
	}
	if _, err := b.Sharers(ctx); err != nil {
		return err
	}
	b.out.Claim(b.topic)
	return nil
}

// ErrShared is wrapped by the error for a topic that another ledger accounts for too.
var ErrShared = errors.New("two ledgers cannot share a topic")

// Sharers returns the names of the other connectors that write to the book's topic. It fails if one of
// them keeps a ledger, unless the two have been running side by side and this one sends no tombstones.
func (b *Book) Sharers(ctx context.Context) (names []string, err error) {
	writers, err := b.out.Writers(ctx, b.topic)
	if err != nil {
		return nil, err
	}
	tombstones := b.options.Format == Row && b.options.Deletes
	for _, w := range writers {
		if w.HasLedger && (b.New || tombstones) {
			return nil, fmt.Errorf("%w, since each would take the other's rows for deleted ones, and connector %s has one for %s; give this table another topic, "+
				"or stop or delete that connector. If it no longer writes there, PUT %s", ErrShared, w.Name, b.topic, connectapi.Path(w.Name, "/topics/reset"))
		}
		names = append(names, w.Name)
	}
	return names, nil
}
