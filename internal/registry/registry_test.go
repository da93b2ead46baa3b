package registry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// exchange is a request and what its answer must be, or else its error code.
type exchange struct{ request, body, want string }

func schema(text string) string { return `{"schema":` + strconv.Quote(text) + `}` }

func record(fields ...string) string {
	return schema(`{"type":"record","name":"r","fields":[` + strings.Join(fields, ",") + `]}`)
}

func send(t *testing.T, r http.Handler, request, body string) string {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
	if w.Code == http.StatusOK {
		return strings.TrimSpace(w.Body.String())
	}
	var failure struct {
		Code json.Number `json:"error_code"`
	}
	if err := json.Unmarshal(w.Body.Bytes(), &failure); err != nil || !strings.HasPrefix(failure.Code.String(), strconv.Itoa(w.Code)) {
		t.Fatalf("%s: status %d with %s", request, w.Code, w.Body)
	}
	return failure.Code.String()
}

func play(t *testing.T, r http.Handler, script ...exchange) {
	t.Helper()
	for _, e := range script {
		if got := send(t, r, e.request, e.body); got != e.want {
			t.Errorf("%s %.80s:\n got %s\nwant %s", e.request, e.body, got, e.want)
		}
	}
}

func version(subject string, number, id int, text string) string {
	return fmt.Sprintf(`{"subject":%q,"version":%d,"id":%d,"schema":%q}`, subject, number, id, text)
}

func TestRegistersAndFindsSchemas(t *testing.T) {
	const tagged = `{"type":"long","connect.name":"x"}`
	play(t, registry.New(), []exchange{
		{"GET /subjects", "", `[]`},
		{"POST /subjects/a%2Fb/versions", schema(`"long"`), version("a/b", 1, 1, `"long"`)},
		{"POST /subjects/a%2Fb/versions", schema(` "long" `), version("a/b", 1, 1, `"long"`)},
		{"POST /subjects/a%2Fb/versions", schema(tagged), version("a/b", 2, 2, tagged)},
		{"POST /subjects/c/versions", schema(tagged), version("c", 1, 2, tagged)},
		{"POST /subjects/c", schema(tagged), version("c", 1, 2, tagged)},
		{"GET /subjects/", "", `["a/b","c"]`},
		{"GET /subjects/a%2Fb/versions", "", `[1,2]`},
		{"GET /subjects/a%2Fb/versions/latest", "", version("a/b", 2, 2, tagged)},
		{"GET /subjects/a%2Fb/versions/1/schema", "", `"long"`},
		{"GET /schemas/ids/1", "", schema(`"long"`)},
		{"GET /schemas/ids/2/schema", "", tagged},
		{"GET /schemas/ids/2/subjects", "", `["a/b","c"]`},
		{"GET /schemas/ids/2/versions", "", `[{"subject":"a/b","version":2},{"subject":"c","version":1}]`},

		{"POST /subjects/c", schema(`"long"`), "40403"},
		{"POST /subjects/d", schema(`"long"`), "40401"},
		{"GET /subjects/c/versions/2", "", "40402"},
		{"GET /subjects/c/versions/0", "", "42202"},
		{"GET /schemas/ids/3", "", "40403"},
		{"GET /schemas/ids/x", "", "40403"},
		{"POST /subjects/c/versions", schema(`"lung"`), "42201"},
		{"POST /subjects/c/versions", `{"schema":"{}","schemaType":"JSON"}`, "42201"},
		{"POST /subjects/c%00/versions", schema(`"long"`), "42208"},
		{"POST /subjects/c/versions", `{`, "400"},
		{"POST /subjects/c/versions", strings.Repeat(" ", 9<<20), "413"},
		{"GET /exporters", "", "404"},
	}...)
}

func TestEnforcesEachCompatibilityLevel(t *testing.T) {
	const a, b, defaulted = `{"name":"a","type":"int"}`, `{"name":"é","type":"int"}`, `{"name":"é","type":"int","default":0}`
	for _, c := range []struct {
		name     string
		history  []string
		accepted string
	}{
		{"new field with a default", []string{record(a), record(a, defaulted)}, "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		{"new field without", []string{record(a), record(a, b)}, "NONE FORWARD FORWARD_TRANSITIVE"},
		{"dropped field", []string{record(a, b), record(a)}, "NONE BACKWARD BACKWARD_TRANSITIVE"},
		{"changed type", []string{schema(`"int"`), schema(`"string"`)}, "NONE"},
		{"default taken away", []string{record(a), record(a, defaulted), record(a, b)}, "NONE BACKWARD FORWARD FORWARD_TRANSITIVE FULL"},
	} {
		var accepted []string
		for level := range strings.FieldsSeq("NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE") {
			r := registry.New()
			if level != "BACKWARD" {
				send(t, r, "PUT /config/s", `{"compatibility":"`+level+`"}`)
			}
			var verdict, answer string
			for _, body := range c.history {
				verdict = send(t, r, "POST /compatibility/subjects/s/versions", body)
				answer = send(t, r, "POST /subjects/s/versions", body)
			}
			if answer != "409" {
				accepted = append(accepted, level)
			}
			if want := fmt.Sprintf(`{"is_compatible":%v}`, answer != "409"); verdict != want {
				t.Errorf("%s at %s: the test said %s, but registering gave %s", c.name, level, verdict, answer)
			}
		}
		if got := strings.Join(accepted, " "); got != c.accepted {
			t.Errorf("%s: accepted at %s, want %s", c.name, got, c.accepted)
		}
	}
}

func TestConfiguresLevels(t *testing.T) {
	play(t, registry.New(), []exchange{
		{"GET /config", "", `{"compatibilityLevel":"BACKWARD"}`},
		{"PUT /config", `{"compatibility":"full"}`, `{"compatibility":"FULL"}`},
		{"PUT /config", `{"compatibility":"NONE_TRANSITIVE"}`, "42203"},
		{"GET /config/s", "", "40408"},
		{"GET /config/s?defaultToGlobal=true", "", `{"compatibilityLevel":"FULL"}`},
		{"POST /compatibility/subjects/s/versions/latest", schema(`"int"`), `{"is_compatible":true}`},
		{"POST /subjects/s/versions", schema(`"int"`), version("s", 1, 1, `"int"`)},
		{"POST /compatibility/subjects/s/versions/1", schema(`"long"`), `{"is_compatible":false}`},
		{"PUT /config/s", `{"compatibility":"NONE"}`, `{"compatibility":"NONE"}`},
		{"POST /compatibility/subjects/s/versions/1?verbose=true", schema(`"long"`), `{"is_compatible":true,"messages":[]}`},
		{"DELETE /config/s", "", `{"compatibilityLevel":"NONE"}`},
		{"DELETE /config/s", "", "40401"},
	}...)
}

func TestDeletesSoftlyBeforeForGood(t *testing.T) {
	play(t, registry.New(), []exchange{
		{"POST /subjects/s/versions", schema(`"int"`), version("s", 1, 1, `"int"`)},
		{"DELETE /subjects/s/versions/1?permanent=true", "", "40407"},
		{"DELETE /subjects/s?permanent=true", "", "40405"},
		{"DELETE /subjects/s/versions/latest", "", "1"},
		{"DELETE /subjects/s/versions/1", "", "40406"},
		{"GET /subjects", "", `[]`},
		{"GET /schemas/ids/1", "", schema(`"int"`)},
		{"POST /subjects/s/versions", schema(`"string"`), version("s", 2, 2, `"string"`)},
		{"DELETE /subjects/s", "", "[2]"},
		{"DELETE /subjects/s", "", "40404"},
		{"DELETE /subjects/s?permanent=true", "", "[1,2]"},
		{"GET /schemas/ids/1", "", "40403"},
		{"POST /subjects/s/versions", schema(`"long"`), version("s", 1, 3, `"long"`)},
	}...)
}

func TestKeepsAReferencedVersion(t *testing.T) {
	r, user := registry.New(), `{"schema":"[\"null\",\"r\"]","references":[{"name":"r","subject":"base","version":1}]}`
	play(t, r, exchange{"POST /subjects/user/versions", user, "42201"})
	send(t, r, "POST /subjects/base/versions", record())
	send(t, r, "POST /subjects/user/versions", user)
	play(t, r, exchange{"DELETE /subjects/base", "", "42206"}, exchange{"GET /subjects", "", `["base","user"]`})
}

func open(t *testing.T, path string) *registry.Registry {
	t.Helper()
	r, err := registry.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "registry.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestContinuesFromAFileOfFormat1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	path := write(t, string(fixture))
	play(t, open(t, path), exchange{"POST /subjects/orders-key/versions", schema(`"long"`), version("orders-key", 3, 3, `"long"`)})
	play(t, open(t, path),
		exchange{"GET /subjects/orders-key/versions", "", `[2,3]`},
		exchange{"GET /config", "", `{"compatibilityLevel":"FULL"}`})
}

func TestRefusesAFileItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		``: "damaged", `{}`: "damaged", `{"format":2}`: "newer release",
		`{"format":1,"subjects":{"s":[{"version":1,"id":1}]}}`: "damaged",
	} {
		if _, err := registry.Open(write(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestForgetsAChangeThatItCouldNotStore(t *testing.T) {
	folder := t.TempDir()
	r := open(t, filepath.Join(folder, "registry.json"))
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	play(t, r, exchange{"POST /subjects/s/versions", schema(`"int"`), "50001"}, exchange{"GET /subjects", "", `[]`})
}

func TestServesConfluentsPythonClient(t *testing.T) {
	python := testrig.Python(t)
	server := httptest.NewServer(registry.New())
	defer server.Close()
	out, err := exec.CommandContext(t.Context(), python, "-W", "ignore", "-c", `
import sys
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
new = lambda: SchemaRegistryClient({"url": sys.argv[1]})
id = new().register_schema("s", Schema('"int"', "AVRO"))
print(id, new().get_schema(id).schema_str, new().get_latest_version("s").version, new().get_subjects(),
      new().test_compatibility("s", Schema('"string"', "AVRO")), new().get_compatibility(), new().delete_subject("s"))
`, server.URL).CombinedOutput()
	if want := `1 "int" 1 ['s'] False BACKWARD [1]` + "\n"; err != nil || !strings.HasSuffix(string(out), want) {
		t.Errorf("got %s, %v; want %s", out, err, want)
	}
}
