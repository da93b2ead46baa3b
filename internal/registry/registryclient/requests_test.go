package registryclient_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

// scripted returns a client of a registry that gives these answers in turn, where "" is HTTP 404, and
// a function that compares the requests made.
func scripted(t *testing.T, answers ...string) (*registryclient.Client, func(...string)) {
	requests := make(chan string, len(answers))
	url := serve(t, func(w http.ResponseWriter, req *http.Request) {
		h := req.Header.Get
		if h("Content-Type") != "application/vnd.schemaregistry.v1+json" || h("Confluent-Accept-Unknown-Properties") != "true" {
			t.Errorf("the headers are %v", req.Header)
		}
		answer := answers[len(requests)]
		body, _ := io.ReadAll(req.Body)
		requests <- strings.TrimSpace(fmt.Sprintf("%s %s %s", req.Method, req.RequestURI, body))
		if answer == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	})
	return client(t, url+"/sr/", nil), func(want ...string) {
		t.Helper()
		var got []string
		for len(requests) > 0 {
			got = append(got, <-requests)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEachCallHasItsPathWithNamesEscaped(t *testing.T) {
	const subject, found = "a/b c+&", `{"id":4,"version":3,"schema":"x","schemaType":"AVRO"}`
	c, wantRequests := scripted(t, found, found, found, found, `{"schema":"x"}`, `{"schema":"x"}`)
	is := func(id, version int) func(registryclient.Schema, error) {
		return func(got registryclient.Schema, err error) {
			t.Helper()
			if want := (registryclient.Schema{ID: id, Version: version, Text: "x"}); err != nil || !cmp.Equal(got, want) {
				t.Errorf("got %+v, %v", got, err)
			}
		}
	}
	is(4, 3)(c.Register(t.Context(), subject, `"int"`, true))
	is(4, 3)(c.LookUp(t.Context(), subject, `"int"`, false))
	is(4, 3)(c.Latest(t.Context(), subject, nil))
	is(4, 3)(c.Latest(t.Context(), subject, settings{"k &": "v=/"}))
	is(7, 0)(c.ByID(t.Context(), subject, 7))
	is(7, 0)(c.ByID(t.Context(), "", 7))
	wantRequests(
		`POST /sr/subjects/a%2Fb%20c+&/versions?normalize=true {"schema":"\"int\""}`,
		`POST /sr/subjects/a%2Fb%20c+&?normalize=false {"schema":"\"int\""}`,
		`GET /sr/subjects/a%2Fb%20c+&/versions/latest`,
		`GET /sr/subjects/a%2Fb%20c+&/metadata?deleted=false&key=k+%26&value=v%3D%2F`,
		`GET /sr/schemas/ids/7?subject=a%2Fb+c%2B%26`,
		`GET /sr/schemas/ids/7`)
}

func TestASchemaComesWithItsReferencesAndTheRulesForWriters(t *testing.T) {
	const outer, inner = `{"name":"o","subject":"o/","version":2}`, `{"name":"i","subject":"i","version":1}`
	c, wantRequests := scripted(t,
		`{"id":1,"schema":"x","schemaType":"JSON","references":[`+outer+`,`+inner+`],"ruleSet":{
			"domainRules":[{"name":"a","mode":"WRITE"},{"name":"b","mode":"READ"},{"name":"c","disabled":true}],
			"encodingRules":[{"name":"d"}],"migrationRules":[{"name":"e"}]}}`,
		`{"schema":"outer","references":[`+inner+`]}`,
		`{"schema":"inner"}`)
	got, err := c.Latest(t.Context(), "s", nil)
	want := registryclient.Schema{ID: 1, Format: "JSON", Text: "x", References: []string{"inner", "outer"}, Rules: []string{"a", "d"}}
	if err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	wantRequests("GET /sr/subjects/s/versions/latest", "GET /sr/subjects/o%2F/versions/2?deleted=true", "GET /sr/subjects/i/versions/1?deleted=true")
}

func TestAnOldRegistryJudgesByTheLatestVersionAndHasNoAssociations(t *testing.T) {
	c, wantRequests := scripted(t, "", `{"id":1,"version":3}`, `{"is_compatible":true}`, "", `[{"subject":"s"}]`)
	if ok, err := c.Compatible(t.Context(), "s", "x"); !ok || err != nil {
		t.Errorf("got %v, %v", ok, err)
	}
	for _, want := range []string{"[] <nil>", "[s] <nil>"} {
		if got := fmt.Sprint(c.Associated(t.Context(), "-", "t", "key")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const associations = "GET /sr/associations/resources/-/t?resourceType=topic&associationType=key"
	wantRequests(`POST /sr/compatibility/subjects/s/versions {"schema":"x"}`, "GET /sr/subjects/s/versions/latest",
		`POST /sr/compatibility/subjects/s/versions/3 {"schema":"x"}`, associations, associations)
}

func TestAnAnswerWithoutASchemaIsAStrangers(t *testing.T) {
	for _, answer := range []string{"{}", "[]", " "} {
		c, _ := scripted(t, answer)
		if _, err := c.Latest(t.Context(), "s", nil); !errors.Is(err, registryclient.ErrStranger) {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}
