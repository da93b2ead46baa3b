package setup

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
)

// These lie far above what anyone configures. Checking takes a time that grows with their product.
const (
	mostKeys    = 10_000
	mostAliases = 500
	mostItems   = 20_000
	// secretBytes bounds the work of hiding a secret in every message.
	secretBytes = 128 << 10
)

const (
	// validateLimit leaves a request to the REST API time to store what has been validated.
	validateLimit = time.Minute
	// inspectLimit is for a command, which also reads a row of each table.
	inspectLimit = 10 * time.Minute
	// windUp is the time that a plugin has to say what it has found, once its context has ended.
	windUp = 5 * time.Second
)

// CheckSize refuses a connector's settings if they are too many to be checked quickly.
func CheckSize(settings map[string]string) (problems config.Problems) {
	if len(settings) > mostKeys {
		problems.Errorf("", "the connector has %d settings, and may have %d", len(settings), mostKeys)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		items := strings.Count(settings[key], ",") + 1
		listsAliases := key == "transforms" || key == "predicates" || key == "topic.creation.groups"
		switch {
		case listsAliases && items > mostAliases:
			problems.Errorf(key, "lists %d names, and may list %d", items, mostAliases)
		case strings.HasSuffix(key, "list") && items > mostItems:
			problems.Errorf(key, "lists %d items, and may list %d; use patterns, or several connectors", items, mostItems)
		case config.IsSecret(key) && len(settings[key]) > secretBytes:
			problems.Errorf(key, "is longer than the limit of %d KiB for a setting that may hold a secret", secretBytes>>10)
		}
	}
	return problems
}

// findings is what a plugin makes of a configuration.
type findings[T any] struct {
	value    T
	problems config.Problems
}

// askWithin is askPlugin with a limit on its time. A plugin that ignores its context cannot be stopped, so it
// is left behind.
func askWithin[T any](ctx context.Context, limit time.Duration, ask func(context.Context) (T, config.Problems)) (T, config.Problems) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer := make(chan findings[T], 1)
	go func() {
		var found findings[T]
		found.problems = askPlugin("connector.class", func() (problems config.Problems) {
			found.value, problems = ask(limited)
			return problems
		})
		answer <- found
	}()
	var found findings[T]
	select {
	case found = <-answer:
	case <-limited.Done():
		select {
		case found = <-answer:
		case <-time.After(windUp):
			found.problems.Errorf("connector.class", "the connector's own checks did not end when they were told to")
		}
	}
	switch {
	case ctx.Err() != nil:
		found.problems.Errorf("", "validation was given up: %v", context.Cause(ctx))
	case limited.Err() != nil && found.problems.Err() != nil:
		found.problems.Errorf("", "validation took longer than its limit of %v; check that the source answers promptly, and that no pattern has nested repetition", limit)
	}
	return found.value, found.problems
}
