// Package postgres reads PostgreSQL.
//
// A connection keeps no state on the server: statements are unnamed and settings last for one
// transaction, so a pooler may stand in between. Each transaction says which server it is on.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

type database struct {
	hosts dial.Hosts
	// base lacks only the host and its TLS.
	base     *pgconn.Config
	security security
	// roles holds the role to look for in each pass over the hosts.
	roles   []role
	session session
	// zone is db.timezone, and epochUnit timestamp.column.unit.
	zone      *time.Location
	epochUnit time.Duration
	types     types
}

type role string

const (
	anyRole   role = "any"
	primary   role = "primary"
	secondary role = "secondary"
)

// Driver serves jdbc:postgresql: URLs.
func Driver() dialect.Driver {
	return dialect.Driver{
		Name:        "PostgreSQL",
		JavaDialect: "PostgreSqlDatabaseDialect",
		Schemes:     []jdbcurl.Scheme{{Subprotocol: "postgresql", Misspelling: "postgres", Port: 5432, HostOptional: true, URLWins: true}},
		Keys:        keys,
		New:         newDatabase,
	}
}

func newDatabase(u jdbcurl.URL, p *jdbcurl.Properties, s dialect.Settings) dialect.Database {
	if !p.Has("user") {
		p.Problems.Errorf("connection.user", "is required for PostgreSQL, unless the URL has a user property")
	}
	return &database{
		hosts:     dial.Hosts{List: u.Hosts, Shuffle: p.Bool("loadBalanceHosts"), Timeout: time.Duration(p.Int("connectTimeout")) * time.Second},
		base:      readConfig(p, cmp.Or(u.Database, p.String("user"))),
		security:  readSecurity(p),
		roles:     readRoles(p.String("targetServerType")),
		session:   session{isolation: s.Isolation, searchPath: p.String("currentSchema"), zone: readZone(p.String("options"))},
		epochUnit: s.EpochUnit,
		zone:      cmp.Or(s.Zone, time.UTC),
		types:     types{complete: s.Complete, complex: s.ComplexTypes, hstoreAsJSON: s.ComplexTypes && s.HstoreAsJSON},
	}
}

var (
	authMethods  = regexp.MustCompile(`^[!a-z0-9,-]*$`)
	pinnedOption = regexp.MustCompile(`(?i)\b(datestyle|client_encoding|standard_conforming_strings)=`)
	zoneOption   = regexp.MustCompile(`(?i)(?:^|\s)(?:-c\s*|--)timezone=(\S+)`)
)

func readZone(options string) string {
	zone := "UTC"
	for _, m := range zoneOption.FindAllStringSubmatch(options, -1) {
		zone = m[1]
	}
	return zone
}

func readConfig(p *jdbcurl.Properties, name string) *pgconn.Config {
	methods := strings.Join(p.List("requireAuth"), ",")
	cfg, err := blankConfig("")
	if err != nil {
		p.Problems.Errorf(jdbcurl.Key, "%v", err)
		return nil
	}
	if _, err := blankConfig(methods); err != nil {
		p.Errorf("requireAuth", "must be a list drawn from password, md5, gss, sspi, scram-sha-256 and none, with a ! before either every item or no item")
	}
	cfg.Database, cfg.User, cfg.Password = name, p.String("user"), p.Secret("password")
	cfg.RequireAuth, cfg.ChannelBinding, cfg.SSLNegotiation = methods, p.String("channelBinding"), p.String("sslNegotiation")
	cfg.DialFunc = new(net.Dialer).DialContext
	cfg.RuntimeParams = map[string]string{"application_name": p.String("ApplicationName"),
		"client_encoding": "UTF8", "TimeZone": "UTC", "DateStyle": "ISO"}
	// Each transaction sets the zone, so a pooler that refuses options need not see it.
	if others := strings.TrimSpace(zoneOption.ReplaceAllString(p.String("options"), "")); others != "" {
		cfg.RuntimeParams["options"] = others
	}
	if m := pinnedOption.FindStringSubmatch(p.String("options")); m != nil {
		p.Warnf("options", "%s has no effect, since every statement runs with ISO dates, UTF-8 and standard strings", m[1])
	}
	return cfg
}

// blankConfig returns a configuration that owes nothing to the PG* variables or the user's files. Only
// ParseConfig can make one, and it consults them for whatever is not spelled out.
func blankConfig(requireAuth string) (*pgconn.Config, error) {
	if !authMethods.MatchString(requireAuth) {
		return nil, errors.New("malformed list of methods")
	}
	settings := "host=localhost port=5432 user=none password=none sslmode=disable sslrootcert='' sslcert='' sslkey='' " +
		"sslcertmode=allow sslnegotiation=postgres connect_timeout=0 target_session_attrs=any channel_binding=prefer " +
		"min_protocol_version=3.0 max_protocol_version=3.0 require_auth='" + requireAuth + "'"
	if os.Getenv("PGSERVICE") != "" {
		// A service cannot be unset, only replaced.
		file, err := os.CreateTemp("", "tidemark-service-")
		if err != nil {
			return nil, fmt.Errorf("cannot override PGSERVICE; unset it: %w", err)
		}
		defer os.Remove(file.Name())
		_, err = file.WriteString("[none]\n")
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		settings += " service=none servicefile='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(file.Name()) + "'"
	}
	return pgconn.ParseConfig(settings)
}

func readRoles(targetServerType string) []role {
	switch targetServerType {
	case "primary", "master":
		return []role{primary}
	case "secondary", "slave":
		return []role{secondary}
	case "preferPrimary":
		return []role{primary, anyRole}
	case "preferSecondary", "preferSlave":
		return []role{secondary, anyRole}
	}
	return []role{anyRole}
}

func (*database) Render(s dialect.Select) string { return s.WithLimit() }

func (db *database) Address() string { return db.hosts.String() }

func (db *database) Syntax() dialect.Syntax {
	s := dialect.Syntax{Quote: '"', FoldsToLower: true, DollarQuotes: true, ArrayLiterals: true, DriverEscapes: true, PartitionedTables: true}
	if db.session.zone != "UTC" {
		s.InstantSuffix = inUTC
	}
	return s
}

var errWrongRole = errors.New("the server is not what targetServerType asks for")

func (db *database) Connect(ctx context.Context) (c dialect.Conn, err error) {
	for _, want := range db.roles {
		c, err = db.hosts.Try(ctx, func(ctx context.Context, host jdbcurl.Host) (dialect.Conn, error) {
			return db.connect(ctx, host, want)
		})
		if !errors.Is(err, errWrongRole) {
			break
		}
	}
	return c, err
}

func (db *database) connect(ctx context.Context, host jdbcurl.Host, want role) (dialect.Conn, error) {
	pg, err := db.security.connect(ctx, db.base, host)
	if err != nil {
		return nil, err
	}
	c := &conn{db: db, host: host, pg: pg, catalog: map[uint32]userType{}, moneyScale: unknownScale}
	err = c.learnAbilities(ctx)
	if err == nil && want != anyRole && c.abilities.standby != (want == secondary) {
		err = connector.Retriable(fmt.Errorf("%w, a %s", errWrongRole, want))
	}
	if err != nil {
		return nil, cmp.Or(err, c.Close())
	}
	c.Unpin()
	return c, nil
}
