package avro_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/avro"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestEvolvesASubject(t *testing.T) {
	for name, start := range map[string]func(*testing.T) site{
		"embedded": func(t *testing.T) site { return serve(t, registry.New()) },
		"Apicurio": func(t *testing.T) site { return site(testrig.Apicurio(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			s, topic := start(t), "orders."+rand.Text()
			first := vt.Vector(vt.Struct("orders", "id", vt.Required(connector.Int32)), []any{7})
			second := vt.Vector(vt.Struct("orders", "id", vt.Required(connector.Int64), "note", vt.Optional(connector.String)), []any{8, "x"})
			registering := s.converter(t, converter.Value, nil)
			looking := s.converter(t, converter.Value, settings{"auto.register.schemas": "false"})
			latest := s.converter(t, converter.Value, useLatest(true))

			_, err := latest.Plan(t.Context(), topic, first.Schema())
			wantPermanent(t, err, topic+"-value", "register a schema")
			record := encode(t, registering, topic, first, 0)
			if got := encode(t, looking, topic, first, 0); string(got) != string(record) {
				t.Errorf("looked up %x, registered %x", got, record)
			}
			s.call(t, http.MethodPut, "/config/"+topic+"-value", `{"compatibility":"BACKWARD"}`)
			_, err = looking.Plan(t.Context(), topic, second.Schema())
			wantPermanent(t, err, topic+"-value", "not registered", `field "note" (optional string) is new`, "use.latest.version")

			encode(t, registering, topic, second, 0)
			if got := fmt.Sprint(s.read(t, encode(t, latest, topic, first, 0))); got != "map[id:7 note:<nil>]" {
				t.Errorf("with the latest version: %s", got)
			}
			_, err = registering.Plan(t.Context(), topic, vt.Struct("orders", "id", vt.Required(connector.String)))
			wantPermanent(t, err, topic+"-value", "incompatible", "version 2", `field "id" was long and is now string`, "compatibility level")
			_, err = s.converter(t, converter.Value, settings{"auto.register.schemas": "false", "use.schema.id": "999999"}).Plan(t.Context(), topic, first.Schema())
			wantPermanent(t, err, "check use.schema.id")
		})
	}
}

func TestAnOutageIsRetriableAndAnswersAreCached(t *testing.T) {
	for _, chosen := range []settings{nil, useLatest(true)} {
		var down atomic.Bool
		r := registry.New()
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if down.Load() {
				http.Error(w, "<html>down</html>", http.StatusServiceUnavailable)
				return
			}
			r.ServeHTTP(w, req)
		}))
		s.register(t, "t-value", `"int"`)
		c := s.converter(t, converter.Value, chosen)
		down.Store(true)
		if _, err := c.Plan(t.Context(), "t", vt.Required(connector.Int32)); !connector.IsRetriable(err) || !strings.Contains(err.Error(), "HTTP 503") {
			t.Errorf("got %v, want an outage", err)
		}
		down.Store(false)
		plan(t, c, "t", vt.Required(connector.Int32))
		down.Store(true)
		plan(t, c, "t", vt.Required(connector.Int32))
	}
}

func TestNamesSubjectsByStrategy(t *testing.T) {
	for _, c := range []struct{ strategy, fallback, topic, want string }{
		{"TopicNameStrategy", "", "t", `["t-key"]`},
		{"RecordNameStrategy", "", "t", `["shop.orders"]`},
		{"TopicRecordNameStrategy", "", "t", `["t-shop.orders"]`},
		{"AssociatedNameStrategy", "", "t", `["t-key"]`},
		{"AssociatedNameStrategy", "RECORD", "t", `["shop.orders"]`},
		{"AssociatedNameStrategy", "NONE", "linked", `["key-of-topic"]`},
	} {
		// No registry that tests can run has associations.
		routes := http.NewServeMux()
		routes.Handle("/", registry.New())
		routes.HandleFunc("/associations/resources/-/linked", func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprintf(w, `[{"subject":"%s-of-%s"}]`, req.FormValue("associationType"), req.FormValue("resourceType"))
		})
		s := serve(t, routes)
		conv := s.converter(t, converter.Key, settings{
			"key.subject.name.strategy": "io.confluent.kafka.serializers.subject." + c.strategy, "subject.name.strategy.fallback.type": c.fallback,
		})
		plan(t, conv, c.topic, vt.Struct("shop.orders"))
		if got := s.call(t, http.MethodGet, "/subjects", ""); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		if _, err := conv.Plan(t.Context(), "other", vt.Required(connector.Int32)); (err == nil) != (c.want == `["t-key"]`) {
			t.Errorf("%+v: for a number on another topic, got %v", c, err)
		}
	}
}

func TestRefusesASchemaWithRules(t *testing.T) {
	s := serve(t, registry.New())
	s.call(t, http.MethodPost, "/subjects/t-value/versions", `{"schema":"\"string\"","ruleSet":{"domainRules":[{"name":"encryptPII","mode":"WRITEREAD"}]}}`)
	_, err := s.converter(t, converter.Value, useLatest(false)).Plan(t.Context(), "t", vt.Required(connector.String))
	wantPermanent(t, err, "encryptPII")
}

func TestRefusesOrWarnsOfASettingByName(t *testing.T) {
	for _, c := range []struct {
		key, value string
		warning    bool
	}{
		{"schema.registry.url", "", false},
		{"value.subject.name.strategy", "com.example.TopicNameStrategy", false},
		{"value.schema.id.serializer", "io.confluent.kafka.serializers.schema.id.HeaderSchemaIdSerializer", false},
		{"context.name.strategy", "com.example.Contexts", false},
		{"use.schema.guid", "9f4c", false},
		{"use.latest.with.metadata", "team", false},
		{"rule.executors", "encrypt", false},
		{"bearer.auth.credentials.source", "UAMI", false},
		{"schema.registry.max.retries", "many", false},
		{"key.subject.name.strategy", "RecordNameStrategy", true},
		{"use.lastest.version", "true", true},
	} {
		all := settings{"schema.registry.url": "http://127.0.0.1:1", "auto.register.schemas": "false", "schemas.enable": "true"}
		maps.Copy(all, settings{c.key: c.value})
		conv, problems := avro.Plugin().New(all, converter.Value)
		if len(problems) != 1 || problems[0].Key != c.key || problems[0].Warning != c.warning || (conv != nil) != c.warning {
			t.Errorf("%s=%s: got %v", c.key, c.value, problems)
		}
	}
	_, problems := avro.Plugin().New(settings{"schema.registry.url": "http://127.0.0.1:1", "use.latest.version": "true"}, converter.Value)
	if len(problems) != 1 || !strings.Contains(problems[0].String(), "use.latest.version: has no effect unless auto.register.schemas=false") {
		t.Errorf("got %v", problems)
	}
}
