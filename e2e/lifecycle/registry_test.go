package lifecycle

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// startRegistryQueue returns the URL of a way to Apicurio on which writes take turns. Its embedded
// database makes simultaneous ones wait for seconds, and then fails them.
func startRegistryQueue(t *testing.T) url.URL {
	registry, err := url.Parse(testrig.Apicurio(t))
	check(t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: registry.Scheme, Host: registry.Host})
	forward.ErrorLog = log.New(io.Discard, "", 0) // It would log each request of a worker that is killed.
	var turn sync.Mutex
	queue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			turn.Lock()
			defer turn.Unlock()
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(queue.Close)
	registry.Host = queue.Listener.Addr().String()
	return *registry
}
