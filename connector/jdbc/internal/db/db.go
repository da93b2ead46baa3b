// Package db lists the databases that the source can read. Each is a package beneath this one.
package db

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/sqlite"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// Drivers returns every supported database.
func Drivers() []dialect.Driver {
	return []dialect.Driver{
		mysql.Driver(),
		postgres.Driver(),
		sqlite.Driver(),
	}
}

// For returns the driver that serves a URL. The error is fit to show as a problem of connection.url.
func For(url string) (dialect.Driver, error) {
	subprotocol, err := jdbcurl.Subprotocol(url, Schemes())
	if err != nil {
		return dialect.Driver{}, err
	}
	for _, d := range Drivers() {
		if slices.ContainsFunc(d.Schemes, func(s jdbcurl.Scheme) bool { return s.Subprotocol == subprotocol }) {
			return d, nil
		}
	}
	products := map[string]string{"oracle": "Oracle", "sqlserver": "SQL Server", "jtds": "SQL Server", "microsoft": "SQL Server",
		"db2": "Db2", "as400": "Db2", "sap": "SAP HANA", "sybase": "Sybase", "vertica": "Vertica", "derby": "Derby"}
	name := cmp.Or(products[subprotocol], "jdbc:"+subprotocol+":")
	return dialect.Driver{}, fmt.Errorf("%s is not supported; Tidemark reads %s URLs", name, List("jdbc:%s:", "and"))
}

// Schemes returns those of all drivers.
func Schemes() (schemes []jdbcurl.Scheme) {
	for _, d := range Drivers() {
		schemes = append(schemes, d.Schemes...)
	}
	return schemes
}

// List names the supported subprotocols in prose, each in a format: "a, b and c".
func List(format, conjunction string) string {
	var names []string
	for _, s := range Schemes() {
		names = append(names, fmt.Sprintf(format, s.Subprotocol))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
