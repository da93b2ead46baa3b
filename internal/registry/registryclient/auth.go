package registryclient

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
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
		c.issuer = newIssuer(v, source, options, problems)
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

// issuer gets tokens with OAuth's client credentials grant.
type issuer struct {
	grant  clientcredentials.Config
	host   string
	buffer time.Duration
	token  atomic.Pointer[token]
}

type token struct {
	authorization string
	// renew is zero for a token that is kept until the registry refuses it.
	renew time.Time
}

func newIssuer(v config.Values, source string, inherited map[string]string, problems *config.Problems) *issuer {
	required := func(key, fallback string) string {
		value := cmp.Or(v.String(key), fallback)
		if value == "" {
			problems.Errorf(key, "is required for %s", source)
		}
		return value
	}
	i := &issuer{buffer: time.Duration(v.Int64("bearer.auth.cache.expiry.buffer.seconds")) * time.Second}
	i.grant = clientcredentials.Config{
		TokenURL:     required("bearer.auth.issuer.endpoint.url", v.String("sasl.oauthbearer.token.endpoint.url")),
		ClientID:     required("bearer.auth.client.id", inherited["clientId"]),
		ClientSecret: required("bearer.auth.client.secret", inherited["clientSecret"]),
		Scopes:       strings.Fields(cmp.Or(v.String("bearer.auth.scope"), inherited["scope"])),
	}
	if u, ok := parseURL(i.grant.TokenURL); ok {
		i.host = u.Host
	} else if i.grant.TokenURL != "" {
		problems.Errorf("bearer.auth.issuer.endpoint.url", "must be an http:// or https:// address")
	}
	return i
}

// authorization returns the header's value, and whether the token was issued just now.
func (i *issuer) authorization(ctx context.Context, client *http.Client) (value string, fresh bool, err error) {
	if t := i.token.Load(); t != nil && (t.renew.IsZero() || time.Now().Before(t.renew)) {
		return t.authorization, false, nil
	}
	issued, err := i.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return "", false, i.explain(err)
	}
	t := &token{authorization: "Bearer " + issued.AccessToken}
	if !issued.Expiry.IsZero() {
		t.renew = issued.Expiry.Add(-min(i.buffer, time.Until(issued.Expiry)/2))
	}
	i.token.Store(t)
	return t.authorization, true, nil
}

// explain leaves out the endpoint's answer, which may repeat the secret.
func (i *issuer) explain(err error) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refused.Response.StatusCode
		if passing(status) {
			return connector.Retriable(fmt.Errorf("the token endpoint at %s answered HTTP %d", i.host, status))
		}
		const remedy = "check its address, the client id, the secret and the scope"
		if denies(status) {
			return fmt.Errorf("the token endpoint at %s answered HTTP %d, so %w; %s", i.host, status, ErrDenied, remedy)
		}
		return fmt.Errorf("the token endpoint at %s answered HTTP %d; %s", i.host, status, remedy)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return connectionError("the token endpoint at "+i.host, failed.Err)
	}
	// The library does not wrap the error of an answer that broke off.
	if strings.Contains(err.Error(), "cannot fetch token") {
		return connector.Retriable(fmt.Errorf("the answer of the token endpoint at %s broke off", i.host))
	}
	return fmt.Errorf("the token endpoint at %s answered without a token; check its address", i.host)
}
