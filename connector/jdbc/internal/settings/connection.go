package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Connection is how the database is reached.
type Connection struct {
	// Database is nil if these settings are wrong. Account identifies them.
	Database    dialect.Database
	Account     string
	HasPassword bool
}

// blockedVariable is how the operator of a Java worker keeps driver properties from its users.
const blockedVariable = "JDBC_CONNECTION_URL_BLOCKED_PARAMS"

// allows reports whether a connector sets no blocked property, in its URL or apart from it.
func (p *parser) allows(databases db.Set, blocked []string) bool {
	before := len(p.Problems)
	for _, name := range blocked {
		if databases.Sets(p.String("connection.url"), name) {
			p.Errorf("connection.url", "%s is forbidden by the worker's %s", name, blockedVariable)
		}
		for key := range p.raw {
			isOwn := slices.ContainsFunc(connectionKeys(), func(k config.Key) bool { return k.Name == key })
			if strings.EqualFold(key, "connection."+name) && !isOwn {
				p.Errorf(key, "is forbidden by the worker's %s", blockedVariable)
			}
		}
	}
	return len(p.Problems) == before
}

func (p *parser) connection(databases db.Set, blocked []string) {
	if !p.allows(databases, blocked) || !p.Has("connection.url") {
		return
	}
	d, err := databases.For(p.String("connection.url"), p.String("dialect.name"))
	if err != nil {
		p.Errorf("connection.url", "%v", err)
		return
	}
	if name := p.String("dialect.name"); name != "" && name != d.JavaDialect {
		p.Errorf("dialect.name", "%s does not match a URL of %s, and would give different column types; remove the key, or use %s", name, d.Name, d.JavaDialect)
	}
	s := dialect.Settings{
		URL: p.String("connection.url"), Properties: map[string]string{}, Isolation: p.isolation(d), Zone: p.c.Location, Complete: p.c.Fields.Complete,
		ComplexTypes: p.Bool("sql.complex.types.enable"), HstoreAsJSON: p.String("hstore.handling.mode") == "json",
		EpochUnit: map[string]time.Duration{"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond}[p.String("timestamp.column.unit")],
	}
	if d.OpenForeign != nil {
		s.FetchRows = p.c.Pace.BatchRows
	}
	for key, value := range config.Under(p.raw, "connection.") {
		if key != "url" && key != "attempts" && key != "backoff.ms" {
			s.Properties[key] = strings.TrimSpace(value)
		}
	}
	database, problems := d.Open(s)
	p.Add("", problems)
	// A connection keeps all of the settings that it was made with, so only equal ones may share it.
	account := fmt.Sprintf("%q %q %s %+v", s.URL, s.Properties, d.JavaDialect, s)
	p.c.Connection = Connection{Database: database, Account: account, HasPassword: p.Has("connection.password")}
}

// isolation returns the level as SQL spells it, or "" for the server's default.
func (p *parser) isolation(d dialect.Driver) string {
	level := p.String("transaction.isolation.mode")
	// A ledger would take a DELETE that is later rolled back for real, and what it then sends cannot be
	// taken back. The server's default may be that level too. For one statement, the others do not differ.
	mustNotReadDirty := d.ReadsDirty && p.needsLedger()
	switch {
	case level == "SQL_SERVER_SNAPSHOT" && d.OpenForeign == nil:
		p.Errorf("transaction.isolation.mode", "SQL_SERVER_SNAPSHOT is only for SQL Server")
		return ""
	case level == "READ_UNCOMMITTED" && mustNotReadDirty:
		p.Warnf("transaction.isolation.mode", "READ_COMMITTED is used instead, because this connector has a ledger, "+
			"and a row whose DELETE is later rolled back would count as deleted")
		return "READ COMMITTED"
	case level == "DEFAULT" && mustNotReadDirty:
		return "READ COMMITTED"
	case level == "DEFAULT":
		return ""
	}
	return strings.ReplaceAll(level, "_", " ")
}
