package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

var (
	assignment = regexp.MustCompile(`(?is)^(?:SESSION\s+|@@SESSION\.|@@)?(@?\w+)\s*:?=\s*\S`)
	// reserved variables would undo what a Conn promises.
	reserved = regexp.MustCompile(`(?i)^(?:(?:tx|transaction)_read_only|autocommit|character_set_(?:client|results|connection)|` +
		`sql_select_limit|timestamp|password)$`)
	collationName = regexp.MustCompile(`^utf8mb4_\w+$`)
	zoneName      = regexp.MustCompile(`^[A-Za-z][\w/+-]*$`)
	zoneOffset    = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-]\d\d?)(?::?(\d\d))?$`)
)

const readOnly = "SET SESSION TRANSACTION READ ONLY"

// readSetup returns the statements that prepare a session.
func readSetup(p *jdbcurl.Properties, isolation string) []string {
	names := "NAMES utf8mb4"
	if collation := p.String("connectionCollation"); collationName.MatchString(collation) {
		names += " COLLATE " + collation
	} else if collation != "" {
		p.Errorf("connectionCollation", "must be a collation of utf8mb4")
	}
	// A proxy that shares its connections knows these only one by one.
	setup := []string{readOnly, "SET " + names, "SET autocommit = 1", "SET sql_select_limit = 18446744073709551615"}
	if zone := readZone(p); zone != "" {
		setup = append(setup, "SET time_zone = '"+zone+"'")
	}
	for _, variable := range splitVariables(p.String("sessionVariables")) {
		switch m := assignment.FindStringSubmatch(variable); {
		case m == nil:
			p.Errorf("sessionVariables", "must be a list of name=value for the session")
		case reserved.MatchString(m[1]):
			p.Errorf("sessionVariables", "cannot set %s: every session is read-only, uses autocommit and utf8mb4, and has no row limit and the server's real clock", m[1])
		default:
			setup = append(setup, "SET "+variable)
		}
	}
	if isolation != "" {
		setup = append(setup, "SET SESSION TRANSACTION ISOLATION LEVEL "+isolation)
	}
	return setup
}

// readZone returns the session's zone as the server spells it, or "" to leave it.
func readZone(p *jdbcurl.Properties) string {
	name := "timezone"
	if !p.Has(name) {
		if !p.Bool("forceConnectionTimeZoneToSession") {
			return ""
		}
		name = p.First("connectionTimeZone", "serverTimezone")
	}
	zone := p.String(name)
	switch strings.ToUpper(zone) {
	case "SERVER", "DISABLE", "DISABLED":
		return ""
	case "", "LOCAL", "AUTO", "UTC", "GMT", "Z", "ETC/UTC":
		return "+00:00" // Unlike a name, an offset needs no zone tables on the server.
	}
	if m := zoneOffset.FindStringSubmatch(zone); m != nil {
		return fmt.Sprintf("%s:%02s", m[1], m[2])
	}
	if !zoneName.MatchString(zone) {
		p.Errorf(name, "%q is not a time zone; in a jdbc:mysql: URL, write + as %%2B", zone)
	}
	return zone
}

// sessionZone returns the properties of a URL that give the session a zone.
func (db *database) sessionZone(zone string) string {
	if db.mariaDBURL {
		return "timezone=" + zone
	}
	return "connectionTimeZone=" + strings.ReplaceAll(zone, "+", "%2B") + "&forceConnectionTimeZoneToSession=true"
}

// splitVariables splits at the commas and semicolons outside quotes and parentheses.
func splitVariables(list string) []string {
	var items []string
	var quote byte
	start, depth := 0, 0
	add := func(end int) {
		if item := strings.TrimSpace(list[start:end]); item != "" {
			items = append(items, item)
		}
		start = end + 1
	}
	for i := range len(list) {
		switch c := list[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && (c == ',' || c == ';'):
			add(i)
		}
	}
	add(len(list))
	return items
}

// prepareSession applies the settings, and learns what later calls need to know of the server.
func (c *conn) prepareSession(ctx context.Context) error {
	for _, statement := range c.db.setup {
		_, err := c.fetch(ctx, statement)
		// TiDB has no such sessions. Only queries pass sqltext.Guard in any case.
		if isSpared := statement == readOnly && isServerError(err, errUnsupported); err != nil && !isSpared {
			return fmt.Errorf("setting up the session: %w", err)
		}
	}
	r, err := c.fetchRow(ctx, "SELECT CONNECTION_ID(), VERSION(), @@sql_mode, CURRENT_USER(), "+identity)
	if err != nil {
		return err
	}
	if c.id, err = strconv.ParseUint(r[0], 10, 64); err != nil {
		return fmt.Errorf("reading the connection's id: %w", err)
	}
	c.mariaDB, c.account, c.server = strings.Contains(r[1], "MariaDB"), r[3], r[4]
	c.proxied = greetedAs(c.greeting) != uint32(c.id) //nolint:gosec // The greeting has the low bits only.
	c.Unpin()
	c.syntax = c.db.Syntax()
	if strings.Contains(r[2], "ANSI_QUOTES") {
		c.syntax.Quote = '"'
	}
	c.syntax.BackslashEscapes = !strings.Contains(r[2], "NO_BACKSLASH_ESCAPES")
	c.syntax.BracketNames = strings.Contains(r[2], "MSSQL")
	return c.askPatience(ctx)
}

// askPatience keeps the server from dropping us when we stop reading, as we do while Kafka is slow. A proxy does
// the reading itself, and may answer a variable that it does not know by refusing what follows.
func (c *conn) askPatience(ctx context.Context) error {
	const variable = "net_write_timeout"
	if c.proxied || strings.Contains(strings.ToLower(strings.Join(c.db.setup, " ")), variable) {
		return nil
	}
	_, err := c.fetch(ctx, "SET "+variable+" = 3600")
	if _, isRefused := errors.AsType[serverError](err); isRefused {
		return nil
	}
	return err
}
