package mysql

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"encoding/pem"
	"errors"
	"math/big"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// security says how a connection and its password are protected.
type security struct {
	// tls is nil if TLS is disabled.
	tls         *dial.TLS
	tlsOptional bool
	// serverKey, if set, encrypts the password on a connection without TLS.
	serverKey *rsa.PublicKey
}

func readSecurity(p *jdbcurl.Properties, mariaDB bool) security {
	s := security{serverKey: readServerKey(p)}
	verify := dial.VerifyNothing
	switch sslMode(p, mariaDB) {
	case "DISABLED", "disable":
		return s
	case "PREFERRED":
		s.tlsOptional = true
	case "VERIFY_CA", "verify-ca":
		verify = dial.VerifyChain
	case "VERIFY_IDENTITY", "verify-full":
		verify = dial.VerifyChainAndName
	}
	s.tls = &dial.TLS{Verify: verify, StaticRSA: true} // MySQL 5.7 has no other key exchange that Go has.
	readVersions(p, s.tls)
	readStores(p, s.tls)
	return s
}

// sslMode resolves the older properties, which count only without sslMode itself.
func sslMode(p *jdbcurl.Properties, mariaDB bool) string {
	legacyMariaDB := mariaDB && p.Bool("useSSL")
	switch {
	case p.Has("sslMode"):
		return p.String("sslMode")
	case p.Has("useSSL") && !p.Bool("useSSL"):
		return "DISABLED"
	case legacyMariaDB && p.Bool("trustServerCertificate"):
		return "REQUIRED"
	case legacyMariaDB && p.Bool("disableSslHostnameVerification"):
		return "VERIFY_CA"
	case legacyMariaDB:
		return "VERIFY_IDENTITY"
	case p.Bool("verifyServerCertificate"):
		return "VERIFY_CA"
	case p.Bool("requireSSL"):
		return "REQUIRED"
	case mariaDB:
		return "DISABLED"
	}
	return "PREFERRED"
}

func readVersions(p *jdbcurl.Properties, t *dial.TLS) {
	name := p.First("tlsVersions", "enabledTLSProtocols", "enabledSslProtocolSuites")
	allowed := p.List(name)
	switch v12, v13 := slices.Contains(allowed, "TLSv1.2"), slices.Contains(allowed, "TLSv1.3"); {
	case len(allowed) == 0, v12 && v13:
	case v12:
		t.MaxVersion = tls.VersionTLS12
	case v13:
		t.MinVersion = tls.VersionTLS13
	default:
		p.Errorf(name, "must include TLSv1.2 or TLSv1.3")
	}
}

func readStores(p *jdbcurl.Properties, t *dial.TLS) {
	var err error
	switch trust := p.First("trustCertificateKeyStoreUrl", "trustStore", "serverSslCert"); {
	case p.Has(trust) && t.Verify == dial.VerifyNothing:
		p.Warnf(trust, "has no effect, since the server's certificate is not checked; set sslMode=VERIFY_IDENTITY or VERIFY_CA")
	case p.Has(trust):
		password := p.Secret(p.First("trustCertificateKeyStorePassword", "trustStorePassword"))
		if t.Roots, err = dial.Roots(p.String(trust), password); err != nil {
			p.Errorf(trust, "%v", err)
		}
	case t.Verify != dial.VerifyNothing && !p.Bool("fallbackToSystemTrustStore"):
		p.Errorf("fallbackToSystemTrustStore", "is false, so trustCertificateKeyStoreUrl must be set")
	}
	if store := p.First("clientCertificateKeyStoreUrl", "keyStore"); p.Has(store) {
		password := p.Secret(p.First("clientCertificateKeyStorePassword", "keyStorePassword"))
		if t.Identity, err = dial.Identity(p.String(store), password, cmp.Or(p.Secret("keyPassword"), password)); err != nil {
			p.Errorf(store, "%v", err)
		}
	}
}

func readServerKey(p *jdbcurl.Properties) *rsa.PublicKey {
	const file = "serverRSAPublicKeyFile"
	if p.Has(file) {
		key, err := loadPublicKey(p.String(file))
		if err != nil {
			p.Errorf(file, "%v", err)
		}
		return key
	}
	if p.Bool("allowPublicKeyRetrieval") {
		return nil
	}
	// The driver asks for a key only if it has none. This one is too short to encrypt anything, so a
	// login that needs the real one fails before the password is sent.
	return &rsa.PublicKey{N: big.NewInt(15), E: 3}
}

func loadPublicKey(path string) (*rsa.PublicKey, error) {
	data, err := dial.Read(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(*rsa.PublicKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("the file holds no RSA public key in PEM")
}

// connector completes cfg for one host.
func (s security) connector(cfg *mysql.Config, host string) (driver.Connector, error) {
	if s.tls != nil {
		cfg.TLS, cfg.AllowFallbackToPlaintext = s.tls.Config(host), s.tlsOptional
		// LDAP and PAM accounts need the password itself, which only certain TLS may carry.
		cfg.AllowCleartextPasswords = !s.tlsOptional
	}
	if s.serverKey != nil {
		// The driver takes a key only from its registry, and does so in NewConnector.
		cfg.ServerPubKey = rand.Text()
		mysql.RegisterServerPubKey(cfg.ServerPubKey, s.serverKey)
		defer mysql.DeregisterServerPubKey(cfg.ServerPubKey)
	}
	return mysql.NewConnector(cfg)
}
