package connector

import "errors"

type retriable struct{ error }

func (r retriable) Unwrap() error { return r.error }

// Retriable marks an error as a passing fault, such as an outage: the same call may succeed later.
// Any error not so marked is permanent.
func Retriable(err error) error {
	if err == nil {
		return nil
	}
	return retriable{err}
}

// IsRetriable reports whether err, or one that it wraps, was marked by Retriable.
func IsRetriable(err error) bool {
	_, ok := errors.AsType[retriable](err)
	return ok
}

// RowError tells a source which row of a batch could not be sent, so that it can name the row's key.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }
