package task

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/outlet"
)

// deadLetter tells of a skipped row. It holds none of the row's values but its key, since it has not been
// through the transforms that may keep some out.
type deadLetter struct {
	Version   int    `json:"version"`
	Connector string `json:"connector"`
	Table     string `json:"table"`
	Key       string `json:"key"`
	Cause     string `json:"cause"`
}

const (
	deadLetterVersion = 1
	// mostLetterText keeps a letter far below any limit on a record's size, which its row may have passed.
	mostLetterText = 4000
)

func (s *stream) stageSkips(ctx context.Context, skips []outlet.Skip) error {
	for _, skip := range skips {
		c := s.stage()
		c.skipped, c.rows = append(c.skipped, skip), c.rows+1
		if err := s.stageDeadLetter(ctx, skip.Key, skip.Err); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) CountSkipped(rows int64) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.status.Unsent = &rows
}

// stageDeadLetter stages a letter if the connector has a topic for them. No offset passes the row until
// Kafka has it.
func (s *stream) stageDeadLetter(ctx context.Context, key string, cause error) error {
	topic, wanted := s.run.DeadLetterTopic()
	if !wanted {
		return nil
	}
	if !s.hasDeadLetters {
		if err := s.persist(ctx, func() error { return s.run.topics.create(ctx, topic) }); err != nil {
			return fmt.Errorf("errors.deadletterqueue.topic.name: %w", err)
		}
		s.hasDeadLetters = true
	}
	shorten := func(text string) string { return fmt.Sprintf("%.*s", mostLetterText, text) }
	letter := deadLetter{deadLetterVersion, s.run.connector(), s.name, shorten(key), shorten(s.run.Redact(cause.Error()))}
	value, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	return s.stageRecord(ctx, topic.Name, []byte(s.name), value)
}

func keyText(batch connector.Batch, row int) string {
	if batch.Key == nil {
		return ""
	}
	return string(javatext.AppendValue(nil, batch.Key, row))
}

// noteSkipped counts and logs rows. The caller holds the task's mutex.
func (s *stream) noteSkipped(rows []outlet.Skip) {
	for _, skipped := range rows {
		s.status.Skipped++
		if s.status.Skipped > 1 && !s.run.config.Bool("errors.log.enable") {
			continue
		}
		log := s.run.log
		if skipped.Content != "" {
			log = log.With("row", skipped.Content)
		}
		log.Warn("skipped a row under errors.tolerance=all", "table", s.name, "error", skipped.Err)
		s.run.counts.Logged++
	}
}
