package clientprops

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/jaas"
)

const (
	jaasKey         = "sasl.jaas.config"
	endpointKey     = "sasl.oauthbearer.token.endpoint.url"
	securityPackage = "org.apache.kafka.common.security."
	mechanisms      = "use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER, or mutual TLS"
)

func saslKeys() config.Keys {
	const standardOnly = "Only Kafka's own class for OAuth is accepted."
	return config.Keys{
		{Name: "sasl.mechanism", Type: config.String, Doc: "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`. Kerberos and AWS IAM are refused."},
		{Name: jaasKey, Type: config.Password, Doc: "The login module and its credentials, as in Java."},
		{Name: "sasl.login.callback.handler.class", Type: config.Class, Doc: standardOnly},
		{Name: "sasl.client.callback.handler.class", Type: config.Class, Doc: standardOnly},
		{Name: "sasl.login.class", Type: config.Class, Doc: standardOnly},
		{Name: endpointKey, Type: config.String, Doc: "The HTTP or HTTPS URL that gives OAuth tokens for client credentials."},
		{Name: "sasl.oauthbearer.client.credentials.client.id", Type: config.String, Doc: "The OAuth client, in place of the module's `clientId`."},
		{Name: "sasl.oauthbearer.client.credentials.client.secret", Type: config.Password, Doc: "The OAuth secret, in place of the module's `clientSecret`."},
		{Name: "sasl.oauthbearer.scope", Type: config.String, Doc: "The scope to ask for, in place of the module's `scope`."},
		{Name: "sasl.oauthbearer.sub.claim.name", Type: config.String, Doc: "The token's claim that names the principal, if not `sub`."},
		{Name: "sasl.oauthbearer.header.urlencode", Type: config.Boolean, Default: "false", Doc: "Whether the client and its secret are URL-encoded for the token endpoint."},
		{Name: "sasl.oauthbearer.jwt.retriever.class", Type: config.Class, Doc: "Only the retriever for client credentials is accepted."},
		{Name: "sasl.oauthbearer.jwt.validator.class", Type: config.Class, Doc: standardOnly},
		{Name: "sasl.oauthbearer.assertion.*", Type: config.String, Doc: "Refused: the JWT bearer grant is not supported."},
	}
}

func (t *translation) sasl() {
	mechanism := strings.ToUpper(t.String("sasl.mechanism"))
	var class string
	switch mechanism {
	case "PLAIN":
		class = "plain.PlainLoginModule"
	case "SCRAM-SHA-256", "SCRAM-SHA-512":
		class = "scram.ScramLoginModule"
	case "OAUTHBEARER":
		class = "oauthbearer.OAuthBearerLoginModule"
	case "":
		t.problems.Errorf("sasl.mechanism", "is required, since Java's default, GSSAPI (Kerberos), is not supported; %s", mechanisms)
	case "GSSAPI":
		t.problems.Errorf("sasl.mechanism", "GSSAPI (Kerberos) is not supported; %s", mechanisms)
	case "AWS_MSK_IAM":
		t.problems.Errorf("sasl.mechanism", "AWS_MSK_IAM (AWS IAM) is not supported; %s", mechanisms)
	default:
		t.problems.Errorf("sasl.mechanism", "%q is not supported; %s", t.String("sasl.mechanism"), mechanisms)
	}
	if class == "" || !t.standardClasses() {
		return
	}
	t.native["sasl.mechanism"] = mechanism
	options, ok := t.module(mechanism, securityPackage+class)
	switch {
	case !ok:
	case mechanism == "OAUTHBEARER":
		t.oauth(options)
	case strings.EqualFold(options["tokenauth"], "true"):
		t.problems.Errorf(jaasKey, "delegation tokens (tokenauth=true) are not supported; use a SCRAM user")
	case options["username"] == "" || options["password"] == "":
		t.problems.Errorf(jaasKey, `needs username="..." and password="..." for %s`, mechanism)
	default:
		t.native["sasl.username"], t.native["sasl.password"] = options["username"], options["password"]
	}
}

// standardClasses refuses every class but those whose work librdkafka does itself.
func (t *translation) standardClasses() (ok bool) {
	standard := map[string][]string{
		"sasl.login.callback.handler.class":    {"oauthbearer.OAuthBearerLoginCallbackHandler", "oauthbearer.secured.OAuthBearerLoginCallbackHandler"},
		"sasl.client.callback.handler.class":   {"oauthbearer.internals.OAuthBearerSaslClientCallbackHandler", "authenticator.SaslClientCallbackHandler"},
		"sasl.login.class":                     {"oauthbearer.internals.OAuthBearerRefreshingLogin", "authenticator.DefaultLogin"},
		"sasl.oauthbearer.jwt.retriever.class": {"oauthbearer.DefaultJwtRetriever", "oauthbearer.ClientCredentialsJwtRetriever"},
		"sasl.oauthbearer.jwt.validator.class": {"oauthbearer.DefaultJwtValidator", "oauthbearer.ClientJwtValidator"},
	}
	ok = true
	for _, key := range slices.Sorted(maps.Keys(standard)) {
		class := t.String(key)
		switch {
		case class == "" || slices.Contains(standard[key], strings.TrimPrefix(class, securityPackage)):
			continue
		case strings.HasPrefix(class, "software.amazon.msk."):
			t.problems.Errorf(key, "%s (AWS IAM) is not supported; use SCRAM-SHA-512 or mutual TLS", class)
		default:
			t.problems.Errorf(key, "%s is Java code, which cannot be loaded; give a user name and password, or OAuth client credentials, in %s", class, jaasKey)
		}
		ok = false
	}
	return ok
}

func (t *translation) module(mechanism, class string) (options map[string]string, ok bool) {
	if !t.Has(jaasKey) {
		t.problems.Errorf(jaasKey, "is required for %s; a JAAS file is not read, so copy the module of its KafkaClient section here", mechanism)
		return nil, false
	}
	module, err := jaas.Parse(t.String(jaasKey))
	// Java takes a user name and password from either of the two modules, whatever the mechanism.
	hasPassword := strings.HasSuffix(module.Class, securityPackage+"plain.PlainLoginModule") ||
		strings.HasSuffix(module.Class, securityPackage+"scram.ScramLoginModule")
	switch {
	case err != nil:
		t.problems.Errorf(jaasKey, "%v", err)
	case strings.HasSuffix(module.Class, class), hasPassword && mechanism != "OAUTHBEARER":
		return module.Options, true
	default:
		t.problems.Errorf(jaasKey, "the module %s is not supported for %s; use %s", module.Class, mechanism, class)
	}
	return nil, false
}

func (t *translation) oauth(options map[string]string) {
	if len(config.Under(t.java, "sasl.oauthbearer.assertion.")) > 0 {
		t.problems.Errorf("sasl.oauthbearer.assertion.*", "the JWT bearer grant is not supported; use a client id and secret")
		return
	}
	switch endpoint, err := url.Parse(t.String(endpointKey)); {
	case !t.Has(endpointKey):
		t.problems.Errorf(endpointKey, "is required for OAUTHBEARER; unsecured tokens are not supported")
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		t.problems.Errorf(endpointKey, "must be an http or https URL; a token in a file is not supported")
	}
	either := func(key, option string) string {
		return cmp.Or(t.String(key), strings.TrimSpace(options[option]))
	}
	id := either("sasl.oauthbearer.client.credentials.client.id", "clientId")
	secret := either("sasl.oauthbearer.client.credentials.client.secret", "clientSecret")
	if id == "" || secret == "" {
		t.problems.Errorf(jaasKey, `needs clientId="..." and clientSecret="..." for OAUTHBEARER`)
	}
	if t.Bool("sasl.oauthbearer.header.urlencode") {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	t.native["sasl.oauthbearer.method"] = "oidc"
	t.native["sasl.oauthbearer.client.id"], t.native["sasl.oauthbearer.client.secret"] = id, secret
	t.copy(endpointKey, "sasl.oauthbearer.sub.claim.name")
	if scope := either("sasl.oauthbearer.scope", "scope"); scope != "" {
		t.native["sasl.oauthbearer.scope"] = url.QueryEscape(scope) // librdkafka puts it in the form as it is.
	}
	given := config.Under(options, "extension_")
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		extensions = append(extensions, name+"="+strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(given[name]))
	}
	if len(extensions) > 0 {
		t.native["sasl.oauthbearer.extensions"] = strings.Join(extensions, ",")
	}
	t.endpointTLS(options)
}
