// Package terms reads the settings against which a connector's progress is judged: an hour of lag is
// trouble for a table that is polled each second, and none for one that is polled daily.
package terms

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/setup"
)

const (
	intervalKey = "poll.interval.ms"
	lookbackKey = "late.lookback.ms"
)

// Terms are those of one connector. What its class does not define is zero.
type Terms struct {
	Interval, Lookback time.Duration
	// LosesLate is set if the class could look back and is told not to.
	LosesLate bool
}

// Of returns the terms of a connector with the given settings.
func Of(worker *setup.Worker, settings map[string]string) (t Terms) {
	plugin, _ := worker.Source(settings["connector.class"])
	var keys config.Keys
	given := map[string]string{}
	for _, k := range plugin.Keys {
		if slices.Contains([]string{intervalKey, lookbackKey}, k.Name) {
			if keys = append(keys, k); plugin.WorkerKeys.Defines(k.Name) {
				given[k.Name] = worker.Settings[k.Name]
			}
		}
	}
	maps.Copy(given, settings)
	values, _ := keys.Parse(given) // A wrong value fails the connector, which says so itself.
	if keys.Defines(intervalKey) {
		t.Interval = values.Millis(intervalKey)
	}
	if keys.Defines(lookbackKey) {
		t.Lookback = values.Millis(lookbackKey)
		t.LosesLate = t.Lookback == 0
	}
	return t
}
