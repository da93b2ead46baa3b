// Package terms gives what a connector's progress is judged against: an hour of lag is trouble for a table
// that is polled each second, and none for one that is polled daily.
package terms

import (
	"time"

	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
)

// usualInterval is the name that Connect plugins commonly give their pause between polls.
const usualInterval = "poll.interval.ms"

// Terms are those of one connector. What its class does not define is zero.
type Terms struct {
	Interval, Lookback time.Duration
	// LosesLate is set if the class could look back and is told not to.
	LosesLate bool
}

// Of returns the terms of a connector with the given settings.
func Of(worker *setup.Worker, settings map[string]string) Terms {
	plugin, _ := worker.Source(settings["connector.class"])
	needs := outlet.NeedsOf(plugin.Source, settings)
	// A plugin of another module cannot be asked.
	if _, asked := plugin.Source.(outlet.Needer); !asked && plugin.Keys.Defines(usualInterval) {
		values, _ := plugin.Keys.Parse(settings) // A wrong value fails the connector, which says so itself.
		needs.Interval = values.Millis(usualInterval)
	}
	return Terms{needs.Interval, needs.Lookback, needs.LosesLate}
}

// slack is how much later than its schedule a table may be before that is remarked on.
const slack = 10 * time.Second

// Tolerated returns how long something that usually takes the given time may take without remark.
func Tolerated(usual time.Duration) time.Duration { return 2*usual + slack }
