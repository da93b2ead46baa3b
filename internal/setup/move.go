package setup

import (
	"context"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/outlet"
)

// JudgeMove asks the plugin what stands in the way of moving the connector with some offsets, given by their keys.
func (c *Connector) JudgeMove(ctx context.Context, stored map[string][]byte) outlet.Obstacles {
	judge, judges := c.Plugin.Source.(outlet.MoveJudge)
	if !judges || c.unresolved {
		return outlet.Obstacles{Unchecked: []string{"this worker cannot run the connector"}}
	}
	found, problems := askWithin(ctx, validateLimit, func(ctx context.Context) (outlet.Obstacles, config.Problems) {
		return judge.JudgeMove(ctx, c.resolved, c.offsetIn(stored))
	})
	for _, p := range c.redactAll(problems) {
		if !p.Warning {
			found.Unchecked = append(found.Unchecked, p.String())
		}
	}
	for _, list := range [][]string{found.Beyond, found.Java, found.Differences, found.Unchecked} {
		for i, text := range list {
			list[i] = c.Redact(text)
		}
	}
	return found
}
