package keystore

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/youmark/pkcs8"
)

// The ways to encrypt a PKCS#8 key. The old ones are in use because older JDKs read no others.
const (
	oidPBES2         = "1.2.840.113549.1.5.13"
	oidPBKDF2        = "1.2.840.113549.1.5.12"
	oidMD5DES        = "1.2.840.113549.1.5.3"
	oidSHA1TripleDES = "1.2.840.113549.1.12.1.3"
)

// maxIterations is Java's limit too. Without one, a damaged count would hold a core for years.
const maxIterations = 5_000_000

var (
	errNoKeyPassword = errors.New("the key is encrypted and needs its password")
	errDamagedKey    = errors.New("the encrypted content is damaged")
)

type encryptedKeyInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

// ParseKey reads a private key in PEM or DER: PKCS#8, encrypted or not, PKCS#1 or SEC 1. A password
// that is not needed is ignored.
func ParseKey(data []byte, password string) (crypto.PrivateKey, error) {
	if !bytes.Contains(data, []byte(pemBegin)) {
		return parseDERKey(data, password)
	}
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(blocks, isKey)
	if i < 0 {
		return nil, errors.New("holds no PRIVATE KEY block")
	}
	return parseDERKey(blocks[i].Bytes, password)
}

func parsePlainKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("is not an RSA, ECDSA or Ed25519 private key; DSA keys, which old keytools made by default, are not supported")
}

func parseDERKey(der []byte, password string) (_ crypto.PrivateKey, err error) {
	var info encryptedKeyInfo
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return parsePlainKey(der)
	}
	if password == "" {
		return nil, errNoKeyPassword
	}
	parameters := info.Algorithm.Parameters.FullBytes
	if err := checkIterations(parameters, 0); err != nil {
		return nil, err
	}
	defer containPanic(&err)
	scheme := info.Algorithm.Algorithm.String()
	switch scheme {
	case oidMD5DES, oidSHA1TripleDES:
		return decryptOldKey(info, password)
	case oidPBES2:
		var p struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
		if _, err := asn1.Unmarshal(parameters, &p); err != nil {
			return nil, errDamagedKey
		}
		if scheme = p.Derivation.Algorithm.String(); scheme != oidPBKDF2 {
			break
		}
		key, _, err := pkcs8.ParsePrivateKey(der, []byte(password))
		if err != nil && err.Error() == "pkcs8: incorrect password" {
			return nil, errKeyPassword
		}
		return key, err
	}
	return nil, fmt.Errorf("the key's encryption (%s) is not supported; convert it with openssl pkcs8 -topk8 -v2 aes256", scheme)
}

func decryptOldKey(info encryptedKeyInfo, password string) (crypto.PrivateKey, error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	_, err := asn1.Unmarshal(info.Algorithm.Parameters.FullBytes, &p)
	if err != nil || len(p.Salt) == 0 || p.Iterations < 1 || len(info.Data)%des.BlockSize != 0 {
		return nil, errDamagedKey
	}
	var (
		block cipher.Block
		iv    []byte
	)
	if info.Algorithm.Algorithm.String() == oidMD5DES {
		// PBKDF1, of RFC 8018.
		sum := md5.Sum(append([]byte(password), p.Salt...))
		for range p.Iterations - 1 {
			sum = md5.Sum(sum[:])
		}
		block, err = des.NewCipher(sum[:8])
		iv = sum[8:]
	} else {
		block, err = des.NewTripleDESCipher(derivePKCS12(1, 24, password, p.Salt, p.Iterations))
		iv = derivePKCS12(2, des.BlockSize, password, p.Salt, p.Iterations)
	}
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(info.Data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, info.Data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // It stops before the padding.
	if err != nil {
		return nil, errKeyPassword
	}
	return key, nil
}

// derivePKCS12 is the function of RFC 7292, appendix B.2, with SHA-1. Purpose 1 gives a key, 2 an IV.
func derivePKCS12(purpose byte, size int, password string, salt []byte, iterations int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte {
		n := (len(b) + v - 1) / v * v
		return bytes.Repeat(b, n/len(b)+1)[:n]
	}
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(utf16BE(password+"\x00")))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(input)
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input[v:], v) {
			carry := 1
			for i := v - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}

// checkIterations looks through ASN.1 for the pair in which every scheme states its cost: a salt,
// then a count.
func checkIterations(der []byte, depth int) error {
	const deepest = 24
	for afterSalt := false; len(der) > 0 && depth < deepest; {
		v, ok := firstElement(der)
		if !ok {
			break // Not all bytes are ASN.1, and the real parser reports those that should be.
		}
		der = der[len(v.FullBytes):]
		if afterSalt && v.Class == asn1.ClassUniversal && v.Tag == asn1.TagInteger {
			var count int64
			if _, err := asn1.Unmarshal(v.FullBytes, &count); err == nil && count > maxIterations {
				return fmt.Errorf("its password is hashed more than %d times, so it is assumed to be damaged", maxIterations)
			}
		}
		afterSalt = v.Class == asn1.ClassUniversal && v.Tag == asn1.TagOctetString
		if v.IsCompound || afterSalt && bytes.HasPrefix(v.Bytes, []byte{0x30}) {
			if err := checkIterations(v.Bytes, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func firstElement(der []byte) (v asn1.RawValue, ok bool) {
	_, err := asn1.Unmarshal(der, &v)
	return v, err == nil
}

// containPanic is for the PKCS libraries, which pass lengths from a file to ciphers that panic.
func containPanic(err *error) {
	if recover() != nil {
		*err = errDamagedKey
	}
}
