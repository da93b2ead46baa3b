package clientprops_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

const (
	security = "org.apache.kafka.common.security."
	plain    = "security.protocol=SASL_PLAINTEXT|sasl.mechanism=PLAIN|sasl.jaas.config=" + security + "plain.PlainLoginModule required "
	oauth    = "security.protocol=SASL_PLAINTEXT|sasl.mechanism=OAUTHBEARER|sasl.oauthbearer.token.endpoint.url=http://127.0.0.1/token|" +
		"sasl.jaas.config=" + security + "oauthbearer.OAuthBearerLoginModule required "
	oauthClient = oauth + `clientId="id" clientSecret="hunter2";|`
)

// parse reads "key=value|key=value".
func parse(text string) properties {
	p := properties{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '|' }) {
		key, value, _ := strings.Cut(pair, "=")
		p[key] = value
	}
	return p
}

func TestProducerPropertiesKeepTheirMeaning(t *testing.T) {
	// An empty value in the result means that the property is not set.
	for _, c := range [][2]string{
		{"", "partitioner=murmur2_random|message.max.bytes=1048576|acks=all|enable.idempotence=true|message.timeout.ms=120000|" +
			"max.in.flight.requests.per.connection=5|queue.buffering.max.kbytes=32768|connections.max.idle.ms=540000|batch.size="},
		{"bootstrap.servers=PLAINTEXT://a:1, b:2,[::1]:3", "bootstrap.servers=a:1,b:2,[::1]:3"},
		{"delivery.timeout.ms=2147483647", "message.timeout.ms=0"},
		{"transactional.id=x|delivery.timeout.ms=2147483647|request.timeout.ms=90000", "message.timeout.ms=|socket.timeout.ms=|request.timeout.ms=90000"},
		{"acks=1", "enable.idempotence=false"},
		{"max.request.size=9000000|buffer.memory=5000", "message.max.bytes=5000|queue.buffering.max.kbytes=5"},
		{"batch.size=0|send.buffer.bytes=-1|metadata.max.age.ms=9999999", "batch.size=1|socket.send.buffer.bytes=0|topic.metadata.refresh.interval.ms=3600000|metadata.max.age.ms="},
		{"reconnect.backoff.ms=5000", "reconnect.backoff.max.ms=5000"},
		{"compression.type=ZSTD|compression.zstd.level=19|compression.gzip.level=1", "compression.type=zstd|compression.level=12"},
		{"partitioner.ignore.keys=true", "partitioner=random"},
		{plain + `username="u" password="a\"b;c";`, `sasl.mechanism=PLAIN|sasl.username=u|sasl.password=a"b;c|sasl.jaas.config=`},
		{oauth + `clientId="a b" clientSecret="s" extension_cluster="c,d" extension_pool="p";|sasl.oauthbearer.header.urlencode=true`,
			`sasl.oauthbearer.method=oidc|sasl.oauthbearer.client.id=a+b|sasl.oauthbearer.extensions=cluster=c\,d,pool=p`},
		{oauth + ";|sasl.oauthbearer.client.credentials.client.id=i|sasl.oauthbearer.client.credentials.client.secret=s", "sasl.oauthbearer.client.id=i|sasl.oauthbearer.client.secret=s"},
		{"security.protocol=ssl", "security.protocol=SSL|ssl.endpoint.identification.algorithm=https|ssl.cipher.suites="},
		{"security.protocol=SSL|ssl.endpoint.identification.algorithm=", "ssl.endpoint.identification.algorithm=none|enable.ssl.certificate.verification="},
		{"security.protocol=SSL|ssl.cipher.suites=TLS_RSA_WITH_AES_256_CBC_SHA,TLS_DHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
			"ssl.cipher.suites=AES256-SHA:DHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-CHACHA20-POLY1305"},
	} {
		native := translate(t, parse(c[0]), clientprops.Producer)
		for key, want := range parse(c[1]) {
			if native[key] != want {
				t.Errorf("%s: %s is %q, want %q", c[0], key, native[key], want)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const refused, warned = false, true
	for _, c := range []struct {
		java, key, want string
		warning         bool
	}{
		{"acks=0", "acks", "offsets follow acknowledgements", refused},
		{"acks=1|enable.idempotence=true", "acks", "must be all", refused},
		{"linger.ms=soon", "linger.ms", "whole number", refused},
		{"linger.ms=500|delivery.timeout.ms=100", "delivery.timeout.ms", "above linger.ms", refused},
		{"partitioner.class=com.example.ByRegion", "partitioner.class", "com.example.ByRegion", refused},
		{"bootstrap.servers=broker", "bootstrap.servers", "host:port", refused},
		{"bootstrap.servers=u:hunter2@broker:9092", "bootstrap.servers", "no credentials", refused},
		{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism", "Kerberos", refused},
		{"security.protocol=SASL_PLAINTEXT|sasl.mechanism=GSSAPI", "sasl.mechanism", "Kerberos", refused},
		{"security.protocol=SASL_SSL|sasl.mechanism=AWS_MSK_IAM", "sasl.mechanism", "AWS IAM", refused},
		{"security.protocol=SASL_SSL|sasl.mechanism=PLAIN", "sasl.jaas.config", "is required", refused},
		{plain + `username="u" password="hunter2"`, "sasl.jaas.config", "semicolon", refused},
		{plain + `user="u" password="hunter2";`, "sasl.jaas.config", "username=", refused},
		{plain + `username="u" password="hunter2" tokenauth=true;`, "sasl.jaas.config", "delegation tokens", refused},
		{plain + `username="u" password="hunter2";|sasl.mechanism=OAUTHBEARER`, "sasl.jaas.config", "OAuthBearerLoginModule", refused},
		{oauthClient + "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler", "sasl.login.callback.handler.class", "AWS IAM", refused},
		{oauthClient + "sasl.client.callback.handler.class=com.example.Handler", "sasl.client.callback.handler.class", "com.example.Handler", refused},
		{oauthClient + "sasl.oauthbearer.token.endpoint.url=file:///token", "sasl.oauthbearer.token.endpoint.url", "http or https", refused},
		{oauthClient + "sasl.oauthbearer.assertion.file=jwt", "sasl.oauthbearer.assertion.*", "JWT bearer", refused},
		{oauth + `clientId="i" clientSecret="hunter2" ssl.endpoint.identification.algorithm="";`, "sasl.jaas.config", "trust store", refused},
		{"security.protocol=SSL|ssl.keystore.type=PKCS11", "ssl.keystore.type", "PKCS11", refused},
		{"security.protocol=SSL|ssl.truststore.location=missing.jks", "ssl.truststore.location", "missing.jks", refused},
		{"compresion.type=lz4", "compresion.type", "did you mean compression.type?", warned},
		{"interceptor.classes=com.example.Trace", "interceptor.classes", "no counterpart", warned},
		{"fetch.min.bytes=1", "fetch.min.bytes", "another kind", warned},
		{"sasl.mechanism=PLAIN|sasl.jaas.config=hunter2", "sasl.jaas.config", "security.protocol", warned},
		{"security.protocol=SSL|ssl.protocol=TLSv1.2", "ssl.protocol", "TLS 1.3", warned},
	} {
		_, problems := clientprops.Translate(parse(c.java), clientprops.Producer)
		if len(problems) != 1 || problems[0].Key != c.key || problems[0].Warning != c.warning ||
			!strings.Contains(problems[0].Message, c.want) || strings.Contains(problems[0].Message, "hunter2") {
			t.Errorf("%s: got %#v, want one problem of %s with %q", c.java, problems, c.key, c.want)
		}
	}
}

func TestLibrdkafkasOwnKeysDoNotGetThrough(t *testing.T) {
	java := parse("security.protocol=SSL|plugin.library.paths=x|ssl.engine.location=x|ssl.providers=x|sasl.kerberos.kinit.cmd=x|enable.ssl.certificate.verification=x")
	for _, client := range []clientprops.Client{clientprops.Producer, clientprops.Consumer, clientprops.Admin} {
		native, problems := clientprops.Translate(java, client)
		if diff := cmp.Diff(translate(t, parse("security.protocol=SSL"), client), native); diff != "" || len(problems) != len(java)-1 {
			t.Errorf("problems %v, difference %s", problems, diff)
		}
	}
}

func TestConnectionLeavesOutWhatIsNotAboutConnecting(t *testing.T) {
	want := parse("bootstrap.servers=a:1|security.protocol=SSL|ssl.endpoint.identification.algorithm=|sasl.mechanism=PLAIN|request.timeout.ms=1")
	got := clientprops.Connection(with(want, "group.id", "g", "client.id", "c", "ssl.client.auth", "none", "producer.acks", "1", "linger.ms", "1"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLibrdkafkaAcceptsWhateverTranslates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := slices.DeleteFunc(clientprops.Keys(), func(k config.Key) bool {
		return strings.HasPrefix(k.Name, "sasl.") || strings.HasPrefix(k.Name, "ssl.") || strings.HasPrefix(k.Name, "security.")
	})
	accepted := 0
	for i := range 120 {
		java := properties{"group.id": "g"} // With no broker named, nothing is dialled.
		for _, k := range keys {
			values := k.Choices
			switch {
			case k.Type == config.Boolean:
				values = []string{"true", "false"}
			case k.Type == config.Int:
				values = []string{"-1", "0", "5", "22"}
			case k.Type == config.Long:
				values = []string{"0", "1", "5", "900", "70000", "5000000", "2147483647", "9223372036854775807"}
			case k.Name == "acks":
				values = []string{"all", "-1", "1"}
			case k.Name == "transactional.id":
				values = []string{"id"}
			}
			if len(values) > 0 && random.IntN(4) == 0 {
				java[k.Name] = values[random.IntN(len(values))]
			}
		}
		client := []clientprops.Client{clientprops.Producer, clientprops.Consumer}[i%2]
		native, problems := clientprops.Translate(java, client)
		if problems.Err() != nil {
			continue
		}
		accepted++
		var err error
		if client == clientprops.Producer {
			var producer *kafka.Producer
			conf := configMap(native)
			(*conf)["go.events.channel.size"], (*conf)["go.produce.channel.size"] = 1, 1
			if producer, err = kafka.NewProducer(conf); err == nil {
				t.Cleanup(producer.Close)
			}
		} else {
			var consumer *kafka.Consumer
			if consumer, err = kafka.NewConsumer(configMap(native)); err == nil {
				err = consumer.Close()
			}
		}
		if err != nil {
			t.Errorf("%v, from %v", err, java)
		}
	}
	if accepted < 60 {
		t.Errorf("only %d sets of properties translated", accepted)
	}
}
