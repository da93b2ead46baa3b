// Package rest serves Kafka Connect's REST API, and Tidemark's own routes beside it.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/control"
	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/metrics"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/ui"
)

// The limits on a request.
const (
	maxBody    = 1 << 20
	maxNesting = 8
	// A client has headerTimeout to send its headers, and bodyTimeout to send the whole request.
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	requestTimeout = 90 * time.Second
)

// Worker is what the API answers for.
type Worker struct {
	Settings   *setup.Worker
	Levels     *logging.Levels
	Stores     *store.Stores
	Herd       *herd.Herd
	Connectors *control.Connectors
	// ClusterID is Kafka's.
	ClusterID string
}

// freshen reads what other workers have just stored, so that an answer reflects a change that one of
// them has confirmed.
func (w *Worker) freshen(ctx context.Context) {
	if len(w.Herd.Cluster().Members) > 1 {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = w.Stores.Sync(ctx) // If Kafka is slow to answer, what is known must do.
	}
}

// API is the handler of all routes. Until Serve is called it answers that the worker is starting.
type API struct {
	mux *http.ServeMux
	// worker has no Herd until Serve is called.
	worker atomic.Pointer[Worker]
	peers  *http.Client
	// history is this worker's part of the status page's charts.
	history ui.History
}

// handler answers a request with a status and a body to encode, which may be nil.
type handler func(call) (status int, body any, err error)

// call is one request, with the worker that it is for.
type call struct {
	*http.Request
	*Worker
	peers *http.Client
	// body has been read in full, and header is that of the response.
	body   []byte
	header http.Header
}

func (c call) name() string { return c.PathValue("name") }

func newAPI(peers *tls.Config) *API {
	a := &API{mux: http.NewServeMux(), peers: newPeerClient(peers)}
	a.worker.Store(&Worker{})
	a.mux.HandleFunc("GET /health", a.health)
	a.mux.Handle("GET /metrics", metrics.Handler(func() *herd.Herd { return a.worker.Load().Herd }))
	a.mux.Handle("GET /ui", ui.Page())
	a.mux.Handle("GET /ui/overview", compressed(a.adapt(a.overview)))
	for pattern, h := range map[string]handler{
		"GET /{$}":                                        root,
		"GET /connectors":                                 list,
		"POST /connectors":                                onLeader(create),
		"GET /connectors/{name}":                          getInfo,
		"DELETE /connectors/{name}":                       onLeader(remove),
		"GET /connectors/{name}/config":                   getConfig,
		"PUT /connectors/{name}/config":                   onLeader(putConfig),
		"PATCH /connectors/{name}/config":                 onLeader(patchConfig),
		"GET /connectors/{name}/status":                   getStatus,
		"POST /connectors/{name}/restart":                 onLeader(restart),
		"PUT /connectors/{name}/pause":                    onLeader(setTarget(store.Paused, http.StatusAccepted)),
		"PUT /connectors/{name}/resume":                   onLeader(setTarget(store.Started, http.StatusAccepted)),
		"PUT /connectors/{name}/stop":                     onLeader(setTarget(store.Stopped, http.StatusNoContent)),
		"GET /connectors/{name}/tasks":                    getTasks,
		"GET /connectors/{name}/tasks-config":             getTasksConfig,
		"GET /connectors/{name}/tasks/{task}/status":      getTaskStatus,
		"POST /connectors/{name}/tasks/{task}/restart":    onOwner(restartTask),
		"GET /connectors/{name}/topics":                   getTopics,
		"PUT /connectors/{name}/topics/reset":             resetTopics,
		"GET /connectors/{name}/ledger":                   getLedger,
		"GET /connectors/{name}/offsets":                  getOffsets,
		"PATCH /connectors/{name}/offsets":                onLeader(alterOffsets),
		"DELETE /connectors/{name}/offsets":               onLeader(resetOffsets),
		"GET /connectors/{name}/progress":                 getProgress,
		"POST /connectors/{name}/resync":                  resync,
		"GET /connector-plugins":                          listPlugins,
		"GET /connector-plugins/{plugin}/config":          getPluginConfig,
		"PUT /connector-plugins/{plugin}/config/validate": validate,
		"PUT /connector-plugins/{plugin}/move/validate":   validateMove,
		"GET /admin/loggers":                              getLoggers,
		"GET /admin/loggers/{logger}":                     getLogger,
		"PUT /admin/loggers/{logger}":                     putLogger,
	} {
		a.mux.HandleFunc(pattern, a.adapt(h))
	}
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := r.URL.EscapedPath(); len(path) > 1 && strings.HasSuffix(path, "/") {
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
	}
	if fallback, pattern := a.mux.Handler(r); pattern == "" {
		// The multiplexer knows whether it is the path or the method, but answers in plain text.
		probe := statusProbe{ResponseWriter: w}
		fallback.ServeHTTP(&probe, r)
		writeError(w, control.Refuse(probe.status, "%s: %s %s", http.StatusText(probe.status), r.Method, r.URL.Path))
		return
	}
	a.mux.ServeHTTP(w, r)
}

type statusProbe struct {
	http.ResponseWriter
	status int
}

func (p *statusProbe) WriteHeader(status int)      { p.status = status }
func (p *statusProbe) Write(b []byte) (int, error) { return len(b), nil }

func (a *API) adapt(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		worker := a.worker.Load()
		if worker.Herd == nil {
			writeError(w, control.Refuse(http.StatusServiceUnavailable, "the worker is starting"))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		data, err := readBody(w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		if strings.HasPrefix(r.URL.Path, "/connectors") {
			worker.freshen(ctx)
		}
		status, body, err := h(call{r.WithContext(ctx), worker, a.peers, data, w.Header()})
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, status, body)
	}
}

func (a *API) health(w http.ResponseWriter, r *http.Request) {
	type health struct {
		Status  string `json:"status"`
		Message string `json:"message"`
	}
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	if worker := a.worker.Load(); worker.Herd == nil {
		writeJSON(w, http.StatusServiceUnavailable, health{"starting", "The worker is starting."})
	} else if !worker.Herd.Cluster().Joined {
		writeJSON(w, http.StatusInternalServerError, health{"unhealthy", "the worker is out of touch with Kafka, and runs no tasks"})
	} else if err := worker.Stores.Sync(ctx); err != nil {
		writeJSON(w, http.StatusInternalServerError, health{"unhealthy", err.Error()})
	} else {
		writeJSON(w, http.StatusOK, health{"healthy", "The worker is ready for requests."})
	}
}

// readBody reads a request's JSON, if it has any, within the limits.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := control.Refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", maxBody)
	if r.ContentLength > maxBody {
		w.Header().Set("Connection", "close") // Or the server would read on, to reuse the connection.
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	} else if err != nil {
		return nil, control.Refuse(http.StatusRequestTimeout, "the body did not arrive in full")
	}
	// This also keeps a web page from posting a form to a worker on its visitor's network.
	header := r.Header.Get("Content-Type")
	if kind, _, _ := mime.ParseMediaType(header); len(data) > 0 && kind != "application/json" && (header != "" || r.Header.Get("Origin") != "") {
		return nil, control.Refuse(http.StatusUnsupportedMediaType, "send the body with Content-Type: application/json")
	}
	// The tokens stop at the first syntax error, which the route then reports.
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	for depth := 0; depth <= maxNesting; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return data, nil //nolint:nilerr // See above.
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return nil, control.Invalid("the body is nested more than %d levels deep", maxNesting)
}

func writeError(w http.ResponseWriter, err error) {
	refusal, _ := errors.AsType[control.Refusal](err)
	code := cmp.Or(refusal.Code, http.StatusInternalServerError)
	writeJSON(w, code, control.Refusal{Code: code, Message: err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.Header().Del("Content-Type")
		w.WriteHeader(status)
		return
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(text.Bytes()) // The client has gone.
}

// orEmpty makes a nil slice encode as [], which clients expect.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
