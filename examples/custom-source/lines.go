package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// The keys drive parsing, validation and the REST API's plugin routes.
var keys = config.Keys{
	{Name: "files", Type: config.List, Required: true, Doc: "The text files to follow. They may only grow."},
	{Name: "topic", Type: config.String, Required: true, Doc: "The topic for their lines."},
	{Name: "poll.interval.ms", Type: config.Long, Default: "1000", Check: config.AtLeast(1), Doc: "The pause at the end of a file."},
}

// Converters plan their work once per schema pointer, so every batch shares this one.
var schema = &connector.Schema{Type: connector.Struct, Name: "line", Fields: []connector.Field{
	{Name: "number", Schema: &connector.Schema{Type: connector.Int64}},
	{Name: "text", Schema: &connector.Schema{Type: connector.String}},
}}

const batchLines = 1000

// lineSource sends each line of some text files as a record.
type lineSource struct{}

func (lineSource) Validate(_ context.Context, settings map[string]string) config.Problems {
	_, problems := keys.Parse(settings)
	return problems
}

func parse(env connector.Environment) (config.Values, error) {
	settings, err := env.Settings()
	values, problems := keys.Parse(settings)
	return values, errors.Join(err, problems.Err())
}

// Plan deals the files out to the tasks.
func (lineSource) Plan(_ context.Context, env connector.Environment, maxTasks int, publish func([]map[string]string)) error {
	values, err := parse(env)
	if err != nil {
		return err
	}
	files := values.List("files")
	shares := make([][]string, min(maxTasks, len(files)))
	for i, file := range files {
		shares[i%len(shares)] = append(shares[i%len(shares)], file)
	}
	var tasks []map[string]string
	for _, share := range shares {
		tasks = append(tasks, map[string]string{"files": strings.Join(share, ",")})
	}
	publish(tasks)
	return nil
}

// Run follows each of a task's files in a stream of its own, so that one can fail and the rest go on.
func (lineSource) Run(ctx context.Context, task connector.Task) error {
	values, err := parse(task)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, path := range values.List("files") {
		f := follower{path: path, topic: values.String("topic"), stream: task.Open(path, connector.Partition{"file": path}), lines: connector.NewVector(schema)}
		group.Go(func() error {
			err := f.follow(ctx, values.Millis("poll.interval.ms"))
			if ctx.Err() != nil || connector.IsRetriable(err) {
				return err
			}
			f.stream.Fail(err)
			return nil
		})
	}
	return group.Wait()
}

// offset is a flat JSON object, as Connect requires.
type offset struct {
	Bytes int64 `json:"bytes"`
	Lines int64 `json:"lines"`
}

type follower struct {
	path, topic string
	stream      connector.Stream
	lines       *connector.Vector
	at          offset
}

func (f *follower) follow(ctx context.Context, interval time.Duration) error {
	stored, err := f.stream.Resume()
	if err == nil && stored.Offset != nil {
		err = json.Unmarshal(stored.Offset, &f.at)
	}
	if err != nil {
		return err
	}
	var progress connector.Progress
	for {
		began := time.Now()
		switch err := f.poll(ctx); {
		case errors.Is(err, os.ErrNotExist): // It may yet appear.
			progress.Fault = err.Error()
		case err != nil:
			return err
		default:
			progress = connector.Progress{LastPoll: began, Position: connector.Position{Cursor: fmt.Sprint("line ", f.at.Lines), CaughtUp: began}}
		}
		f.stream.Report(progress)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

// poll sends the whole lines that have been added.
func (f *follower) poll(ctx context.Context) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	} else if size < f.at.Bytes {
		return fmt.Errorf("the file has shrunk to %d bytes, after %d were sent; reset the connector's offsets", size, f.at.Bytes)
	}
	reader := bufio.NewReader(io.NewSectionReader(file, f.at.Bytes, size-f.at.Bytes))
	for {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return f.send(ctx) // A line without its end waits for it.
		} else if err != nil {
			return err
		}
		f.at = offset{f.at.Bytes + int64(len(line)), f.at.Lines + 1}
		f.lines.Field(0).AppendInt(f.at.Lines)
		f.lines.Field(1).AppendBytes(bytes.ToValidUTF8(bytes.TrimRight(line, "\r\n"), []byte("\uFFFD")))
		if f.lines.EndRow(); f.lines.Len() == batchLines {
			if err := f.send(ctx); err != nil {
				return err
			}
		}
	}
}

// send hands over the lines with their offset, which the worker stores once Kafka has acknowledged them.
func (f *follower) send(ctx context.Context) error {
	if f.lines.Len() == 0 {
		return nil
	}
	defer f.lines.Truncate(0)
	at, err := json.Marshal(f.at)
	if err != nil {
		return err
	}
	return f.stream.Send(ctx, connector.Batch{Topic: f.topic, Len: f.lines.Len(), Value: f.lines}, &connector.Checkpoint{Offset: at})
}
