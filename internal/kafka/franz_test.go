package kafka

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestOAuthLoginsKeepATokenOnlyIfItsLifeIsKnown(t *testing.T) {
	const secret = "s3cret +/:@%"
	for life, want := range map[string]string{`,"expires_in":3600`: "1", "": "2"} {
		var issued atomic.Int64
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			id, password, _ := r.BasicAuth()
			if r.ParseForm() != nil || id != "a p" || password != secret || r.PostForm.Encode() != "grant_type=client_credentials&scope=a+b" {
				http.Error(w, password, http.StatusUnauthorized)
				return
			}
			fmt.Fprintf(w, `{"access_token":"%d"%s}`, issued.Add(1), life)
		}))
		defer endpoint.Close()
		given := settings{"sasl.oauthbearer.token.endpoint.url": endpoint.URL, "sasl.oauthbearer.client.id": "a p",
			"sasl.oauthbearer.client.secret": secret, "sasl.oauthbearer.scope": "a+b", "sasl.oauthbearer.extensions": `x=1\,2,y=\\`}
		login := given.logins()
		_, err := login(t.Context())
		must(t, err)
		second, err := login(t.Context())
		if err != nil || second.Token != want || !maps.Equal(second.Extensions, map[string]string{"x": "1,2", "y": `\`}) {
			t.Errorf("with %q, the second login is %+v: %v", life, second, err)
		}

		given["sasl.oauthbearer.client.secret"] += "-wrong"
		_, refused := given.logins()(t.Context())
		endpoint.Close()
		_, unreachable := given.logins()(t.Context())
		if text := fmt.Sprint(refused, unreachable); unreachable == nil || !strings.Contains(text, "HTTP 401") || strings.Contains(text, "s3cret") {
			t.Errorf("got %s", text)
		}
	}
}
