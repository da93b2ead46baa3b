package rest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/progress"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

func getProgress(c call) (int, any, error) {
	s, err := c.currentStatus()
	if err != nil {
		return 0, nil, err
	}
	p := progress.Connector{Name: s.Name, State: string(s.Connector.State), Errors: []string{}, Tables: c.localTables()}
	if s.Connector.Trace != "" {
		p.Errors = append(p.Errors, s.Connector.Trace)
	}
	for _, t := range s.Tasks {
		if t.Trace != "" && !slices.ContainsFunc(p.Tables, func(table progress.Table) bool { return table.Task == t.ID && table.Error != "" }) {
			p.Errors = append(p.Errors, fmt.Sprintf("task %d: %s", t.ID, t.Trace))
		}
	}
	slices.SortFunc(p.Tables, func(a, b progress.Table) int { return strings.Compare(a.Table, b.Table) })
	return http.StatusOK, p, nil
}

func (c call) localTables() []progress.Table {
	tables := []progress.Table{}
	for _, placed := range c.herd.Placed() {
		if placed.Connector != c.name() {
			continue
		}
		for _, stream := range placed.Work.Streams {
			table := tableOf(stream)
			table.Task, table.Worker = placed.Task, c.herd.ID
			tables = append(tables, table)
		}
	}
	return tables
}

func tableOf(s task.StreamStatus) progress.Table {
	since := func(moment time.Time) *int64 {
		if moment.IsZero() {
			return nil
		}
		return new(max(time.Since(moment).Milliseconds(), 0))
	}
	t := progress.Table{
		Table: s.Name, State: "POLLING", Guarantee: s.Guarantee, Cursor: s.Position.Cursor, Tidemark: s.Position.Tidemark,
		TidemarkAge: since(s.Position.Complete), HeldBy: s.HeldBy, Lag: since(s.Position.CaughtUp), LastPoll: s.LastPoll.UTC(),
		Error: s.Fault, Records: s.Records, Skipped: s.Skipped, FirstLoad: s.Load, Warnings: orEmpty(s.Warnings),
		Late: progress.Late{Rows: s.Late.Rows, Mean: s.Late.Sum.Milliseconds() / max(s.Late.Rows, 1), Max: s.Late.Max.Milliseconds(), Buckets: []progress.Bucket{}},
	}
	for i, rows := range s.Late.Buckets {
		if rows > 0 {
			t.Late.Buckets = append(t.Late.Buckets, progress.Bucket{UpTo: connector.LatenessBound(i).Milliseconds(), Rows: rows})
		}
	}
	switch {
	case s.Failure != nil:
		t.State, t.Error = "FAILED", s.Failure.Error()
	case s.Fault != "":
		t.State = "RETRYING"
	case s.Load != nil:
		t.State = "LOADING"
	case s.LastPoll.IsZero():
		t.State = "STARTING"
	}
	return t
}
