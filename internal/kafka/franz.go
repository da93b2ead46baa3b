package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark/tidemark/internal/base/issuer"
	"github.com/tidemark/tidemark/internal/java/keystore"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// settings are checked properties, under librdkafka's names.
type settings map[string]string

func (s settings) number(key string, fallback int) int32 {
	given, _ := strconv.Atoi(s[key]) // It is a number, or absent.
	return int32(cmp.Or(given, fallback))
}

// timeout is at least the second that franz-go demands.
func (s settings) timeout(key string) time.Duration {
	return max(time.Second, time.Duration(s.number(key, 10_000))*time.Millisecond)
}

// franzClient returns a franz-go client that connects as librdkafka would.
func franzClient(properties Properties, kind clientprops.Client) (*kgo.Client, settings, error) {
	translated, problems := clientprops.Translate(properties, kind)
	native := settings(translated)
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.DescribeGroups), 5) // Later ones do not tell our rights on a new group.
	versions.SetMaxKeyVersion(int16(kmsg.Fetch), 12)         // Later ones name topics by id.
	options := []kgo.Opt{kgo.SeedBrokers(strings.Split(native["bootstrap.servers"], ",")...), kgo.ClientID(cmp.Or(native["client.id"], "tidemark")),
		kgo.DialTimeout(native.timeout("socket.connection.setup.timeout.ms")), kgo.RequestTimeoutOverhead(native.timeout("socket.timeout.ms")),
		kgo.MaxVersions(versions), kgo.DisableClientMetrics(), kgo.MetadataMinAge(250 * time.Millisecond), kgo.RequestRetries(2)}
	if strings.HasSuffix(native["security.protocol"], "SSL") {
		secure, found := keystore.TLSConfig(properties)
		problems, options = append(problems, found...), append(options, kgo.Dialer(dialTLS(secure, native.timeout("socket.connection.setup.timeout.ms"))))
	}
	if err := problems.Err(); err != nil {
		return nil, nil, err
	}
	switch user, password := native["sasl.username"], native["sasl.password"]; native["sasl.mechanism"] {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	case "OAUTHBEARER":
		options = append(options, kgo.SASL(oauth.Oauth(native.logins())))
	}
	client, err := kgo.NewClient(options...)
	return client, native, err
}

func dialTLS(secure *tls.Config, timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address) // The dialer reports a bad one.
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: keystore.ForHost(secure, host)}
		return dialer.DialContext(ctx, network, address)
	}
}

var listItem = regexp.MustCompile(`(?:\\.|[^,\\])+`)

// logins returns a source of OAuth logins. librdkafka's settings are as they go on the wire.
func (s settings) logins() func(context.Context) (oauth.Auth, error) {
	// Tokens are rarely asked for, and an idle connection would outlive the client.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if trusted := s["https.ca.pem"]; trusted != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(trusted))
	}
	endpoint, _ := url.Parse(s["sasl.oauthbearer.token.endpoint.url"]) // It has been checked.
	// Credentials in the address are sent as they are. The OAuth library would escape them, which Java does not.
	endpoint.User = url.UserPassword(s["sasl.oauthbearer.client.id"], s["sasl.oauthbearer.client.secret"])
	scope, _ := url.QueryUnescape(s["sasl.oauthbearer.scope"]) // We escaped it.
	tokens := &issuer.Client{
		Grant:  clientcredentials.Config{TokenURL: endpoint.String(), Scopes: strings.Fields(scope), AuthStyle: oauth2.AuthStyleInParams},
		Host:   endpoint.Host,
		HTTP:   &http.Client{Timeout: adminTimeout, Transport: keystore.PerHost(transport)},
		Buffer: time.Minute,
	}
	extensions := map[string]string{}
	for _, item := range listItem.FindAllString(s["sasl.oauthbearer.extensions"], -1) {
		name, value, _ := strings.Cut(strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(item), "=")
		extensions[name] = value
	}
	return func(ctx context.Context) (oauth.Auth, error) {
		token, _, err := tokens.Token(ctx)
		if token.Renew.IsZero() {
			tokens.Forget() // It may expire all the same, and we are not told when a broker refuses it.
		}
		return oauth.Auth{Token: token.Text, Extensions: extensions}, err
	}
}
