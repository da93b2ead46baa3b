package registryclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

const (
	maxAnswerBytes  = 16 << 20
	maxMessageRunes = 600
	algorithmKey    = "ssl.endpoint.identification.algorithm"
)

var headerName = regexp.MustCompile("^[-0-9A-Za-z!#$%&'*+.^_`|~]+$")

// server is one address of the registry.
type server struct {
	// url holds no credentials.
	url           string
	authorization string
}

func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func parseServers(addresses []string, problems *config.Problems) []server {
	var servers []server
	for i, address := range addresses {
		u, ok := parseURL(address)
		// An @ after the host means that an unescaped password was cut short.
		if !ok || strings.ContainsAny(address, "?#") || strings.Contains(u.Path, "@") {
			problems.Errorf(URLKey, "address %d must look like http://host:8081 or https://host/path, with any user name and password percent-encoded", i+1)
			continue
		}
		var s server
		if u.User != nil {
			password, _ := u.User.Password()
			s.authorization, u.User = basicAuthorization(u.User.Username(), password), nil
		}
		s.url = strings.TrimRight(u.String(), "/")
		servers = append(servers, s)
	}
	return servers
}

func standardHeaders() http.Header {
	// Without the second, the registry may leave out fields that older clients do not know.
	return http.Header{"Content-Type": {"application/vnd.schemaregistry.v1+json"}, "Confluent-Accept-Unknown-Properties": {"true"}}
}

func parseHeaders(settings map[string]string, problems *config.Problems) http.Header {
	headers := standardHeaders()
	given := config.Under(settings, headerPrefix)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := strings.TrimSpace(given[name])
		if !headerName.MatchString(name) {
			problems.Errorf(headerPrefix+name, "does not end in a valid header name")
		} else if err := checkHeaderValue(value); err != nil {
			problems.Errorf(headerPrefix+name, "%v", err)
		}
		headers.Set(name, value)
	}
	return headers
}

func newHTTPClient(v config.Values, settings map[string]string, problems *config.Problems) *http.Client {
	ssl := map[string]string{}
	for key, value := range config.Under(settings, prefix+"ssl.") {
		ssl["ssl."+key] = value
	}
	// Unlike Kafka's client, the registry's has a word for the empty algorithm.
	if strings.EqualFold(strings.TrimSpace(ssl[algorithmKey]), "none") {
		ssl[algorithmKey] = ""
	}
	tlsConfig, found := keystore.TLSConfig(ssl)
	problems.Add(prefix, found)

	connect, read := v.Millis("http.connect.timeout.ms"), v.Millis("http.read.timeout.ms")
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connect}).DialContext,
		TLSClientConfig:       tlsConfig,
		TLSHandshakeTimeout:   connect,
		ResponseHeaderTimeout: read,
		// Requests are rare, and an idle connection would outlive a converter, which is never closed.
		DisableKeepAlives: true,
	}
	switch host := v.String("proxy.host"); {
	case host != "" && v.Int("proxy.port") <= 0:
		problems.Errorf("proxy.port", "is required with proxy.host")
	case host == "" && v.Int("proxy.port") > 0:
		problems.Errorf("proxy.host", "is required with proxy.port")
	case strings.ContainsAny(host, "/@"):
		problems.Errorf("proxy.host", "must be a host name or IP address alone")
	case host != "":
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(strings.Trim(host, "[]"), v.String("proxy.port"))})
	}
	// The library's way of following a redirect would turn a POST into a GET.
	client := &http.Client{Transport: keystore.PerHost(transport), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if read > 0 {
		client.Timeout = connect + read // This also ends a body that trickles.
	}
	return client
}

// try asks one server, with its credentials or a token.
func (c *Client) try(ctx context.Context, s server, r request, answer any) error {
	if c.issuer == nil {
		return c.send(ctx, s, s.authorization, r, answer)
	}
	for {
		token, fresh, err := c.issuer.Token(ctx)
		if err != nil {
			return c.tokenError(err)
		}
		err = c.send(ctx, s, "Bearer "+token.Text, r, answer)
		refusal, refused := errors.AsType[*Refusal](err)
		if !refused || refusal.Status != http.StatusUnauthorized || fresh {
			return err
		}
		c.issuer.Forget() // The token may have been revoked; try a new one.
	}
}

func (c *Client) send(ctx context.Context, s server, authorization string, r request, answer any) error {
	method, posted := http.MethodGet, []byte(nil)
	if r.Schema != "" {
		method = http.MethodPost
		posted, _ = json.Marshal(r) // A string cannot fail.
	}
	req, err := http.NewRequestWithContext(ctx, method, s.url+r.path, bytes.NewReader(posted))
	if err != nil {
		return err
	}
	req.Header = c.headers.Clone()
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	response, err := c.follow(req)
	if err != nil {
		return unreached{connectionError("the registry at "+s.url, errors.Unwrap(err))}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return connectionError("the registry at "+s.url, err)
	case len(body) > maxAnswerBytes:
		return fmt.Errorf("the answer of %s is larger than %d bytes; check %s", s.url, maxAnswerBytes, URLKey)
	case response.StatusCode/100 != 2:
		return c.refusal(s, response.StatusCode, body, authorization)
	case response.StatusCode == http.StatusNoContent:
		return nil
	}
	if err := json.NewDecoder(bytes.NewReader(body)).Decode(answer); err != nil {
		return s.stranger(err)
	}
	return nil
}

// unreached is the error for a server that gave no answer, so that another may.
type unreached struct{ error }

func (e unreached) Unwrap() error { return e.error }

// Refusal is an answer whose status is not a success.
type Refusal struct {
	Status int
	// Code is the registry's error code, or 0 if something else answered, such as a proxy.
	Code    int
	url     string
	message string
}

func (c *Client) refusal(s server, status int, body []byte, authorization string) error {
	var failure struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}
	r := &Refusal{Status: status, url: s.url}
	// A page is not quoted, nor is the reason for a failed login: either may echo the request.
	if json.Unmarshal(body, &failure) == nil {
		r.Code = failure.Code
		if status != http.StatusUnauthorized {
			r.message = c.redact(failure.Message)
		}
	}
	if _, credentials, ok := strings.Cut(authorization, " "); ok {
		r.message = strings.ReplaceAll(r.message, credentials, config.Hidden)
	}
	if runes := []rune(r.message); len(runes) > maxMessageRunes {
		r.message = string(runes[:maxMessageRunes]) + "…"
	}
	if passing(status) {
		return connector.Retriable(r)
	}
	return r
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the registry at %s answered HTTP %d", r.url, r.Status)
	if r.Code != 0 && r.Code != r.Status {
		text += fmt.Sprintf(", error %d", r.Code)
	}
	if r.message != "" {
		text += " (" + strings.Join(strings.Fields(r.message), " ") + ")"
	}
	switch {
	case r.Status == http.StatusUnauthorized:
		text += "; the credentials are missing or wrong: check the converter's basic.auth.* or bearer.auth.* settings"
	case r.Status == http.StatusForbidden:
		text += "; grant the account access to the subject"
	case r.Status/100 == 3:
		text += "; set " + URLKey + " to the address that it redirects to"
	case r.Code < 1000 && (r.Status == http.StatusNotFound || r.Status == http.StatusMethodNotAllowed):
		text += "; check the port and path in " + URLKey
	}
	return text
}

// Is makes a refusal of a login or a right match ErrDenied.
func (r *Refusal) Is(target error) bool { return target == ErrDenied && denies(r.Status) }

func denies(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// passing reports whether a status tells of an outage.
func passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5
}

// connectionError tells a set-up that can never work from an outage.
func connectionError(peer string, err error) error {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case wrongName:
		return fmt.Errorf("%s: %w; use a name that the certificate has, or set %s to none", peer, err, prefix+algorithmKey)
	case unverified:
		return fmt.Errorf("%s: %w; check %sssl.truststore.location", peer, err, prefix)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak TLS; check the scheme and the port", peer)
	case op != nil && op.Op == "remote error" && !strings.Contains(op.Error(), "internal error"):
		return fmt.Errorf("%s refused the TLS connection: %w; if it demands a client certificate, check %sssl.keystore.location", peer, err, prefix)
	}
	return connector.Retriable(fmt.Errorf("cannot reach %s: %w", peer, err))
}
