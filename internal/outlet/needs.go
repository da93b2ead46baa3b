package outlet

import (
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// Needer is a connector.Source that says what it needs, so that nobody else has to know its keys.
type Needer interface {
	// Needs does not touch the network, and passes over what is wrong in settings.
	Needs(settings map[string]string) Needs
}

// Needs is what a connector asks of the runtime, and what the runtime and the commands must know of it.
type Needs struct {
	Ledger bool
	// BuildsOnLedger names the setting, if any, by which records depend on what the ledger holds.
	BuildsOnLedger string
	// Sums is set if consumers add its records up.
	Sums bool
	// ExactlyOnce is the problem on a worker without it. It is set if no record may ever be repeated.
	ExactlyOnce *config.Problem
	// MarkerTopic and LateTopic are set if each table has such a side topic.
	MarkerTopic, LateTopic bool
	// Mirrors is set if it follows a whole database. The worker then creates its topics, and has converters
	// rewrite the names that their formats forbid, unless the settings say otherwise.
	Mirrors bool
	// FollowsLog is set if it may hold something on its server, which its source keeps as a Keeper. Holds
	// differs between two settings under which that is not the same thing. It is not for showing.
	FollowsLog bool
	Holds      string
	// TopicKey is the setting to blame for a topic's name.
	TopicKey string
	// Offsetless is set if every poll starts from the beginning.
	Offsetless bool
	// BeyondJava is set if Java would give other records, by ignoring some settings.
	BeyondJava bool
	// Interval and Lookback are what progress is judged against. LosesLate is set if the source could look
	// back, and is told not to.
	Interval, Lookback time.Duration
	LosesLate          bool
}

// NeedsOf asks a source, which may be nil.
func NeedsOf(source connector.Source, settings map[string]string) Needs {
	if needer, ok := source.(Needer); ok {
		return needer.Needs(settings)
	}
	return Needs{}
}
