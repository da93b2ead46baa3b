package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
)

const hostCheckKey = "ssl.endpoint.identification.algorithm"

// Keys defines Kafka's "ssl.*" settings.
func Keys() config.Keys {
	const typeDoc = "`JKS`, `PKCS12` or `PEM`. The actual type is detected from the file's content, whichever is set here."
	return config.Keys{
		{Name: "ssl.truststore.location", Type: config.String, Doc: "A file of the certificates to trust, in place of the system's."},
		{Name: "ssl.truststore.password", Type: config.Password, Doc: "The trust store's password."},
		{Name: "ssl.truststore.type", Type: config.String, Default: "JKS", Check: checkType, Doc: typeDoc},
		{Name: "ssl.truststore.certificates", Type: config.Password, Doc: "The certificates to trust, as PEM text."},
		{Name: "ssl.keystore.location", Type: config.String, Doc: "A file with this client's or listener's private key and its certificates."},
		{Name: "ssl.keystore.password", Type: config.Password, Doc: "The key store's password."},
		{Name: "ssl.keystore.type", Type: config.String, Default: "JKS", Check: checkType, Doc: typeDoc},
		{Name: "ssl.keystore.key", Type: config.Password, Doc: "This client's or listener's private key, as PEM text."},
		{Name: "ssl.keystore.certificate.chain", Type: config.Password, Doc: "The certificates of `ssl.keystore.key`, as PEM text."},
		{Name: "ssl.key.password", Type: config.Password, Doc: "The private key's password, if it is not the key store's."},
		{Name: hostCheckKey, Type: config.String, Default: "https", Choices: []string{"https"},
			Doc: "Set it empty to accept a trusted certificate that names another host."},
		{Name: "ssl.protocol", Type: config.String, Default: "TLSv1.3", Check: checkProtocol, Doc: "The newest version of TLS to use."},
		{Name: "ssl.enabled.protocols", Type: config.List, Default: "TLSv1.2,TLSv1.3", Doc: "The versions of TLS to allow. Those before 1.2 are never used."},
		{Name: "ssl.cipher.suites", Type: config.List, Doc: "The cipher suites to allow, by their IANA names. The TLS 1.3 suites cannot be restricted."},
		{Name: "ssl.keymanager.algorithm", Type: config.String, Choices: []string{"SunX509", "NewSunX509", "PKIX"}, Doc: "Java's standard algorithms are accepted."},
		{Name: "ssl.trustmanager.algorithm", Type: config.String, Choices: []string{"PKIX", "SunPKIX", "SunX509", "X509", "X.509"}, Doc: "Java's standard algorithms are accepted."},
		{Name: "ssl.secure.random.implementation", Type: config.String, Doc: "Accepted, but has no effect: randomness comes from the operating system."},
		{Name: "ssl.provider", Type: config.String, Check: only("SunJSSE"), Doc: "Any provider but Java's default is refused."},
		{Name: "ssl.engine.factory.class", Type: config.Class, Check: only("org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"),
			Doc: "Any class but Kafka's default is refused."},
	}
}

func checkType(name string) error {
	if !slices.Contains([]string{"JKS", "PKCS12", "PEM"}, strings.ToUpper(name)) {
		return errors.New("this type of store is not supported; convert it to JKS, PKCS12 or PEM")
	}
	return nil
}

func checkProtocol(name string) error {
	if !slices.Contains([]string{"TLS", "SSL", "TLSV1.2", "TLSV1.3"}, strings.ToUpper(name)) {
		return errors.New("is not supported; use TLSv1.2 or TLSv1.3")
	}
	return nil
}

func only(standard string) func(string) error {
	return func(name string) error {
		if name != standard {
			return errors.New("Java code cannot be loaded; remove the setting, and give keys and certificates in stores or as PEM")
		}
		return nil
	}
}

// Settings is what the "ssl.*" keys ask for, with their stores read.
type Settings struct {
	// Trusted is empty if the system's certificates are to be used.
	Trusted []*x509.Certificate
	// Identity is nil if there is none to present.
	Identity *tls.Certificate
	// AnyHost accepts a trusted certificate whatever host it names.
	AnyHost bool
	// TLS12 and TLS13 tell which versions are allowed.
	TLS12, TLS13 bool
	// Suites holds the IANA names of the suites allowed under TLS 1.2, or nothing for the defaults.
	Suites []string
}

// ReadSettings checks the settings that Keys defines, and reads the stores that they name.
func ReadSettings(settings map[string]string) (Settings, config.Problems) {
	v, problems := Keys().Parse(settings)
	algorithm, given := settings[hostCheckKey]
	s := Settings{AnyHost: given && strings.TrimSpace(algorithm) == ""}
	s.Trusted = readTrusted(v, &problems)
	s.Identity = readIdentity(v, &problems)
	s.readVersions(v, &problems)
	return s, problems
}

func (s *Settings) readVersions(v config.Values, problems *config.Problems) {
	enabled := v.List("ssl.enabled.protocols")
	s.TLS12 = slices.Contains(enabled, "TLSv1.2")
	s.TLS13 = slices.Contains(enabled, "TLSv1.3") && !strings.EqualFold(v.String("ssl.protocol"), "TLSv1.2")
	if !s.TLS12 && !s.TLS13 {
		problems.Errorf("ssl.enabled.protocols", "with ssl.protocol=%s, allows neither TLSv1.2 nor TLSv1.3", v.String("ssl.protocol"))
		return
	}
	suites := v.List("ssl.cipher.suites")
	if len(suites) == 0 {
		return
	}
	var modern []string
	for _, suite := range suites {
		switch {
		case strings.Contains(suite, "_WITH_"):
			s.Suites = append(s.Suites, suite)
		case strings.HasPrefix(suite, "TLS_AES_"), strings.HasPrefix(suite, "TLS_CHACHA20_"):
			modern = append(modern, suite)
		case suite != "TLS_EMPTY_RENEGOTIATION_INFO_SCSV":
			problems.Errorf("ssl.cipher.suites", "%q is not the IANA name of a suite, such as TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", suite)
			return
		}
	}
	s.TLS12, s.TLS13 = s.TLS12 && len(s.Suites) > 0, s.TLS13 && len(modern) > 0
	switch {
	case !s.TLS12 && !s.TLS13:
		problems.Errorf("ssl.cipher.suites", "names no suite for the enabled versions of TLS")
	case s.TLS13 && len(modern) < 3:
		problems.Warnf("ssl.cipher.suites", "the suites of TLS 1.3 cannot be restricted; AES-GCM and ChaCha20-Poly1305 are all offered")
	}
}

func readTrusted(v config.Values, problems *config.Problems) []*x509.Certificate {
	key := "ssl.truststore.certificates"
	data := []byte(v.String(key))
	var err error
	switch location := "ssl.truststore.location"; {
	case v.Has(location) && v.Has(key):
		err = fmt.Errorf("cannot be used together with %s", location)
	case v.Has(location):
		key = location
		data, err = readStore(v.String(location))
	case v.Has(key):
		err = requirePEM(data)
	default:
		if v.Has("ssl.truststore.password") {
			problems.Errorf(location, "is required with ssl.truststore.password")
		}
		return nil
	}
	var trusted []*x509.Certificate
	if err == nil {
		trusted, err = LoadTrusted(data, v.String("ssl.truststore.password"))
	}
	if errors.Is(err, errStorePassword) {
		key = "ssl.truststore.password"
	}
	if err != nil {
		problems.Errorf(key, "%v", err)
	}
	return trusted
}

func readIdentity(v config.Values, problems *config.Problems) *tls.Certificate {
	const location, inlineKey, inlineChain = "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"
	var (
		key  = inlineKey
		data []byte
		err  error
	)
	switch {
	case v.Has(location) && (v.Has(inlineKey) || v.Has(inlineChain)):
		key, err = location, fmt.Errorf("cannot be used together with %s or %s", inlineKey, inlineChain)
	case v.Has(location):
		key = location
		data, err = readStore(v.String(location))
	case v.Has(inlineKey) != v.Has(inlineChain):
		err = fmt.Errorf("must be given together with %s", inlineChain)
	case v.Has(inlineKey):
		data = []byte(v.String(inlineKey) + "\n" + v.String(inlineChain))
		if err = requirePEM([]byte(v.String(inlineKey))); err == nil {
			if err = requirePEM([]byte(v.String(inlineChain))); err != nil {
				key = inlineChain
			}
		}
	default:
		if v.Has("ssl.keystore.password") {
			problems.Errorf(location, "is required with ssl.keystore.password")
		}
		return nil
	}
	var (
		store    Store
		identity tls.Certificate
	)
	if err == nil {
		store, err = Load(data, v.String("ssl.keystore.password"), v.String("ssl.key.password"))
	}
	if err == nil {
		identity, err = store.Identity()
	}
	switch {
	case err == nil:
		return &identity
	case errors.Is(err, errStorePassword):
		key = "ssl.keystore.password"
	case errors.Is(err, errKeyPassword), errors.Is(err, errNoKeyPassword):
		key = "ssl.key.password"
	}
	problems.Errorf(key, "%v", err)
	return nil
}

func requirePEM(text []byte) error {
	if !strings.Contains(string(text), pemBegin) {
		return errors.New("must be PEM text, from -----BEGIN on; a file's path belongs in the store's location")
	}
	return nil
}

func readStore(path string) ([]byte, error) {
	const limit = 16 << 20
	if strings.Contains(path, pemBegin) {
		// The system's error would quote it, key and all.
		return nil, errors.New("must be a file's path; PEM text belongs in ssl.truststore.certificates or ssl.keystore.key")
	}
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, limit>>20)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
