package transform

import (
	"errors"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// ErrMixed reports that the rows of a batch need different treatment, such as different topics. It
// is never returned for a single row.
var ErrMixed = errors.New("the rows of this batch need different treatment")

// Transform changes batches. One goroutine uses it at a time.
type Transform interface {
	// Apply replaces fields of b, and never changes the vectors or slices that they held. It drops
	// the records by setting b.Len to 0. The vectors that it puts in b are valid until the next
	// call, and keep their *Schema for as long as the input does.
	Apply(b *connector.Batch) error
}

// Predicate decides whether a transform applies.
type Predicate interface {
	// Test gives the answer for all rows of b, or ErrMixed if they have different ones.
	Test(b *connector.Batch) (bool, error)
}

// Plugin describes a transform class.
type Plugin struct {
	// Class is the Java class name that configurations use.
	Class string
	Keys  config.Keys
	// New builds a transform from settings that are valid by Keys. It judges how they fit together.
	New func(config.Values) (Transform, error)

	// refine adapts a copy of Keys to the settings at hand, for what definitions cannot express:
	// chiefly that an empty value, which Keys.Parse reads as absent, is meant.
	refine func(keys config.Keys, settings map[string]string) config.Problems
}

func (p Plugin) parse(settings map[string]string) (config.Values, config.Problems) {
	keys := slices.Clone(p.Keys)
	var problems config.Problems
	if p.refine != nil {
		problems = p.refine(keys, settings)
	}
	values, found := keys.Parse(settings)
	return values, append(problems, found...)
}

// PredicatePlugin describes a predicate class, as Plugin does a transform.
type PredicatePlugin struct {
	Class string
	Keys  config.Keys
	New   func(config.Values) (Predicate, error)
}
