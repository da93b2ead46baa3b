package keystore_test

import (
	"bytes"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/java/keystore"
)

const storePassword, keyPassword = "store-secret", "key-secret"

func read(t testing.TB, names ...string) []byte {
	t.Helper()
	var all []byte
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data...)
	}
	return all
}

// clientKey is the key in every store, as the standard library reads it.
func clientKey(t *testing.T) *rsa.PrivateKey {
	t.Helper()
	pair, err := tls.X509KeyPair(read(t, "client.pem"), read(t, "key.pem"))
	if err != nil {
		t.Fatal(err)
	}
	return pair.PrivateKey.(*rsa.PrivateKey)
}

func subjects(certs []*x509.Certificate) []string {
	var names []string
	for _, cert := range certs {
		names = append(names, cert.Subject.CommonName)
	}
	return names
}

func TestKeyStoresGiveTheKeyAndItsChain(t *testing.T) {
	text := read(t, "ca.pem", "other.pem", "key-aes.pem", "client.pem")
	stores := map[string][]byte{
		"PEM in any order":        text,
		"PEM on one line":         bytes.ReplaceAll(text, []byte("\n"), []byte(" ")),
		"PEM with no separators":  bytes.ReplaceAll(text, []byte("\n"), nil),
		"PEM with escaped breaks": bytes.ReplaceAll(text, []byte("\n"), []byte(`\r\n`)),
	}
	for _, name := range []string{"keys.jks", "keys.p12", "legacy.p12", "openssl.p12", "mixed.p12"} {
		stores[name] = read(t, name)
	}
	for name, data := range stores {
		s, err := keystore.Load(data, storePassword, keyPassword)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		identity, err := s.Identity()
		if err != nil || !clientKey(t).Equal(identity.PrivateKey) || !slices.Equal(subjects(s.Chain), []string{"client", "ca"}) {
			t.Errorf("%s: chain %v, %v", name, subjects(s.Chain), err)
		}
	}
}

func TestTrustStoresGiveTheirCertificates(t *testing.T) {
	for _, c := range []struct{ name, password, want string }{
		{"trust.jks", storePassword, "ca other"},
		{"trust.jks", "", "ca other"},
		{"trust.p12", storePassword, "ca other"},
		{"open.p12", "", "ca"},
		{"open.p12", "changeit", "ca"},
		{"ca.pem", "", "ca"},
		{"keys.jks", storePassword, "client"},
		{"two.jks", "pässwörd€", "a b"},
	} {
		certs, err := keystore.LoadTrusted(read(t, c.name), c.password)
		if got := strings.Join(slices.Sorted(slices.Values(subjects(certs))), " "); err != nil || got != c.want {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

func TestKeysAreReadInEveryCommonForm(t *testing.T) {
	for _, name := range []string{"key.pem", "key-pkcs1.pem", "key-aes.pem", "key-3des.pem", "key-des.der"} {
		if key, err := keystore.ParseKey(read(t, name), keyPassword); err != nil || !clientKey(t).Equal(key) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, name := range []string{"key-aes.pem", "key-3des.pem", "key-des.der"} {
		if _, err := keystore.ParseKey(read(t, name), "hunter2"); err == nil || !strings.Contains(err.Error(), "password is wrong") {
			t.Errorf("%s with a wrong password: %v", name, err)
		}
	}
}

func TestBadStoresAreExplained(t *testing.T) {
	tampered := read(t, "trust.jks")
	tampered[20] ^= 1
	// The count 2048 and the five bytes after it become one huge count.
	block, _ := pem.Decode(read(t, "key-aes.pem"))
	at := bytes.Index(block.Bytes, []byte{2, 2, 8, 0})
	block.Bytes[at+1] = 7
	for _, c := range []struct {
		data           []byte
		password, want string
	}{
		{nil, "", "empty"},
		{[]byte("/u3+7QAAAAI="), "", "base64"},
		{read(t, "trust.jceks"), storePassword, "JCEKS"},
		{read(t, "trust.jks"), "hunter2", "store's password is wrong"},
		{tampered, storePassword, "damaged"},
		{read(t, "keys.jks"), storePassword, "key's password is wrong"},
		{read(t, "two.jks"), "pässwörd€", "more than one private key"},
		{read(t, "keys.p12"), "hunter2", "store's password is wrong"},
		{read(t, "trust.p12"), "", "needs its password"},
		{read(t, "unmarked.p12"), storePassword, "not marked as trusted"},
		{read(t, "key-aes.pem"), "", "needs its password"},
		{pem.EncodeToMemory(block), keyPassword, "hashed more than"},
		{read(t, "key-scrypt.pem"), keyPassword, "openssl pkcs8"},
		{read(t, "key-traditional.pem"), keyPassword, "openssl pkcs8"},
		{read(t, "ca.pem")[:100], "", "no END line"},
	} {
		if _, err := keystore.Load(c.data, c.password, ""); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAStoreCutShortIsNeverAccepted(t *testing.T) {
	for _, name := range []string{"keys.jks", "trust.jks", "keys.p12"} {
		data := read(t, name)
		for size := range len(data) {
			if _, err := keystore.Load(data[:size], "", keyPassword); err == nil {
				t.Fatalf("%s was accepted at %d of %d bytes", name, size, len(data))
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	files, err := filepath.Glob("testdata/*.*")
	if err != nil || len(files) == 0 {
		f.Fatalf("no seeds: %v", err)
	}
	for _, file := range files {
		f.Add(read(f, filepath.Base(file)), storePassword)
		f.Add(read(f, filepath.Base(file)), "") // Gets past the integrity check of JKS.
	}
	f.Fuzz(func(t *testing.T, data []byte, password string) {
		if key, err := keystore.ParseKey(data, keyPassword); err == nil && key == nil {
			t.Error("neither a key nor an error")
		}
		if certs, err := keystore.LoadTrusted(data, password); err == nil && len(certs) == 0 {
			t.Error("neither a certificate nor an error")
		}
		s, err := keystore.Load(data, password, keyPassword)
		if err != nil {
			return
		}
		if slices.Contains(s.Certificates, nil) || s.Key == nil && len(s.Chain) > 0 {
			t.Errorf("an inconsistent store: %+v", s)
		}
		if identity, err := s.Identity(); err == nil && len(identity.Certificate) != len(s.Chain) {
			t.Error("the identity lacks part of the chain")
		}
	})
}
