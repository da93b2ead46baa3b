package digest

import (
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/setup"
)

// KeptOut returns the fields of a sample's value that the transforms mask or leave out of the record's
// value. It fails if a made-up row does not get through them.
func KeptOut(c *setup.Connector, sample connector.Batch) (names []string, err error) {
	settings, err := c.Settings()
	if err != nil {
		return nil, err
	}
	chain, problems := c.NewChain()
	if chain == nil {
		return nil, problems.Err()
	}
	t, err := newExperiment(chain, sample, settings).vary()
	if err != nil {
		return nil, err
	}
	for column, f := range sample.Value.Schema().Fields {
		shows := func(o origin) bool { return slices.Contains(o.columns, column) }
		if !slices.ContainsFunc(t.value.leaves, shows) {
			names = append(names, f.Name)
		}
	}
	return names, nil
}
