package outlet

import (
	"math"

	"github.com/tidemark/tidemark/connector"
)

// AddLateness sums up two counts of late rows.
func AddLateness(a, b connector.Lateness) connector.Lateness {
	a.Rows += b.Rows
	a.Sum += min(b.Sum, math.MaxInt64-a.Sum)
	a.Max = max(a.Max, b.Max)
	for i, rows := range b.Buckets {
		a.Buckets[i] += rows
	}
	return a
}
