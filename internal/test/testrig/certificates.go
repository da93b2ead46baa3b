package testrig

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// StorePassword protects the key and trust stores of Certificates, and the keys in them.
const StorePassword = "store-secret"

// Certificates holds the paths of PEM files. Keys are unencrypted PKCS#8.
type Certificates struct {
	// CA signed the server's and the client's certificate. OtherCA signed neither.
	CA, OtherCA string
	// The server's certificate is valid for localhost and 127.0.0.1.
	ServerCert, ServerKey string
	// The client's subject is CN=client.
	ClientCert, ClientKey string
	// The misnamed certificate is a server's, signed by CA, but for another host. To have a
	// database present it, copy these two over ServerCert and ServerKey.
	MisnamedCert, MisnamedKey string
	// The old certificate is a server's, with an RSA key, and localhost as its common name and its only one.
	// Its file ends with Intermediate, which signed it, and which CA signed.
	OldCert, OldKey, Intermediate string
}

// Old returns the certificates with the old one as the server's.
func (c Certificates) Old() *Certificates {
	c.ServerCert, c.ServerKey = c.OldCert, c.OldKey
	return &c
}

// NewCertificates makes a fresh CA and its certificates. It works under -short too.
func NewCertificates(t testing.TB) *Certificates {
	t.Helper()
	dir := tempDir(t)
	issue := func(name string, template x509.Certificate, issuer *tls.Certificate) (pair tls.Certificate, certFile, keyFile string) {
		key, err := newKey(template.KeyUsage&x509.KeyUsageKeyEncipherment != 0)
		check(t, err)
		template.Subject.CommonName = cmp.Or(template.Subject.CommonName, name)
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
		template.BasicConstraintsValid = true
		template.KeyUsage |= x509.KeyUsageDigitalSignature
		if issuer == nil {
			issuer = &tls.Certificate{Leaf: &template, PrivateKey: key}
		}
		cert, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, key.Public(), issuer.PrivateKey)
		check(t, err)
		der, err := x509.MarshalPKCS8PrivateKey(key)
		check(t, err)
		certFile, keyFile = filepath.Join(dir, name+".pem"), filepath.Join(dir, name+".key")
		check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
		check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
		return loadPair(t, certFile, keyFile), certFile, keyFile
	}
	authority := x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	both := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	var c Certificates
	var ca tls.Certificate
	ca, c.CA, _ = issue("ca", authority, nil)
	_, c.OtherCA, _ = issue("other-ca", authority, nil)
	_, c.ServerCert, c.ServerKey = issue("localhost",
		x509.Certificate{ExtKeyUsage: both, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)}}, &ca)
	_, c.ClientCert, c.ClientKey = issue("client", x509.Certificate{ExtKeyUsage: both[1:]}, &ca)
	_, c.MisnamedCert, c.MisnamedKey = issue("misnamed", x509.Certificate{ExtKeyUsage: both, DNSNames: []string{"elsewhere.invalid"}}, &ca)
	var intermediate tls.Certificate
	intermediate, c.Intermediate, _ = issue("intermediate", authority, &ca)
	_, c.OldCert, c.OldKey = issue("old",
		x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, KeyUsage: x509.KeyUsageKeyEncipherment}, &intermediate)
	check(t, os.WriteFile(c.OldCert, append(readFile(t, c.OldCert), readFile(t, c.Intermediate)...), 0o600))
	return &c
}

func newKey(enciphers bool) (crypto.Signer, error) {
	if enciphers {
		return rsa.GenerateKey(rand.Reader, 2048)
	}
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// ServerTLS returns the configuration of a Go server that presents the server certificate, and
// verifies the client's if it sends one.
func (c *Certificates) ServerTLS(t testing.TB) *tls.Config {
	t.Helper()
	pool := x509.NewCertPool()
	pool.AddCert(loadCertificate(t, c.CA))
	return &tls.Config{
		Certificates: []tls.Certificate{loadPair(t, c.ServerCert, c.ServerKey)},
		ClientCAs:    pool,
		ClientAuth:   tls.VerifyClientCertIfGiven,
	}
}

// TrustStore returns the path of a store, "JKS" or "PKCS12", in which keytool has put the CA.
func (c *Certificates) TrustStore(t testing.TB, format string) string {
	t.Helper()
	return c.trustStore(t, format, c.CA)
}

// OtherTrustStore is like TrustStore, for the unrelated CA.
func (c *Certificates) OtherTrustStore(t testing.TB, format string) string {
	t.Helper()
	return c.trustStore(t, format, c.OtherCA)
}

func (c *Certificates) trustStore(t testing.TB, format, ca string) string {
	t.Helper()
	store := filepath.Join(tempDir(t), "truststore")
	keytool(t, "-importcert", "-alias", "ca", "-file", ca, "-keystore", store, "-storetype", format, "-storepass", StorePassword)
	return store
}

// KeyStore returns the path of a store, "JKS" or "PKCS12", in which keytool has put the client's key
// and certificate chain.
func (c *Certificates) KeyStore(t testing.TB, format string) string {
	t.Helper()
	// Keytool imports a key only from another store.
	source := c.bundle(t, c.ClientCert, c.ClientKey)
	store := filepath.Join(filepath.Dir(source), "keystore")
	keytool(t, "-importkeystore", "-srckeystore", source, "-srcstoretype", "PKCS12", "-srcstorepass", StorePassword,
		"-destkeystore", store, "-deststoretype", format, "-deststorepass", StorePassword)
	return store
}

// bundle writes a key and its chain as PKCS12, without the second that keytool takes.
func (c *Certificates) bundle(t testing.TB, certFile, keyFile string) string {
	t.Helper()
	pair := loadPair(t, certFile, keyFile)
	issuers := []*x509.Certificate{loadCertificate(t, c.CA)}
	if certFile == c.OldCert {
		issuers = []*x509.Certificate{loadCertificate(t, c.Intermediate)}
	}
	data, err := pkcs12.Modern2023.Encode(pair.PrivateKey, pair.Leaf, issuers, StorePassword)
	check(t, err)
	path := filepath.Join(tempDir(t), "bundle.p12")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func keytool(t testing.TB, args ...string) {
	t.Helper()
	skipIfShort(t, "Java's keytool")
	out, err := exec.Command("keytool", append(args, "-noprompt", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")...).CombinedOutput()
	if err != nil {
		t.Fatalf("keytool: %v\n%s", err, out)
	}
}

func loadPair(t testing.TB, certFile, keyFile string) tls.Certificate {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	check(t, err)
	return pair
}

func loadCertificate(t testing.TB, file string) *x509.Certificate {
	t.Helper()
	block, _ := pem.Decode(readFile(t, file))
	cert, err := x509.ParseCertificate(block.Bytes)
	check(t, err)
	return cert
}
