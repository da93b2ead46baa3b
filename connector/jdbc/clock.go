package jdbc

import "context"

// present returns where timestamp.initial=-1 starts.
func (a *access) present(ctx context.Context) (int64, error) {
	now, _, err := a.Clock(ctx)
	return now, err
}
