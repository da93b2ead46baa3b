// Package panics keeps a plugin's panic from ending the worker, and with it every other connector.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was caught. It is never retriable, whatever the value was.
type Error struct {
	Value any
	Stack []byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("panic: %v; this is a bug, to be reported to the author of the code below\n%s", e.Value, e.Stack)
}

// Catch returns the error of call, or an *Error if it panics.
func Catch(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Error{Value: value, Stack: debug.Stack()}
		}
	}()
	return call()
}
