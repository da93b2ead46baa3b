package testrig

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// StartMySQL starts a MySQL server for one test.
func StartMySQL(t testing.TB, opts ...Option) *DatabaseServer {
	t.Helper()
	return startDatabase(t, LaunchMySQL, opts)
}

// StartMariaDB starts a MariaDB server for one test.
func StartMariaDB(t testing.TB, opts ...Option) *DatabaseServer {
	t.Helper()
	return startDatabase(t, LaunchMariaDB, opts)
}

// LaunchMySQL starts a MySQL server, which the caller must close.
func LaunchMySQL(opts ...Option) (*DatabaseServer, error) {
	return launchDatabase("mysql", mysqlEngine("mysql"), gather(opts), prepareMySQL)
}

// LaunchMariaDB starts a MariaDB server, which the caller must close.
func LaunchMariaDB(opts ...Option) (*DatabaseServer, error) {
	return launchDatabase("mariadb", mysqlEngine("mariadb"), gather(opts), prepareMariaDB)
}

func prepareMySQL(s *DatabaseServer) error {
	base, err := fetched(MySQLVersion().part("mysql"))
	if err != nil {
		return err
	}
	program := filepath.Join(base, "bin", "mysqld")
	// A relative data folder would be taken as relative to the installation.
	err = s.seedData(program, "sh", "-c", `exec "$0" --no-defaults --initialize-insecure --datadir="$PWD/data" `+
		"--character-set-server=utf8mb4 --loose-innodb-redo-log-capacity=8M --innodb-doublewrite=OFF", program)
	if err != nil {
		return err
	}
	// Without this file the server makes up an identity, which a replica must not share.
	if err := os.Remove(s.path("data/auto.cnf")); err != nil {
		return err
	}
	settings := map[string]string{
		"collation-server": "utf8mb4_0900_ai_ci",
		"sql-mode": "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE," +
			"ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION",
		"explicit-defaults-for-timestamp": "ON",
		"loose-mysqlx":                    "OFF",
		"innodb-redo-log-capacity":        "64M",
		"innodb-log-writer-threads":       "OFF",
		"innodb-flush-method":             "nosync",
		"sync-binlog":                     "0",
	}
	if s.options.fullSize {
		settings["innodb-redo-log-capacity"] = "1G"
	}
	if MySQLVersion().Before("8") {
		settings["collation-server"], settings["lc-messages-dir"] = "utf8mb4_general_ci", filepath.Join(base, "share", "mysql")
		delete(settings, "innodb-redo-log-capacity")
		delete(settings, "innodb-log-writer-threads")
		if !s.options.shared {
			settings["log-bin"] = "binlog"
		}
	}
	var flags []string
	if s.options.shared || s.options.fullSize && s.options.settings["log-bin"] == "" {
		flags = []string{"--skip-log-bin"}
	} else {
		settings["gtid-mode"], settings["enforce-gtid-consistency"] = "ON", "ON"
	}
	s.argv = append(mysqlCommand(s, program, settings), flags...)
	return nil
}

func prepareMariaDB(s *DatabaseServer) error {
	root, program, err := debianRoot("mariadb", "usr/sbin/mariadbd")
	if err != nil {
		return err
	}
	base := filepath.Join(root, "usr")
	s.env = []string{libraryPath(root)}
	// The package's own installer needs the client package, so do its work here.
	err = s.seedData(program, "sh", "-c", `mkdir data && {
		printf '%s;\n' 'CREATE DATABASE mysql' 'USE mysql' 'SET @auth_root_socket = NULL'
		cat "$1"/share/m*/m*_system_tables.sql "$1"/share/m*/m*_performance_tables.sql "$1"/share/m*/m*_system_tables_data.sql
	} | "$0" --no-defaults --bootstrap --basedir="$1" --datadir="$PWD/data" --innodb-log-file-size=16M --debug-no-sync`, program, base)
	if err != nil {
		return err
	}
	s.argv = mysqlCommand(s, program, map[string]string{
		"basedir":              base,
		"collation-server":     "utf8mb4_general_ci",
		"sql-mode":             "STRICT_TRANS_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_CREATE_USER,NO_ENGINE_SUBSTITUTION",
		"innodb-log-file-size": "16M",
		"debug-no-sync":        "ON",
	})
	return nil
}

func mysqlCommand(s *DatabaseServer, program string, own map[string]string) []string {
	settings := map[string]string{
		"datadir":                        s.path("data"),
		"socket":                         s.path("socket"),
		"pid-file":                       s.path("pid"),
		"tmpdir":                         s.dir,
		"secure-file-priv":               s.dir,
		"bind-address":                   loopback,
		"port":                           strconv.Itoa(s.Port),
		"server-id":                      strconv.Itoa(s.Port),
		"character-set-server":           "utf8mb4",
		"default-time-zone":              "+00:00",
		"max-connections":                "500",
		"max-allowed-packet":             "64M",
		"innodb-buffer-pool-size":        "128M",
		"innodb-doublewrite":             "OFF",
		"innodb-use-native-aio":          "OFF",
		"innodb-flush-log-at-trx-commit": "2", // Written at each commit, so that Kill loses nothing.
	}
	if os.Geteuid() == 0 {
		settings["user"] = "root"
	}
	if s.options.fullSize {
		settings["innodb-buffer-pool-size"] = "4G"
	}
	if c := s.options.certificates; c != nil {
		settings["ssl-ca"], settings["ssl-cert"], settings["ssl-key"] = c.CA, c.ServerCert, c.ServerKey
	}
	maps.Copy(settings, own)
	for name, value := range s.options.settings {
		settings[strings.ReplaceAll(name, "_", "-")] = value
	}
	argv := []string{program, "--no-defaults"}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		argv = append(argv, "--"+name+"="+settings[name])
	}
	return argv
}

// mysqlEngine is the scheme of MySQL or MariaDB.
type mysqlEngine string

func (e mysqlEngine) scheme() string { return string(e) }

func (mysqlEngine) lockSQL() string { return "DO GET_LOCK(?, 3600)" }

func (mysqlEngine) open(port int, database string) (*sql.DB, error) {
	c := mysql.NewConfig()
	c.User, c.Net, c.Addr, c.DBName = "root", "tcp", address(port), database
	c.MultiStatements = true
	c.Logger = &mysql.NopLogger{} // It would log each connection that a stopped server drops.
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (mysqlEngine) create(s *DatabaseServer, d *Database) error {
	require := "NONE"
	if s.options.clientCertificates {
		require = "X509"
	} else if s.options.certificates != nil {
		require = "SSL"
	}
	return execAll(s.Admin,
		"CREATE DATABASE "+backquote(d.Name),
		fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s' REQUIRE %s", d.User, d.Password, require),
		"GRANT "+mysqlReadRights(d.Name)+" TO "+d.User)
}

func (mysqlEngine) dropDatabase(admin *sql.DB, name string) error {
	// A transaction that a failed test left open would block the drop.
	var sessions sql.NullString
	// MySQL 9 fails to list them while any session's statement has a character of four bytes.
	_ = admin.QueryRow("SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE db = ?", name).Scan(&sessions)
	for _, id := range strings.FieldsFunc(sessions.String, func(r rune) bool { return r == ',' }) {
		_, _ = admin.Exec("KILL " + id) // It may have ended by itself.
	}
	return execAll(admin, "DROP DATABASE IF EXISTS "+backquote(name))
}

// mysqlReadRights escapes the name, which GRANT reads as a pattern.
func mysqlReadRights(database string) string {
	return "SELECT ON " + backquote(strings.NewReplacer("_", `\_`, "%", `\%`).Replace(database)) + ".*"
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
