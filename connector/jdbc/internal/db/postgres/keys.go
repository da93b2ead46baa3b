package postgres

import (
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// The Java classes whose effect we can match.
const (
	libPQFactory         = "org.postgresql.ssl.LibPQFactory"
	nonValidatingFactory = "org.postgresql.ssl.NonValidatingFactory"
	systemFactory        = "org.postgresql.ssl.DefaultJavaSSLFactory"
)

// keys defines the properties of jdbc:postgresql: URLs.
func keys() config.Keys {
	return slices.Concat(config.Keys{
		{Name: "user", Type: config.String, Doc: "The database user. A user in the URL overrides `connection.user`."},
		{Name: "password", Type: config.Password, Doc: "The user's password. A password in the URL overrides `connection.password`."},
		{Name: "currentSchema", Type: config.String, Doc: "The `search_path` for a query. It does not narrow the search for tables."},
		{Name: "options", Type: config.String, Doc: "Settings for the session, as `-c name=value`. `-c TimeZone=…` sets the zone in which a query works out dates. The default is UTC, whereas Java uses the JVM's zone."},
		{Name: "ApplicationName", Type: config.String, Default: "tidemark", Doc: "Shown in `pg_stat_activity`."},
		{Name: "targetServerType", Type: config.String, Default: "any", Doc: "Which of several hosts to use.",
			Choices: []string{"any", "primary", "master", "secondary", "slave", "preferPrimary", "preferSecondary", "preferSlave"}},
		{Name: "loadBalanceHosts", Type: config.Boolean, Default: "false", Doc: "Tries the hosts in random order."},
		{Name: "connectTimeout", Type: config.Int, Default: "10", Check: config.AtLeast(0), Doc: "Seconds allowed for reaching each host; with 0, this property sets no limit."},
		{Name: "sslmode", Type: config.String, Choices: []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"},
			Doc: "Whether TLS is used, and whether the server's certificate is checked. The default is `prefer`."},
		{Name: "ssl", Type: config.Boolean, Doc: "If `sslmode` is not set, true means `verify-full`."},
		{Name: "sslrootcert", Type: config.String, Doc: "A file of trusted certificates. The default is `~/.postgresql/root.crt` or, if that file is missing, the system's trust store."},
		{Name: "sslcert", Type: config.String, Doc: "The client's certificate. The default is `~/.postgresql/postgresql.crt`, if it exists."},
		{Name: "sslkey", Type: config.String, Doc: "The client's key: PKCS#8 in DER or PEM, or a `.p12` file that has the certificate too. The default is `~/.postgresql/postgresql.pk8`."},
		{Name: "sslpassword", Type: config.Password, Doc: "The password of `sslkey`."},
		{Name: "sslfactory", Type: config.Class, Default: libPQFactory, Choices: []string{libPQFactory, nonValidatingFactory, systemFactory},
			Doc: "`NonValidatingFactory` accepts any certificate, and `DefaultJavaSSLFactory` accepts those that the system trusts."},
		{Name: "sslNegotiation", Type: config.String, Default: "postgres", Choices: []string{"postgres", "direct"}, Doc: "`direct` starts TLS at once (PostgreSQL 17)."},
		{Name: "channelBinding", Type: config.String, Default: "prefer", Choices: []string{"disable", "prefer", "require"}, Doc: "Ties a SCRAM login to the TLS connection."},
		{Name: "requireAuth", Type: config.List, Doc: "The login methods that the server may ask for. To forbid methods instead, put `!` before each."},
		{Name: "gssEncMode", Type: config.String, Choices: []string{"disable", "allow", "prefer"}, Doc: "GSS encryption is never used, so `require` is refused."},
	},
		jdbcurl.Refused("it names a Java class; for a cloud connector or IAM login, run the vendor's proxy",
			"socketFactory", "authenticationPluginClassName", "sslhostnameverifier", "sslpasswordcallback"),
		jdbcurl.Refused("Kerberos logins are not available", "kerberosServerName", "jaasApplicationName"),
		jdbcurl.Refused("give the host, port and database in the URL itself", "service", "PGHOST", "PGPORT", "PGDBNAME"),
		jdbcurl.Harmless("every call has a deadline, and connections are always kept alive", "socketTimeout", "loginTimeout", "tcpKeepAlive"),
		jdbcurl.Harmless("rows are always streamed from unnamed statements, which suit a pooler",
			"prepareThreshold", "preferQueryMode", "defaultRowFetchSize", "stringtype", "binaryTransfer", "preparedStatementCacheQueries"),
		jdbcurl.Harmless("Tidemark never writes to the database", "readOnly", "readOnlyMode", "reWriteBatchedInserts", "autosave"),
		jdbcurl.Harmless("it tunes only Java's driver", "loggerLevel", "assumeMinServerVersion", "hostRecheckSeconds"),
	)
}
