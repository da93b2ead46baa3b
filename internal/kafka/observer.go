package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/keystore"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// Observer describes groups. It uses a second client: librdkafka aborts the process when such a
// request outlives a coordinator's outage, and does not show the members of a Java cluster.
type Observer struct{ client *kgo.Client }

// NewObserver returns one that connects as the other clients do.
func NewObserver(properties Properties) (*Observer, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.DescribeGroups), 5) // Later ones do not tell our rights on a new group.
	client, err := secondClient(properties, versions)
	if err != nil {
		return nil, err
	}
	return &Observer{client}, nil
}

func secondClient(properties Properties, versions *kversion.Versions) (*kgo.Client, error) {
	native, problems := clientprops.Translate(properties, clientprops.Admin)
	options := []kgo.Opt{kgo.SeedBrokers(strings.Split(native["bootstrap.servers"], ",")...), kgo.ClientID("tidemark"),
		kgo.MaxVersions(versions), kgo.DisableClientMetrics(), kgo.MetadataMinAge(250 * time.Millisecond), kgo.RequestRetries(2)}
	if strings.HasSuffix(native["security.protocol"], "SSL") {
		secure, found := keystore.TLSConfig(properties)
		problems, options = append(problems, found...), append(options, kgo.DialTLSConfig(secure))
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	switch user, password := native["sasl.username"], native["sasl.password"]; native["sasl.mechanism"] {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	case "OAUTHBEARER":
		options = append(options, kgo.SASL(oauth.Oauth(tokens(native))))
	}
	return kgo.NewClient(options...)
}

// tokens returns a source of OAuth logins for librdkafka's settings, which are as they go on the wire.
func tokens(native map[string]string) func(context.Context) (oauth.Auth, error) {
	// Tokens are rarely asked for, and an idle connection would outlive the client.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if trusted := native["https.ca.pem"]; trusted != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(trusted))
	}
	client := &http.Client{Timeout: adminTimeout, Transport: basicAuth{transport, native["sasl.oauthbearer.client.id"], native["sasl.oauthbearer.client.secret"]}}
	scope, _ := url.QueryUnescape(native["sasl.oauthbearer.scope"]) // We escaped it.
	issuer := clientcredentials.Config{TokenURL: native["sasl.oauthbearer.token.endpoint.url"], Scopes: strings.Fields(scope), AuthStyle: oauth2.AuthStyleInHeader}
	source := issuer.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	extensions := map[string]string{}
	for _, item := range listItem.FindAllString(native["sasl.oauthbearer.extensions"], -1) {
		name, value, _ := strings.Cut(strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(item), "=")
		extensions[name] = value
	}
	return func(context.Context) (oauth.Auth, error) {
		token, err := source.Token()
		if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: extensions}, nil
	}
}

var listItem = regexp.MustCompile(`(?:\\.|[^,\\])+`)

// basicAuth sends credentials as they are. The OAuth library would escape them, which Java does not.
type basicAuth struct {
	next           http.RoundTripper
	user, password string
}

func (b basicAuth) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(r.Context()); r.Response == nil { // Not to wherever a redirection leads.
		r.SetBasicAuth(b.user, b.password)
	}
	return b.next.RoundTrip(r)
}

// GroupFacts is what the coordinator shows of a group.
type GroupFacts struct {
	// Forbidden is set if we may not join it.
	Forbidden bool
	// Members holds the client ids, sorted. Leader is the one that has the first partition; there is none while
	// the group is rebalancing.
	Members []string
	Leader  string
	// Foreign is set if the members are not consumers, as Java workers are not.
	Foreign bool
}

// Group looks at a group. An error is passing.
func (o *Observer) Group(ctx context.Context, id string) (f GroupFacts, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups, request.IncludeAuthorizedOperations = []string{id}, true
	response, err := request.RequestWith(ctx, o.client)
	if err == nil && len(response.Groups) != 1 {
		err = errors.New("no description of the group")
	} else if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		return GroupFacts{Forbidden: true}, nil
	} else if err != nil {
		return f, connector.Retriable(fmt.Errorf("cannot reach the coordinator of group %s in Kafka: %w", id, err))
	}
	group := response.Groups[0]
	f.Forbidden = group.AuthorizedOperations > 0 && group.AuthorizedOperations&(1<<kmsg.ACLOperationRead) == 0
	f.Foreign = len(group.Members) > 0 && group.ProtocolType != "consumer"
	for _, m := range group.Members {
		f.Members = append(f.Members, m.ClientID)
		if !f.Foreign && hasFirstPartition(m) {
			f.Leader = m.ClientID
		}
	}
	slices.Sort(f.Members)
	f.Members = slices.Compact(f.Members)
	return f, nil
}

// Dismiss takes the member with a client id out of a group, if it is still there. librdkafka may close
// without having left, as in the midst of a rebalance. Should this fail too, the session runs out.
func (o *Observer) Dismiss(id, clientID string) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout/2)
	defer cancel()
	describe := kmsg.NewPtrDescribeGroupsRequest()
	describe.Groups = []string{id}
	response, err := describe.RequestWith(ctx, o.client)
	if err != nil || len(response.Groups) != 1 {
		return
	}
	for _, m := range response.Groups[0].Members {
		if m.ClientID == clientID {
			leave := kmsg.NewPtrLeaveGroupRequest()
			leave.Group, leave.MemberID, leave.Members = id, m.MemberID, []kmsg.LeaveGroupRequestMember{{MemberID: m.MemberID}}
			_, _ = leave.RequestWith(ctx, o.client)
		}
	}
}

// AwaitGroup is Group for a first look, which may have to wait while the coordinator is chosen.
func (o *Observer) AwaitGroup(ctx context.Context, id string) (f GroupFacts, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*adminTimeout)
	defer cancel()
	err = retry(ctx, func() (err error) {
		f, err = o.Group(ctx, id)
		return err
	})
	return f, err
}

// Close releases the connections.
func (o *Observer) Close() { o.client.Close() }

// hasFirstPartition reports whether a consumer has been given partition 0 of its one topic.
func hasFirstPartition(member kmsg.DescribeGroupsResponseGroupMember) bool {
	var assignment kmsg.ConsumerMemberAssignment
	err := assignment.ReadFrom(member.MemberAssignment)
	assigned := err == nil && len(assignment.Topics) > 0
	return assigned && slices.Contains(assignment.Topics[0].Partitions, 0)
}
