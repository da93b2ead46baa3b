package keystore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"net/http"
	"slices"
)

// VerifyChain checks that a server's certificate leads to one of roots, whatever host it names.
func VerifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	// A client always has its server's certificate. Only a server, which names no host and verifies
	// its clients by other fields, can get here without one.
	if len(state.PeerCertificates) == 0 || len(state.VerifiedChains) > 0 {
		return nil
	}
	_, err := chainsOf(state, roots)
	return refusal(state, err)
}

func chainsOf(state tls.ConnectionState, roots *x509.CertPool) ([][]*x509.Certificate, error) {
	intermediates := Store{Certificates: state.PeerCertificates[1:]}.Pool()
	return state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
}

func refusal(state tls.ConnectionState, err error) error {
	if err == nil {
		return nil
	}
	return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
}

// ForHost returns a copy of a client's configuration that, as Java does, takes the common name of a certificate
// that has no other names. Go has no switch for that, so its checks are turned off and redone.
func ForHost(c *tls.Config, host string) *tls.Config { return forHost(c, host, false) }

// ForDatabase is ForHost that also takes an IP address for a common name, as Java's database drivers do.
func ForDatabase(c *tls.Config, host string) *tls.Config { return forHost(c, host, true) }

func forHost(c *tls.Config, host string, takesAddress bool) *tls.Config {
	c = cmp.Or(c.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	if c.InsecureSkipVerify {
		return c
	}
	c.InsecureSkipVerify = true
	c.VerifyConnection = func(state tls.ConnectionState) error {
		chains, err := chainsOf(state, c.RootCAs)
		if err == nil {
			// The state lacks an IP address, and may name a proxy on the way to the host.
			err = named(chains, takesAddress).VerifyHostname(cmp.Or(state.ServerName, host))
		}
		return refusal(state, err)
	}
	return c
}

// named returns a certificate with the names that the server's is good for.
func named(chains [][]*x509.Certificate, takesAddress bool) *x509.Certificate {
	leaf := chains[0][0]
	const alternativeNames, nameConstraints = 17, 30
	// A common name is not checked against the constraints of its issuers.
	isConstrained := func(c *x509.Certificate) bool { return hasExtension(c, nameConstraints) }
	if hasExtension(leaf, alternativeNames) || slices.ContainsFunc(slices.Concat(chains...), isConstrained) {
		return leaf
	}
	if ip := net.ParseIP(leaf.Subject.CommonName); ip != nil && takesAddress {
		return &x509.Certificate{IPAddresses: []net.IP{ip}}
	}
	return &x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}}
}

func hasExtension(c *x509.Certificate, number int) bool {
	return slices.ContainsFunc(c.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(asn1.ObjectIdentifier{2, 5, 29, number}) })
}

// PerHost applies ForHost to each request of a transport, which must keep no connections alive.
func PerHost(t *http.Transport) http.RoundTripper { return perHost{t} }

type perHost struct{ base *http.Transport }

func (p perHost) RoundTrip(r *http.Request) (*http.Response, error) {
	t := p.base.Clone()
	t.TLSClientConfig = ForHost(t.TLSClientConfig, r.URL.Hostname())
	return t.RoundTrip(r)
}
