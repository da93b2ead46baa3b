package postgres

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// security says how a connection is protected.
type security struct {
	tls dial.TLS
	// encrypt says, for each attempt on a host, whether it uses TLS.
	encrypt []bool
}

func readSecurity(p *jdbcurl.Properties) security {
	mode := p.String("sslmode")
	if mode == "" && p.Bool("ssl") {
		mode = "verify-full"
	}
	s := security{encrypt: []bool{true}}
	switch mode {
	case "disable":
		return security{encrypt: []bool{false}}
	case "allow":
		s.encrypt = []bool{false, true}
	case "prefer", "":
		s.encrypt = []bool{true, false}
	case "verify-ca":
		s.tls.Verify = dial.VerifyChain
	case "verify-full":
		s.tls.Verify = dial.VerifyChainAndName
	}
	if p.String("sslNegotiation") == "direct" && len(s.encrypt) > 1 {
		p.Errorf("sslNegotiation", "direct needs sslmode=require or stronger")
	}
	switch p.String("sslfactory") {
	case nonValidatingFactory:
		if s.tls.Verify != dial.VerifyNothing && p.Has("sslmode") {
			p.Errorf("sslfactory", "accepts any certificate, which contradicts sslmode=%s; remove one of them", mode)
		}
		s.tls.Verify = dial.VerifyNothing
	case systemFactory:
		s.tls.Verify = max(s.tls.Verify, dial.VerifyChain)
	default:
		readFiles(p, &s.tls)
	}
	return s
}

func readFiles(p *jdbcurl.Properties, t *dial.TLS) {
	var err error
	if t.Verify == dial.VerifyNothing && p.Has("sslrootcert") {
		p.Warnf("sslrootcert", "has no effect, since the server's certificate is not checked; set sslmode=verify-full or verify-ca")
	} else if roots := fileOf(p, "sslrootcert", "root.crt"); t.Verify != dial.VerifyNothing && roots != "" && roots != "system" {
		if t.Roots, err = dial.Roots(roots, ""); err != nil {
			p.Errorf("sslrootcert", "%v", err)
		}
	}
	certificate, key := fileOf(p, "sslcert", "postgresql.crt"), fileOf(p, "sslkey", "postgresql.pk8")
	switch password := p.Secret("sslpassword"); {
	case strings.HasSuffix(key, ".p12"), strings.HasSuffix(key, ".pfx"), p.Has("sslkey") && certificate == "":
		t.Identity, err = dial.Identity(key, password, password)
	case certificate != "" && key != "":
		t.Identity, err = identity(certificate, key, password)
	case p.Has("sslcert"):
		err = errors.New("must be set, since sslcert is set")
	}
	if err != nil {
		p.Errorf("sslkey", "%v", err)
	}
}

// fileOf returns a property's path, or else the default file if that exists.
func fileOf(p *jdbcurl.Properties, name, fallback string) string {
	if p.Has(name) {
		return p.String(name)
	}
	home, errHome := os.UserHomeDir()
	path := filepath.Join(home, ".postgresql", fallback)
	if _, err := os.Stat(path); err != nil || errHome != nil {
		return ""
	}
	return path
}

func identity(certificatePath, keyPath, password string) (*tls.Certificate, error) {
	var store keystore.Store
	data, err := dial.Read(certificatePath)
	if err != nil {
		return nil, fmt.Errorf("reading sslcert: %w", err)
	}
	if store.Chain, err = x509.ParseCertificates(data); err != nil {
		if store.Chain, err = keystore.LoadTrusted(data, ""); err != nil {
			return nil, fmt.Errorf("reading sslcert: %w", err)
		}
	}
	if data, err = dial.Read(keyPath); err != nil {
		return nil, err
	}
	if store.Key, err = keystore.ParseKey(data, password); err != nil {
		return nil, err
	}
	id, err := store.Identity()
	return &id, err
}

// connect logs in to one host. It tries the other transport only if the server turned down the first:
// never after a wrong password, which would then cross the network in the clear.
func (s security) connect(ctx context.Context, base *pgconn.Config, host jdbcurl.Host) (*pgconn.PgConn, error) {
	var failure error
	for _, encrypt := range s.encrypt {
		cfg := base.Copy()
		cfg.Host, cfg.Port = host.Name, uint16(host.Port)
		if encrypt {
			cfg.TLSConfig = s.tls.Config(host.Name)
			if cfg.SSLNegotiation == "direct" {
				cfg.TLSConfig.NextProtos = []string{"postgresql"}
			}
		}
		pg, err := pgconn.ConnectConfig(ctx, cfg)
		if err == nil {
			return pg, nil
		}
		if failure == nil || !lacksTLS(err) {
			failure = err
		}
		if !lacksTLS(err) && codeOf(err) != invalidAuthorization {
			break
		}
	}
	return nil, explainLogin(ctx, failure)
}
