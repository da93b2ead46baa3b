package mysql

import (
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// keys defines the properties of jdbc:mysql: and jdbc:mariadb: URLs.
func keys() config.Keys {
	return slices.Concat(sessionKeys(), typeKeys(), securityKeys(),
		jdbcurl.Fixed("true", "jdbcCompliantTruncation", "sendFractionalSeconds"),
		jdbcurl.Fixed("false", "blobsAreStrings", "functionsNeverReturnBlobs", "padCharsWithSpace", "useOldAliasMetadataBehavior",
			"resultSetMetaDataUnsignedCompatibility", "dnsSrv"),
		jdbcurl.Fixed("CATALOG", "databaseTerm"),
		jdbcurl.Fixed("tcp", "protocol"),
		jdbcurl.Refused("it names a Java class; for a cloud connector or IAM login, run the vendor's proxy",
			"socketFactory", "authenticationPlugins", "credentialType", "tlsSocketType", "propertiesTransform"),
		jdbcurl.Refused("the server chooses among the login methods, and all current ones are allowed",
			"defaultAuthenticationPlugin", "disabledAuthenticationPlugins", "restrictedAuth", "password2", "password3"),
		jdbcurl.Refused("only direct TCP connections are made", "socksProxyHost", "localSocket", "pipe"),
		jdbcurl.Refused("restrict the cipher suites on the server", "tlsCiphersuites", "enabledSSLCipherSuites"),
		jdbcurl.Refused("use `sessionVariables`", "initSql"),
		jdbcurl.Harmless("the connection always uses utf8mb4", "useUnicode", "characterEncoding", "characterSetResults"),
		jdbcurl.Harmless("`db.timezone` decides what times mean",
			"preserveInstants", "useLegacyDatetimeCode", "useJDBCCompliantTimezoneShift", "useTimezone"),
		jdbcurl.Harmless("rows are always streamed in the binary protocol", "useCursorFetch", "defaultFetchSize", "useServerPrepStmts",
			"cachePrepStmts", "prepStmtCacheSize", "prepStmtCacheSqlLimit", "useInformationSchema", "useConfigs"),
		jdbcurl.Harmless("connections are always kept alive and reopened", "autoReconnect", "maxReconnects", "failOverReadOnly", "tcpKeepAlive"),
		jdbcurl.Harmless("Tidemark never writes to the database", "rewriteBatchedStatements", "createDatabaseIfNotExist"),
		jdbcurl.Harmless("the type of a key store is detected from its content",
			"trustCertificateKeyStoreType", "clientCertificateKeyStoreType", "trustStoreType", "keyStoreType"),
		jdbcurl.Harmless("it is unsafe, and stays off", unsafeProperties()...),
	)
}

func unsafeProperties() []string {
	return []string{"allowLoadLocalInfile", "allowLoadLocalInfileInPath", "allowUrlInLocalInfile", "allowLocalInfile",
		"allowMultiQueries", "autoDeserialize", "queryInterceptors", "statementInterceptors"}
}

func sessionKeys() config.Keys {
	return config.Keys{
		{Name: "user", Type: config.String, Doc: "The database user. `connection.user` overrides it."},
		{Name: "password", Type: config.Password, Doc: "The user's password. `connection.password` overrides it."},
		{Name: "connectTimeout", Type: config.Int, Default: "30000", Check: config.AtLeast(0), Doc: "Milliseconds allowed for reaching each host; with 0, this property sets no limit."},
		{Name: "socketTimeout", Type: config.Int, Default: "0", Check: config.AtLeast(0), Doc: "Milliseconds that the server may stay silent; with 0, this property sets no limit."},
		{Name: "useCompression", Type: config.Boolean, Default: "false", Doc: "Compresses the connection."},
		{Name: "sessionVariables", Type: config.String, Doc: "`name=value` pairs, set on every connection."},
		{Name: "connectionCollation", Type: config.String, Doc: "The collation of literals in a query. It must belong to utf8mb4."},
		{Name: "connectionTimeZone", Type: config.String, Doc: "The time zone that `forceConnectionTimeZoneToSession` sets. It has no effect without that property. `LOCAL` means UTC."},
		{Name: "serverTimezone", Type: config.String, Doc: "Older name of `connectionTimeZone`."},
		{Name: "forceConnectionTimeZoneToSession", Type: config.Boolean, Default: "false", Doc: "Sets the session's `time_zone`, in which `TIMESTAMP` columns and the clock are read."},
		{Name: "timezone", Type: config.String, Doc: "MariaDB: sets the session's `time_zone`. `auto` means UTC, and `disable` leaves the zone unchanged."},
		{Name: "nullDatabaseMeansCurrent", Type: config.Boolean, Doc: "Looks for tables only in the URL's database, unless `catalog.pattern` is set. The default is true for `jdbc:mariadb:` only."},
		{Name: "nullCatalogMeansCurrent", Type: config.Boolean, Doc: "Older name of `nullDatabaseMeansCurrent`."},
		{Name: "permitMysqlScheme", Type: config.Boolean, Default: "false", Doc: "Gives a `jdbc:mysql:` URL the types and defaults of `jdbc:mariadb:`."},
	}
}

func typeKeys() config.Keys {
	return config.Keys{
		{Name: "tinyInt1isBit", Type: config.Boolean, Default: "true", Doc: "Lets `transformedBitIsBoolean` apply to `TINYINT(1)`."},
		{Name: "transformedBitIsBoolean", Type: config.Boolean, Default: "false", Doc: "Makes `TINYINT(1)` a boolean instead of an int8; with `jdbc:mariadb:`, `BIT(1)` too."},
		{Name: "yearIsDateType", Type: config.Boolean, Default: "true", Doc: "Makes `YEAR` a date, 1 January, instead of an int32."},
		{Name: "zeroDateTimeBehavior", Type: config.String, Choices: []string{"EXCEPTION", "CONVERT_TO_NULL", "convertToNull", "ROUND"},
			Doc: "What `0000-00-00` becomes: an error, null or `0001-01-01`. The default is an error, but null for `jdbc:mariadb:` and `types=complete`."},
		{Name: "uuidAsString", Type: config.Boolean, Doc: "No effect: MariaDB's `UUID` is always a string."},
	}
}

func securityKeys() config.Keys {
	return config.Keys{
		{Name: "sslMode", Type: config.String,
			Choices: []string{"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY", "disable", "trust", "verify-ca", "verify-full"},
			Doc:     "Whether TLS is used, and whether the server's certificate is checked. The default is `PREFERRED`, but `disable` for `jdbc:mariadb:`."},
		{Name: "useSSL", Type: config.Boolean, Doc: "If `sslMode` is not set, false disables TLS. For `jdbc:mariadb:`, true means `verify-full`."},
		{Name: "requireSSL", Type: config.Boolean, Doc: "If `sslMode` is not set, true means `REQUIRED`."},
		{Name: "verifyServerCertificate", Type: config.Boolean, Doc: "If `sslMode` is not set, true means `VERIFY_CA`."},
		{Name: "trustServerCertificate", Type: config.Boolean, Doc: "MariaDB: weakens `useSSL=true` to `trust`."},
		{Name: "disableSslHostnameVerification", Type: config.Boolean, Doc: "MariaDB: weakens `useSSL=true` to `verify-ca`."},
		{Name: "trustCertificateKeyStoreUrl", Type: config.String, Doc: "A JKS, PKCS12 or PEM file of trusted certificates. The default is the system's trust store."},
		{Name: "trustCertificateKeyStorePassword", Type: config.Password, Doc: "The password of the `trustCertificateKeyStoreUrl` file."},
		{Name: "trustStore", Type: config.String, Doc: "MariaDB's name for `trustCertificateKeyStoreUrl`."},
		{Name: "trustStorePassword", Type: config.Password, Doc: "The password of the `trustStore` file."},
		{Name: "serverSslCert", Type: config.String, Doc: "MariaDB: trusted certificates, as a PEM file or PEM text."},
		{Name: "fallbackToSystemTrustStore", Type: config.Boolean, Default: "true", Doc: "If false, the system's trust store is not used, so a file of trusted certificates is required."},
		{Name: "clientCertificateKeyStoreUrl", Type: config.String, Doc: "A JKS, PKCS12 or PEM file with the client's key and certificate."},
		{Name: "clientCertificateKeyStorePassword", Type: config.Password, Doc: "The password of the `clientCertificateKeyStoreUrl` file."},
		{Name: "keyStore", Type: config.String, Doc: "MariaDB's name for `clientCertificateKeyStoreUrl`."},
		{Name: "keyStorePassword", Type: config.Password, Doc: "The password of the `keyStore` file."},
		{Name: "keyPassword", Type: config.Password, Doc: "The password of the client's private key, if it differs from the key store's."},
		{Name: "tlsVersions", Type: config.List, Doc: "The allowed protocols: `TLSv1.2`, `TLSv1.3` or both."},
		{Name: "enabledTLSProtocols", Type: config.List, Doc: "Older name of `tlsVersions`."},
		{Name: "enabledSslProtocolSuites", Type: config.List, Doc: "MariaDB's name for `tlsVersions`."},
		{Name: "allowPublicKeyRetrieval", Type: config.Boolean, Default: "true", Doc: "Lets a login without TLS ask the server for the RSA key that encrypts the password."},
		{Name: "serverRSAPublicKeyFile", Type: config.String, Doc: "A PEM file with the server's RSA public key. If it is set, the server is never asked for the key."},
	}
}
