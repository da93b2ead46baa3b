package rest

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/api/restauth"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/control"
)

// gate is what every request passes first: authentication, and the headers of its response.
type gate struct {
	users            restauth.Users
	origins, methods []string
	headers          http.Header
}

func newGate(worker *setup.Worker) (g gate, err error) {
	g = gate{origins: worker.List("access.control.allow.origin"), methods: worker.List("access.control.allow.methods"), headers: http.Header{}}
	if g.users, err = restauth.ReadUsers(worker.Settings); err != nil || !worker.Has("response.http.headers.config") {
		return g, err
	}
	reader := csv.NewReader(strings.NewReader(worker.String("response.http.headers.config")))
	reader.TrimLeadingSpace = true
	rules, err := reader.Read()
	if err != nil {
		return g, fmt.Errorf("response.http.headers.config: %w", err)
	}
	for _, rule := range rules {
		head, value, ok := strings.Cut(rule, ":")
		words := strings.Fields(head)
		if !ok || len(words) != 2 || !strings.EqualFold(words[0], "add") && !strings.EqualFold(words[0], "set") {
			return g, fmt.Errorf("response.http.headers.config: %q is not of the form add Name:value or set Name:value", rule)
		}
		if strings.EqualFold(words[0], "set") {
			g.headers.Del(words[1])
		}
		g.headers.Add(words[1], strings.TrimSpace(value))
	}
	return g, nil
}

// guard passes on the requests that are allowed, for the paths that a listener serves.
func (g gate) guard(next http.Handler, serves func(path string) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, values := range g.headers {
			w.Header()[name] = slices.Clone(values)
		}
		if len(g.origins) > 0 {
			w.Header().Add("Vary", "Origin") // A cache must not give one origin the answer to another.
		}
		if origin := r.Header.Get("Origin"); origin != "" && (slices.Contains(g.origins, origin) || slices.Contains(g.origins, "*")) {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			// A browser asks first, and without credentials.
			if r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
				w.Header().Set("Access-Control-Allow-Methods", strings.Join(g.methods, ","))
				w.Header().Set("Access-Control-Allow-Headers", "Accept,Authorization,Content-Type,Origin,X-Requested-With")
				return
			}
		}
		switch {
		case g.users != nil && !g.users.Allow(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="Kafka Connect"`)
			writeError(w, control.Refuse(http.StatusUnauthorized, "a user name and password are required"))
		case !serves(r.URL.Path):
			writeError(w, control.Refuse(http.StatusNotFound, "this listener does not serve %s", r.URL.Path))
		default:
			next.ServeHTTP(w, r)
		}
	})
}
