package connector_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/tidemark/tidemark/connector"
)

// position is the offset of sendWords.
type position struct {
	Sent int `json:"sent"`
}

// sendWords is what a Source's Run does with each stream that it opens: resume, then send batches with
// checkpoints.
func sendWords(ctx context.Context, stream connector.Stream, words []string) error {
	stored, err := stream.Resume()
	if err != nil {
		return err
	}
	var at position
	if stored.Offset != nil {
		if err := json.Unmarshal(stored.Offset, &at); err != nil {
			return err
		}
	}
	values := connector.NewVector(&connector.Schema{Type: connector.String})
	for _, word := range words[at.Sent:] {
		values.AppendBytes([]byte(word))
	}
	offset, err := json.Marshal(position{Sent: len(words)})
	if err != nil {
		return err
	}
	batch := connector.Batch{Topic: "words", Len: values.Len(), Value: values}
	return stream.Send(ctx, batch, &connector.Checkpoint{Offset: offset})
}

// printer stands in for the stream that a worker's Task.Open returns.
type printer struct {
	connector.Stream
	stored connector.Checkpoint
}

func (p *printer) Resume() (connector.Checkpoint, error) { return p.stored, nil }

func (p *printer) Send(_ context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	for row := range batch.Len {
		fmt.Printf("%s: %s\n", batch.Topic, batch.Value.Bytes(row))
	}
	fmt.Printf("offset: %s\n", checkpoint.Offset)
	p.stored = *checkpoint
	return nil
}

// A source that is run again goes on from its stored checkpoint.
func Example() {
	stream := &printer{}
	for _, words := range [][]string{{"ebb", "flood"}, {"ebb", "flood", "slack"}} {
		if err := sendWords(context.Background(), stream, words); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// words: ebb
	// words: flood
	// offset: {"sent":2}
	// words: slack
	// offset: {"sent":3}
}
