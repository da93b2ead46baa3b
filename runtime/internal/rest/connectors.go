package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/runtime/internal/control"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type info struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

type unitStatus struct {
	store.Status
	// Version is that of the connector's class, or nil if we do not have it.
	Version *string `json:"version"`
}

type taskStatus struct {
	ID int `json:"id"`
	unitStatus
}

type status struct {
	Name      string       `json:"name"`
	Connector unitStatus   `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

func (c call) typeOf(stored store.Connector) string {
	if c.Settings.Runs(stored.Settings) {
		return "source"
	}
	return "unknown"
}

func (c call) unitStatus(stored store.Connector, found store.Status) unitStatus {
	if c.typeOf(stored) != "source" {
		// What is stored is the last word of a Java worker, which may have been RUNNING.
		return unitStatus{Status: store.Status{State: store.Unassigned, Worker: found.Worker, Trace: "Tidemark cannot run this class of connector"}}
	}
	return unitStatus{found, new(version.Release)}
}

func (c call) info(name string, stored store.Connector) info {
	i := info{Name: name, Config: stored.Settings, Tasks: []taskID{}, Type: c.typeOf(stored)}
	for n := range stored.Tasks {
		i.Tasks = append(i.Tasks, taskID{name, n})
	}
	return i
}

// status returns a connector's status, if it has one yet. A task that no longer exists is listed
// until it has stopped, so that an empty list means that all offsets are stored.
func (c call) status(name string, stored store.Connector, all map[store.Unit]store.Status) (status, bool) {
	s := status{Name: name, Connector: c.unitStatus(stored, all[store.Unit{Connector: name, Task: store.Itself}]), Tasks: []taskStatus{}, Type: c.typeOf(stored)}
	for id, found := range all {
		if id.Connector == name && id.Task != store.Itself {
			s.Tasks = append(s.Tasks, taskStatus{id.Task, c.unitStatus(stored, found)})
		}
	}
	slices.SortFunc(s.Tasks, func(a, b taskStatus) int { return a.ID - b.ID })
	return s, s.Connector.State != ""
}

func root(c call) (int, any, error) {
	return http.StatusOK, map[string]string{"version": version.Connect, "commit": version.Commit(), "kafka_cluster_id": c.ClusterID}, nil
}

func list(c call) (int, any, error) {
	all, expand := c.Stores.Configs.All(), c.URL.Query()["expand"]
	if len(expand) == 0 {
		return http.StatusOK, orEmpty(slices.Sorted(maps.Keys(all))), nil
	}
	type expansion struct {
		Status *status `json:"status,omitempty"`
		Info   *info   `json:"info,omitempty"`
	}
	expanded, statuses := map[string]expansion{}, c.Stores.Statuses.All()
	for name, stored := range all {
		var e expansion
		if slices.Contains(expand, "info") {
			e.Info = new(c.info(name, stored))
		}
		if slices.Contains(expand, "status") {
			s, ok := c.status(name, stored, statuses)
			if !ok {
				continue
			}
			e.Status = &s
		}
		expanded[name] = e
	}
	return http.StatusOK, expanded, nil
}

func (c call) connectorBody() (config.Connector, error) {
	parsed, err := config.ParseConnectorJSON(c.body)
	if err != nil {
		return parsed, control.Invalid("%v", err)
	}
	return parsed, nil
}

func create(c call) (int, any, error) {
	submitted, err := c.connectorBody()
	if err != nil {
		return 0, nil, err
	}
	var outer struct{ Name json.RawMessage }
	if json.Unmarshal(c.body, &outer) == nil && outer.Name == nil {
		return 0, nil, control.Invalid(`"name" is required, beside "config"`)
	}
	return c.put(submitted, false)
}

func putConfig(c call) (int, any, error) {
	submitted, err := c.connectorBody()
	if err != nil {
		return 0, nil, err
	}
	name := strings.TrimSpace(c.name())
	if submitted.Name != "" && submitted.Name != name {
		return 0, nil, control.Invalid("the connector is named %q in the path, but %q in the body", name, submitted.Name)
	}
	submitted.Name = name
	return c.put(submitted, true)
}

func patchConfig(c call) (int, any, error) {
	set, remove, err := config.ParsePatch(c.body)
	if err != nil {
		return 0, nil, control.Invalid("%v", err)
	}
	stored, err := c.Connectors.Get(c.name())
	if err != nil {
		return 0, nil, err
	}
	settings := maps.Clone(stored.Settings)
	maps.Copy(settings, set)
	for _, key := range remove {
		delete(settings, key)
	}
	return c.put(config.Connector{Name: c.name(), Settings: settings}, true)
}

func (c call) put(submitted config.Connector, replace bool) (int, any, error) {
	stored, created, err := c.Connectors.Put(c.Context(), submitted, replace)
	if err != nil {
		return 0, nil, err
	}
	if !created {
		return http.StatusOK, c.info(submitted.Name, stored), nil
	}
	c.locate(url.PathEscape(submitted.Name))
	return http.StatusCreated, c.info(submitted.Name, stored), nil
}

func getInfo(c call) (int, any, error) {
	stored, err := c.Connectors.Get(c.name())
	return http.StatusOK, c.info(c.name(), stored), err
}

func getConfig(c call) (int, any, error) {
	stored, err := c.Connectors.Get(c.name())
	return http.StatusOK, stored.Settings, err
}

func (c call) currentStatus() (status, error) {
	stored, err := c.Connectors.Get(c.name())
	s, ok := c.status(c.name(), stored, c.Stores.Statuses.All())
	if err == nil && !ok {
		err = control.NotFound("status of connector %s", c.name())
	}
	return s, err
}

func getStatus(c call) (int, any, error) {
	s, err := c.currentStatus()
	return http.StatusOK, s, err
}

// remove has a body only on request, since Kafka Connect's clients expect none.
func remove(c call) (int, any, error) {
	left, err := c.Connectors.Delete(c.Context(), c.name(), c.flag("ledger"))
	if left != "" && c.flag("report") {
		return http.StatusOK, map[string]string{"left": left}, err
	}
	return http.StatusNoContent, nil, err
}

// setTarget returns the handler that pauses, resumes or stops a connector, and answers with a code.
func setTarget(target store.Target, code int) handler {
	return func(c call) (int, any, error) {
		return code, nil, c.Connectors.SetTarget(c.Context(), c.name(), target)
	}
}

func (c call) flag(name string) bool { return strings.EqualFold(c.URL.Query().Get(name), "true") }

func restart(c call) (int, any, error) {
	request := store.Restart{IncludeTasks: c.flag("includeTasks"), OnlyFailed: c.flag("onlyFailed")}
	s, _ := c.currentStatus() // Restart reports an unknown connector.
	err := c.Connectors.Restart(c.Context(), c.name(), request)
	if request == (store.Restart{}) {
		return http.StatusNoContent, nil, err
	}
	mark := func(task int, st *store.Status) {
		if st.State != "" && request.Covers(store.Unit{Connector: c.name(), Task: task}, st.State) {
			st.State = store.Restarting
		}
	}
	mark(store.Itself, &s.Connector.Status)
	for i := range s.Tasks {
		mark(s.Tasks[i].ID, &s.Tasks[i].Status)
	}
	return http.StatusAccepted, s, err
}

func getTasks(c call) (int, any, error) {
	type task struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	stored, err := c.Connectors.Get(c.name())
	tasks := []task{}
	for n, settings := range stored.Tasks {
		tasks = append(tasks, task{taskID{c.name(), n}, settings})
	}
	return http.StatusOK, tasks, err
}

func getTasksConfig(c call) (int, any, error) {
	stored, err := c.Connectors.Get(c.name())
	tasks := map[string]map[string]string{}
	for n, settings := range stored.Tasks {
		tasks[c.name()+"-"+strconv.Itoa(n)] = settings
	}
	return http.StatusOK, tasks, err
}

// task returns the task in the path, which must exist.
func (c call) task() (store.Unit, error) {
	stored, err := c.Connectors.Get(c.name())
	n, bad := strconv.Atoi(c.PathValue("task"))
	if err == nil && (bad != nil || n < 0 || n >= len(stored.Tasks)) {
		err = control.NotFound("task %s of connector %s", c.PathValue("task"), c.name())
	}
	return store.Unit{Connector: c.name(), Task: n}, err
}

func getTaskStatus(c call) (int, any, error) {
	id, err := c.task()
	found := c.Stores.Statuses.Get(id)
	if err == nil && found.State == "" {
		err = control.NotFound("status of task %d of connector %s", id.Task, id.Connector)
	}
	stored, _ := c.Connectors.Get(id.Connector)
	return http.StatusOK, taskStatus{id.Task, c.unitStatus(stored, found)}, err
}

func restartTask(c call) (int, any, error) {
	id, err := c.task()
	if err == nil && !c.Herd.RestartTask(c.Context(), id) {
		err = control.ErrElsewhere
	}
	return http.StatusNoContent, nil, err
}
