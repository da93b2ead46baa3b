package connector_test

import (
	"math"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
)

func TestLatenessDoesNotWrapRound(t *testing.T) {
	var l connector.Lateness
	for range 100 {
		l.Add(7 * 365 * 24 * time.Hour)
	}
	if l.Rows != 100 || l.Sum != math.MaxInt64 {
		t.Errorf("%d rows are late by %s in all", l.Rows, l.Sum)
	}
}
