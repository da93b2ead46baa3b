// Package db lists the databases that the source can read. Each is a package beneath this one.
package db

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/sqlite"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// Drivers returns the built-in databases.
func Drivers() []dialect.Driver {
	return []dialect.Driver{
		mysql.Driver(),
		postgres.Driver(),
		sqlite.Driver(),
	}
}

// WorkerKeys defines the settings that New takes.
func WorkerKeys() config.Keys { return bridge.WorkerKeys() }

// Set is the databases that one worker can read: the built-in ones, and those that it has JDBC drivers for.
type Set struct{ bridge *bridge.Bridge }

// New takes a worker's settings.
func New(worker map[string]string) Set { return Set{bridge.New(worker)} }

// For returns the driver that serves a URL under a dialect.name, which may be empty. The error is fit to show
// as a problem of connection.url.
func (s Set) For(url, javaDialect string) (dialect.Driver, error) {
	subprotocol, err := jdbcurl.Subprotocol(url, Schemes())
	if err != nil {
		return dialect.Driver{}, err
	}
	if s.bridge.Claims(subprotocol) {
		return s.bridge.Driver(subprotocol, javaDialect), nil
	}
	for _, d := range Drivers() {
		if slices.ContainsFunc(d.Schemes, func(s jdbcurl.Scheme) bool { return s.Subprotocol == subprotocol }) {
			return d, nil
		}
	}
	return dialect.Driver{}, fmt.Errorf("jdbc:%s: is not built in, as %s are; to read it through its own JDBC driver, "+
		"add %[1]s to the worker's jdbc.bridge.allow, and the jar to jdbc.drivers", subprotocol, List("jdbc:%s:", "and"))
}

// Sets reports whether a URL gives a property, in any letter case.
func (s Set) Sets(url, name string) bool {
	if d, _ := s.For(url, ""); d.OpenForeign != nil {
		return bridge.Sets(url, name)
	}
	parsed, _ := jdbcurl.Parse(url, Schemes()) // Opening the database reports that.
	return parsed.Sets(name)
}

// Location is a URL, taken apart for a connector's file.
type Location struct {
	// Name is the database's, and may be empty. HasAccounts is false for a file.
	Name        string
	HasAccounts bool
	// URL is without the user and the secrets, which Private holds by the names of their properties. If they
	// cannot be taken out, IsSecret is set.
	URL      string
	IsSecret bool
	Private  map[string]string
}

// Locate takes a URL apart. Its error is like that of For.
func (s Set) Locate(url string) (Location, error) {
	d, err := s.For(url, "")
	if err != nil {
		return Location{}, err
	}
	if d.OpenForeign != nil {
		name, isSecret := bridge.Describe(url)
		return Location{Name: name, HasAccounts: true, URL: strings.TrimSpace(url), IsSecret: isSecret, Private: map[string]string{}}, nil
	}
	parsed, err := jdbcurl.Parse(url, d.Schemes)
	if err != nil {
		return Location{}, err
	}
	l := Location{Name: parsed.Database, HasAccounts: len(parsed.Hosts) > 0}
	l.URL, l.Private = parsed.Split(url, d.Keys())
	if !l.HasAccounts {
		l.Name = strings.TrimSuffix(filepath.Base(l.Name), filepath.Ext(l.Name))
	}
	return l, nil
}

// Schemes returns those of the built-in databases.
func Schemes() (all []jdbcurl.Scheme) {
	for _, d := range Drivers() {
		all = append(all, d.Schemes...)
	}
	return all
}

// List names the built-in subprotocols in prose, each in a format: "a, b and c".
func List(format, conjunction string) string {
	var names []string
	for _, s := range Schemes() {
		names = append(names, fmt.Sprintf(format, s.Subprotocol))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
