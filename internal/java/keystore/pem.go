package keystore

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const pemBegin = "-----BEGIN"

// pemBlock is laxer than encoding/pem: in a properties file a block is often all on one line.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN\s*([A-Z0-9 ]+?)\s*-----(.*?)-----END[A-Z0-9\s]*-----`)

func pemBlocks(data []byte) ([]pem.Block, error) {
	matches := pemBlock.FindAllSubmatch(data, -1)
	if len(matches) != bytes.Count(data, []byte(pemBegin)) {
		return nil, errors.New("a PEM block has no END line; in a properties file, end each line but the last with a backslash")
	}
	blocks := make([]pem.Block, len(matches))
	for i, m := range matches {
		if bytes.Contains(m[2], []byte("Proc-Type:")) {
			return nil, errors.New("the key is encrypted in OpenSSL's old way; convert it with openssl pkcs8 -topk8")
		}
		// Environment variables tend to carry their line breaks still escaped.
		body := strings.NewReplacer(`\n`, "", `\r`, "").Replace(string(m[2]))
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
		if err != nil {
			return nil, fmt.Errorf("PEM block %d is not valid base64", i+1)
		}
		blocks[i] = pem.Block{Type: string(m[1]), Bytes: der}
	}
	return blocks, nil
}

func isKey(block pem.Block) bool { return strings.HasSuffix(block.Type, "PRIVATE KEY") }

func loadPEM(data []byte, keyPassword *string) (Store, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return Store{}, err
	}
	var (
		s          Store
		unreadable error
	)
	for _, block := range blocks {
		switch {
		case block.Type == "CERTIFICATE":
			// As in a JKS store, one odd root does not spoil a bundle.
			if cert, err := x509.ParseCertificate(block.Bytes); err != nil {
				unreadable = err
			} else {
				s.Certificates = append(s.Certificates, cert)
			}
		case !isKey(block) || keyPassword == nil:
		case s.Key != nil:
			return Store{}, errors.New("holds more than one private key; leave only the one to use")
		default:
			if s.Key, err = parseDERKey(block.Bytes, *keyPassword); err != nil {
				return Store{}, err
			}
		}
	}
	if unreadable != nil && len(s.Certificates) == 0 {
		return Store{}, fmt.Errorf("cannot read the certificate: %w", unreadable)
	}
	s.Chain = chainOf(s.Key, s.Certificates)
	return s, nil
}
