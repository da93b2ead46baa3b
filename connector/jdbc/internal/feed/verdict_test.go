package feed

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

func TestWhichFaultsAreTriedAgain(t *testing.T) {
	lost, wrong := connector.Retriable(errors.New("lost")), errors.New("wrong")
	type poll struct {
		err   error
		fresh bool
		want  action
	}
	for name, c := range map[string]struct {
		attempts int
		polls    []poll
	}{
		"an outage, however long":           {-1, []poll{{lost, true, backOff}, {lost, true, backOff}, {nil, false, pollAgain}}},
		"a table between two renames":       {-1, []poll{{dialect.ErrNoTable, false, backOff}}},
		"a fault that cannot pass":          {-1, []poll{{wrong, false, stop}}},
		"a changed table":                   {-1, []poll{{connector.Retriable(table.ErrReshaped), false, stop}}},
		"limited attempts":                  {2, []poll{{lost, true, backOff}, {lost, true, giveUp}}},
		"a stale connection is no attempt":  {2, []poll{{lost, false, backOff}, {lost, false, backOff}, {lost, true, backOff}}},
		"a good poll starts the count anew": {2, []poll{{lost, true, backOff}, {nil, true, pollAgain}, {lost, true, backOff}}},
	} {
		r := retries{pace: settings.Pace{Attempts: c.attempts, Backoff: time.Second}}
		for i, p := range c.polls {
			v := r.judge(p.err, p.fresh)
			if v.action != p.want || !errors.Is(v.fault, p.err) || (v.pause > 0) != (p.want == backOff) {
				t.Errorf("%s, poll %d: got %+v, want action %d", name, i+1, v, p.want)
			}
		}
	}
}
