package rest

import (
	"net/http"

	"github.com/tidemark/tidemark/runtime/internal/control"
)

var errNoTracking = control.Refuse(http.StatusForbidden, "the worker has topic.tracking.enable=false")

func getTopics(c call) (int, any, error) {
	if !c.Settings.Bool("topic.tracking.enable") {
		return 0, nil, errNoTracking
	}
	return http.StatusOK, map[string]map[string][]string{c.name(): {"topics": orEmpty(c.Stores.Statuses.Topics(c.name()))}}, nil
}

func resetTopics(c call) (int, any, error) {
	switch {
	case !c.Settings.Bool("topic.tracking.enable"):
		return 0, nil, errNoTracking
	case !c.Settings.Bool("topic.tracking.allow.reset"):
		return 0, nil, control.Refuse(http.StatusForbidden, "the worker has topic.tracking.allow.reset=false")
	}
	c.Stores.Statuses.ResetTopics(c.name())
	return http.StatusAccepted, nil, nil
}

func getLedger(c call) (int, any, error) {
	var answer struct {
		Topic string `json:"topic,omitempty"`
	}
	var err error
	answer.Topic, err = c.Connectors.Ledger(c.Context(), c.name())
	return http.StatusOK, answer, err
}
