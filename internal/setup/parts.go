package setup

import (
	"maps"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/transform"
)

// Converter returns the converter of a part, which is nil if its settings are not valid.
func (c *Connector) Converter(part converter.Part) converter.Converter {
	return map[converter.Part]converter.Converter{converter.Key: c.Key, converter.Value: c.Value, converter.Header: c.Header}[part]
}

// ConverterSettings returns the full class name and the settings of the converter of a part, whether
// the connector or the worker names it.
func (c *Connector) ConverterSettings(part converter.Part) (class string, settings map[string]string) {
	key := string(part) + ".converter"
	class, settings = c.Worker.String(key), c.Worker.Settings
	if c.Has(key) {
		class, settings = c.String(key), c.resolved
	}
	for _, p := range c.Worker.Plugins.Converters {
		if config.NamesClass(class, p.Class, "Converter") {
			class = p.Class
			break
		}
	}
	return class, config.Under(settings, key+".")
}

// NewPartialChain is NewChain for some of the transforms.
func (c *Connector) NewPartialChain(aliases []string) (*transform.Chain, config.Problems) {
	settings := maps.Clone(c.resolved)
	settings["transforms"] = strings.Join(aliases, ",")
	return transform.NewChain(settings, c.Worker.Plugins.Transforms, c.Worker.Plugins.Predicates)
}
