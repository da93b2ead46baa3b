package testrig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The account of a SecureKafka. Every way of logging in gives this principal.
const (
	KafkaUser     = "client"
	KafkaPassword = "kafka-secret"
)

const securityPackage = "org.apache.kafka.common.security."

// SecureKafka is a broker with secured listeners. Its methods return Java client properties, in a new
// map each time. Its Address is a plain listener with every right, for the test's own clients.
type SecureKafka struct {
	*KafkaServer
	Certificates *Certificates

	sasl, mutual, misnamed, old listener
	tokenURL                    string

	mu     sync.Mutex
	stores map[string]string // Keytool is slow, so each store is made once.
	owner  testing.TB        // The stores must outlive the subtest that first asks for them.
}

// ACLs makes a SecureKafka deny KafkaUser whatever Allow has not granted.
func ACLs() Option {
	return func(o *options) {
		o.settings["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		o.settings["super.users"] = "User:ANONYMOUS"
	}
}

// StartSecureKafka starts a broker, and an OAuth token endpoint, for one test.
func StartSecureKafka(t testing.TB, opts ...Option) *SecureKafka {
	t.Helper()
	skipIfShort(t, "Apache Kafka")
	c := NewCertificates(t)
	s := &SecureKafka{
		Certificates: c,
		sasl:         listener{name: "SASL", protocol: "SASL_SSL", port: FreePort(t)},
		mutual:       listener{name: "MUTUAL", protocol: "SSL", port: FreePort(t)},
		misnamed:     listener{name: "MISNAMED", protocol: "SSL", port: FreePort(t)},
		old:          listener{name: "OLD", protocol: "SSL", port: FreePort(t), host: "localhost"},
		stores:       map[string]string{},
		owner:        t,
	}
	var keySet string
	s.tokenURL, keySet = startTokenEndpoint(t, c)
	keySet = "file://" + keySet
	const sasl = "listener.name.sasl."
	settings := map[string]string{
		"ssl.keystore.type":           "PKCS12",
		"ssl.keystore.location":       c.bundle(t, c.ServerCert, c.ServerKey),
		"ssl.keystore.password":       StorePassword,
		"ssl.truststore.type":         "PEM",
		"ssl.truststore.location":     c.CA,
		"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",

		"listener.name.mutual.ssl.client.auth":         "required",
		"listener.name.misnamed.ssl.keystore.location": c.bundle(t, c.MisnamedCert, c.MisnamedKey),
		"listener.name.old.ssl.keystore.location":      c.bundle(t, c.OldCert, c.OldKey),
		"listener.name.misnamed.ssl.enabled.protocols": "TLSv1.2",

		sasl + "sasl.enabled.mechanisms":                        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		sasl + "plain.sasl.jaas.config":                         fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", securityPackage, KafkaUser, KafkaPassword),
		sasl + "scram-sha-256.sasl.jaas.config":                 securityPackage + "scram.ScramLoginModule required;",
		sasl + "scram-sha-512.sasl.jaas.config":                 securityPackage + "scram.ScramLoginModule required;",
		sasl + "oauthbearer.sasl.jaas.config":                   securityPackage + "oauthbearer.OAuthBearerLoginModule required;",
		sasl + "oauthbearer.sasl.server.callback.handler.class": securityPackage + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url":                    keySet,
		"sasl.oauthbearer.expected.audience":                    oauthAudience,
	}
	o := gather(opts)
	maps.Copy(settings, o.settings)
	o.settings = settings

	p, err := newProcess("kafka")
	check(t, err)
	p.closeWith(t)
	p.env = []string{"JDK_JAVA_OPTIONS=-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keySet}
	s.KafkaServer = &KafkaServer{p}
	check(t, s.launch(o, []listener{s.sasl, s.mutual, s.misnamed, s.old}))
	s.addSCRAMUser(t)
	return s
}

func (s *SecureKafka) addSCRAMUser(t testing.TB) {
	t.Helper()
	check(t, s.administer(func(admin *kadm.Client) error {
		// A request may name a user only once.
		for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
			altered, err := admin.AlterUserSCRAMs(context.Background(), nil,
				[]kadm.UpsertSCRAM{{User: KafkaUser, Mechanism: mechanism, Iterations: 4096, Password: KafkaPassword}})
			if err = errors.Join(err, altered.Error()); err != nil {
				return err
			}
		}
		Eventually(t, "the broker to learn the SCRAM user", func() bool {
			users, err := admin.DescribeUserSCRAMs(context.Background(), KafkaUser)
			return err == nil && len(users[KafkaUser].CredInfos) == 2
		})
		return nil
	}))
}

// ACL allows KafkaUser one operation on the topics, groups or transactional ids with a prefix.
type ACL struct {
	Operation kadm.ACLOperation
	Kind      kmsg.ACLResourceType
	Prefix    string
}

// Allow grants KafkaUser every right on the topics, groups and transactional ids with a prefix.
func (s *SecureKafka) Allow(t testing.TB, prefix string) {
	t.Helper()
	s.Grant(t, ACL{kadm.OpAll, kmsg.ACLResourceTypeTopic, prefix}, ACL{kadm.OpAll, kmsg.ACLResourceTypeGroup, prefix},
		ACL{kadm.OpAll, kmsg.ACLResourceTypeTransactionalId, prefix})
}

// Grant creates ACLs, and waits until the broker has them.
func (s *SecureKafka) Grant(t testing.TB, rights ...ACL) {
	t.Helper()
	check(t, s.administer(func(admin *kadm.Client) error {
		var acl *kadm.ACLBuilder
		for _, right := range rights {
			acl = kadm.NewACLs().Allow("User:" + KafkaUser).AllowHosts("*").Operations(right.Operation).ResourcePatternType(kadm.ACLPatternPrefixed)
			switch right.Kind {
			case kmsg.ACLResourceTypeTopic:
				acl.Topics(right.Prefix)
			case kmsg.ACLResourceTypeGroup:
				acl.Groups(right.Prefix)
			default:
				acl.TransactionalIDs(right.Prefix)
			}
			created, err := admin.CreateACLs(context.Background(), acl)
			for _, c := range created {
				err = errors.Join(err, c.Err)
			}
			if err != nil {
				return err
			}
		}
		// It learns them in order.
		Eventually(t, "the broker to learn the ACLs", func() bool {
			described, err := admin.DescribeACLs(context.Background(), acl)
			check(t, err)
			return len(described[0].Described) > 0
		})
		return nil
	}))
}

// SASL returns the properties for logging in over TLS, trusting a JKS store. The mechanism is PLAIN,
// SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER; only KafkaPassword is accepted.
func (s *SecureKafka) SASL(mechanism, password string) map[string]string {
	p := s.properties(s.sasl, "JKS")
	p["sasl.mechanism"] = mechanism
	module := "scram.ScramLoginModule"
	switch mechanism {
	case "OAUTHBEARER":
		p["sasl.login.callback.handler.class"] = securityPackage + "oauthbearer.OAuthBearerLoginCallbackHandler"
		p["sasl.oauthbearer.token.endpoint.url"] = s.tokenURL
		p["sasl.jaas.config"] = fmt.Sprintf("%soauthbearer.OAuthBearerLoginModule required clientId=%q clientSecret=%q scope=%q "+
			"ssl.truststore.location=%q ssl.truststore.password=%q;",
			securityPackage, KafkaUser, password, oauthScope, p["ssl.truststore.location"], StorePassword)
		return p
	case "PLAIN":
		module = "plain.PlainLoginModule"
	}
	p["sasl.jaas.config"] = fmt.Sprintf("%s%s required username=%q password=%q;", securityPackage, module, KafkaUser, password)
	return p
}

// MutualTLS returns the properties for logging in by certificate. The format of both stores is "JKS",
// "PKCS12", or "PEM" for text on one line in the properties themselves.
func (s *SecureKafka) MutualTLS(format string) map[string]string {
	p := s.properties(s.mutual, format)
	p["ssl.keystore.type"] = format
	if format == "PEM" {
		p["ssl.keystore.key"] = s.oneLine(s.Certificates.ClientKey)
		p["ssl.keystore.certificate.chain"] = s.oneLine(s.Certificates.ClientCert)
	} else {
		p["ssl.keystore.location"] = s.store("key", format, s.Certificates.KeyStore)
		p["ssl.keystore.password"] = StorePassword
	}
	return p
}

// Misnamed returns the properties for a listener that asks for no login, speaks only TLS 1.2, and has
// a trusted certificate for another host.
func (s *SecureKafka) Misnamed() map[string]string { return s.properties(s.misnamed, "PEM") }

// Old returns the properties for a listener that asks for no login and has the old certificate. They trust the first
// certificate of a file.
func (s *SecureKafka) Old(trusted string) map[string]string {
	p := s.properties(s.old, "PEM")
	p["bootstrap.servers"] = s.old.advertised()
	p["ssl.truststore.certificates"] = strings.SplitAfter(s.oneLine(trusted), "END CERTIFICATE-----")[0]
	return p
}

func (s *SecureKafka) properties(l listener, format string) map[string]string {
	p := map[string]string{"bootstrap.servers": address(l.port), "security.protocol": l.protocol, "ssl.truststore.type": format}
	if format == "PEM" {
		p["ssl.truststore.certificates"] = s.oneLine(s.Certificates.CA)
	} else {
		p["ssl.truststore.location"] = s.store("trust", format, s.Certificates.TrustStore)
		p["ssl.truststore.password"] = StorePassword
	}
	return p
}

func (s *SecureKafka) store(kind, format string, create func(testing.TB, string) string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stores[kind+format] == "" {
		s.stores[kind+format] = create(s.owner, format)
	}
	return s.stores[kind+format]
}

func (s *SecureKafka) oneLine(file string) string {
	text, err := os.ReadFile(file)
	check(s.owner, err)
	return strings.Join(strings.Fields(string(text)), " ")
}
