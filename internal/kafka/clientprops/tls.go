package clientprops

import (
	"crypto/x509"
	"encoding/pem"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// noTLS12Suite rules out TLS 1.2, for which librdkafka has no switch. OpenSSL demands one such suite,
// but never offers this one, as we have no pre-shared key.
const noTLS12Suite = "PSK-AES256-GCM-SHA384"

var ianaSuite = regexp.MustCompile(`^TLS_(ECDHE_ECDSA|ECDHE_RSA|DHE_RSA|RSA)_WITH_(?:AES_(128|256)_(?:CBC|(GCM))_(SHA|SHA256|SHA384)|CHACHA20_POLY1305_SHA256)$`)

func (t *translation) security() {
	protocol := t.String("security.protocol")
	t.native["security.protocol"] = protocol
	if strings.HasSuffix(protocol, "SSL") {
		t.tls()
	} else {
		t.warnIdle("ssl.", "SSL or SASL_SSL")
	}
	if strings.HasPrefix(protocol, "SASL") {
		t.sasl()
	} else {
		t.warnIdle("sasl.", "SASL_SSL or SASL_PLAINTEXT")
	}
}

// warnIdle points out, once, settings that the protocol does not use: the likely mistake is the protocol.
func (t *translation) warnIdle(prefix, protocols string) {
	keys := ConnectionKeys()
	for _, name := range slices.Sorted(maps.Keys(t.java)) {
		if strings.HasPrefix(name, prefix) && keys.Defines(name) && strings.TrimSpace(t.java[name]) != "" {
			t.problems.Warnf(name, "has no effect on Kafka connections, nor has any %s* setting, unless security.protocol is %s", prefix, protocols)
			return
		}
	}
}

func (t *translation) tls() {
	s, found := keystore.ReadSettings(t.java)
	for _, p := range found {
		if !slices.Contains(t.problems, p) { // Both have checked the keys' types.
			t.problems = append(t.problems, p)
		}
	}
	if len(s.Trusted) > 0 {
		t.native["ssl.ca.pem"] = certificatesPEM(s.Trusted)
	}
	if s.Identity != nil {
		key, err := x509.MarshalPKCS8PrivateKey(s.Identity.PrivateKey)
		if err != nil {
			t.problems.Errorf("ssl.keystore.location", "cannot use the key: %v", err)
		}
		t.native["ssl.key.pem"] = encodePEM("PRIVATE KEY", key)
		t.native["ssl.certificate.pem"] = encodePEM("CERTIFICATE", s.Identity.Certificate...)
	}
	t.native["ssl.endpoint.identification.algorithm"] = "https"
	if s.AnyHost {
		t.native["ssl.endpoint.identification.algorithm"] = "none"
	}
	if found.Err() == nil {
		t.suites(s)
	}
}

func (t *translation) suites(s keystore.Settings) {
	var suites []string
	for _, name := range s.Suites {
		if suite, ok := opensslSuite(name); ok {
			suites = append(suites, suite)
		}
	}
	switch {
	case s.TLS12 && len(suites) > 0:
		t.native["ssl.cipher.suites"] = strings.Join(suites, ":")
	case s.TLS12 && len(s.Suites) == 0:
	case s.TLS13:
		t.native["ssl.cipher.suites"] = noTLS12Suite
	default:
		t.problems.Errorf("ssl.cipher.suites", "none of these suites is supported; add one with AES or ChaCha20")
	}
	if !s.TLS13 {
		keys := []string{"ssl.enabled.protocols", "ssl.protocol", "ssl.cipher.suites"}
		t.problems.Warnf(keys[slices.IndexFunc(keys, t.Has)], "TLS 1.3 cannot be turned off, and is used if the broker offers it")
	}
}

func opensslSuite(iana string) (string, bool) {
	m := ianaSuite.FindStringSubmatch(iana)
	if m == nil {
		return "", false
	}
	exchange, bits, mode, hash := strings.ReplaceAll(m[1], "_", "-"), m[2], m[3], m[4]
	if exchange == "RSA" {
		exchange = ""
	}
	parts := []string{exchange, "AES" + bits, mode, hash}
	if bits == "" {
		parts = []string{exchange, "CHACHA20-POLY1305"}
	}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "-"), true
}

func certificatesPEM(certs []*x509.Certificate) string {
	ders := make([][]byte, len(certs))
	for i, cert := range certs {
		ders[i] = cert.Raw
	}
	return encodePEM("CERTIFICATE", ders...)
}

func encodePEM(kind string, ders ...[]byte) string {
	var text []byte
	for _, der := range ders {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	return string(text)
}

// endpointTLS applies the "ssl.*" options of a login module, which are for the token endpoint.
func (t *translation) endpointTLS(options map[string]string) {
	s, found := keystore.ReadSettings(options)
	for _, p := range found {
		t.problems = append(t.problems, config.Problem{Key: jaasKey, Message: "option " + p.String(), Warning: p.Warning})
	}
	if len(s.Trusted) > 0 {
		t.native["https.ca.pem"] = certificatesPEM(s.Trusted)
	}
	if found.Err() == nil && (s.Identity != nil || s.AnyHost || !s.TLS12 || len(s.Suites) > 0) {
		t.problems.Errorf(jaasKey, "of the ssl.* options for the token endpoint, only those of the trust store are supported")
	}
}
