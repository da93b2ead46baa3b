package bridge

import (
	"regexp"
	"slices"
)

// vendor is what is known of the driver behind a URL scheme.
type vendor struct {
	name    string
	schemes []string
	// jar names what to install, and classes the drivers in it.
	jar     string
	classes []string
	profile profile
	// tested is set if a real server has been run with the bridge.
	tested bool
	// remote, if set, matches the URLs that lead to a server. The others run an engine in the driver's process,
	// or have it fetch its settings from somewhere.
	remote *regexp.Regexp
	// dangerous holds further properties to refuse, and defaults those to set unless the user has.
	dangerous []string
	defaults  map[string]string
	codes     codes
	// runsValues is set if the driver puts each property's value into a statement as it is.
	runsValues bool
	// julian is set if the driver misreads a java.time value from before 1583.
	julian bool
	// writes is a statement that has a row if the account has a right to write which no table's list of grants shows.
	writes string
	// synonyms lists the catalog, schema and name of those in the schemas of a pattern, where the driver does not.
	synonyms string
	// indexes stands in for the driver's listing, in the same columns. It takes a schema and a table, and has
	// CATALOG. where a catalog's name and a dot belong.
	indexes string
	// describesBadly is set if a statement must be run for its columns. Transact-SQL's drivers ask for them by
	// switching the session's results off, and fail on a WITH.
	describesBadly bool
	// tokenLogin is set if Java sends a password without a user as accessToken.
	tokenLogin bool
}

// codes holds the vendor's numbers of the errors that their SQLSTATE does not explain.
type codes struct{ login, noTable, noColumn, denied, passing, lasting []int }

// The newer drivers of SQL Server list indexes only for an account with VIEW DATABASE STATE, and Oracle's only for a plain name.
const (
	sqlServerIndexes = `SELECT NULL, s.name, o.name, CASE WHEN i.is_unique = 1 THEN 0 ELSE 1 END, NULL, i.name, 3, k.key_ordinal, c.name,
CASE WHEN k.is_descending_key = 1 THEN 'D' ELSE 'A' END
FROM CATALOG.sys.indexes i JOIN CATALOG.sys.objects o ON o.object_id = i.object_id JOIN CATALOG.sys.schemas s ON s.schema_id = o.schema_id
JOIN CATALOG.sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN CATALOG.sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE s.name = ? AND o.name = ? AND i.type IN (1, 2) AND k.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0`
	oracleIndexes = `SELECT NULL, i.table_owner, i.table_name, DECODE(i.uniqueness, 'UNIQUE', 0, 1), NULL, i.index_name, 3, c.column_position, c.column_name,
SUBSTR(c.descend, 1, 1) FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
WHERE i.table_owner = ? AND i.table_name = ? AND i.status <> 'UNUSABLE' AND i.index_type IN ('NORMAL', 'IOT - TOP', 'FUNCTION-BASED NORMAL')`
)

// vendorOf takes a scheme in lower case.
func vendorOf(scheme string) vendor {
	for _, v := range vendors() {
		if slices.Contains(v.schemes, scheme) {
			return v
		}
	}
	return vendor{name: "jdbc:" + scheme + ":", jar: "its vendor's JDBC driver", profile: generic()}
}

func vendors() []vendor {
	// Case matters: H2 takes TCP://host for the name of a file.
	remote := func(rest string) *regexp.Regexp { return regexp.MustCompile(`^(?i:jdbc):\w+:` + rest) }
	// Sybase and SQL Server began as one.
	transact := codes{login: []int{18456, 4002}, noTable: []int{208}, noColumn: []int{207}, denied: []int{229, 230, 262, 916, 10330, 10332},
		// Microsoft's driver makes up most states, so they say nothing.
		lasting: []int{102, 105, 137, 156, 195, 206, 209, 241, 242, 245, 257, 306, 319, 402, 512, 529, 1033, 4104, 4108, 4121, 4145, 8114, 8115, 8120, 8134, 8155, 8156}}
	const transactWrites = "SELECT 1 WHERE HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'UPDATE') = 1 OR " +
		"HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'INSERT') = 1 OR HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'DELETE') = 1"
	mysql := codes{noTable: []int{1049, 1146, 1356}, denied: []int{1044, 1142, 1143}, passing: []int{1205, 1317, 1969, 3024}}
	const mysqlWrites = "SELECT 1 FROM information_schema.SCHEMA_PRIVILEGES WHERE PRIVILEGE_TYPE IN ('INSERT', 'UPDATE', 'DELETE') UNION ALL " +
		"SELECT 1 FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE IN ('INSERT', 'UPDATE', 'DELETE')"
	return []vendor{
		{
			name: "Oracle", schemes: []string{"oracle"}, jar: "ojdbc11.jar", classes: []string{"oracle.jdbc.OracleDriver"}, profile: oracle(), indexes: oracleIndexes,
			dangerous: []string{"TNS_ADMIN", "oracle.net.tns_admin", "oracle.net.radius_challenge_response_handler", "TOKEN_LOCATION", "oracle.jdbc.tokenLocation",
				"oracle.jdbc.newPassword", "OCINewPassword", "oracle.jdbc.debugJDWP", "oracle.jdbc.sqlErrorTranslationFile"},
			remote: remote(`(?i)thin:.*@(//|\(|tcps?:|\[|[\w.-]+(:\d|[/,?]|$))`),
			codes:  codes{login: []int{1017, 28000, 28001}, noTable: []int{942, 980}, noColumn: []int{904}, denied: []int{1031, 41900}, passing: []int{54, 1466, 1555, 8103}},
			writes: "SELECT 1 FROM session_privs WHERE privilege IN ('INSERT ANY TABLE', 'UPDATE ANY TABLE', 'DELETE ANY TABLE', 'CREATE TABLE')",
		},
		{
			name: "SQL Server", schemes: []string{"sqlserver"}, jar: "mssql-jdbc.jar", classes: []string{"com.microsoft.sqlserver.jdbc.SQLServerDriver"},
			profile: sqlServer(), codes: transact, writes: transactWrites, indexes: sqlServerIndexes, describesBadly: true, tokenLogin: true,
			synonyms: "SELECT DB_NAME(), SCHEMA_NAME(schema_id), name FROM sys.synonyms WHERE SCHEMA_NAME(schema_id) LIKE ? ORDER BY 2, 3",
		},
		{
			name: "SQL Server or Sybase", schemes: []string{"jtds"}, jar: "jtds.jar", classes: []string{"net.sourceforge.jtds.jdbc.Driver"},
			profile: jtds(), codes: transact, describesBadly: true, dangerous: []string{"bufferDir"},
		},
		{
			name: "Sybase", schemes: []string{"sybase"}, jar: "jconn4.jar", classes: []string{"com.sybase.jdbc42.jdbc.SybDriver", "com.sybase.jdbc4.jdbc.SybDriver"},
			profile: sybase(), remote: remote(`(?i)Tds:`), codes: transact, describesBadly: true,
		},
		{
			name: "Db2", schemes: []string{"db2"}, jar: "jcc.jar", classes: []string{"com.ibm.db2.jcc.DB2Driver"}, profile: db2(), remote: remote(`//`),
			defaults: map[string]string{"retrieveMessagesFromServerOnGetMessage": "true"}, codes: codes{login: []int{-4214}, denied: []int{-551}},
		},
		{name: "Db2 for i", schemes: []string{"as400"}, jar: "jt400.jar", classes: []string{"com.ibm.as400.access.AS400JDBCDriver"}, profile: db2()},
		{
			name: "SAP HANA", schemes: []string{"sap"}, jar: "ngdbc.jar", classes: []string{"com.sap.db.jdbc.Driver"}, profile: hana(),
			codes: codes{login: []int{10}, noTable: []int{259}, noColumn: []int{260}, denied: []int{258}},
		},
		{name: "Vertica", schemes: []string{"vertica"}, jar: "vertica-jdbc.jar", classes: []string{"com.vertica.jdbc.Driver"}, profile: vertica()},
		{
			name: "Derby", schemes: []string{"derby"}, jar: "derbyclient.jar and derbyshared.jar", profile: derby(), tested: true, remote: remote(`//`),
			dangerous: []string{"shutdown", "drop", "upgrade", "logDevice", "dataEncryption", "decryptDatabase", "newBootPassword", "newEncryptionKey",
				"startMaster", "stopMaster", "startSlave", "stopSlave", "failover"},
			writes: "SELECT 1 FROM SYS.SYSTABLES t JOIN SYS.SYSSCHEMAS s ON t.SCHEMAID = s.SCHEMAID WHERE t.TABLETYPE = 'T' AND s.AUTHORIZATIONID = CURRENT_USER " +
				"UNION ALL SELECT 1 FROM SYS.SYSTABLEPERMS WHERE GRANTEE IN (CURRENT_USER, 'PUBLIC') AND (INSERTPRIV <> 'N' OR UPDATEPRIV <> 'N' OR DELETEPRIV <> 'N')",
		},
		{
			name: "Firebird", schemes: []string{"firebirdsql", "firebird"}, jar: "jaybird.jar", classes: []string{"org.firebirdsql.jdbc.FBDriver"},
			profile: firebird(), tested: true, remote: remote(`(java:)?(//|[\w.-]+(/\d+)?:)`), dangerous: []string{"type"},
			codes:  codes{login: []int{335544472}, noTable: []int{335544580}, noColumn: []int{335544578}, denied: []int{335544352}},
			writes: "SELECT 1 FROM RDB$DATABASE WHERE CURRENT_USER = 'SYSDBA' OR CURRENT_ROLE = 'RDB$ADMIN'",
		},
		{
			name: "H2", schemes: []string{"h2"}, jar: "h2.jar", classes: []string{"org.h2.Driver"}, profile: h2(), tested: true, remote: remote(`(tcp|ssl):`), runsValues: true,
			dangerous: []string{"JAVA_OBJECT_SERIALIZER", "TRACE_LEVEL_FILE", "AUTO_SERVER", "DEFAULT_TABLE_ENGINE", "MV_STORE", "RECOVER"},
			codes:     codes{noTable: []int{90079}, denied: []int{90040, 90096}},
			writes:    "SELECT 1 FROM INFORMATION_SCHEMA.USERS WHERE USER_NAME = CURRENT_USER AND IS_ADMIN",
		},
		{
			name: "HSQLDB", schemes: []string{"hsqldb"}, jar: "hsqldb.jar", profile: hsqldb(), tested: true, julian: true, remote: remote(`(hsql|http)s?://`),
			dangerous: []string{"shutdown"}, writes: "SELECT 1 FROM INFORMATION_SCHEMA.APPLICABLE_ROLES WHERE ROLE_NAME = 'DBA'",
		},
		{
			name: "MySQL", schemes: []string{"mysql"}, jar: "mysql-connector-j.jar", classes: []string{"com.mysql.cj.jdbc.Driver"},
			profile: mySQL(), tested: true, codes: mysql, writes: mysqlWrites, dangerous: []string{"allowMultiQueries", "logger", "profilerEventHandler", "propertiesTransform"},
		},
		{
			name: "MariaDB", schemes: []string{"mariadb"}, jar: "mariadb-java-client.jar", classes: []string{"org.mariadb.jdbc.Driver"},
			profile: mariaDB(), tested: true, codes: mysql, writes: mysqlWrites, dangerous: []string{"allowMultiQueries"},
			defaults: map[string]string{"allowLocalInfile": "false"},
		},
		{
			name: "PostgreSQL", schemes: []string{"postgresql"}, jar: "postgresql.jar", classes: []string{"org.postgresql.Driver"},
			profile: postgreSQL(), tested: true, dangerous: []string{"sslhostnameverifier"},
			// The driver would otherwise miss a change of NOT NULL, and read values another way from a statement's sixth run.
			defaults: map[string]string{"databaseMetadataCacheFields": "0", "prepareThreshold": "0"},
			writes:   "SELECT 1 FROM pg_roles WHERE rolname = current_user AND rolsuper",
		},
	}
}
