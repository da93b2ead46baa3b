package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/ledger"
)

// URLKeys defines the properties of JDBC URLs, by the name of the database.
func URLKeys() map[string]config.Keys {
	keys := map[string]config.Keys{}
	for _, d := range db.Drivers() {
		keys[d.Name] = d.Keys()
	}
	return keys
}

// blockedVariable is how the operator of a Java worker keeps driver properties from its users.
const blockedVariable = "JDBC_CONNECTION_URL_BLOCKED_PARAMS"

// allows reports whether a connector sets no blocked property, in its URL or apart from it.
func (s *source) allows(url string, raw map[string]string, problems *config.Problems) bool {
	parsed, _ := jdbcurl.Parse(url, db.Schemes()) // Opening the database reports that.
	before := len(*problems)
	for _, name := range s.blocked {
		if parsed.Sets(name) {
			problems.Errorf("connection.url", "%s is forbidden by the worker's %s", name, blockedVariable)
		}
		for key := range raw {
			if strings.EqualFold(key, "connection."+name) && !slices.ContainsFunc(connectionKeys(), func(k config.Key) bool { return k.Name == key }) {
				problems.Errorf(key, "is forbidden by the worker's %s", blockedVariable)
			}
		}
	}
	return len(*problems) == before
}

func (c *settings) openDatabase(raw map[string]string, problems *config.Problems) {
	if !c.Has("connection.url") {
		return
	}
	d, err := db.For(c.String("connection.url"))
	if err != nil {
		problems.Errorf("connection.url", "%v", err)
		return
	}
	if name := c.String("dialect.name"); name != "" && name != d.JavaDialect {
		problems.Errorf("dialect.name", "%s does not suit a URL of %s, and would give other types; remove the key, or use %s", name, d.Name, d.JavaDialect)
	}
	s := dialect.Settings{
		URL: c.String("connection.url"), Properties: config.Under(raw, "connection."), Zone: c.location, Complete: c.fields.Complete,
		ComplexTypes: c.Bool("sql.complex.types.enable"), HstoreAsJSON: c.String("hstore.handling.mode") == "json",
	}
	for key, value := range s.Properties {
		if s.Properties[key] = strings.TrimSpace(value); key == "url" || key == "attempts" || key == "backoff.ms" {
			delete(s.Properties, key)
		}
	}
	if level := c.String("transaction.isolation.mode"); level != "DEFAULT" {
		s.Isolation = strings.ReplaceAll(level, "_", " ")
	}
	// A ledger would take a DELETE that is later rolled back for real, and what it then sends cannot be
	// taken back. The server's default may be that level too. For one statement, the others do not differ.
	if d.ReadsDirty && ledger.Needed(raw) {
		if s.Isolation == "READ UNCOMMITTED" {
			problems.Warnf("transaction.isolation.mode", "READ_COMMITTED is used instead, because this connector has a ledger, "+
				"and a row whose DELETE is later rolled back would count as deleted")
		}
		if s.Isolation == "READ UNCOMMITTED" || s.Isolation == "" {
			s.Isolation = "READ COMMITTED"
		}
	}
	var found config.Problems
	c.database, found = d.Open(s)
	c.account = fmt.Sprintf("%q %q %q %v %v %v %v", s.URL, s.Properties, s.Isolation, s.Zone, s.Complete, s.ComplexTypes, s.HstoreAsJSON)
	problems.Add("", found)
}

// session is a running connector's or task's access to its database.
type session struct {
	source *source
	env    connector.Environment
	// connector is the name under which connections are borrowed.
	connector string

	mu       sync.Mutex
	account  *pool.Account
	identity string
	reloaded time.Time
}

func (s *source) open(env connector.Environment) (*settings, *session, error) {
	raw, err := env.Settings()
	if err != nil {
		return nil, nil, err
	}
	n := &session{source: s, env: env, connector: raw["name"]}
	c, err := n.reload()
	return c, n, err
}

// reload reads the settings afresh, and switches to them if they connect differently.
func (n *session) reload() (*settings, error) {
	raw, err := n.env.Settings()
	if err != nil {
		return nil, err
	}
	c, problems := n.source.parse(raw)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if c.account != n.identity {
		n.close()
		n.account, n.identity = n.source.pool.Join(c.account, c.database), c.account
	}
	return c, nil
}

// borrow returns a connection. A refused login may mean that a secret has been rotated, so the
// providers are asked again for the next try.
func (n *session) borrow(ctx context.Context, request pool.Request) (*pool.Conn, error) {
	n.mu.Lock()
	account := n.account
	n.mu.Unlock()
	conn, err := account.Borrow(ctx, request)
	if errors.Is(err, dialect.ErrLogin) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if time.Since(n.reloaded) > 100*time.Millisecond {
			n.reloaded = time.Now()
			_, reloadErr := n.reload()
			err = errors.Join(err, reloadErr)
		}
	}
	return conn, err
}

func (n *session) close() {
	if n.account != nil {
		n.account.Leave()
	}
}
