package keystore

import (
	"crypto/tls"
	"slices"

	"github.com/tidemark/tidemark/config"
)

// TLSConfig returns the configuration that the "ssl.*" settings describe. It is never nil.
func TLSConfig(settings map[string]string) (*tls.Config, config.Problems) {
	s, problems := ReadSettings(settings)
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(s.Trusted) > 0 {
		c.RootCAs = Store{Certificates: s.Trusted}.Pool()
	}
	if s.Identity != nil {
		c.Certificates = []tls.Certificate{*s.Identity}
	}
	if s.AnyHost {
		// Go has no switch for the name alone: turn off all its checks, and redo that of the chain.
		c.InsecureSkipVerify = true
		c.VerifyConnection = func(state tls.ConnectionState) error { return VerifyChain(state, c.RootCAs) }
	}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if slices.Contains(s.Suites, suite.Name) {
			c.CipherSuites = append(c.CipherSuites, suite.ID)
		}
	}
	if s.TLS12 && len(s.Suites) > 0 && len(c.CipherSuites) == 0 {
		if s.TLS12 = false; !s.TLS13 {
			problems.Errorf("ssl.cipher.suites", "none of these suites is supported; add one that starts with TLS_ECDHE_")
		}
	}
	if !s.TLS12 {
		c.MinVersion = tls.VersionTLS13
	}
	if !s.TLS13 {
		c.MaxVersion = tls.VersionTLS12
	}
	return c, problems
}
