package record_test

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/setup"
)

func pipeline(t *testing.T, build func(*setup.Connector) (*record.Pipeline, error), settings map[string]string) *record.Pipeline {
	t.Helper()
	w, _ := setup.NewWorker(map[string]string{"bootstrap.servers": "127.0.0.1:1"}, setup.Plugins(plugins.All(nil)))
	raw := map[string]string{"name": "c", "connector.class": "JdbcSourceConnector", "key.converter": "StringConverter", "value.converter": "StringConverter"}
	maps.Copy(raw, settings)
	c, problems := w.Connector(raw, slog.New(slog.DiscardHandler))
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	p, err := build(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// texts returns a batch whose keys and values are both the words. An empty word is null, which its schema forbids.
func texts(words ...string) connector.Batch {
	v := connector.NewVector(&connector.Schema{Type: connector.String})
	for _, word := range words {
		if word == "" {
			v.AppendNull()
		} else {
			v.AppendBytes([]byte(word))
		}
	}
	return connector.Batch{Topic: "t", Len: len(words), Key: v, Value: v}
}

func TestARefusedRowTakesNoOtherWithIt(t *testing.T) {
	p := pipeline(t, record.New, map[string]string{
		"transforms": "a", "transforms.a.type": "org.apache.kafka.connect.transforms.Cast$Value", "transforms.a.spec": "int64",
	})
	var got []string
	for run, err := range p.Transform(texts("10", "x", "12", "13", "y")) {
		if err != nil {
			got = append(got, fmt.Sprintf("%d: %d refused", run.First, run.Len))
			continue
		}
		for row := range run.Len {
			got = append(got, fmt.Sprintf("%d: %d", run.First+row, run.Value.Int(row)))
		}
	}
	if want := []string{"0: 10", "1: 1 refused", "2: 12", "3: 13", "4: 1 refused"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARecordIsAddedWholeOrNotAtAll(t *testing.T) {
	p := pipeline(t, record.New, map[string]string{"value.converter": "JsonConverter", "value.converter.schemas.enable": "false"})
	batch := texts("a", "", "c")
	batch.Key = texts("1", "2", "3").Key
	encoder, err := p.Plan(t.Context(), batch)
	if err != nil {
		t.Fatal(err)
	}
	var records kafka.Records
	for row := range batch.Len {
		if err := encoder.Append(&records, row); (err != nil) != (row == 1) {
			t.Errorf("row %d: %v", row, err)
		}
	}
	if records.Len() != 2 || string(records.Data) != `1"a"3"c"` {
		t.Errorf("got %d records: %s", records.Len(), records.Data)
	}
}

func TestARehearsalRegistersNothing(t *testing.T) {
	server := httptest.NewServer(registry.New())
	defer server.Close()
	settings := map[string]string{"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": server.URL}
	subjectsAfter := func(p *record.Pipeline) string {
		if _, err := p.Plan(t.Context(), texts("a")); err != nil {
			t.Fatal(err)
		}
		response, err := server.Client().Get(server.URL + "/subjects")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return strings.TrimSpace(string(body))
	}
	if got := subjectsAfter(pipeline(t, record.NewRehearsal, settings)); got != `[]` {
		t.Errorf("a rehearsal left %s", got)
	}
	if got := subjectsAfter(pipeline(t, record.New, settings)); got != `["t-value"]` {
		t.Errorf("a real pipeline left %s", got)
	}
}
