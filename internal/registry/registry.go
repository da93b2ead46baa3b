package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

const maxRequestBytes = 8 << 20

// Confluent's error codes. The first three digits are the HTTP status.
const (
	codeSubjectNotFound   = 40401
	codeVersionNotFound   = 40402
	codeSchemaNotFound    = 40403
	codeSubjectDeleted    = 40404
	codeSubjectNotDeleted = 40405
	codeVersionDeleted    = 40406
	codeVersionNotDeleted = 40407
	codeLevelNotSet       = 40408
	codeIncompatible      = 409
	codeInvalidSchema     = 42201
	codeInvalidVersion    = 42202
	codeInvalidLevel      = 42203
	codeReferenced        = 42206
	codeInvalidSubject    = 42208
	codeStore             = 50001
)

// Registry is an http.Handler. It has no authentication, so serve it on loopback.
type Registry struct {
	routes *http.ServeMux
	// path is empty if nothing is stored.
	path string

	mu    sync.Mutex
	state *state
}

// New returns an empty registry that lives in memory.
func New() *Registry { return serve(newState(), "") }

// Open returns a registry that keeps its contents in a file, which it creates if there is none.
// One process may use the file at a time.
func Open(path string) (*Registry, error) {
	s, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the schema registry file %s: %w", path, err)
	}
	return serve(s, path), nil
}

// route answers a request with a value to send as JSON.
type route func(*state, *http.Request) (any, error)

func serve(s *state, path string) *Registry {
	r := &Registry{routes: http.NewServeMux(), path: path, state: s}
	for pattern, read := range map[string]route{
		"GET /{$}":                                                  constant(struct{}{}),
		"GET /mode":                                                 constant(map[string]string{"mode": "READWRITE"}),
		"GET /schemas/types":                                        constant([]string{"AVRO"}),
		"GET /schemas/ids/{id}":                                     (*state).getSchema,
		"GET /schemas/ids/{id}/schema":                              (*state).getSchemaText,
		"GET /schemas/ids/{id}/versions":                            (*state).listUses,
		"GET /schemas/ids/{id}/subjects":                            (*state).listUsers,
		"GET /subjects":                                             (*state).listSubjects,
		"POST /subjects/{subject}":                                  (*state).lookUp,
		"GET /subjects/{subject}/metadata":                          (*state).getByMetadata,
		"GET /subjects/{subject}/versions":                          (*state).listVersions,
		"GET /subjects/{subject}/versions/{version}":                (*state).getVersion,
		"GET /subjects/{subject}/versions/{version}/schema":         (*state).getVersionText,
		"POST /compatibility/subjects/{subject}/versions":           (*state).testCompatibility,
		"POST /compatibility/subjects/{subject}/versions/{version}": (*state).testCompatibility,
		"GET /config":                                               (*state).getLevel,
		"GET /config/{subject}":                                     (*state).getLevel,
		"/": func(_ *state, req *http.Request) (any, error) {
			return nil, refuse(http.StatusNotFound, "the embedded registry has no route %s %s", req.Method, req.URL.Path)
		},
	} {
		r.handle(pattern, read, false)
	}
	for pattern, write := range map[string]route{
		"POST /subjects/{subject}/versions":             (*state).register,
		"DELETE /subjects/{subject}":                    (*state).deleteSubject,
		"DELETE /subjects/{subject}/versions/{version}": (*state).deleteVersion,
		"PUT /config":              (*state).setLevel,
		"PUT /config/{subject}":    (*state).setLevel,
		"DELETE /config":           (*state).deleteLevel,
		"DELETE /config/{subject}": (*state).deleteLevel,
	} {
		r.handle(pattern, write, true)
	}
	return r
}

func constant(answer any) route {
	return func(*state, *http.Request) (any, error) { return answer, nil }
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// Some clients end a path with a slash.
	if len(req.URL.Path) > 1 && strings.HasSuffix(req.URL.EscapedPath(), "/") {
		req = req.Clone(req.Context())
		req.URL.Path, req.URL.RawPath = strings.TrimSuffix(req.URL.Path, "/"), strings.TrimSuffix(req.URL.RawPath, "/")
	}
	r.routes.ServeHTTP(w, req)
}

func (r *Registry) handle(pattern string, run route, writes bool) {
	r.routes.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		answer, err := r.answer(req, run, writes)
		if err != nil {
			refused, ok := errors.AsType[*refusal](err)
			if !ok {
				refused = &refusal{codeStore, err.Error()}
			}
			w.WriteHeader(refused.status())
			answer = refused
		}
		_ = json.NewEncoder(w).Encode(answer) // It fails only if the client has gone.
	})
}

func (r *Registry) answer(req *http.Request, run route, writes bool) (any, error) {
	// The body is read before locking, so that a slow client holds up nobody.
	body, err := io.ReadAll(io.LimitReader(req.Body, maxRequestBytes+1))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "cannot read the request: %v", err)
	}
	if len(body) > maxRequestBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", maxRequestBytes)
	}
	req.Body = io.NopCloser(bytes.NewReader(body))

	r.mu.Lock()
	defer r.mu.Unlock()
	if !writes {
		return run(r.state, req)
	}
	// A change is made to a copy, so that no client sees an id that a restart would forget.
	next := r.state.clone()
	answer, err := run(next, req)
	if err == nil && r.path != "" {
		err = next.save(r.path)
	}
	if err == nil {
		r.state = next
	}
	return answer, err
}

type refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func refuse(code int, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.Message }

func (r *refusal) status() int {
	if r.Code > 999 {
		return r.Code / 100
	}
	return r.Code
}

func readBody(req *http.Request, into any) error {
	if err := json.NewDecoder(req.Body).Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "the request is not the JSON that this route takes: %v", err)
	}
	return nil
}

func flag(req *http.Request, name string) bool {
	return strings.EqualFold(req.URL.Query().Get(name), "true")
}
