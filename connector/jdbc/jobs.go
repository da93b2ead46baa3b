package jdbc

import (
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/bulk"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/following"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/polling"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/resync"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/snapshot"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/sweeping"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/whole"
)

// joins registers the jobs, for a task's tables. Each sees those before it.
func joins(throttle *sweeping.Throttle, hub *follow.Hub) []feed.Join {
	return []feed.Join{
		following.Join(hub),
		sweeping.Join(throttle),
		polling.Join,
		snapshot.Join,
		whole.Join,
		bulk.Join,
		resync.Join,
	}
}
