package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	basicAuth   = "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"
	loginConfig = "java.security.auth.login.config"
	password    = "open:sesame-42"
)

func writeJAAS(t *testing.T) string {
	return harness.WriteFile(t, "jaas.conf", fmt.Sprintf(`KafkaConnect {
  org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule required
  file=%q;
};`, harness.WriteFile(t, "users.properties", "ada: "+password+"\n")))
}

func loggedIn(api harness.API, user, password string) harness.API {
	return withHeader(api, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

// trusting returns a client's configuration that trusts the CA, and presents a certificate if given its files.
func trusting(t *testing.T, c *testrig.Certificates, identity ...string) *tls.Config {
	secure := &tls.Config{RootCAs: x509.NewCertPool()}
	secure.RootCAs.AppendCertsFromPEM([]byte(readFile(t, c.CA)))
	if len(identity) > 0 {
		pair, err := tls.LoadX509KeyPair(identity[0], identity[1])
		check(t, err)
		// Unlike a list of certificates, this presents one whichever issuers the server names.
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return secure
}

func newHTTPSWorker(t *testing.T, settings harness.Settings, client *tls.Config) *harness.Worker {
	w := harness.NewWorker(t, settings)
	w.API = withTLS(strings.Replace(w.URL, "http:", "https:", 1), client)
	w.Settings["listeners"] = w.URL
	return w
}

func pemStores(t *testing.T, c *testrig.Certificates, prefix string) []string {
	return []string{prefix + "ssl.keystore.type", "PEM", prefix + "ssl.truststore.type", "PEM", prefix + "ssl.truststore.location", c.CA,
		prefix + "ssl.keystore.location", harness.WriteFile(t, "keystore.pem", readFile(t, c.ServerKey)+readFile(t, c.ServerCert))}
}

func TestASecuredClusterServesOnlyItsUsers(t *testing.T) {
	t.Parallel()
	certificates, jaas := testrig.NewCertificates(t), writeJAAS(t)
	server := *certificates
	server.ClientCert, server.ClientKey = server.ServerCert, server.ServerKey
	client := trusting(t, certificates, certificates.ClientCert, certificates.ClientKey)
	settings := newCluster(t).With("rest.extension.classes", basicAuth, "listeners.https.ssl.client.auth", "required")
	jks := newHTTPSWorker(t, settings.With(loginConfig, jaas,
		"listeners.https.ssl.keystore.location", server.KeyStore(t, "JKS"), "listeners.https.ssl.keystore.password", testrig.StorePassword,
		"listeners.https.ssl.truststore.location", server.TrustStore(t, "JKS"), "listeners.https.ssl.truststore.password", testrig.StorePassword), client)
	pem := newHTTPSWorker(t, settings.With(pemStores(t, certificates, "listeners.https.")...), client)
	pem.Env = []string{"KAFKA_OPTS=-Xmx1g -D" + loginConfig + "=" + jaas}
	jks.API, pem.API = loggedIn(jks.API, "ada", password), loggedIn(pem.API, "ada", password)
	leader, follower := startPair(t, jks, pem)

	db, connector := newTable(t)
	db.Exec(t, "CREATE TABLE u (id INTEGER NOT NULL PRIMARY KEY); INSERT INTO u VALUES (1)")
	created := follower.Call(t, 201, "PUT", "/connectors/c/config", connector.With("table.whitelist", "t,u", "tasks.max", "2"))
	if got := created.Header.Get("Location"); got != follower.URL+"/connectors/c" {
		t.Errorf("Location is %s, want it on %s", got, follower.URL)
	}
	for _, w := range []*harness.Worker{leader, follower} {
		testrig.Eventually(t, "the progress of a table on each worker", func() bool {
			p := w.Progress(t, "c")
			return len(p.Errors) == 0 && len(p.Tables) == 2 && p.Tables[0].Worker != p.Tables[1].Worker && p.Tables[0].Cursor != "" && p.Tables[1].Cursor != ""
		})
	}
	// One of the tasks is the follower's, so the leader calls it too.
	leader.Call(t, 204, "POST", "/connectors/c/tasks/0/restart", nil)
	leader.Call(t, 204, "POST", "/connectors/c/tasks/1/restart", nil)

	requests := map[string]bool{"GET /metrics": true, "GET /connectors/c/progress": true, "DELETE /connectors/c": true, "OPTIONS /connectors": true,
		// Java leaves these two open, and checks a signature instead.
		"POST /connectors/c/tasks": true, "PUT /connectors/c/fence": true}
	for _, s := range script(connector) {
		requests[s.request] = true
	}
	for _, w := range []*harness.Worker{jks, pem} {
		anonymous := withTLS(w.URL, client)
		for request := range requests {
			method, path, _ := strings.Cut(request, " ")
			if answer := anonymous.Call(t, 401, method, path, nil); !strings.HasPrefix(answer.Header.Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("%s does not say how to log in: %v", request, answer.Header)
			}
		}
		loggedIn(anonymous, "ada", "wrong").Call(t, 401, "GET", "/connectors", nil)
		loggedIn(anonymous, "bob", "").Call(t, 401, "GET", "/connectors", nil)
		withHeader(anonymous, "Tidemark-Forwarded", "true").Call(t, 401, "DELETE", "/connectors/c", nil)
		w.Call(t, 200, "GET", "/metrics", nil)
		w.Call(t, 200, "GET", "/connectors/c", nil)

		if answer, err := loggedIn(withTLS(w.URL, trusting(t, certificates)), "ada", password).Try("GET", "/", nil); err == nil {
			t.Errorf("a client without a certificate got %d", answer.Code)
		}
		plain := loggedIn(harness.API{URL: strings.Replace(w.URL, "https:", "http:", 1)}, "ada", password)
		if answer, err := plain.Try("GET", "/", nil); err == nil && answer.Code != 400 {
			t.Errorf("plain HTTP got %d", answer.Code)
		}
		if log := w.Log(); strings.Contains(log, password) || strings.Contains(log, testrig.StorePassword) {
			t.Error("the log holds a password")
		}
	}
}

func TestARequestedCertificateIsOptionalButChecked(t *testing.T) {
	t.Parallel()
	ours, foreign := testrig.NewCertificates(t), testrig.NewCertificates(t)
	settings := standalone(t).With(pemStores(t, ours, "")...).With("ssl.client.auth", "requested")
	w := newHTTPSWorker(t, settings, trusting(t, ours))
	w.Start(t)
	withTLS(w.URL, trusting(t, ours, ours.ClientCert, ours.ClientKey)).Call(t, 200, "GET", "/", nil)
	if answer, err := withTLS(w.URL, trusting(t, ours, foreign.ClientCert, foreign.ClientKey)).Try("GET", "/", nil); err == nil {
		t.Errorf("a certificate from another CA got %d", answer.Code)
	}
}

func TestSecurityThatCannotBeHonouredStopsTheStart(t *testing.T) {
	t.Parallel()
	for reason, more := range map[string][]string{
		"com.example.Guard is not supported": {"rest.extension.classes", basicAuth + ",com.example.Guard", loginConfig, writeJAAS(t)},
		"needs a JAAS file":                  {"rest.extension.classes", basicAuth},
		"needs a trust store":                {"listeners.https.ssl.client.auth", "required"},
		"needs a certificate":                {"admin.listeners", "https://127.0.0.1:0"},
		"response.http.headers.config":       {"response.http.headers.config", "X-Frame-Options:DENY"},
	} {
		expectRefusal(t, standalone(t).With(more...), reason)
	}
}

func TestListeningBeyondLoopbackWithoutAuthenticationWarns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		host  string
		more  []string
		warns bool
	}{
		{"0.0.0.0", nil, true},
		{"0.0.0.0", []string{"rest.extension.classes", basicAuth, loginConfig, writeJAAS(t)}, false},
		{"127.0.0.1", nil, false},
	} {
		w := harness.NewWorker(t, standalone(t).With(c.more...).With("rest.advertised.host.name", "127.0.0.1"))
		w.Settings["listeners"], w.API = strings.Replace(w.URL, "127.0.0.1", c.host, 1), loggedIn(w.API, "ada", password)
		w.Start(t)
		w.Stop(t)
		if warned := strings.Contains(w.Log(), "beyond loopback without authentication"); warned != c.warns {
			t.Errorf("on %s with %v: warned is %t", c.host, c.more, warned)
		}
	}
}

func TestAdminListenersAloneServeTheLoggers(t *testing.T) {
	t.Parallel()
	certificates := testrig.NewCertificates(t)
	anonymous := withTLS(fmt.Sprintf("https://127.0.0.1:%d", testrig.FreePort(t)), trusting(t, certificates))
	w := harness.NewWorker(t, standalone(t).With(pemStores(t, certificates, "admin.listeners.https.")...).
		With("admin.listeners", anonymous.URL, "rest.extension.classes", basicAuth, loginConfig, writeJAAS(t)))
	w.API = loggedIn(w.API, "ada", password)
	w.Start(t)
	admin := loggedIn(anonymous, "ada", password)
	admin.Call(t, 200, "GET", "/admin/loggers", nil)
	admin.Call(t, 404, "GET", "/connectors", nil)
	anonymous.Call(t, 401, "GET", "/admin/loggers", nil)
	w.Call(t, 404, "GET", "/admin/loggers", nil)
	w.Call(t, 404, "GET", "/%61dmin/loggers", nil)

	w.Stop(t)
	w.Settings["admin.listeners"] = ""
	w.Start(t)
	w.Call(t, 404, "GET", "/admin/loggers", nil)
	if answer, err := admin.Try("GET", "/admin/loggers", nil); err == nil {
		t.Errorf("the former admin listener answered %d", answer.Code)
	}
}

func TestOnlyAllowedOriginsGetCORSHeadersAndAllGetTheConfiguredOnes(t *testing.T) {
	t.Parallel()
	const origin = "https://console.example"
	w := harness.NewWorker(t, standalone(t).With("access.control.allow.origin", origin, "access.control.allow.methods", "GET,PUT",
		"response.http.headers.config", `add X-Frame-Options:ALLOW, set X-Frame-Options: DENY, "add Cache-Control: no-cache, no-store"`,
		"rest.extension.classes", basicAuth, loginConfig, writeJAAS(t)))
	anonymous := w.API
	w.API = loggedIn(anonymous, "ada", password)
	w.Start(t)
	preflight := withHeader(anonymous, "Access-Control-Request-Method", "PUT")
	for name, c := range map[string]struct {
		answer          harness.Answer
		origin, methods string
	}{
		"no origin":           {w.Call(t, 200, "GET", "/metrics", nil), "", ""},
		"allowed":             {withHeader(w.API, "Origin", origin).Call(t, 200, "GET", "/connectors", nil), origin, ""},
		"allowed, no login":   {withHeader(anonymous, "Origin", origin).Call(t, 401, "GET", "/connectors", nil), origin, ""},
		"allowed, asks first": {withHeader(preflight, "Origin", origin).Call(t, 200, "OPTIONS", "/connectors", nil), origin, "GET,PUT"},
		"other":               {withHeader(w.API, "Origin", origin+".org").Call(t, 404, "GET", "/nothing", nil), "", ""},
		"other, asks first":   {withHeader(preflight, "Origin", origin+".org").Call(t, 401, "OPTIONS", "/connectors", nil), "", ""},
	} {
		h := c.answer.Header
		if h.Get("Access-Control-Allow-Origin") != c.origin || h.Get("Access-Control-Allow-Methods") != c.methods || h.Get("Vary") != "Origin" ||
			fmt.Sprint(h["X-Frame-Options"], h["Cache-Control"]) != "[DENY] [no-cache, no-store]" {
			t.Errorf("%s: the headers are %v", name, h)
		}
	}
}
