package dial

import (
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// RouteTries is how often a statement is begun behind a pooler before its server counts as out of reach.
const RouteTries = 40

// RoutePause returns how long to wait after some tries have gone to another server. A pooler that takes
// its servers in turn needs no pause. One that prefers the connection last used needs other clients to
// stir its pool.
func RoutePause(tries int) time.Duration {
	const hasty = 10
	return time.Duration(max(tries-hasty, 0)) * time.Millisecond
}

// Rerouted returns the error for a connection whose server is out of reach.
func Rerouted() error {
	return connector.Retriable(errors.New("the pooler at this address now leads to another server than the one that was being read; " +
		"if this recurs, connect through an address that leads to one server, or in session mode"))
}
