package avro_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/avro"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestTasksThatRegisterAtTheSameTimeAllGoOn(t *testing.T) {
	s := site(testrig.Apicurio(t))
	for range 6 {
		name := "r" + rand.Text()
		schema := vt.Struct(name, "id", vt.Required(connector.Int32))
		var tasks sync.WaitGroup
		for _, topic := range []string{"a", "a", "a", "a", "b", "c"} {
			c := s.converter(t, converter.Value, settings{"retries.wait.ms": "1", "retries.max.wait.ms": "1"})
			tasks.Go(func() {
				_, err := c.Plan(t.Context(), name+topic, schema)
				for try := 0; connector.IsRetriable(err) && try < 20; try++ {
					_, err = c.Plan(t.Context(), name+topic, schema)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		tasks.Wait()
	}
}

// A real registry gives these answers only by chance, or behind a proxy.
func TestAnswersThatPassAreNoReasonToStop(t *testing.T) {
	const conflict = `{"error_code":409,"message":"An artifact with ID 't-value' in group 'null' already exists."}`
	for _, c := range []struct {
		name   string
		status int
		body   string
		// earlier is the subject's version before. stores is set if the schema is registered in spite of the answer.
		earlier string
		stores  bool
	}{
		{name: "a conflict over a schema that it has", status: 409, body: conflict, stores: true},
		{name: "a conflict over a subject that it is making", status: 409, body: conflict},
		{name: "a conflict over a compatible version", status: 409, body: conflict, earlier: `"int"`},
		{name: "read-only for maintenance", status: 422, body: `{"error_code":42205,"message":"Subject t-value is in read-only mode"}`},
		{name: "a proxy without a route", status: 404, body: "404 page not found"},
		{name: "a proxy's page", status: 200, body: "<html>Back soon</html>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var troubled atomic.Bool
			r := registry.New()
			s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				registers := req.Method == http.MethodPost && req.URL.Path == "/subjects/t-value/versions"
				if !troubled.Load() || !registers {
					r.ServeHTTP(w, req)
					return
				}
				if c.stores {
					r.ServeHTTP(httptest.NewRecorder(), req)
				}
				http.Error(w, c.body, c.status)
			}))
			if c.earlier != "" {
				s.register(t, "t-value", c.earlier)
			}
			writer, row := s.converter(t, converter.Value, nil), vt.Vector(vt.Required(connector.Int64), int64(7))
			troubled.Store(true)
			if _, err := writer.Plan(t.Context(), "t", row.Schema()); (err == nil) != c.stores || err != nil && !connector.IsRetriable(err) {
				t.Fatalf("got %v", err)
			}
			troubled.Store(false)
			if text := s.schemaOf(t, encode(t, writer, "t", row, 0)); !strings.Contains(text, "long") {
				t.Errorf("the record names the schema %s", text)
			}
		})
	}
}

func TestAWorkersConvertersRegisterInTurnsAndKnownSchemasDoNotWait(t *testing.T) {
	var holding atomic.Bool
	var writes, lookUps atomic.Int64
	release, inner := make(chan struct{}), registry.New()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if holding.Load() && strings.HasSuffix(r.URL.Path, "/versions") {
			writes.Add(1)
			<-release
		}
		inner.ServeHTTP(w, r)
		if holding.Load() && strings.HasSuffix(r.URL.Path, "-value") {
			lookUps.Add(1)
		}
	}))
	defer server.Close()
	plugin, schema := avro.Plugin(), vt.Struct("r", "id", vt.Required(connector.Int32))
	plan := func(topic string) {
		c, problems := plugin.New(map[string]string{"schema.registry.url": server.URL}, converter.Value)
		err := problems.Err()
		if err == nil {
			_, err = c.Plan(t.Context(), topic, schema)
		}
		if err != nil {
			t.Error(err)
		}
	}
	plan("known")
	holding.Store(true)
	const tables = 20
	var planning sync.WaitGroup
	defer planning.Wait()
	defer close(release)
	for range tables {
		planning.Go(func() { plan(rand.Text()) })
	}
	testrig.Eventually(t, "a request for each table", func() bool { return writes.Load()+lookUps.Load() >= tables })
	if got := writes.Load(); got != 1 {
		t.Fatalf("%d registrations are under way", got)
	}
	plan("known")
}
