package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// errUnavailable says that the account may not read a source, or that the server lacks it.
var errUnavailable = errors.New("not available")

// denials remembers refused statements for a while, so that polls do not fill the server's audit log.
type denials struct {
	mu    sync.Mutex
	until map[string]time.Time
}

const denialMemory = 5 * time.Minute

// try calls read unless source was lately refused. A refusal becomes errUnavailable.
func (d *denials) try(source string, read func() error) error {
	d.mu.Lock()
	denied := time.Now().Before(d.until[source])
	d.mu.Unlock()
	if denied {
		return errUnavailable
	}
	err := read()
	if !isServerError(err, errRightNeeded, errTableDenied, errColumnDenied, errDatabaseDenied, errLoginDenied,
		errSyntax, errUnsupported, errNoSuchTable, errUnknownTable, errUnknownColumn, errUnknownDatabase) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.until == nil {
		d.until = map[string]time.Time{}
	}
	d.until[source] = time.Now().Add(denialMemory)
	return errUnavailable
}

// fetchFirst returns the records of the first statement that the server accepts.
func (c *conn) fetchFirst(ctx context.Context, statements ...string) (records []map[string]string, err error) {
	for _, sql := range statements {
		err = c.db.denials.try(sql, func() (err error) {
			records, err = c.fetchRecords(ctx, sql)
			return err
		})
		if !errors.Is(err, errUnavailable) {
			break
		}
	}
	return records, err
}

// show returns those of some global VARIABLES, or of the STATUS, that the server has.
func (c *conn) show(ctx context.Context, what string, names ...string) (map[string]string, error) {
	listed, err := c.fetch(ctx, "SHOW GLOBAL "+what+" WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	values := map[string]string{}
	for _, r := range listed {
		values[r[0]] = r[1]
	}
	return values, err
}

func (c *conn) Activity(ctx context.Context) (dialect.Activity, error) {
	variables, err := c.show(ctx, "VARIABLES", "read_only", "innodb_read_only", "wsrep_on",
		"performance_schema", "group_replication_group_name", "group_replication_single_primary_mode")
	if err != nil {
		return dialect.Activity{}, err
	}
	var a dialect.Activity
	if a.Primary, err = c.isPrimary(ctx, variables); errors.Is(err, errUnavailable) {
		right := "REPLICATION CLIENT"
		if c.mariaDB {
			right = "SLAVE MONITOR"
		}
		c.advise(&a, "whether the server is a replica", right+" ON *.*")
	} else if err != nil {
		return dialect.Activity{}, err
	}
	if err := c.findWriters(ctx, &a, variables["performance_schema"] == "ON"); err != nil {
		return dialect.Activity{}, err
	}
	return a, nil
}

func (c *conn) isPrimary(ctx context.Context, variables map[string]string) (bool, error) {
	// A group's secondaries are read-only. In Galera and multi-primary groups, every member applies
	// the writes of the others.
	sharesWrites := variables["wsrep_on"] == "ON" ||
		(variables["group_replication_group_name"] != "" && variables["group_replication_single_primary_mode"] == "OFF")
	if sharesWrites || variables["read_only"] != "OFF" || variables["innodb_read_only"] == "ON" {
		return false, nil
	}
	replicates, err := c.replicates(ctx, variables)
	return err == nil && !replicates, err
}

// replicates reports whether the server has a source.
func (c *conn) replicates(ctx context.Context, variables map[string]string) (bool, error) {
	statements := []string{"SHOW REPLICA STATUS", "SHOW SLAVE STATUS"}
	if c.mariaDB {
		statements = []string{"SHOW ALL SLAVES STATUS"} // The plain form hides named sources.
	}
	if variables["performance_schema"] == "ON" {
		statements = append(statements, "SELECT CHANNEL_NAME AS Channel_Name FROM performance_schema.replication_connection_configuration")
	}
	channels, err := c.fetchFirst(ctx, statements...)
	return slices.ContainsFunc(channels, func(channel map[string]string) bool {
		return !strings.HasPrefix(channel["Channel_Name"], "group_replication_")
	}), err
}

func (c *conn) advise(a *dialect.Activity, what, right string) {
	grant := c.grant(right)
	a.Grants = append(a.Grants, grant)
	a.Advice = append(a.Advice, "To show "+what+": "+grant)
}

// grant returns the statement that gives the account a right.
func (c *conn) grant(right string) string {
	at := max(0, strings.LastIndexByte(c.account, '@'))
	user, host := c.account[:at], strings.TrimPrefix(c.account[at:], "@")
	return fmt.Sprintf("GRANT %s TO %s@%s;", right, c.accountPart(user), c.accountPart(host))
}

// accountPart quotes a user or a host. Where quote would turn to hexadecimal, only a name is allowed.
func (c *conn) accountPart(part string) string {
	if strings.Contains(part, `\`) {
		return c.db.Syntax().Name(part)
	}
	return quote([]byte(part))
}
