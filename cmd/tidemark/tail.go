package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/internal/record/decode"
)

type tail struct {
	workerFile, bootstrap, registry string
	fromEnd, exit, asJSON           bool
	limit                           int
}

func tailCommand() *cobra.Command {
	var t tail
	command := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Print a topic's records, decoded",
		Long: `Print each record's key, if it has one, and its value, as JSON. Avro is decoded through the
registry. It starts at the beginning, reads committed records only, and waits for more.

Exit codes: 0 stopped, or reached the end asked for; 2 wrong settings; 3 could not read.`,
		Example: `  tidemark tail db-orders
  tidemark tail db-orders --worker worker.properties --exit --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return withCode(exitFailed, t.run(command.Context(), args[0], command.OutOrStdout()))
		},
	}
	flags := command.Flags()
	flags.StringVar(&t.workerFile, "worker", "", "take the broker, the registry and their credentials from a worker's properties")
	flags.StringVarP(&t.bootstrap, "bootstrap-server", "b", "", "Kafka brokers (default: the worker's, or localhost:9092)")
	flags.StringVarP(&t.registry, "registry", "r", "", "Schema Registry URL (default: the worker's, or http://localhost:8081)")
	flags.BoolVar(&t.fromEnd, "from-end", false, "print only new records")
	flags.BoolVarP(&t.exit, "exit", "e", false, "exit at the end of the topic")
	flags.IntVarP(&t.limit, "max", "n", 0, "exit after this many records")
	flags.BoolVar(&t.asJSON, "json", false, "print one object per record, with its partition, offset, time and headers")
	return command
}

// clients returns the settings of the broker and the registry.
func (t tail) clients() (kafka.Properties, map[string]string, error) {
	raw, err := readWorker(t.workerFile)
	if err != nil {
		return nil, nil, err
	}
	providers, problems := config.NewProviders(raw)
	worker, unresolved := providers.Resolve(raw)
	if err := errors.Join(problems.Err(), unresolved.Err()); err != nil {
		return nil, nil, withCode(exitSettings, err)
	}
	client := kafka.Properties{"bootstrap.servers": "localhost:9092"}.With(clientprops.Connection(worker))
	if t.bootstrap != "" {
		client["bootstrap.servers"] = t.bootstrap
	}
	registry := config.Under(worker, "value.converter.")
	if t.registry != "" {
		registry["schema.registry.url"] = t.registry
	} else if registry["schema.registry.url"] == "" {
		registry["schema.registry.url"] = "http://localhost:8081"
	}
	return client, registry, nil
}

func (t tail) run(ctx context.Context, topic string, out io.Writer) error {
	client, registry, err := t.clients()
	if err != nil {
		return err
	}
	decoder, err := decode.New(registry)
	if err != nil {
		return withCode(exitSettings, err)
	}
	reader, err := kafka.NewReader(client, topic, t.fromEnd)
	if err != nil {
		return err
	}
	defer reader.Close()
	for printed := 0; ctx.Err() == nil && (t.limit == 0 || printed < t.limit) && (!t.exit || !reader.AtEnd()); {
		message, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		if message == nil {
			continue
		}
		line, err := t.render(ctx, decoder, message)
		if err != nil {
			return fmt.Errorf("partition %d, offset %d: %w", message.Partition, message.Offset, err)
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
		printed++
	}
	return nil
}

func (t tail) render(ctx context.Context, decoder *decode.Decoder, m *kafka.Message) (line []byte, err error) {
	decoded := func(data []byte) json.RawMessage {
		text, failure := decoder.JSON(ctx, data)
		err = errors.Join(err, failure)
		return text
	}
	record := struct {
		Partition int                        `json:"partition"`
		Offset    int64                      `json:"offset"`
		Time      time.Time                  `json:"time"`
		Headers   map[string]json.RawMessage `json:"headers,omitempty"`
		Key       json.RawMessage            `json:"key"`
		Value     json.RawMessage            `json:"value"`
	}{m.Partition, m.Offset, m.Time.UTC(), map[string]json.RawMessage{}, decoded(m.Key), decoded(m.Value)}
	for name, value := range m.Headers {
		record.Headers[name] = decoded(value)
	}
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if t.asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(record)
		return text.Bytes(), err
	}
	if m.Key != nil {
		err = json.Compact(&text, record.Key)
		text.WriteByte('\t')
	}
	err = errors.Join(err, json.Compact(&text, record.Value))
	return append(text.Bytes(), '\n'), err
}
