package runtime_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/runtime"
)

// patient validates until it is told to stop, and then finds nothing wrong.
type patient struct {
	connector.Source
	validating chan context.Context
}

func (p patient) Validate(ctx context.Context, _ map[string]string) config.Problems {
	p.validating <- ctx
	<-ctx.Done()
	return nil
}

func TestValidationEndsWhenItsClientHasGone(t *testing.T) {
	t.Parallel()
	source := patient{validating: make(chan context.Context)}
	api := harness.API{URL: serve(t, runtime.Options{
		Settings: harness.Settings{"bootstrap.servers": testrig.Kafka(t), "offset.storage.file.filename": t.TempDir() + "/offsets",
			"listeners": "http://127.0.0.1:0", "key.converter": "StringConverter", "value.converter": "StringConverter"},
		Plugins: runtime.Plugins{Connectors: []connector.Plugin{{Class: "Patient", Source: source}}, Converters: primitive.Plugins()},
	})}
	for _, path := range []string{"/connector-plugins/Patient/config/validate", "/connectors/c/config"} {
		client, leave := context.WithCancel(t.Context())
		request, err := http.NewRequestWithContext(client, http.MethodPut, api.URL+path, strings.NewReader(`{"name":"c","connector.class":"Patient"}`))
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		validation := <-source.validating
		leave()
		select {
		case <-validation.Done():
		case <-time.After(30 * time.Second): // Half of the limit, which would end it too.
			t.Fatalf("%s runs on", path)
		}
	}
	api.Call(t, http.StatusNotFound, "GET", "/connectors/c", nil)
}
