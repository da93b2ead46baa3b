package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/transform"
)

// unmatched warns of the transforms whose predicate lets them apply to no table, and of the fields that
// they name and no table has. Transforms pass over both in silence, so a misspelt mask sends plain text.
func unmatched(c *setup.Connector, previews []connector.Preview) (problems config.Problems) {
	settings, err := c.Settings()
	if err != nil {
		return nil // That has been reported.
	}
	aliases := items(settings["transforms"])
	for i, alias := range aliases {
		prefix := "transforms." + alias + "."
		arriving := transformed(c, aliases[:i], previews)
		if len(arriving) == 0 {
			continue
		}
		applying := slices.DeleteFunc(arriving, func(b connector.Batch) bool { return !applies(c, settings, prefix, b) })
		if len(applying) == 0 {
			if !strings.Contains(settings["predicates."+strings.TrimSpace(settings[prefix+"predicate"])+".type"], "RecordIsTombstone") {
				problems.Warnf(prefix+"predicate", "lets the transform apply to no table's records; a pattern must match the whole topic name, prefix included")
			}
			continue
		}
		problems.Add(prefix, unknownFields(config.Under(settings, prefix), applying))
	}
	return problems
}

func items(list string) []string {
	values, _ := config.Keys{{Name: "list", Type: config.List}}.Parse(map[string]string{"list": list}) // Any text is a list.
	return values.List("list")
}

// transformed returns a row of each table as some transforms leave it. It returns none if one fails, since
// that table may be the one that matches.
func transformed(c *setup.Connector, aliases []string, previews []connector.Preview) (batches []connector.Batch) {
	for _, p := range previews {
		// A chain's output lasts only until its next batch.
		chain, _ := c.NewPartialChain(aliases)
		batch := p.Sample
		if batch.Len == 0 {
			batch = record.Placeholder(batch)
		}
		if chain == nil || batch.Value == nil || chain.Apply(&batch) != nil {
			return nil
		}
		if batch.Len > 0 {
			batches = append(batches, batch)
		}
	}
	return batches
}

// applies tries a transform's predicate, by putting a filter under it.
func applies(c *setup.Connector, settings map[string]string, prefix string, batch connector.Batch) bool {
	probe := maps.Clone(settings)
	probe["transforms"] = strings.TrimSuffix(strings.TrimPrefix(prefix, "transforms."), ".")
	probe[prefix+"type"] = "org.apache.kafka.connect.transforms.Filter"
	chain, _ := transform.NewChain(probe, transform.Builtin(), c.Worker.Plugins.Predicates)
	return chain == nil || chain.Apply(&batch) != nil || batch.Len == 0
}

// unknownFields checks the settings of one transform against the records that it applies to.
func unknownFields(settings map[string]string, batches []connector.Batch) (problems config.Problems) {
	class, side, _ := strings.Cut(strings.TrimSpace(settings["type"]), "$")
	keys := map[string][]string{"MaskField": {"fields"}, "ReplaceField": {"exclude", "blacklist", "include", "whitelist", "renames"}, "Cast": {"spec"}}
	var known []string
	for _, batch := range batches {
		values := batch.Value
		if side == "Key" {
			values = batch.Key
		}
		if values != nil {
			for _, f := range values.Schema().Fields {
				known = append(known, f.Name)
			}
		}
	}
	for _, key := range keys[class[strings.LastIndexByte(class, '.')+1:]] {
		for _, item := range items(settings[key]) {
			name, _, paired := strings.Cut(item, ":")
			castsWhole := key == "spec" && !paired
			if !castsWhole && !slices.Contains(known, name) {
				problems.Warnf(key, "no table's %s has a field %q where the transform applies, so that name is passed over%s", strings.ToLower(side), name, nearest.Hint(name, known))
			}
		}
	}
	return problems
}
