// Package mysql reads MySQL and MariaDB. The URL's subprotocol decides which Java driver's types and
// defaults apply; the server may be either.
package mysql

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

type database struct {
	hosts                dial.Hosts
	name, user, password string
	security             security
	readTimeout          time.Duration
	compress             bool
	epochUnit            time.Duration
	// setup holds the statements that prepare a new session.
	setup []string
	// currentOnly narrows discovery to the URL's database.
	currentOnly bool
	mariaDBURL  bool
	types       types
	denials     denials
	trxCache    trxCache
	// readsPackets is set if rows bypass the public API of the driver.
	readsPackets bool
}

// Driver serves jdbc:mysql: and jdbc:mariadb: URLs.
func Driver() dialect.Driver {
	return dialect.Driver{
		Name:        "MySQL and MariaDB",
		JavaDialect: "MySqlDatabaseDialect",
		Schemes: []jdbcurl.Scheme{
			{Subprotocol: "mysql", Port: 3306, HasModes: true},
			{Subprotocol: "mariadb", Port: 3306, HasModes: true, Verbatim: true},
		},
		Keys:       keys,
		ReadsDirty: true,
		New:        newDatabase,
	}
}

func newDatabase(u jdbcurl.URL, p *jdbcurl.Properties, s dialect.Settings) dialect.Database {
	switch u.Mode {
	case "", "loadbalance", "replication", "sequential", "failover", "aurora":
	default:
		p.Problems.Errorf(jdbcurl.Key, "the %q kind of URL is not supported; list the hosts after jdbc:%s://", u.Mode, u.Subprotocol)
	}
	for _, name := range unsafeProperties() {
		if p.Has(name) && p.String(name) != "false" {
			p.Warnf(name, "is unsafe and not needed, and stays off")
		}
	}
	mariaDB := u.Subprotocol == "mariadb" || p.Bool("permitMysqlScheme")
	narrow := p.First("nullDatabaseMeansCurrent", "nullCatalogMeansCurrent")
	return &database{
		hosts:        dial.Hosts{List: u.Hosts, Shuffle: u.Mode == "loadbalance", Timeout: p.Millis("connectTimeout")},
		name:         u.Database,
		user:         p.String("user"),
		password:     p.Secret("password"),
		security:     readSecurity(p, mariaDB),
		readTimeout:  p.Millis("socketTimeout"),
		compress:     p.Bool("useCompression"),
		epochUnit:    s.EpochUnit,
		setup:        readSetup(p, s.Isolation),
		currentOnly:  p.Bool(narrow) || (mariaDB && !p.Has(narrow)),
		mariaDBURL:   u.Subprotocol == "mariadb",
		types:        readTypes(p, mariaDB, s.Complete),
		trxCache:     trxCache{turn: make(chan struct{}, 1)},
		readsPackets: hasTestedDriver(),
	}
}

func (*database) Render(s dialect.Select) string { return s.WithLimit() }

func (db *database) Address() string { return db.hosts.String() }

func (db *database) Syntax() dialect.Syntax {
	return dialect.Syntax{Quote: '`', BackslashEscapes: true, HashComments: true, HidesUngranted: true}
}

func (db *database) Connect(ctx context.Context) (dialect.Conn, error) {
	return db.hosts.Try(ctx, func(ctx context.Context, host jdbcurl.Host) (dialect.Conn, error) {
		c, err := db.login(ctx, host, host.String())
		if err != nil {
			return nil, err
		}
		if err := c.prepareSession(ctx); err != nil {
			return nil, cmp.Or(err, c.Close())
		}
		return c, nil
	})
}
