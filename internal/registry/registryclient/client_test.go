package registryclient_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

type settings = map[string]string

// Every secret in these tests has this in it.
const secret = "s3cret"

func serve(t *testing.T, h http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// guarded serves a registry to the requests that it allows, and echoes the others' credentials.
func guarded(t *testing.T, allow func(*http.Request) bool) string {
	t.Helper()
	r := registry.New()
	return serve(t, func(w http.ResponseWriter, req *http.Request) {
		if !allow(req) {
			_, password, _ := req.BasicAuth()
			http.Error(w, fmt.Sprintf(`{"error_code":401,"message":"%s %s"}`, password, req.Header.Get("Authorization")), http.StatusUnauthorized)
			return
		}
		r.ServeHTTP(w, req)
	})
}

func client(t *testing.T, url string, more settings) *registryclient.Client {
	t.Helper()
	all := settings{"schema.registry.url": url}
	maps.Copy(all, more)
	c, problems := registryclient.New(all)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return c
}

func register(t *testing.T, c *registryclient.Client) error {
	t.Helper()
	s, err := c.Register(t.Context(), "a/b c", `"int"`, true)
	if err == nil && s.ID != 1 {
		t.Errorf("registered %+v", s)
	}
	return err
}

// check takes "" for success, and otherwise a phrase of a permanent error.
func check(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || connector.IsRetriable(err) || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), secret) {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func TestBasicAuthentication(t *testing.T) {
	url := guarded(t, func(req *http.Request) bool {
		user, password, _ := req.BasicAuth()
		return user == "ann" && password == secret+":@/"
	})
	for password, want := range map[string]string{secret + ":@/": "", secret + "-wrong": "HTTP 401"} {
		inURL := strings.Replace(url, "//", "//ann:"+strings.NewReplacer("@", "%40", "/", "%2F").Replace(password)+"@", 1)
		for _, given := range []settings{
			{"schema.registry.url": inURL, "basic.auth.credentials.source": "URL"},
			{"schema.registry.url": inURL},
			{"basic.auth.credentials.source": "USER_INFO", "basic.auth.user.info": "ann:" + password},
			{"schema.registry.basic.auth.user.info": "ann:" + password},
			{"basic.auth.credentials.source": "SASL_INHERIT",
				"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="` + password + `";`},
		} {
			check(t, register(t, client(t, url, given)), want)
		}
	}
	check(t, register(t, client(t, url, nil)), "basic.auth")
}

func TestStaticTokenAndHeaders(t *testing.T) {
	url := guarded(t, func(req *http.Request) bool {
		h := req.Header.Get
		return h("Authorization") == "Bearer "+secret && h("target-sr-cluster")+h("Confluent-Identity-Pool-Id")+h("X-Team") == "abc"
	})
	for token, want := range map[string]string{secret: "", secret + "-wrong": "HTTP 401"} {
		check(t, register(t, client(t, url, settings{
			"bearer.auth.credentials.source": "static_token", "bearer.auth.token": token,
			"bearer.auth.logical.cluster": "a", "bearer.auth.identity.pool.id": "b", "schema.registry.request.header.X-Team": "c",
		})), want)
	}
}

func TestOAuthKeepsATokenUntilItExpiresOrIsRevoked(t *testing.T) {
	var issued, revoked, lifetime atomic.Int64
	issuer := serve(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, password, _ := req.BasicAuth(); id != "app" || password != secret || req.FormValue("scope") != "registry" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"%s%s"}`, password, req.FormValue("client_secret"))
			return
		}
		fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":%d}`, secret, issued.Add(1), lifetime.Load())
	})
	url := guarded(t, func(req *http.Request) bool {
		return req.Header.Get("Authorization") == fmt.Sprintf("Bearer %s-%d", secret, issued.Load()) && issued.Load() != revoked.Load()
	})
	direct := settings{"bearer.auth.credentials.source": "OAUTHBEARER", "bearer.auth.issuer.endpoint.url": issuer,
		"bearer.auth.client.id": "app", "bearer.auth.client.secret": secret, "bearer.auth.scope": "registry"}
	inherited := settings{"bearer.auth.credentials.source": "SASL_OAUTHBEARER_INHERIT", "sasl.oauthbearer.token.endpoint.url": issuer,
		"sasl.jaas.config": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId="app" clientSecret="` + secret + `" scope="registry";`}
	for _, given := range []settings{direct, inherited} {
		c, before := client(t, url, given), issued.Load()
		expect := func(tokens int64) {
			t.Helper()
			if check(t, register(t, c), ""); issued.Load()-before != tokens {
				t.Errorf("%d tokens were issued, want %d", issued.Load()-before, tokens)
			}
		}
		lifetime.Store(3600)
		expect(1)
		expect(1)
		revoked.Store(issued.Load())
		lifetime.Store(-1)
		expect(2)
		expect(3)
	}
	direct["bearer.auth.client.secret"] = secret + "-wrong"
	denied := register(t, client(t, url, direct))
	check(t, denied, "token endpoint")
	if !errors.Is(denied, registryclient.ErrDenied) {
		t.Errorf("a refused secret gives %v", denied)
	}
}

func serveTLS(t *testing.T, config *tls.Config) string {
	t.Helper()
	server := httptest.NewUnstartedServer(registry.New())
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestVerifiesTheRegistrysCertificate(t *testing.T) {
	certs := testrig.NewCertificates(t)
	misnamed, err := tls.LoadX509KeyPair(certs.MisnamedCert, certs.MisnamedKey)
	if err != nil {
		t.Fatal(err)
	}
	good, other := serveTLS(t, certs.ServerTLS(t)), serveTLS(t, &tls.Config{Certificates: []tls.Certificate{misnamed}})
	const store, algorithm = "schema.registry.ssl.truststore.location", "schema.registry.ssl.endpoint.identification.algorithm"
	for _, c := range []struct {
		url      string
		settings settings
		want     string
	}{
		{good, settings{store: certs.CA}, ""},
		{good, settings{"ssl.truststore.location": certs.CA}, ""},
		{good, nil, store},
		{good, settings{store: certs.OtherCA}, store},
		{other, settings{store: certs.CA}, algorithm},
		{other, settings{store: certs.CA, algorithm: ""}, ""},
		{other, settings{store: certs.CA, algorithm: "none"}, ""},
		{other, settings{store: certs.OtherCA, algorithm: "none"}, store},
		{strings.Replace(serve(t, http.NotFound), "http", "https", 1), nil, "does not speak TLS"},
	} {
		check(t, register(t, client(t, c.url, c.settings)), c.want)
	}
}

func TestPresentsAClientCertificateFromAJavaStore(t *testing.T) {
	certs := testrig.NewCertificates(t)
	config := certs.ServerTLS(t)
	config.ClientAuth, config.MaxVersion = tls.RequireAndVerifyClientCert, tls.VersionTLS12
	url := serveTLS(t, config)
	given := settings{"schema.registry.ssl.truststore.location": certs.TrustStore(t, "JKS"), "schema.registry.ssl.truststore.password": testrig.StorePassword}
	check(t, register(t, client(t, url, given)), "client certificate")
	given["schema.registry.ssl.keystore.location"], given["schema.registry.ssl.keystore.password"] = certs.KeyStore(t, "PKCS12"), testrig.StorePassword
	check(t, register(t, client(t, url, given)), "")
}

func TestTellsOutagesFromRefusalsByStatus(t *testing.T) {
	for status, outage := range map[int]bool{200: false, 302: false, 403: false, 404: false, 408: true, 429: true, 500: true, 502: true, 504: true} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>"+secret, status) })
		want := fmt.Sprintf("HTTP %d", status)
		if status == http.StatusOK {
			want = "does not answer like a Schema Registry"
		}
		err := register(t, client(t, url, nil))
		if text := fmt.Sprint(err); connector.IsRetriable(err) != outage || registryclient.IsMissing(err) || !strings.Contains(text, want) || strings.Contains(text, secret) {
			t.Errorf("status %d: got %v", status, err)
		}
	}
}

func TestRetriesThenFailsOverAndStays(t *testing.T) {
	var attempts atomic.Int64
	failing := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	})
	closed := fmt.Sprintf("http://ann:%s@127.0.0.1:%d", secret, testrig.FreePort(t))
	working := serve(t, http.StripPrefix("/sr", registry.New()).ServeHTTP) + "/sr/"
	c := client(t, closed+", "+failing+", "+working, settings{"max.retries": "2", "retries.wait.ms": "1"})
	for range 2 {
		if check(t, register(t, c), ""); attempts.Load() != 3 {
			t.Errorf("the failing server got %d requests, want 3", attempts.Load())
		}
	}
	err := register(t, client(t, closed+","+failing, nil))
	if text := fmt.Sprint(err); !connector.IsRetriable(err) || !strings.Contains(text, "refused") || !strings.Contains(text, "502") || strings.Contains(text, secret) {
		t.Errorf("got %v, want both outages", err)
	}
}

func TestASilentRegistryEndsWithTheContextOrTheTimeout(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
	})
	if _, err := client(t, url, settings{"max.retries": "9"}).Latest(ctx, "s", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	if _, err := client(t, url, settings{"http.read.timeout.ms": "5"}).Latest(t.Context(), "s", nil); !connector.IsRetriable(err) {
		t.Errorf("got %v, want an outage", err)
	}
}

func TestGoesThroughAProxy(t *testing.T) {
	behind := serve(t, http.NotFound)
	proxy := guarded(t, func(req *http.Request) bool { return strings.HasPrefix(req.RequestURI, behind) })
	check(t, register(t, client(t, behind, settings{"proxy.host": "127.0.0.1", "proxy.port": proxy[strings.LastIndexByte(proxy, ':')+1:]})), "")
}

func TestNamesABadSettingWithoutItsSecret(t *testing.T) {
	const url = "schema.registry.url"
	for _, c := range []struct {
		key      string
		settings settings
	}{
		{url, settings{url: "127.0.0.1:8081"}},
		{url, settings{url: " , "}},
		{url, settings{url: "http://ann:1/" + secret + "@127.0.0.1"}},
		{url, settings{url: "http://ann:" + secret + "%@127.0.0.1"}},
		{"basic.auth.user.info", settings{"basic.auth.user.info": secret}},
		{"basic.auth.user.info", settings{"basic.auth.credentials.source": "USER_INFO"}},
		{"sasl.jaas.config", settings{"basic.auth.credentials.source": "SASL_INHERIT", "sasl.jaas.config": `m required password="` + secret}},
		{"bearer.auth.credentials.source", settings{"basic.auth.credentials.source": "URL", "bearer.auth.credentials.source": "STATIC_TOKEN"}},
		{"bearer.auth.token", settings{"bearer.auth.token": secret + "\nx"}},
		{"bearer.auth.issuer.endpoint.url", settings{"bearer.auth.client.secret": secret}},
		{"request.header.X Key", settings{"request.header.X Key": secret}},
		{"proxy.port", settings{"proxy.host": "127.0.0.1"}},
		{"schema.registry.ssl.truststore.location", settings{"schema.registry.ssl.truststore.location": t.TempDir()}},
	} {
		all := settings{url: "http://127.0.0.1:1"}
		maps.Copy(all, c.settings)
		client, problems := registryclient.New(all)
		if client != nil || problems[0].Key != c.key || strings.Contains(fmt.Sprint(problems), secret) {
			t.Errorf("%v: got %v, want a problem with %s", c.settings, problems, c.key)
		}
	}
}

func TestTakesACommonNameAndGoesOnAfterATLSFault(t *testing.T) {
	certs := testrig.NewCertificates(t)
	byAddress := serveTLS(t, certs.Old().ServerTLS(t))
	byName := strings.Replace(byAddress, "127.0.0.1", "localhost", 1)
	trust := settings{"schema.registry.ssl.truststore.location": certs.Intermediate}
	check(t, register(t, client(t, byName, trust)), "")
	check(t, register(t, client(t, byAddress, trust)), "use a name that the certificate has")
	check(t, register(t, client(t, byAddress+","+byName, trust)), "")
}

func TestFollowsARedirectAndKeepsCredentialsToTheirHost(t *testing.T) {
	login := settings{"basic.auth.user.info": "ann:" + secret}
	redirect := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to+r.RequestURI, http.StatusFound) }
	}
	hasLogin := func(r *http.Request) bool { return r.Header.Get("Authorization") != "" }
	check(t, register(t, client(t, serve(t, redirect(guarded(t, hasLogin))), login)), "")
	stranger := strings.Replace(guarded(t, func(r *http.Request) bool { return !hasLogin(r) }), "127.0.0.1", "localhost", 1)
	check(t, register(t, client(t, serve(t, redirect(stranger)), login)), "")
	check(t, register(t, client(t, serve(t, redirect("")), nil)), "HTTP 302")

	certs := testrig.NewCertificates(t)
	secure := httptest.NewUnstartedServer(redirect(stranger))
	secure.TLS = certs.ServerTLS(t)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	check(t, register(t, client(t, secure.URL, settings{"schema.registry.ssl.truststore.location": certs.CA})), "HTTP 302")
}
