package keystore

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"
)

const (
	jksMagic = "\xFE\xED\xFE\xED"
	// jksSalt is mixed into the digest of every JKS file.
	jksSalt = "Mighty Aphrodite"

	jksKeyEntry     = 1
	jksTrustedEntry = 2
)

var errDamagedJKS = errors.New("the JKS store is damaged or cut short; was it copied as text?")

// jksReader reads big-endian fields. After the first overrun every field is empty.
type jksReader struct {
	rest    []byte
	version uint32
	overrun bool
}

func (r *jksReader) take(n uint32) []byte {
	if r.overrun || uint64(n) > uint64(len(r.rest)) {
		r.overrun = true
		return nil
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *jksReader) number(size uint32) (n uint32) {
	for _, b := range r.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *jksReader) certificate() []byte {
	if r.version == 2 {
		r.take(r.number(2)) // Its type, always X.509.
	}
	return r.take(r.number(4))
}

type jksKey struct {
	protected []byte
	chain     [][]byte
}

func loadJKS(data []byte, storePassword string, keyPassword *string) (Store, error) {
	r := jksReader{rest: data[len(jksMagic):]}
	if r.version = r.number(4); r.version != 1 && r.version != 2 {
		return Store{}, errDamagedJKS
	}
	var (
		s    Store
		keys []jksKey
	)
	for entries := r.number(4); entries > 0; entries-- {
		kind := r.number(4)
		r.take(r.number(2)) // The alias.
		r.take(8)           // The date.
		switch kind {
		case jksTrustedEntry:
			// Old bundles hold roots that Go rejects, such as one with a negative serial number.
			// Leaving those out only trusts less.
			if cert, err := x509.ParseCertificate(r.certificate()); err == nil {
				s.Certificates = append(s.Certificates, cert)
			}
		case jksKeyEntry:
			key := jksKey{protected: r.take(r.number(4))}
			for n := r.number(4); n > 0 && !r.overrun; n-- {
				key.chain = append(key.chain, r.certificate())
			}
			keys = append(keys, key)
		default:
			return Store{}, errDamagedJKS
		}
	}
	body := data[:len(data)-len(r.rest)]
	digest := r.take(sha1.Size)
	if r.overrun {
		return Store{}, errDamagedJKS
	}
	if storePassword != "" && !digestIs(digest, utf16BE(storePassword), []byte(jksSalt), body) {
		return Store{}, errStorePassword
	}
	if len(keys) > 1 && keyPassword != nil {
		return Store{}, errSeveralKeys
	}
	for _, key := range keys {
		chain, err := x509.ParseCertificates(bytes.Join(key.chain, nil))
		if err != nil {
			return Store{}, fmt.Errorf("cannot read the key's certificates: %w", err)
		}
		if keyPassword == nil {
			s.Certificates = append(s.Certificates, chain[:min(1, len(chain))]...)
			continue
		}
		s.Chain = chain
		if s.Key, err = recoverJKSKey(key.protected, *keyPassword); err != nil {
			return Store{}, err
		}
	}
	return s, nil
}

// recoverJKSKey undoes the format's own protection: a salt, the key XORed with a chain of SHA-1
// digests that starts from the salt, and a digest of the plain key.
func recoverJKSKey(protected []byte, password string) (crypto.PrivateKey, error) {
	var info encryptedKeyInfo
	if _, err := asn1.Unmarshal(protected, &info); err != nil || len(info.Data) < 2*sha1.Size {
		return nil, errDamagedJKS
	}
	if password == "" {
		return nil, errNoKeyPassword
	}
	secret := utf16BE(password)
	end := len(info.Data) - sha1.Size
	pad, plain := [sha1.Size]byte(info.Data), slices.Clone(info.Data[sha1.Size:end])
	for block := range slices.Chunk(plain, sha1.Size) {
		pad = sha1.Sum(slices.Concat(secret, pad[:]))
		subtle.XORBytes(block, block, pad[:])
	}
	if !digestIs(info.Data[end:], secret, plain) {
		return nil, errKeyPassword
	}
	return parsePlainKey(plain)
}

func digestIs(want []byte, parts ...[]byte) bool {
	sum := sha1.Sum(slices.Concat(parts...))
	return subtle.ConstantTimeCompare(sum[:], want) == 1
}

func utf16BE(text string) []byte {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = binary.BigEndian.AppendUint16(out, unit)
	}
	return out
}
