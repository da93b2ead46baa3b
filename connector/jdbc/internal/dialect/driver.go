package dialect

import (
	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// Driver is a kind of database: all that is known of it before a URL is opened.
type Driver struct {
	// Name is for messages and documentation: "PostgreSQL".
	Name string
	// JavaDialect is the one value of dialect.name that suits it.
	JavaDialect string
	// Schemes holds the URLs that it serves, and Keys defines their properties.
	Schemes []jdbcurl.Scheme
	Keys    func() config.Keys
	// ReadsDirty is set if READ UNCOMMITTED shows what has not been committed.
	ReadsDirty bool
	// New does the driver's part of Open. It adds what is wrong to the properties' Problems.
	New func(jdbcurl.URL, *jdbcurl.Properties, Settings) Database
	// OpenForeign is set in place of Schemes, Keys and New where only the vendor's own driver can parse a URL.
	OpenForeign func(Settings) (Database, config.Problems)
}

// Open checks settings without touching the network. Problems are keyed "connection.url" or
// "connection.<property>"; with an error among them, the Database is nil.
func (d Driver) Open(s Settings) (Database, config.Problems) {
	if d.OpenForeign != nil {
		return d.OpenForeign(s)
	}
	url, err := jdbcurl.Parse(s.URL, d.Schemes)
	if err != nil {
		return nil, config.Problems{{Key: jdbcurl.Key, Message: err.Error()}}
	}
	properties := url.Properties(d.Keys(), s.Properties)
	database := d.New(url, properties, s)
	if properties.Problems.Err() != nil {
		return nil, properties.Problems
	}
	return database, properties.Problems
}
