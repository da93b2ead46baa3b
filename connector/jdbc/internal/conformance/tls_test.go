package conformance

import (
	"encoding/pem"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// wantLogins tries each list of URL properties. An empty outcome is success; any other is part of a
// permanent error.
func (s subject) wantLogins(outcomes map[string]string) {
	s.t.Helper()
	for properties, outcome := range outcomes {
		err := s.connectError(dialect.Settings{URL: properties})
		if outcome != "" {
			wantError(s.t, err, permanent, s.Address(), outcome)
		} else if err != nil {
			s.t.Errorf("%s: %v", properties, err)
		}
	}
}

// misnamed returns a database on a server whose certificate is for another host.
func misnamed(t *testing.T, kind string, c testrig.Certificates) subject {
	c.ServerCert, c.ServerKey = c.MisnamedCert, c.MisnamedKey
	s, _ := private(t, kind, testrig.TLS(&c))
	return s
}

const unknownCA, wrongHost = "unknown authority", "certificate was refused: x509: "

func TestMySQLVerifiesTLS(t *testing.T) {
	t.Parallel()
	subject{t: t, kind: mySQL}.needs("8", "", "TLS 1.2 in this build")
	c := testrig.NewCertificates(t)
	s, _ := private(t, mySQL, testrig.MutualTLS(c))
	identity := "&clientCertificateKeyStoreUrl=file:" + c.KeyStore(t, "PKCS12") + "&clientCertificateKeyStorePassword=" + testrig.StorePassword
	trust := identity + "&trustCertificateKeyStoreUrl=file://" + c.TrustStore(t, "JKS") + "&trustCertificateKeyStorePassword=" + testrig.StorePassword
	distrust := identity + "&trustCertificateKeyStoreUrl=" + c.OtherCA
	s.wantLogins(map[string]string{
		identity:                                                               "",
		"sslMode=REQUIRED" + distrust:                                          "",
		"sslMode=VERIFY_IDENTITY" + trust:                                      "",
		"sslMode=VERIFY_IDENTITY" + identity:                                   unknownCA,
		"sslMode=VERIFY_CA" + distrust:                                         unknownCA,
		"verifyServerCertificate=true" + distrust:                              unknownCA,
		"permitMysqlScheme&useSsl=true" + distrust:                             unknownCA,
		"permitMysqlScheme&useSsl=true&trustServerCertificate=true" + distrust: "",
		"sslMode=verify-full&serverSslCert=" + url.QueryEscape(string(readFile(t, c.CA))) + identity: "",
	})
	equal(t, "version", s.connect(dialect.Settings{URL: "enabledTLSProtocols=TLSv1,TLSv1.2" + trust}).values(
		"SELECT VARIABLE_VALUE FROM performance_schema.session_status WHERE VARIABLE_NAME = 'Ssl_version'"), []string{"TLSv1.2"})
	wantError(t, s.connectError(dialect.Settings{URL: "sslMode=REQUIRED"}), retriable, "login refused")
	wantError(t, s.connectError(dialect.Settings{URL: "useSSL=false" + identity}), retriable, "login refused")
	stranger := testrig.NewCertificates(t)
	// Under TLS 1.3 the server may hang up before its reason has been read, and only a retry learns it.
	s.wantLogins(map[string]string{"enabledTLSProtocols=TLSv1.2&keyStore=" + writeFile(t, append(readFile(t, stranger.ClientCert), readFile(t, stranger.ClientKey)...)): "client certificate"})
	misnamed(t, s.kind, *c).wantLogins(map[string]string{"sslMode=VERIFY_CA" + trust: "", "sslMode=VERIFY_IDENTITY" + trust: wrongHost})
}

func TestPostgreSQLVerifiesTLS(t *testing.T) {
	t.Parallel()
	c := testrig.NewCertificates(t)
	s, _ := private(t, postgreSQL, testrig.MutualTLS(c))
	key, _ := pem.Decode(readFile(t, c.ClientKey))
	identity := "&sslcert=" + c.ClientCert + "&sslkey=" + writeFile(t, key.Bytes)
	trust, distrust := identity+"&sslrootcert="+c.CA, identity+"&sslrootcert="+c.OtherCA
	s.wantLogins(map[string]string{
		identity:                       "",
		"sslmode=allow" + identity:     "",
		"sslmode=require" + distrust:   "",
		"sslmode=verify-ca" + distrust: unknownCA,
		"ssl" + distrust:               unknownCA,
		"ssl=true&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory" + trust:        unknownCA,
		"sslkey=" + c.KeyStore(t, "PKCS12") + "&sslpassword=" + testrig.StorePassword: "",
	})
	if !s.isBefore("", "11") {
		s.wantLogins(map[string]string{"ssl=true&channelBinding=require&requireAuth=scram-sha-256" + trust: "", "requireAuth=!scram-sha-256" + trust: "requireAuth"})
	}
	wantError(t, s.connectError(dialect.Settings{URL: "sslmode=require"}), retriable, "client certificate")
	wantError(t, s.connectError(dialect.Settings{URL: "sslmode=disable" + identity}), retriable, "login refused")
	misnamed(t, s.kind, *c).wantLogins(map[string]string{"sslmode=verify-ca" + trust: "", "sslmode=verify-full" + trust: wrongHost})
}

func TestRequiredTLSNeverFallsBack(t *testing.T) {
	on(t, []string{mariaDB, postgreSQL}, func(_ *testing.T, s subject) {
		s.wantLogins(map[string]string{
			s.pick("sslMode=trust", "sslmode=require", ""):          "does not offer",
			s.pick("requireSSL=true", "channelBinding=require", ""): s.pick("does not offer", "channelBinding", ""),
			s.pick("sslMode=PREFERRED", "sslmode=prefer", ""):       "",
		})
	})
}

func TestMySQLAsksForTheServersKeyOnlyIfAllowed(t *testing.T) {
	on(t, []string{mySQL}, func(t *testing.T, s subject) {
		s.needs("8", "", "caching_sha2_password")
		// Setting the password empties the server's cache of it, so that the next login needs the key.
		forget := func() {
			s.run("ALTER USER " + s.User + " IDENTIFIED WITH caching_sha2_password BY '" + s.Password + "'")
		}
		const forbidden = "useSSL=false&allowPublicKeyRetrieval=false"
		var name, key string
		check(t, s.Admin.QueryRowContext(t.Context(), "SHOW STATUS LIKE 'Caching_sha2_password_rsa_public_key'").Scan(&name, &key))
		for properties, outcome := range map[string]string{
			forbidden:      "allowPublicKeyRetrieval",
			"useSSL=false": "",
			forbidden + "&serverRSAPublicKeyFile=" + writeFile(t, []byte(strings.TrimSpace(key))): "",
		} {
			forget()
			s.wantLogins(map[string]string{properties: outcome})
		}
	})
}

func TestACertificateWithOnlyACommonName(t *testing.T) {
	t.Parallel()
	c := testrig.NewCertificates(t).Old()
	leaf, _ := pem.Decode(readFile(t, c.OldCert))
	own := writeFile(t, pem.EncodeToMemory(leaf))
	for _, kind := range []string{mySQL, postgreSQL} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			subject{t: t, kind: kind}.needs("8", "", "TLS 1.2 in this build")
			s, _ := private(t, kind, testrig.TLS(c))
			trust := s.pick("sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreUrl=", "sslmode=verify-full&sslrootcert=", "")
			s.wantLogins(map[string]string{trust + c.CA: wrongHost})
			s.Host = "localhost"
			s.wantLogins(map[string]string{trust + c.CA: "", trust + c.Intermediate: "", trust + own: "", trust + c.OtherCA: unknownCA})
		})
	}
}

// MySQL 8 cannot be made to offer only these suites.
func TestAServerWithOnlyStaticRSA(t *testing.T) {
	t.Parallel()
	c := testrig.NewCertificates(t).Old()
	s, _ := private(t, mariaDB, testrig.TLS(c), testrig.Setting("tls-version", "TLSv1.2"), testrig.Setting("ssl-cipher", "AES256-SHA"))
	const trust = "sslMode=VERIFY_CA&trustCertificateKeyStoreUrl="
	s.wantLogins(map[string]string{trust + c.CA: "", "sslMode=PREFERRED": "", trust + c.OtherCA: unknownCA, "sslMode=REQUIRED&tlsVersions=TLSv1.3": "TLS"})
}
