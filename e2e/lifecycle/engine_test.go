package lifecycle

import (
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// engine is a kind of database.
type engine string

const (
	mysql    engine = "MySQL"
	mariadb  engine = "MariaDB"
	postgres engine = "PostgreSQL"
	sqlite   engine = "SQLite"
)

func (s setup) open(t *testing.T) *testrig.Database {
	if s.capture != pollsOnly {
		db := logServers[s.engine].Server(t).NewDatabase(t)
		db.LetReadLog(t)
		return db
	}
	switch s.engine {
	case mysql:
		return testrig.MySQL(t)
	case mariadb:
		return testrig.MariaDB(t)
	case postgres:
		return testrig.Postgres(t)
	}
	return testrig.SQLite(t)
}

// monitoringGrant lets the connector see that its server is a primary, and which transactions are open.
func (e engine) monitoringGrant() string {
	switch e {
	case mysql:
		return "GRANT REPLICATION CLIENT, PROCESS ON *.* TO {user}"
	case mariadb:
		return "GRANT SLAVE MONITOR, PROCESS ON *.* TO {user}"
	}
	return "GRANT pg_read_all_stats TO {user}"
}

// spelling is a piece of SQL as each database has it. MariaDB's is MySQL's.
type spelling struct{ mysql, postgres, sqlite string }

func everywhere(sql string) spelling { return spelling{sql, sql, sql} }

func (s spelling) on(e engine) string {
	switch e {
	case postgres:
		return s.postgres
	case sqlite:
		return s.sqlite
	}
	return s.mysql
}
