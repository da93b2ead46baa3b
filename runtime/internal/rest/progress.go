package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/terms"
	"github.com/tidemark/tidemark/runtime/internal/ui"
)

func getProgress(c call) (int, any, error) {
	if c.forwarded() {
		return http.StatusOK, c.localTables(), nil
	}
	p, err := c.progress()
	stored, _ := c.Stores.Configs.Get(c.name()) // If it has gone, there is an error or nothing to judge.
	return http.StatusOK, ui.WithVerdicts(p, terms.Of(c.Settings, stored.Settings)), err
}

// progress gathers a connector's tables from the workers that read them.
func (c call) progress() (progress.Connector, error) {
	s, err := c.currentStatus()
	if err != nil {
		return progress.Connector{}, err
	}
	tables, errs := c.remoteTables(s)
	return progressOf(s, append(tables, c.localTables()...), errs), nil
}

// progressOf joins a connector's tables with those errors of its status that they do not show.
func progressOf(s status, tables []progress.Table, errs []string) progress.Connector {
	p := progress.Connector{Name: s.Name, State: string(s.Connector.State), Errors: []string{}, Tables: orEmpty(tables)}
	if s.Connector.Trace != "" {
		p.Errors = append(p.Errors, s.Connector.Trace)
	}
	p.Errors = append(p.Errors, errs...)
	for _, t := range s.Tasks {
		if t.State == store.Unassigned && t.Trace == "" {
			t.Trace = "it is waiting for a worker; see scheduled.rebalance.max.delay.ms"
		}
		remarked := t.State == store.Running && remarks(tables, t.ID)
		if t.Trace != "" && !explains(tables, t.ID) && !remarked {
			p.Errors = append(p.Errors, aboutTask(t.ID)+t.Trace)
		}
	}
	slices.SortFunc(p.Tables, func(a, b progress.Table) int { return strings.Compare(a.Table, b.Table) })
	return p
}

func aboutTask(id int) string { return fmt.Sprintf("task %d: ", id) }

// explains reports whether one of a task's tables has an error.
func explains(tables []progress.Table, task int) bool {
	return slices.ContainsFunc(tables, func(t progress.Table) bool { return t.Task == task && t.Error != "" })
}

// remarks reports whether one of a task's tables shows something, short of an error, that goes into a trace.
func remarks(tables []progress.Table, task int) bool {
	return slices.ContainsFunc(tables, func(t progress.Table) bool {
		return t.Task == task && (t.Waiting != "" || t.HoldsDeletes() || len(t.LeftOut) > 0 || t.Log != nil && t.Log.Error != "")
	})
}

// remoteTables asks the other workers that run the connector's tasks.
func (c call) remoteTables(s status) (tables []progress.Table, errs []string) {
	view := c.Herd.Cluster()
	others := slices.DeleteFunc(slices.Clone(view.Members), func(member cluster.Member) bool {
		return member == view.Self || !slices.ContainsFunc(s.Tasks, func(t taskStatus) bool { return view.Owner(store.Unit{Connector: s.Name, Task: t.ID}) == member })
	})
	answers, failures := askEach[[]progress.Table](c, others)
	for _, err := range failures {
		if err != nil {
			errs = append(errs, "some tables are not shown: "+err.Error())
		}
	}
	return slices.Concat(answers...), errs
}

// askEach has some other workers answer the request at once, and returns the answer or error of each.
func askEach[T any](c call, members []cluster.Member) ([]T, []error) {
	ctx, cancel := context.WithTimeout(c.Context(), 5*time.Second)
	defer cancel()
	c.Request = c.WithContext(ctx)
	answers, errs := make([]T, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			code, body, err := c.forward(member)
			if text, _ := body.(json.RawMessage); err == nil && (code != http.StatusOK || json.Unmarshal(text, &answers[i]) != nil) {
				err = fmt.Errorf("worker %s answered %d", member.ID(), code)
			}
			errs[i] = err
		})
	}
	asking.Wait()
	return answers, errs
}

// localTables returns the connector's tables that this worker reads, or did until it was paused.
func (c call) localTables() []progress.Table {
	tables := []progress.Table{}
	for _, placed := range c.Herd.Placed() {
		isListed := len(placed.Work.Streams) > 0 || placed.State == store.IsPaused
		if placed.Connector == c.name() && isListed {
			tables = append(tables, c.tablesOf(placed)...)
		}
	}
	return tables
}
