// Package keystore reads Java's key and trust stores, and the "ssl.*" settings that name them.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// Store is the content of a key store or a trust store.
type Store struct {
	// Certificates are the trusted ones.
	Certificates []*x509.Certificate
	// Key is nil in a store that has none.
	Key crypto.PrivateKey
	// Chain is the key's certificate, then its issuers.
	Chain []*x509.Certificate
}

var (
	errStorePassword = errors.New("the store's password is wrong, or the file is damaged")
	errKeyPassword   = errors.New("the key's password is wrong")
	errSeveralKeys   = errors.New("holds more than one private key; copy the one to use into a store of its own with keytool -importkeystore -srcalias")
)

// Load reads a JKS, PKCS12 or PEM store, telling which from its content. The key's password defaults
// to the store's. As in Java, a JKS store opened without a password is not checked for integrity.
func Load(data []byte, storePassword, keyPassword string) (Store, error) {
	return load(data, storePassword, new(cmp.Or(keyPassword, storePassword)))
}

// LoadTrusted reads the certificates that a store vouches for, without needing its key's password.
func LoadTrusted(data []byte, password string) ([]*x509.Certificate, error) {
	s, err := load(data, password, nil)
	if err == nil && len(s.trusted()) == 0 {
		err = errors.New("holds no certificate")
	}
	return s.trusted(), err
}

// load leaves the key alone if keyPassword is nil.
func load(data []byte, storePassword string, keyPassword *string) (Store, error) {
	switch {
	case len(data) == 0:
		return Store{}, errors.New("is empty")
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return loadJKS(data, storePassword, keyPassword)
	case bytes.HasPrefix(data, []byte("\xCE\xCE\xCE\xCE")):
		return Store{}, errors.New("JCEKS stores are not supported; convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(data, []byte(pemBegin)):
		return loadPEM(data, keyPassword)
	case data[0] == 0x30: // An ASN.1 sequence.
		if cert, err := x509.ParseCertificate(data); err == nil {
			return Store{Certificates: []*x509.Certificate{cert}}, nil
		}
		return loadPKCS12(data, storePassword)
	}
	return Store{}, errors.New("is not a JKS, PKCS12 or PEM store; if it is in base64, decode it first")
}

// trusted includes the key's own certificate, as Java does when a key store serves as a trust store.
func (s Store) trusted() []*x509.Certificate {
	if len(s.Chain) == 0 || slices.ContainsFunc(s.Certificates, s.Chain[0].Equal) {
		return s.Certificates
	}
	return slices.Concat(s.Certificates, s.Chain[:1])
}

// Pool returns the certificates to trust.
func (s Store) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range s.trusted() {
		pool.AddCert(cert)
	}
	return pool
}

// Identity returns the key and chain to present to a peer.
func (s Store) Identity() (tls.Certificate, error) {
	if s.Key == nil {
		return tls.Certificate{}, errors.New("holds no private key; is it a trust store?")
	}
	if len(s.Chain) == 0 || !certifies(s.Chain[0], s.Key) {
		return tls.Certificate{}, errors.New("holds no certificate for its private key")
	}
	identity := tls.Certificate{PrivateKey: s.Key, Leaf: s.Chain[0]}
	for _, cert := range s.Chain {
		identity.Certificate = append(identity.Certificate, cert.Raw)
	}
	return identity, nil
}

func certifies(cert *x509.Certificate, key crypto.PrivateKey) bool {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return false
	}
	public, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}

// chainOf picks a key's chain out of certificates that may be in any order, and among others.
func chainOf(key crypto.PrivateKey, certs []*x509.Certificate) []*x509.Certificate {
	var chain []*x509.Certificate
	next := slices.IndexFunc(certs, func(c *x509.Certificate) bool { return certifies(c, key) })
	for next >= 0 {
		last := certs[next]
		chain = append(chain, last)
		next = slices.IndexFunc(certs, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, last.RawIssuer) && !slices.ContainsFunc(chain, c.Equal)
		})
	}
	return chain
}
