package bridge

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// JDBC's levels of isolation, and SQL Server's own.
const (
	readUncommitted, readCommitted, repeatableRead, serializable = 1, 2, 4, 8
	snapshot                                                     = 4096
)

type database struct {
	bridge *Bridge
	vendor vendor
	profile
	login     jvm.Login
	address   string
	redact    func(string) string
	complete  bool
	epochUnit time.Duration
	// clock is the one of the profile's clocks that has worked, or "" if none does. It is nil until that is known.
	clock atomic.Pointer[string]
}

func (b *Bridge) open(v vendor, p profile, s dialect.Settings) (dialect.Database, config.Problems) {
	url := strings.TrimSpace(s.URL)
	if strings.HasPrefix(strings.ToLower(url), "jdbc:jtds:sybase:") && p.javaDialect == v.profile.javaDialect {
		p = sybase()
	}
	if s.FetchRows > 0 {
		p.fetchSize = min(p.fetchSize, s.FetchRows)
	}
	problems := b.policy.judge(v, url, s.Properties)
	if s.Isolation == dialect.Snapshot && !p.snapshots {
		problems.Errorf("transaction.isolation.mode", "SQL_SERVER_SNAPSHOT is only for SQL Server")
	}
	if s.ComplexTypes {
		problems.Errorf("sql.complex.types.enable", "is only for the built-in PostgreSQL; through a JDBC driver, types=complete sends such columns as text")
	}
	if problems.Err() != nil {
		return nil, problems
	}
	if !v.tested {
		problems.Warnf(jdbcurl.Key, "Tidemark has never been run against a real server of %s; "+
			"before relying on it, run make test-jdbc against yours, or compare a topic with tidemark audit", v.name)
	}
	return &database{
		bridge: b, vendor: v, profile: p, address: address(url), redact: redactor(url, s.Properties), complete: s.Complete, epochUnit: s.EpochUnit,
		login: jvm.Login{URL: url, Properties: v.properties(url, s.Properties), Classes: v.classes, Isolations: isolations(s.Isolation)},
	}, problems
}

// properties returns those for the driver.
func (v vendor) properties(url string, given map[string]string) map[string]string {
	properties := map[string]string{}
	for name, value := range v.defaults {
		if !Sets(url, name) {
			properties[name] = value
		}
	}
	maps.Copy(properties, given)
	hasUser := given["user"] != "" || Sets(url, "user") || Sets(url, "userName")
	if v.tokenLogin && !hasUser && given["password"] != "" {
		properties["accessToken"] = given["password"]
		delete(properties, "password")
	}
	return properties
}

// isolations returns a level, and then the stricter ones that can stand in for it.
func isolations(level string) []int {
	return map[string][]int{
		"READ UNCOMMITTED": {readUncommitted, readCommitted, repeatableRead, serializable},
		"READ COMMITTED":   {readCommitted, repeatableRead, serializable},
		"REPEATABLE READ":  {repeatableRead, serializable},
		"SERIALIZABLE":     {serializable},
		dialect.Snapshot:   {snapshot},
	}[level]
}

func (db *database) Address() string { return db.address }

func (db *database) Syntax() dialect.Syntax { return db.syntax }

func (db *database) Connect(ctx context.Context) (dialect.Conn, error) {
	login := db.login
	if login.Jars = findJars(db.bridge.places); len(login.Jars) == 0 {
		return nil, db.noDriver("")
	}
	session, err := db.bridge.machine.Connect(ctx, login)
	if err != nil {
		return nil, db.explainLogin(ctx, err)
	}
	if !honours(session.Isolation, login.Isolations) {
		session.Close()
		return nil, fmt.Errorf("cannot connect to %s: its driver offers no isolation level that is strict enough; see transaction.isolation.mode", db.address)
	}
	return &conn{db: db, session: session}, nil
}

// honours reports whether a connection's level is as strict as the first of those wanted. A database without
// transactions has nothing uncommitted to show.
func honours(level int, wanted []int) bool {
	return len(wanted) == 0 || level >= wanted[0] || level == 0 && wanted[0] <= readCommitted
}
