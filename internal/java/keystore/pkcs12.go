package keystore

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// loadPKCS12 takes one password, since keytool protects a PKCS12 key with that of its store.
func loadPKCS12(data []byte, password string) (_ Store, err error) {
	if err := checkIterations(data, 0); err != nil {
		return Store{}, err
	}
	defer containPanic(&err)
	trusted, trustErr := pkcs12.DecodeTrustStore(data, password)
	if trustErr == nil {
		return Store{Certificates: trusted}, nil
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	switch {
	case err == nil:
		// The library does not tell trusted entries from the key's issuers, so all count as trusted.
		all := append([]*x509.Certificate{first}, others...)
		return Store{Certificates: all, Key: key, Chain: chainOf(key, all)}, nil
	case errors.Is(err, pkcs12.ErrIncorrectPassword) && password == "":
		return Store{}, errors.New("a PKCS12 store needs its password")
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return Store{}, errStorePassword
	case strings.Contains(err.Error(), "no MAC in data"):
		return loadPKCS12(data, "") // Like Java's own cacerts, it has no password, and any will do.
	case strings.Contains(err.Error(), "exactly one key bag"):
		return Store{}, errSeveralKeys
	case strings.Contains(err.Error(), "error decrypting PKCS#8"):
		return Store{}, errors.New("the key has a password other than the store's, which is not supported for PKCS12; give both the same, or use JKS or PEM")
	case strings.Contains(trustErr.Error(), "not marked as trusted") && strings.Contains(err.Error(), "private key missing"):
		return Store{}, errors.New("its certificates are not marked as trusted, so Java too would ignore them; import them with keytool -importcert, or use PEM")
	}
	return Store{}, fmt.Errorf("is not a readable PKCS12 store: %w", err)
}
