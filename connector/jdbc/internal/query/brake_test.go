package query

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
)

func TestOnlyAReadThatGetsNoFurtherIsBraked(t *testing.T) {
	var b brake
	now, lost := time.Unix(0, 0), connector.Retriable(errors.New("lost"))
	// attempt returns how long the next has to wait.
	attempt := func(start string, rows int64, fault error) (waited time.Duration) {
		if err := b.note(start, rows, fault, now, time.Second); !errors.Is(err, fault) {
			t.Errorf("%v became %v", fault, err)
		}
		for b.check(start, now) != nil {
			now, waited = now.Add(time.Second), waited+time.Second
		}
		return waited
	}
	for i, c := range []struct {
		start string
		rows  int64
		fault error
		want  time.Duration
	}{
		{"a", 5, lost, 0}, {"b", 5, lost, 0}, {"b", 0, lost, 0},
		{"b", 5, lost, 30 * time.Second}, {"other", 5, nil, 0}, {"b", 5, lost, 2 * time.Minute}, {"b", 5, lost, 8 * time.Minute},
		{"b", 5, lost, 32 * time.Minute}, {"b", 5, lost, time.Hour}, {"b", 5, lost, time.Hour},
		{"b", 5, nil, 0}, {"b", 5, lost, 0},
	} {
		if got := attempt(c.start, c.rows, c.fault); got != c.want {
			t.Errorf("after attempt %d the next waits %s, want %s", i, got, c.want)
		}
	}
}
