package digest

import (
	"context"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/setup"
)

// Leaves reads the keys or the values of records field by field, for showing how two differ.
type Leaves struct {
	// Names holds one for each leaf of the present schema, such as "value.price".
	Names []string
	part  *part
}

// NewLeaves plans for a part with some schema, as it is after the transforms.
func NewLeaves(c *setup.Connector, name converter.Part, schema *connector.Schema) (*Leaves, error) {
	p, err := newPart(c, name, schema)
	if err != nil {
		return nil, err
	}
	l := &Leaves{Names: p.root.leafNames(string(name)), part: p}
	positions := make([]int, len(l.Names))
	for i := range positions {
		positions[i] = i
	}
	p.capture(positions)
	return l, nil
}

func (n *node) leafNames(parent string) (names []string) {
	path := strings.TrimSuffix(parent+"."+n.name, ".")
	if n.typ != connector.Struct {
		return []string{path}
	}
	for _, f := range n.fields {
		names = append(names, f.leafNames(path)...)
	}
	return names
}

// Read returns the text of each leaf. One that is absent reads as a null does.
func (l *Leaves) Read(ctx context.Context, data []byte) ([]string, error) {
	clear(l.part.captured)
	if data != nil {
		if _, err := l.part.read(ctx, data); err != nil {
			return nil, err
		}
	}
	texts := make([]string, len(l.Names))
	for i := range texts {
		texts[i] = string(l.part.captured[i].appendText(nil))
	}
	return texts, nil
}
