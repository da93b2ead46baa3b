// Package issuer gets OAuth tokens for client credentials, for Kafka and for the registry.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark/tidemark/connector"
)

// Client keeps one token. It is safe for concurrent use.
type Client struct {
	Grant clientcredentials.Config
	// Host names the endpoint in errors.
	Host string
	HTTP *http.Client
	// Buffer is how long before it expires a token is renewed, but no sooner than half-way through its life.
	Buffer time.Duration
	kept   atomic.Pointer[Token]
}

// Token is an access token. Renew is zero if the endpoint did not say when it expires.
type Token struct {
	Text  string
	Renew time.Time
}

// Refusal is the HTTP status of an answer that is not a success.
type Refusal int

func (r Refusal) Error() string { return fmt.Sprintf("answered HTTP %d", int(r)) }

// Token also reports whether the token was issued just now. A failure to connect is a *url.Error. No
// error quotes the endpoint's answer, which may repeat the secret.
func (c *Client) Token(ctx context.Context) (token Token, fresh bool, err error) {
	if t := c.kept.Load(); t != nil && (t.Renew.IsZero() || time.Now().Before(t.Renew)) {
		return *t, false, nil
	}
	issued, err := c.Grant.Token(context.WithValue(ctx, oauth2.HTTPClient, c.HTTP))
	if err != nil {
		return token, false, c.explain(err)
	}
	token.Text = issued.AccessToken
	if !issued.Expiry.IsZero() {
		token.Renew = issued.Expiry.Add(-min(c.Buffer, time.Until(issued.Expiry)/2))
	}
	c.kept.Store(&token)
	return token, true, nil
}

// Forget makes the next token a new one.
func (c *Client) Forget() { c.kept.Store(nil) }

func (c *Client) explain(err error) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the token endpoint at %s %w", c.Host, Refusal(refused.Response.StatusCode))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed
	}
	// The library does not wrap the error of an answer that broke off.
	if strings.Contains(err.Error(), "cannot fetch token") {
		return connector.Retriable(fmt.Errorf("the answer of the token endpoint at %s broke off", c.Host))
	}
	return fmt.Errorf("the token endpoint at %s answered without a token; check its address", c.Host)
}
