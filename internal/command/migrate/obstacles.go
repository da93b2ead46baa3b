package migrate

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/api/connectapi"
)

// checkObstacles has a side that is Tidemark look at the database, which this command may be unable to reach.
func (m *Move) checkObstacles(ctx context.Context, source positions) error {
	judge := m.To
	if !judge.IsTidemark() {
		judge = m.From
	}
	if !judge.IsTidemark() {
		return nil
	}
	found, err := judge.API.ValidateMove(ctx, m.settings, source.entries(nil))
	if connectapi.IsNotFound(err) {
		m.doubts = []string{fmt.Sprintf("%s is too old to check the move against the database", judge.API)}
		return nil
	}
	if err != nil {
		return err
	}
	m.inherits = m.To.IsTidemark()
	obstacles := found.Java
	if m.To.IsTidemark() {
		obstacles = found.Beyond
	}
	if m.From.IsTidemark() != m.To.IsTidemark() {
		obstacles = append(obstacles, found.Differences...)
	}
	if len(obstacles) > 0 && !m.Force {
		const mostShown = 10
		return fmt.Errorf("%s would not continue correctly at %s:\n%s\n--force moves it anyway",
			m.Name, m.To.API, strings.Join(obstacles[:min(len(obstacles), mostShown)], "\n"))
	}
	m.doubts = obstacles
	for _, cause := range found.Unchecked {
		m.doubts = append(m.doubts, "the move was not checked in full: "+cause)
	}
	return nil
}
