package keystore_test

import (
	"crypto/tls"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/java/keystore"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// settings reads "key=value|key=value", and puts "ssl." before each key.
func settings(text string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(text, "|") {
		key, value, _ := strings.Cut(pair, "=")
		all["ssl."+key] = value
	}
	return all
}

// handshake connects to a server on loopback, and returns the error that the client sees.
func handshake(t *testing.T, server, client *tls.Config) error {
	t.Helper()
	l, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if conn, err := l.Accept(); err == nil {
			_, _ = conn.Write([]byte{1}) // The client reports a failure.
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	defer func() { l.Close(); <-done }()
	conn, err := tls.Dial("tcp", l.Addr().String(), client)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestTLSConfigChecksWhatTheSettingsAsk(t *testing.T) {
	c := testrig.NewCertificates(t)
	text := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	other := *c
	other.ServerCert, other.ServerKey = c.MisnamedCert, c.MisnamedKey
	usual, misnamed, mutual, old, modern := c.ServerTLS(t), other.ServerTLS(t), c.ServerTLS(t), c.ServerTLS(t), c.ServerTLS(t)
	mutual.ClientAuth, old.MaxVersion, modern.MinVersion = tls.RequireAndVerifyClientCert, tls.VersionTLS12, tls.VersionTLS13
	trust, distrust, anyHost := "truststore.location="+c.CA, "truststore.location="+c.OtherCA, "|endpoint.identification.algorithm="
	for _, test := range []struct {
		server         *tls.Config
		settings, want string
	}{
		{usual, trust, ""},
		{usual, "truststore.certificates=" + text(c.CA), ""},
		{usual, distrust, "unknown authority"},
		{usual, "protocol=TLS", "certificate"},
		{misnamed, trust, "127.0.0.1"},
		{misnamed, trust + anyHost, ""},
		{misnamed, distrust + anyHost, "unknown authority"},
		{mutual, trust, "certificate required"},
		{mutual, trust + "|keystore.key=" + text(c.ClientKey) + "|keystore.certificate.chain=" + text(c.ClientCert), ""},
		{old, trust + "|enabled.protocols=TLSv1.3", "protocol version"},
		{modern, trust + "|protocol=TLSv1.2", "protocol version"},
		{old, trust + "|cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", ""},
		{usual, trust + "|cipher.suites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "handshake failure"},
	} {
		client, problems := keystore.TLSConfig(settings(test.settings))
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		if err := handshake(t, test.server, client); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.200s: got %v, want %q", test.settings, err, test.want)
		}
	}
}

func TestMistakesPointAtTheKeyToChange(t *testing.T) {
	key := string(read(t, "key.pem"))
	for _, c := range []struct{ settings, key, want string }{
		{"truststore.location=testdata/missing", "truststore.location", "no such file"},
		{"truststore.location=testdata", "truststore.location", "regular file"},
		{"truststore.location=testdata/key.pem", "truststore.location", "no certificate"},
		{"truststore.location=testdata/trust.jks|truststore.password=hunter2", "truststore.password", "wrong"},
		{"truststore.location=testdata/trust.jks|truststore.certificates=x", "truststore.certificates", "together"},
		{"truststore.certificates=testdata/ca.pem", "truststore.certificates", "PEM text"},
		{"truststore.password=hunter2", "truststore.location", "required"},
		{"keystore.location=testdata/keys.jks|keystore.password=hunter2", "keystore.password", "wrong"},
		{"keystore.location=testdata/keys.jks|keystore.password=store-secret|key.password=hunter2", "key.password", "wrong"},
		{"keystore.location=testdata/trust.p12|keystore.password=store-secret", "keystore.location", "no private key"},
		{"keystore.location=" + key, "keystore.location", "path"},
		{"keystore.key=" + key, "keystore.key", "together"},
		{"keystore.key=" + key + "|keystore.certificate.chain=" + string(read(t, "other.pem")), "keystore.key", "no certificate for"},
		{"keystore.type=JCEKS", "keystore.type", "JCEKS"},
		{"enabled.protocols=TLSv1,TLSv1.1", "enabled.protocols", "neither"},
		{"cipher.suites=AES256-SHA", "cipher.suites", "IANA"},
		{"engine.factory.class=com.example.Engine", "engine.factory.class", "com.example.Engine"},
	} {
		_, problems := keystore.TLSConfig(settings(c.settings))
		if len(problems) != 1 || problems[0].Key != "ssl."+c.key || problems[0].Warning || !strings.Contains(problems[0].Message, c.want) ||
			strings.Contains(problems[0].Message, "hunter2") || strings.Contains(problems[0].Message, key[30:60]) {
			t.Errorf("%.80s: got %v, want %s with %q", c.settings, problems, c.key, c.want)
		}
	}
}
