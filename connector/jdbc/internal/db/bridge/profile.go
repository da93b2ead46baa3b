package bridge

import (
	"cmp"
	"math"
	"regexp"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const genericDialect = "GenericDatabaseDialect"

// limitStyle is how a statement is kept to some rows.
type limitStyle uint8

const (
	// byDriver leaves it to Statement.setMaxRows, which every driver has.
	byDriver limitStyle = iota
	// byHint also asks Oracle's planner for the first rows. A clause would take version 12, and nest the statement.
	byHint
	byTop
	byFetch
	byLimit
)

// profile is how a kind of database is spoken to.
type profile struct {
	// javaDialect is the value of dialect.name that chooses it, if one does.
	javaDialect string
	syntax      dialect.Syntax
	limit       limitStyle
	fetchSize   int
	// hoists is set if a query cannot stand inside another with all of its clauses.
	hoists bool
	// integer stands for such a parameter. It has a cast where a bare ? would take the column's type, and could
	// overflow it. Where that is not known, it is empty, and the number is written into the statement.
	integer string

	// clocks holds statements for the present time, of which the first that works is used.
	clocks []string
	// earliest is the first time that can be a parameter. rangeIsKnown is set if any from there through 9999 can.
	earliest     int64
	rangeIsKnown bool
	// sortsTies is set if the planner can use an index on only the first of an order's columns.
	sortsTies bool

	// system matches the schemas or catalogs that a mirror leaves out. defaultSchema is that of a name without one.
	system        *regexp.Regexp
	defaultSchema string
	// oneWayIndexes is set if a descending index cannot be read backwards.
	oneWayIndexes bool
	snapshots     bool

	// serialises is set if a JAVA_OBJECT is what it says, and not a driver's word for any type of its own.
	serialises bool
	// digits returns those of the second's fraction in a time or timestamp.
	digits func(jvm.Column) int
	// retype, if set, changes what the generic mapping has made of a column.
	retype func(*plan)
}

// profiles returns those that dialect.name can choose.
func profiles() map[string]profile {
	named := map[string]profile{genericDialect: generic()}
	for _, p := range []profile{sqlServer(), oracle(), db2(), derby(), sybase(), hana(), vertica(), mySQL(), postgreSQL()} {
		named[p.javaDialect] = p
	}
	return named
}

func generic() profile {
	return profile{
		syntax: dialect.Syntax{Quote: '"', Foreign: true, OuterCatalogs: true}, fetchSize: 1000,
		clocks: []string{"SELECT CURRENT_TIMESTAMP", "VALUES (CURRENT_TIMESTAMP)", "SELECT CURRENT_TIMESTAMP FROM DUAL",
			"SELECT CURRENT_TIMESTAMP FROM SYSIBM.SYSDUMMY1", "SELECT CURRENT_TIMESTAMP FROM RDB$DATABASE", "SELECT now()"},
		earliest: civil.Year0000 + 366*civil.Day,
		system:   regexp.MustCompile(`^(?i:information_schema|pg_catalog|sys|system|system_lobs)$`),
		digits:   guessDigits,
	}
}

func statedDigits(c jvm.Column) int { return max(c.Scale, 0) }

// guessDigits is for the many drivers that give a scale of 0 whatever the column holds.
func guessDigits(c jvm.Column) int { return cmp.Or(statedDigits(c), 6) }

// known is the start of a profile for a database whose ways are known.
func known(javaDialect string, limit limitStyle, clock string) profile {
	p := generic()
	p.javaDialect, p.limit, p.clocks = javaDialect, limit, []string{clock}
	p.integer, p.rangeIsKnown = "?", true
	p.digits = statedDigits
	return p
}

const castToBigint = "CAST(? AS BIGINT)"

// transactSQL is the start of a profile for SQL Server or Sybase.
func transactSQL(javaDialect, clock string) profile {
	p := known(javaDialect, byTop, clock)
	p.syntax.Quote, p.syntax.BracketNames, p.syntax.TransactSQL = '[', true, true
	p.hoists = true
	p.defaultSchema = "dbo"
	return p
}

func sqlServer() profile {
	p := transactSQL("SqlServerDatabaseDialect", "SELECT CURRENT_TIMESTAMP")
	p.sortsTies, p.snapshots = true, true
	p.system = regexp.MustCompile(`^(sys|cdc|INFORMATION_SCHEMA)$`)
	p.retype = retypeSQLServer
	return p
}

// year1753 is the first value of a DATETIME. Older drivers send every timestamp in that type.
const year1753 = -79257 * civil.Day

func jtds() profile {
	p := sqlServer()
	p.earliest = year1753
	return p
}

func sybase() profile {
	p := transactSQL("SybaseDatabaseDialect", "SELECT getdate()")
	p.earliest = year1753
	p.digits = func(c jvm.Column) int {
		if c.TypeName == "datetime" {
			return 3
		}
		return guessDigits(c)
	}
	return p
}

func oracle() profile {
	p := known("OracleDatabaseDialect", byHint, "SELECT CURRENT_TIMESTAMP FROM DUAL")
	p.syntax.FoldsToUpper, p.syntax.AlternativeQuotes = true, true
	p.system = regexp.MustCompile(`^(SYS|SYSTEM|AUDSYS|APPQOSSYS|CTXSYS|DBSFWUSER|DBSNMP|DVSYS|GSMADMIN_INTERNAL|LBACSYS|MDSYS|` +
		`OJVMSYS|OLAPSYS|ORDDATA|ORDSYS|OUTLN|RDSADMIN|WMSYS|XDB|APEX_\d+|INFORMATION_SCHEMA)$`)
	p.retype = retypeOracle
	return p
}

func db2() profile {
	p := known("Db2DatabaseDialect", byFetch, "SELECT CURRENT_TIMESTAMP FROM SYSIBM.SYSDUMMY1")
	p.hoists = true
	p.integer = castToBigint
	p.system = regexp.MustCompile(`^(SYS[A-Z]*|QSYS2?|INFORMATION_SCHEMA)$`)
	return p
}

func derby() profile {
	p := known("DerbyDatabaseDialect", byFetch, "VALUES CURRENT_TIMESTAMP")
	p.hoists, p.oneWayIndexes, p.serialises = true, true, true
	p.integer = castToBigint
	return p
}

func hana() profile {
	p := known("SapHanaDatabaseDialect", byLimit, "SELECT CURRENT_TIMESTAMP FROM DUMMY")
	p.system = regexp.MustCompile(`^(SYS|SYSTEM|_SYS_.*)$`)
	return p
}

func vertica() profile {
	p := known("VerticaDatabaseDialect", byLimit, "SELECT CURRENT_TIMESTAMP")
	p.digits = guessDigits
	return p
}

// firebird and h2 are generic in Java, and have its types.
func firebird() profile {
	p := known("", byFetch, "SELECT CURRENT_TIMESTAMP FROM RDB$DATABASE")
	p.oneWayIndexes = true
	p.integer = castToBigint
	p.digits = func(jvm.Column) int { return 4 }
	p.retype = retypeFirebird
	return p
}

func h2() profile {
	p := known("", byFetch, "SELECT CURRENT_TIMESTAMP")
	p.sortsTies, p.serialises = true, true
	return p
}

func hsqldb() profile {
	p := generic()
	p.digits, p.serialises = statedDigits, true
	return p
}

func mySQL() profile {
	p := mariaDB()
	p.fetchSize = math.MinInt32 // Under any other, Connector/J holds the whole result.
	p.retype = retypeConnectorJ
	return p
}

func mariaDB() profile {
	p := known("MySqlDatabaseDialect", byLimit, "SELECT CURRENT_TIMESTAMP(6)")
	p.syntax = dialect.Syntax{Quote: '`', BackslashEscapes: true, HashComments: true, HidesUngranted: true, Foreign: true}
	p.sortsTies, p.system = true, regexp.MustCompile(`^(information_schema|mysql|performance_schema|sys)$`)
	// The fraction shows only in the length of the text.
	p.digits = func(c jvm.Column) int {
		if c.Type == typeTime {
			return min(max(c.Precision-len("-838:59:59."), 0), 6)
		}
		return min(max(c.Precision-len("2000-01-01 00:00:00."), 0), 6)
	}
	p.retype = retypeMySQL
	return p
}

func postgreSQL() profile {
	p := known("PostgreSqlDatabaseDialect", byLimit, "SELECT CURRENT_TIMESTAMP")
	p.syntax = dialect.Syntax{Quote: '"', FoldsToLower: true, DollarQuotes: true, PartitionedTables: true, Foreign: true}
	p.sortsTies, p.retype = true, retypePostgreSQL
	return p
}
