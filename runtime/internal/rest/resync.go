package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/runtime/internal/control"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// resync passes a request to each table that it concerns, on whichever worker that is read.
func resync(c call) (int, any, error) {
	var request progress.ResyncRequest
	decoder := json.NewDecoder(bytes.NewReader(c.body))
	decoder.DisallowUnknownFields() // A misspelt bound would send the whole table.
	if err := decoder.Decode(&request); err != nil && len(bytes.TrimSpace(c.body)) > 0 {
		return 0, nil, control.Invalid("the body is not a resync request, which has table, from, to, since, until (RFC 3339) or cancel: %v", err)
	}
	tables, err := c.tablesFor(request)
	if err != nil {
		return 0, nil, err
	}
	answer := progress.Resyncs{Tables: make([]progress.TableResync, len(tables))}
	refusals := make([]error, len(tables))
	var group errgroup.Group
	group.SetLimit(16)
	for i, t := range tables {
		group.Go(func() error {
			answer.Tables[i], refusals[i] = c.resyncTable(t, request)
			return refusals[i]
		})
	}
	if err := group.Wait(); err != nil {
		return 0, nil, explainRefusals(tables, refusals)
	}
	return http.StatusAccepted, answer, nil
}

// explainRefusals returns the first table's error, and says if others have taken the request, so that it is not repeated for all.
func explainRefusals(tables []progress.Table, refusals []error) error {
	var first error
	var refusing []string
	for i, err := range refusals {
		if err != nil {
			first = cmp.Or(first, err)
			refusing = append(refusing, tables[i].Table)
		}
	}
	taken := len(tables) - len(refusing)
	if taken == 0 {
		return first
	}
	return fmt.Errorf("%d of %d tables have taken the request, so repeat it only for %s. The cause for %s: %w",
		taken, len(tables), strings.Join(refusing, ", "), refusing[0], first)
}

func (c call) tablesFor(request progress.ResyncRequest) ([]progress.Table, error) {
	p := progress.Connector{Tables: c.localTables()}
	if !c.forwarded() {
		var err error
		if p, err = c.derived(http.MethodGet, "/progress", nil).progress(); err != nil {
			return nil, err
		}
	}
	p.Tables = slices.DeleteFunc(p.Tables, func(t progress.Table) bool { return t.State == progress.Paused })
	var names []string
	for _, t := range p.Tables {
		names = append(names, t.Table)
		// A task that lists its tables can take the request, even while something in it is being retried.
		p.Errors = slices.DeleteFunc(p.Errors, func(e string) bool { return strings.HasPrefix(e, aboutTask(t.Task)) })
	}
	tables := slices.DeleteFunc(p.Tables, func(t progress.Table) bool {
		return request.Table != "" && t.Table != request.Table && !strings.HasSuffix(t.Table, "."+request.Table)
	})
	switch {
	case len(p.Errors) > 0 && (request.Table == "" || len(tables) == 0):
		return nil, control.Refuse(http.StatusConflict, "not all of the connector is running: %s", p.Errors[0])
	case len(names) == 0:
		return nil, control.Invalid("connector %s is reading no table; it must be running", c.name())
	case len(tables) == 0:
		return nil, control.Invalid("connector %s reads no table %s%s", c.name(), request.Table, nearest.Hint(request.Table, names))
	case len(tables) > 1 && len(request.From)+len(request.To) > 0:
		return nil, control.Invalid("a range of keys belongs to one table, so name it")
	}
	return tables, nil
}

// derived returns a call to another route of the same connector, by the same caller.
func (c call) derived(method, route string, body []byte) call {
	request := c.Clone(c.Context())
	request.Method, request.URL.RawQuery = method, ""
	request.URL.Path, request.URL.RawPath = "/connectors/"+c.name()+route, connectapi.Path(c.name(), route)
	c.Request, c.body = request, body
	return c
}

func (c call) resyncTable(t progress.Table, request progress.ResyncRequest) (progress.TableResync, error) {
	id, view := store.Unit{Connector: c.name(), Task: t.Task}, c.Herd.Cluster()
	owner := view.Owner(id)
	if owner == view.Self || owner == "" || c.forwarded() {
		running := c.Herd.Task(id)
		if running == nil {
			return progress.TableResync{}, control.ErrElsewhere
		}
		accepted, err := running.Resend(c.Context(), t.Table, request)
		if errors.Is(err, outlet.ErrRefused) {
			err = control.Invalid("%v", err)
		}
		return progress.TableResync{Table: t.Table, Resync: accepted}, err
	}
	request.Table = t.Table
	body, _ := json.Marshal(request) // It was just parsed.
	code, reply, err := c.derived(http.MethodPost, "/resync", body).forward(owner)
	text, _ := reply.(json.RawMessage)
	var answer struct {
		progress.Resyncs
		Message string
	}
	if err == nil && (json.Unmarshal(text, &answer) != nil || len(answer.Tables) != 1) {
		err = control.Refusal{Code: code, Message: answer.Message}
	}
	if err != nil {
		return progress.TableResync{}, err
	}
	return answer.Tables[0], nil
}
