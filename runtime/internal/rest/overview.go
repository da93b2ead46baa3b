package rest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/terms"
	"github.com/tidemark/tidemark/runtime/internal/ui"
)

// share is one worker's part of the overview.
type share struct {
	Tables map[string][]progress.Table `json:"tables"`
	// Figures is by connector, and then by table.
	Figures map[string]map[string]ui.Figures `json:"figures"`
	History []ui.Sample                      `json:"history"`
}

// ownShare also has the tables of a task that is starting again, so that they do not leave the page meanwhile.
func (a *API) ownShare(c call) share {
	own := share{Tables: map[string][]progress.Table{}, Figures: map[string]map[string]ui.Figures{}}
	own.History = a.history.Of(c.URL.Query().Get("connector"))
	for _, placed := range c.Herd.Placed() {
		name := placed.Connector
		own.Tables[name] = append(own.Tables[name], c.tablesOf(placed)...)
		if own.Figures[name] == nil {
			own.Figures[name] = map[string]ui.Figures{}
		}
		for _, stream := range placed.Streams() {
			own.Figures[name][stream.Name] = ui.FiguresOf(stream, lateOf(stream.TotalLate()))
		}
	}
	return own
}

// overview answers the status page, at the price of one request to each other worker however many
// connectors there are. The parameter connector narrows the history.
func (a *API) overview(c call) (int, any, error) {
	c.header.Set("Cache-Control", "no-store")
	own := a.ownShare(c)
	if c.forwarded() {
		return http.StatusOK, own, nil
	}
	view := c.Herd.Cluster()
	o := ui.Overview{Version: version.Release, Now: ui.MomentOf(time.Now()), Errors: []string{}, Workers: []ui.Worker{}, Connectors: []ui.Connector{}, History: []ui.Sample{}}
	if !view.Joined {
		o.Errors = append(o.Errors, "This worker is out of touch with Kafka. It runs no tasks, and knows nothing of the other workers.")
	}
	members := slices.DeleteFunc(slices.Clone(view.Members), func(m cluster.Member) bool { return m == view.Self })
	shares, errs := askEach[share](c, members)
	members, shares, errs = append(members, view.Self), append(shares, own), append(errs, nil)
	tables, figures := map[string][]progress.Table{}, map[string]map[string]ui.Figures{}
	for i, s := range shares {
		worker := ui.Worker{ID: members[i].ID(), Leader: members[i] == view.Leader, Silent: errs[i] != nil}
		if worker.Silent {
			o.Errors = append(o.Errors, "Some tables are not shown: "+errs[i].Error())
		}
		for name, more := range s.Tables {
			tables[name], worker.Tables = append(tables[name], more...), worker.Tables+len(more)
		}
		for name, more := range s.Figures {
			maps.Copy(more, figures[name])
			figures[name] = more
		}
		o.Workers, o.History = append(o.Workers, worker), ui.Merge(o.History, s.History)
	}
	slices.SortFunc(o.Workers, func(a, b ui.Worker) int { return strings.Compare(a.ID, b.ID) })
	statuses := c.Stores.Statuses.All()
	for name, stored := range c.Stores.Configs.All() {
		s, _ := c.status(name, stored, statuses)
		o.Add(ui.Facts{
			Connector:      progressOf(s, tables[name], nil),
			Terms:          terms.Of(c.Settings, stored.Settings),
			Figures:        figures[name],
			Tasks:          len(stored.Tasks),
			TaskUnassigned: s.Type == "source" && slices.ContainsFunc(s.Tasks, func(t taskStatus) bool { return t.State == store.Unassigned }),
			TaskFailed: slices.ContainsFunc(s.Tasks, func(t taskStatus) bool {
				return t.State == store.Failed && !explains(tables[name], t.ID)
			}),
		})
	}
	return http.StatusOK, o, nil
}

// compressed shrinks an answer that repeats itself for each of a thousand tables.
func compressed(next http.Handler) http.Handler {
	wrap, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.MinSize(0), gzhttp.EnableZstd(false)) // The options are valid.
	return wrap(next)
}
