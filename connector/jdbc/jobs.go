package jdbc

import (
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/bulk"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/polling"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/resync"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/snapshot"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/sweeping"
)

// joins registers the jobs, for one table of a task. Each sees those before it.
func joins(throttle *sweeping.Throttle) []feed.Join {
	return []feed.Join{
		sweeping.Join(throttle),
		polling.Join(),
		snapshot.Join,
		bulk.Join,
		resync.Join,
	}
}
