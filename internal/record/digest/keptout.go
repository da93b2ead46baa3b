package digest

import (
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
)

// KeptOut tries the transforms on the fields of a sample's value. It fails if a made-up row does not get through them.
func KeptOut(c *setup.Connector, sample connector.Batch) (h outlet.Hidden, err error) {
	settings, err := c.Settings()
	if err != nil {
		return h, err
	}
	chain, problems := c.NewChain()
	if chain == nil {
		return h, problems.Err()
	}
	t, err := newExperiment(chain, sample, settings).vary()
	if err != nil {
		return h, err
	}
	for column, f := range sample.Value.Schema().Fields {
		if t.value.shows(column) {
			continue
		}
		h.FromValue = append(h.FromValue, f.Name)
		if !t.key.shows(column) {
			h.Wholly = append(h.Wholly, f.Name)
		}
	}
	return h, nil
}
