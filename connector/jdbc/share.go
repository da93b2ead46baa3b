package jdbc

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// shareFormat is that of a task's share in its settings.
const shareFormat = "%d of %d"

// share is the part of a mirror's tables that one task reads. It goes by their topics' names, so the plan stays
// the same whatever tables come and go, and two that would share a topic meet in one task.
type share struct{ number, of int }

// shares returns the tasks of a mirror.
func (s *source) shares(count int) []map[string]string {
	tasks := make([]map[string]string, count)
	for i := range tasks {
		tasks[i] = map[string]string{taskClassKey: s.taskClass, taskShareKey: fmt.Sprintf(shareFormat, i+1, count)}
	}
	return tasks
}

func shareOf(task map[string]string) (s share, err error) {
	if _, err := fmt.Sscanf(task[taskShareKey], shareFormat, &s.number, &s.of); err != nil || s.number < 1 || s.number > s.of {
		return s, settings.Blame(taskShareKey, errors.New("is not valid for a task of mode=auto; restart the connector, which plans its tasks again"))
	}
	return s, nil
}

func (s share) has(topicName string) bool {
	return xxh3.HashString(topicName)%uint64(s.of) == uint64(s.number-1)
}
