package ledger

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/record/admit"
)

// Writer is another connector of the cluster that writes to a topic.
type Writer struct {
	Name      string
	HasLedger bool
}

// claim makes the book's topic known as its own, unless it is new and another ledger has that topic. One
// that is there already goes on, and its table holds the deletions that may be another's rows.
func (b *Book) claim(ctx context.Context) error {
	if b.opened.New {
		if err := b.checkAlone(ctx); err != nil {
			return err
		}
	}
	b.out.Claim(b.topic)
	return nil
}

func (b *Book) checkAlone(ctx context.Context) error {
	writers, err := b.out.Writers(ctx, b.topic)
	for _, w := range writers {
		if w.HasLedger {
			return fmt.Errorf("%w. If it no longer writes there, and the worker allows it, PUT %s",
				admit.SecondLedger(w.Name, b.topic), connectapi.Path(w.Name, "/topics/reset"))
		}
	}
	return err
}

// Sharers implements outlet.Index.
func (b *Book) Sharers(ctx context.Context) (names []string, err error) {
	writers, err := b.out.Writers(ctx, b.topic)
	for _, w := range writers {
		names = append(names, w.Name)
	}
	return names, err
}
