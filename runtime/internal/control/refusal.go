package control

import (
	"fmt"
	"net/http"
)

// Refusal is an error with an HTTP status of its own, in the form that Connect's clients read.
type Refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (r Refusal) Error() string { return r.Message }

// ErrElsewhere means that nothing was done, because it is for another worker to do.
var ErrElsewhere = Refuse(http.StatusConflict, "the cluster is rebalancing, or out of touch with Kafka; try again")

// Refuse returns a Refusal.
func Refuse(code int, format string, args ...any) error {
	return Refusal{code, fmt.Sprintf(format, args...)}
}

// Invalid refuses a request that is wrong in itself.
func Invalid(format string, args ...any) error { return Refuse(http.StatusBadRequest, format, args...) }

// NotFound refuses a request for the thing that it names.
func NotFound(format string, args ...any) error {
	return Refuse(http.StatusNotFound, format+" not found", args...)
}
