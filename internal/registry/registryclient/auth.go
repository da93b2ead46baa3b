package registryclient

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/issuer"
	"github.com/tidemark/tidemark/internal/java/jaas"
)

// The sources of credentials.
const (
	fromURL       = "URL"
	fromUserInfo  = "USER_INFO"
	fromSASL      = "SASL_INHERIT"
	fromToken     = "STATIC_TOKEN"
	fromOAuth     = "OAUTHBEARER"
	fromSASLOAuth = "SASL_OAUTHBEARER_INHERIT"
)

// credentialSource returns the source that is named, or else the one whose credentials are given.
func credentialSource(v config.Values, inURL bool, problems *config.Problems) string {
	basic, bearer := v.String("basic.auth.credentials.source"), strings.ToUpper(v.String("bearer.auth.credentials.source"))
	if basic != "" && bearer != "" {
		problems.Errorf("bearer.auth.credentials.source", "cannot be used together with basic.auth.credentials.source; remove one")
	}
	source := cmp.Or(basic, bearer)
	for _, given := range []struct {
		key     string
		sources []string
	}{
		{"basic.auth.user.info", []string{fromUserInfo}},
		{"bearer.auth.token", []string{fromToken}},
		{"bearer.auth.client.secret", []string{fromOAuth, fromSASLOAuth}},
	} {
		if !v.Has(given.key) {
			continue
		}
		if source = cmp.Or(source, given.sources[0]); !slices.Contains(given.sources, source) {
			problems.Warnf(given.key, "has no effect, because the source of credentials is %s and not %s", source, given.sources[0])
		}
	}
	if source = cmp.Or(source, fromURL); inURL && source != fromURL {
		problems.Warnf(URLKey, "its user name and password have no effect, because the source of credentials is %s", source)
	}
	return source
}

// authenticate sets up the credentials; those in the addresses are dropped unless they are chosen.
func (c *Client) authenticate(v config.Values, problems *config.Problems) {
	inURL := slices.IndexFunc(c.servers, func(s server) bool { return s.authorization != "" })
	source := credentialSource(v, inURL >= 0, problems)
	var options map[string]string
	if source == fromSASL || source == fromSASLOAuth {
		if !v.Has("sasl.jaas.config") {
			problems.Errorf("sasl.jaas.config", "is required among the converter's own settings for %s", source)
			return
		}
		module, err := jaas.Parse(v.String("sasl.jaas.config"))
		if err != nil {
			problems.Errorf("sasl.jaas.config", "%v", err)
			return
		}
		options = module.Options
	}
	var authorization string
	switch source {
	case fromURL:
		// As in Java, credentials written in one address serve the others too.
		for i := range c.servers {
			c.servers[i].authorization = cmp.Or(c.servers[i].authorization, c.servers[max(0, inURL)].authorization)
		}
		return
	case fromUserInfo:
		user, password, ok := strings.Cut(v.String("basic.auth.user.info"), ":")
		if !ok {
			problems.Errorf("basic.auth.user.info", "must be user:password")
		}
		authorization = basicAuthorization(user, password)
	case fromSASL:
		if options["username"] == "" || options["password"] == "" {
			problems.Errorf("sasl.jaas.config", "must have a username and a password for %s", source)
		}
		authorization = basicAuthorization(options["username"], options["password"])
	case fromToken:
		if !v.Has("bearer.auth.token") {
			problems.Errorf("bearer.auth.token", "is required for %s", source)
		}
		authorization = "Bearer " + v.String("bearer.auth.token")
	default:
		c.issuer = c.newIssuer(v, source, options, problems)
	}
	for i := range c.servers {
		c.servers[i].authorization = authorization
	}
	for header, value := range map[string]string{
		"Target-Sr-Cluster":          cmp.Or(v.String("bearer.auth.logical.cluster"), options["extension_logicalCluster"]),
		"Confluent-Identity-Pool-Id": cmp.Or(v.String("bearer.auth.identity.pool.id"), options["extension_identityPoolId"]),
	} {
		if value != "" {
			c.headers.Set(header, value)
		}
	}
}

func basicAuthorization(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func (c *Client) newIssuer(v config.Values, source string, inherited map[string]string, problems *config.Problems) *issuer.Client {
	required := func(key, fallback string) string {
		value := cmp.Or(v.String(key), fallback)
		if value == "" {
			problems.Errorf(key, "is required for %s", source)
		}
		return value
	}
	i := &issuer.Client{HTTP: c.http, Buffer: time.Duration(v.Int64("bearer.auth.cache.expiry.buffer.seconds")) * time.Second}
	i.Grant = clientcredentials.Config{
		TokenURL:     required("bearer.auth.issuer.endpoint.url", v.String("sasl.oauthbearer.token.endpoint.url")),
		ClientID:     required("bearer.auth.client.id", inherited["clientId"]),
		ClientSecret: required("bearer.auth.client.secret", inherited["clientSecret"]),
		Scopes:       strings.Fields(cmp.Or(v.String("bearer.auth.scope"), inherited["scope"])),
	}
	if u, ok := parseURL(i.Grant.TokenURL); ok {
		i.Host = u.Host
	} else if i.Grant.TokenURL != "" {
		problems.Errorf("bearer.auth.issuer.endpoint.url", "must be an http:// or https:// address")
	}
	return i
}

// tokenError tells an outage of the token endpoint from a refusal, and adds the remedy.
func (c *Client) tokenError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return connectionError("the token endpoint at "+c.issuer.Host, failed.Err)
	}
	const remedy = "check its address, the client id, the secret and the scope"
	switch status, refused := errors.AsType[issuer.Refusal](err); {
	case !refused:
		return err
	case passing(int(status)):
		return connector.Retriable(err)
	case denies(int(status)):
		return fmt.Errorf("%w, so %w; %s", err, ErrDenied, remedy)
	}
	return fmt.Errorf("%w; %s", err, remedy)
}
