package outlet

import "github.com/tidemark/tidemark/connector"

// Planner is implemented by the connector.Environment that the worker gives to Plan.
type Planner interface {
	connector.Environment
	// Stored returns the connector's settings and those of its last planned tasks, with no variable resolved.
	Stored() (settings map[string]string, tasks []map[string]string)
	// Waiting shows in the connector's status what planning is waiting for, until it is called with "".
	Waiting(what string)
}
