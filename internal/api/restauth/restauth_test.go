package restauth_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/restauth"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	extension = "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"
	module    = "org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func entry(t *testing.T, users string) string {
	return fmt.Sprintf("%s required file=%q;", module, write(t, users))
}

func read(t *testing.T, jaas string) (restauth.Users, error) {
	return restauth.ReadUsers(map[string]string{"rest.extension.classes": extension, restauth.LoginConfigKey: write(t, jaas)})
}

func TestUsersComeFromTheLiveKafkaConnectSection(t *testing.T) {
	live, old := entry(t, "ada=secret"), entry(t, "former=secret")
	for name, jaas := range map[string]string{
		"alone":                     "KafkaConnect{" + live + "};",
		"after another":             `KafkaClient { a.B required password="} KafkaConnect { //"; }; KafkaConnect { ` + live + " };",
		"after a longer name":       "Old-KafkaConnect { " + old + " }; KafkaConnect { " + live + " };",
		"after one in a comment":    "/* KafkaConnect {\n" + old + "\n}; */\nKafkaConnect { " + live + " };",
		"after one in line comment": "// KafkaConnect { " + old + " };\nKafkaConnect { " + live + " };",
		"with comments":             "KafkaConnect /* ours */ { // it's \"new }\n" + live + " };",
	} {
		if users, err := read(t, jaas); err != nil || !maps.Equal(users, restauth.Users{"ada": "secret"}) {
			t.Errorf("%s: got %v, %v", name, users, err)
		}
	}
}

func TestALoginThatCannotBeHonouredIsRefused(t *testing.T) {
	for jaas, reason := range map[string]string{
		"": "no KafkaConnect section",
		"// KafkaConnect { " + entry(t, "ada=secret") + " };":                        "no KafkaConnect section",
		`KafkaConnect { com.example.Ldap required password="secret"; };`:             "other login modules",
		"KafkaConnect { " + module + " required; };":                                 "file option",
		"KafkaConnect { " + entry(t, "ada=secret") + " com.example.Ldap required;};": "one login module",
		"KafkaConnect { " + entry(t, "# nobody") + " };":                             "at least one user",
		"KafkaConnect { " + module + ` required file="absent"; };`:                   "no such file",
	} {
		if _, err := read(t, jaas); err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", jaas, err, reason)
		}
	}
}

func TestWithoutTheExtensionThereAreNoUsers(t *testing.T) {
	if users, err := restauth.ReadUsers(map[string]string{restauth.LoginConfigKey: "absent"}); users != nil || err != nil {
		t.Errorf("got %v, %v", users, err)
	}
}

func TestOnlyAUsersOwnPasswordIsAllowed(t *testing.T) {
	users := restauth.Users{"ada": "a:b", "bob": "c"}
	for login, want := range map[[2]string]bool{{"ada", "a:b"}: true, {"bob", "c"}: true, {"ada", "c"}: false, {"ada", ""}: false, {"eve", ""}: false, {}: false} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		if r.SetBasicAuth(login[0], login[1]); users.Allow(r) != want {
			t.Errorf("%q: allowed is %t", login, !want)
		}
	}
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	if users.Allow(r) {
		t.Error("a request without credentials is allowed")
	}
	if users.Sign(r); !users.Allow(r) {
		t.Error("a signed request is not allowed")
	}
}

func TestTheJAASFileIsFoundAmongJavaOptions(t *testing.T) {
	const option = "-D" + restauth.LoginConfigKey + "="
	for options, want := range map[string]string{
		"-Xmx1g -Dother=/a": "", "-Xmx1g " + option + "/a -ea": "/a", option + "=/a": "/a", `"` + option + `/a"`: "/a",
		option + "'/a'": "/a", option + "/a " + option + "/b": "/b",
	} {
		if got := restauth.FromJavaOptions(options); got != want {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
}

func TestOnePrefixedKeyEndsTheFallbackToOtherTLSSettings(t *testing.T) {
	ca := testrig.NewCertificates(t).CA
	settings := map[string]string{"ssl.truststore.location": ca, "ssl.client.auth": "required"}
	expect := func(want tls.ClientAuthType, problem string) {
		t.Helper()
		server, _, problems := restauth.TLS(settings, "admin.", "main.")
		if err := problems.Err(); server.ClientAuth != want || (err == nil) != (problem == "") || !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%v: got %v and %v, want %v and %q", settings, server.ClientAuth, err, want, problem)
		}
	}
	expect(tls.RequireAndVerifyClientCert, "")
	settings["main.ssl.client.auth"] = "requested"
	expect(tls.VerifyClientCertIfGiven, "main.ssl.client.auth: needs a trust store")
	settings["admin.ssl.truststore.location"] = ca
	expect(tls.NoClientCert, "")
	settings["admin.ssl.client.auth"] = "REQUIRED"
	expect(tls.RequireAndVerifyClientCert, "")
	settings["admin.ssl.client.auth"] = "always"
	expect(tls.NoClientCert, "admin.ssl.client.auth")
}
