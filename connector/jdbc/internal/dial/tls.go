package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tidemark/tidemark/internal/base/smallfile"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// Verify says how much of a server's certificate is checked.
type Verify uint8

// The levels of checking.
const (
	VerifyNothing Verify = iota
	VerifyChain
	VerifyChainAndName
)

// TLS describes the encryption of a connection.
type TLS struct {
	Verify Verify
	// Roots is nil for the system's.
	Roots *x509.CertPool
	// Identity is the client's certificate, if any.
	Identity *tls.Certificate
	// MaxVersion and MinVersion are zero for Go's defaults.
	MinVersion, MaxVersion uint16
	// StaticRSA also offers the suites without forward secrecy, which Go puts last.
	StaticRSA bool
}

// Config returns the configuration for one host.
func (t TLS) Config(host string) *tls.Config {
	c := &tls.Config{
		ServerName:         host,
		RootCAs:            t.Roots,
		MinVersion:         t.MinVersion,
		MaxVersion:         t.MaxVersion,
		InsecureSkipVerify: t.Verify != VerifyChainAndName,
	}
	if t.Verify == VerifyChain {
		c.VerifyConnection = func(state tls.ConnectionState) error { return keystore.VerifyChain(state, t.Roots) }
	}
	if t.Identity != nil {
		// Go would withhold a certificate whose issuer the server did not list, and hide the reason.
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.Identity, nil }
	}
	if t.StaticRSA {
		c.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
			tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA}
		for _, suite := range tls.CipherSuites() {
			c.CipherSuites = append(c.CipherSuites, suite.ID)
		}
	}
	return keystore.ForDatabase(c, host)
}

// Read returns the content of a path or file: URL. Text that is itself PEM is its own content.
func Read(location string) ([]byte, error) {
	if strings.Contains(location, "-----BEGIN ") {
		return []byte(location), nil
	}
	if path, ok := strings.CutPrefix(location, "file:"); ok {
		location = strings.TrimPrefix(path, "//localhost")
		if decoded, err := url.PathUnescape(location); err == nil {
			location = decoded
		}
	} else if strings.HasPrefix(location, "classpath:") || strings.Contains(location, "://") {
		return nil, errors.New("must be a file's path or a file: URL")
	}
	const mebibytes = 16 // Far above any key store.
	return smallfile.Read(filepath.Clean(location), mebibytes)
}

// Roots reads trusted certificates from a JKS, PKCS12, PEM or DER file.
func Roots(location, password string) (*x509.CertPool, error) {
	data, err := Read(location)
	if err != nil {
		return nil, err
	}
	trusted, err := keystore.LoadTrusted(data, password)
	if err != nil {
		return nil, fmt.Errorf("cannot read the trusted certificates: %w", err)
	}
	return keystore.Store{Certificates: trusted}.Pool(), nil
}

// Identity reads a client's key and certificate from a JKS, PKCS12 or PEM file.
func Identity(location, storePassword, keyPassword string) (*tls.Certificate, error) {
	data, err := Read(location)
	if err != nil {
		return nil, err
	}
	store, err := keystore.Load(data, storePassword, keyPassword)
	if err != nil {
		return nil, fmt.Errorf("cannot read the client's key: %w", err)
	}
	identity, err := store.Identity()
	return &identity, err
}
