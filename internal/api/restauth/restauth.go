// Package restauth reads how a Java worker's REST API is secured: its TLS and its basic authentication.
package restauth

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/jaas"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// LoginConfigKey holds what Java takes as a system property: the path of the JAAS file.
const LoginConfigKey = "java.security.auth.login.config"

const (
	extensionPackage = "org.apache.kafka.connect.rest.basic.auth.extension."
	extension        = extensionPackage + "BasicAuthSecurityRestExtension"
	loginModule      = extensionPackage + "PropertyFileLoginModule"
)

// Keys defines the settings.
func Keys() config.Keys {
	return config.Keys{
		{Name: "rest.extension.classes", Type: config.List, Doc: "Kafka's `BasicAuthSecurityRestExtension` turns on basic authentication. With any other class, the worker refuses to start."},
		{Name: LoginConfigKey, Type: config.String, Doc: "The JAAS file whose `KafkaConnect` section names the file of users and passwords. Also taken from `-D` in `KAFKA_OPTS`."},
		{Name: "listeners.https.*", Type: config.String, Doc: "`ssl.*` settings for HTTPS, and for calls to other workers. If none is set, the top-level `ssl.*` settings are used."},
		{Name: "ssl.client.auth", Type: config.String, Default: "none", Choices: []string{"none", "requested", "required"}, Doc: "Whether HTTPS clients must present a certificate."},
	}
}

// TLS returns the configuration for serving HTTPS and for calling other workers, from the settings
// under the first of the prefixes that has any, or else from the top-level ones.
func TLS(worker map[string]string, prefixes ...string) (server, client *tls.Config, problems config.Problems) {
	settings, prefix := worker, ""
	for _, p := range slices.Backward(prefixes) {
		if own := config.Under(worker, p); len(own) > 0 {
			settings, prefix = own, p
		}
	}
	client, found := keystore.TLSConfig(settings)
	values, more := Keys().Parse(settings)
	if prefix != "" {
		more.Add("", append(keystore.Keys(), Keys()...).Unused(settings))
	}
	server = &tls.Config{Certificates: client.Certificates, ClientCAs: client.RootCAs,
		MinVersion: client.MinVersion, MaxVersion: client.MaxVersion, CipherSuites: client.CipherSuites}
	server.ClientAuth = map[string]tls.ClientAuthType{"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}[values.String("ssl.client.auth")]
	if server.ClientAuth != tls.NoClientCert && server.ClientCAs == nil {
		more.Errorf("ssl.client.auth", "needs a trust store, or any publicly issued certificate would be let in")
	}
	problems.Add(prefix, append(found, more...))
	return server, client, problems
}

// Users maps names to passwords. It is nil where there is no authentication.
type Users map[string]string

// jaasToken matches a comment, a quoted text, a word, or any other character but a blank.
var jaasToken = regexp.MustCompile(`(?s)/\*.*?(?:\*/|$)|//[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\pL\d._$-]+|\S`)

// section returns what stands between the braces of a JAAS file's section. One that is commented out
// does not count, as it may name the users of the past.
func section(text, name string) (body string, found bool) {
	start, previous := -1, ""
	for _, at := range jaasToken.FindAllStringIndex(text, -1) {
		token := text[at[0]:at[1]]
		switch {
		case strings.HasPrefix(token, "/*"), strings.HasPrefix(token, "//"):
			continue
		case token == "{" && previous == name:
			start = at[1]
		case token == "}" && start >= 0:
			return text[start:at[0]], true
		}
		previous = token
	}
	return "", false
}

// ReadUsers returns the users that a worker's settings call for.
func ReadUsers(worker map[string]string) (Users, error) {
	values, _ := Keys().Parse(worker) // The worker reports these problems.
	classes := values.List("rest.extension.classes")
	if len(classes) == 0 {
		return nil, nil
	}
	for _, class := range classes {
		if !config.NamesClass(class, extension, "") {
			return nil, fmt.Errorf("rest.extension.classes: %s is not supported, and ignoring it could leave the API open; only %s is", class, extension)
		}
	}
	if !values.Has(LoginConfigKey) {
		return nil, fmt.Errorf("rest.extension.classes: basic authentication needs a JAAS file; set %s, or pass it with -D in KAFKA_OPTS", LoginConfigKey)
	}
	users, err := readJAAS(values.String(LoginConfigKey))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LoginConfigKey, err)
	}
	return users, nil
}

func readJAAS(path string) (Users, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	body, found := section(string(text), "KafkaConnect")
	if !found {
		return nil, fmt.Errorf("%s has no KafkaConnect section", path)
	}
	module, err := jaas.Parse(body)
	if err != nil {
		return nil, fmt.Errorf("the KafkaConnect section of %s: %w", path, err)
	}
	if module.Class != loginModule || module.Options["file"] == "" {
		return nil, fmt.Errorf("the KafkaConnect section of %s must be %s with a file option; other login modules are not supported", path, loginModule)
	}
	if text, err = os.ReadFile(module.Options["file"]); err != nil {
		return nil, err
	}
	users, err := config.ParseProperties(text)
	if err != nil || len(users) == 0 {
		// Java lets everyone in if the file is empty.
		return nil, errors.New(module.Options["file"] + " must list at least one user, as name=password")
	}
	return users, nil
}

// Allow reports whether a request carries the credentials of a user.
func (u Users) Allow(r *http.Request) bool {
	name, password, given := r.BasicAuth()
	want, known := u[name]
	// Hashes have one length, so the comparison takes the same time whatever the password.
	a, b := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && given && known
}

// Sign gives a request the credentials of one of the users, if there are any.
func (u Users) Sign(r *http.Request) {
	if names := slices.Sorted(maps.Keys(u)); len(names) > 0 {
		r.SetBasicAuth(names[0], u[names[0]])
	}
}

// FromJavaOptions returns the JAAS file that a JVM's options name, or "".
func FromJavaOptions(options string) (path string) {
	for option := range strings.FieldsSeq(options) {
		if value, ok := strings.CutPrefix(strings.Trim(option, `"'`), "-D"+LoginConfigKey+"="); ok {
			path = strings.Trim(value, `="'`)
		}
	}
	return path
}
