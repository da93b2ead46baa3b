package registryclient

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// URLKey is the one setting that a client cannot do without.
const URLKey = prefix + "url"

const (
	prefix       = "schema.registry."
	headerPrefix = "request.header."
)

// Keys defines a client's settings. All but the URL work with and without "schema.registry." in
// front; see Canonical.
func Keys() config.Keys {
	keys := config.Keys{
		{Name: URLKey, Type: config.List, Required: true, Doc: "Addresses of the Schema Registry. When one fails, the next is used."},
		{Name: "url.randomize", Type: config.Boolean, Default: "false", Doc: "Start with a random address instead of the first."},
		{Name: "basic.auth.credentials.source", Type: config.String, Choices: []string{fromURL, fromUserInfo, fromSASL},
			Doc: "Where the user name and password come from. If unset, whichever credentials are configured are used."},
		{Name: "basic.auth.user.info", Type: config.Password, Doc: "`user:password`, for `USER_INFO`."},
		{Name: "bearer.auth.credentials.source", Type: config.String, Check: checkBearerSource,
			Doc: "Where the token comes from: `STATIC_TOKEN`, `OAUTHBEARER` or `SASL_OAUTHBEARER_INHERIT`."},
		{Name: "bearer.auth.token", Type: config.Password, Check: checkHeaderValue, Doc: "The token, for `STATIC_TOKEN`."},
		{Name: "bearer.auth.issuer.endpoint.url", Type: config.String, Doc: "The OAuth token endpoint."},
		{Name: "bearer.auth.client.id", Type: config.String, Doc: "The OAuth client."},
		{Name: "bearer.auth.client.secret", Type: config.Password, Doc: "The OAuth client's secret."},
		{Name: "bearer.auth.scope", Type: config.String, Doc: "The OAuth scope to ask for."},
		{Name: "bearer.auth.cache.expiry.buffer.seconds", Type: config.Int, Default: "300", Check: config.AtLeast(0),
			Doc: "How many seconds before its expiry a token is renewed. It is never renewed before half of its lifetime has passed."},
		{Name: "bearer.auth.logical.cluster", Type: config.String, Check: checkHeaderValue, Doc: "Sent as the header `target-sr-cluster`."},
		{Name: "bearer.auth.identity.pool.id", Type: config.String, Check: checkHeaderValue, Doc: "Sent as the header `Confluent-Identity-Pool-Id`."},
		{Name: "sasl.jaas.config", Type: config.Password, Doc: "The credentials for `SASL_INHERIT` and `SASL_OAUTHBEARER_INHERIT`."},
		{Name: "sasl.oauthbearer.token.endpoint.url", Type: config.String, Doc: "The token endpoint for `SASL_OAUTHBEARER_INHERIT`."},
		{Name: "http.connect.timeout.ms", Type: config.Int, Default: "10000", Check: config.AtLeast(0), Doc: "Time allowed for connecting; 0 is no limit."},
		{Name: "http.read.timeout.ms", Type: config.Int, Default: "60000", Check: config.AtLeast(0), Doc: "Time allowed for an answer; 0 is no limit."},
		{Name: "max.retries", Type: config.Int, Default: "0", Check: config.AtLeast(0),
			Doc: "Retries per address before an outage is reported. The worker then goes on trying in any case."},
		{Name: "retries.wait.ms", Type: config.Int, Default: "1000", Check: config.AtLeast(0), Doc: "The pause before the first retry. It doubles."},
		{Name: "retries.max.wait.ms", Type: config.Int, Default: "20000", Check: config.AtLeast(0), Doc: "The longest pause between retries."},
		{Name: "proxy.host", Type: config.String, Doc: "An HTTP proxy."},
		{Name: "proxy.port", Type: config.Int, Check: checkPort, Doc: "The proxy's port."},
		{Name: headerPrefix + "*", Type: config.Password, Doc: "An HTTP header to send with every request."},
	}
	for _, k := range keystore.Keys() {
		if k.Name == algorithmKey {
			k.Choices = append(slices.Clip(k.Choices), "none")
		}
		k.Name = prefix + k.Name
		keys = append(keys, k)
	}
	return keys
}

// Canonical returns settings with the client's keys spelled as in Keys. Where both spellings are
// given, the one with the prefix wins.
func Canonical(settings map[string]string) map[string]string {
	keys := Keys()
	canonical := make(map[string]string, len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		short, prefixed := strings.CutPrefix(name, prefix)
		_, overridden := settings[prefix+name]
		switch {
		case prefixed && keys.Defines(short):
			canonical[short] = settings[name]
		case overridden && (keys.Defines(name) || keys.Defines(prefix+name)):
		case strings.HasPrefix(name, "ssl.") && keys.Defines(prefix+name):
			canonical[prefix+name] = settings[name]
		default:
			canonical[name] = settings[name]
		}
	}
	return canonical
}

// respell names each problem's key as the user wrote it.
func respell(problems config.Problems, settings map[string]string) config.Problems {
	for i, p := range problems {
		short := strings.TrimPrefix(p.Key, prefix)
		for _, name := range []string{short, prefix + short} {
			if _, given := settings[name]; given && p.Key != URLKey {
				problems[i].Key = name
			}
		}
	}
	return problems
}

func checkBearerSource(source string) error {
	if !slices.Contains([]string{fromToken, fromOAuth, fromSASLOAuth}, strings.ToUpper(source)) {
		return errors.New("is not supported; use STATIC_TOKEN, OAUTHBEARER or SASL_OAUTHBEARER_INHERIT")
	}
	return nil
}

func checkHeaderValue(value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7F }) {
		return errors.New("must be one line of text")
	}
	return nil
}

func checkPort(value string) error {
	// Java's default of -1 means no proxy.
	if n, err := strconv.Atoi(value); err != nil || n < -1 || n > math.MaxUint16 {
		return errors.New("must be a port number")
	}
	return nil
}

func isTLSKey(k config.Key) bool { return strings.HasPrefix(k.Name, prefix+"ssl.") }
