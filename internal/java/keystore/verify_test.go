package keystore

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func TestWhenACommonNameCounts(t *testing.T) {
	with := func(number int) []pkix.Extension {
		return []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, number}}}
	}
	for _, c := range []struct {
		name, host           string
		own, issuers         []pkix.Extension
		takesAddress, counts bool
	}{
		{name: "DB.example", host: "db.example", counts: true},
		{name: "*.example", host: "db.example", counts: true},
		{name: "db.example", host: "other.example"},
		{name: "", host: "db.example"},
		{name: "db.example", host: "db.example", own: with(17)},
		{name: "db.example", host: "db.example", issuers: with(30)},
		{name: "127.0.0.1", host: "127.0.0.1"},
		{name: "127.0.0.1", host: "127.0.0.1", takesAddress: true, counts: true},
	} {
		chain := []*x509.Certificate{{Subject: pkix.Name{CommonName: c.name}, Extensions: c.own}, {Extensions: c.issuers}}
		if err := named([][]*x509.Certificate{chain}, c.takesAddress).VerifyHostname(c.host); (err == nil) != c.counts {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
