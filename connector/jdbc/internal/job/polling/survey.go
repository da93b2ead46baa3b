package polling

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// survey follows the table's highest value, which measures a first load, and shows a wrong zone or a stale offset.
type survey struct {
	// high is as of the last survey, if one has been made.
	high     int64
	made     bool
	oddities []string
	due      time.Time
}

func (s *survey) run(ctx context.Context, c *query.Conn, cursor int64) error {
	began := c.Tempo.Now()
	if began.Before(s.due) {
		return nil
	}
	high, oddities, err := c.Survey(ctx, cursor)
	if err != nil {
		return err
	}
	*s = survey{high: high, made: true, oddities: oddities}
	switch {
	case len(oddities) > 0:
		s.due = nextLook(c, began) // A warning must not outlive its cause.
	case c.Table.Paged:
		s.due = began.Add(10 * time.Minute)
	default:
		s.due = began.Add(24 * time.Hour)
	}
	return nil
}

// fraction estimates how much of the way from low to the highest value a cursor has come.
func (s *survey) fraction(low, cursor int64) float64 {
	if !s.made || s.high <= low {
		return 0
	}
	done := (float64(cursor) - float64(low)) / (float64(s.high) - float64(low))
	return min(max(done, 0), 1)
}
