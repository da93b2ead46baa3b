package rest

import "net/http"

var errNoTracking = statusError{http.StatusForbidden, "the worker has topic.tracking.enable=false"}

func getTopics(c call) (int, any, error) {
	if !c.herd.Worker.Bool("topic.tracking.enable") {
		return 0, nil, errNoTracking
	}
	return http.StatusOK, map[string]map[string][]string{c.name(): {"topics": orEmpty(c.herd.Statuses().Topics(c.name()))}}, nil
}

func resetTopics(c call) (int, any, error) {
	switch {
	case !c.herd.Worker.Bool("topic.tracking.enable"):
		return 0, nil, errNoTracking
	case !c.herd.Worker.Bool("topic.tracking.allow.reset"):
		return 0, nil, statusError{http.StatusForbidden, "the worker has topic.tracking.allow.reset=false"}
	}
	c.herd.Statuses().ResetTopics(c.name())
	return http.StatusAccepted, nil, nil
}
