package testrig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// StartPostgres starts a PostgreSQL server for one test.
func StartPostgres(t testing.TB, opts ...Option) *DatabaseServer {
	t.Helper()
	return startDatabase(t, LaunchPostgres, opts)
}

// LaunchPostgres starts a PostgreSQL server, which the caller must close.
func LaunchPostgres(opts ...Option) (*DatabaseServer, error) {
	return launchDatabase("postgres", postgresEngine{}, gather(opts), func(s *DatabaseServer) error {
		installation, bin, err := locatePostgres(s)
		if err != nil {
			return err
		}
		err = s.seedData(installation, filepath.Join(bin, "initdb"), "--pgdata=data", "--username=postgres",
			"--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "-N")
		if err != nil {
			return err
		}
		return configurePostgres(s, bin)
	})
}

// locatePostgres returns the installed server program, and the folder to run the programs from.
func locatePostgres(s *DatabaseServer) (installation, bin string, err error) {
	var root string
	if version := PostgresVersion(); version != "" {
		var link string
		if link, err = fetched(version.part("postgres")); err == nil {
			root = "/"
			installation, err = filepath.EvalSymlinks(filepath.Join(link, "bin", "postgres"))
		}
	} else {
		root, installation, err = debianRoot("postgres", "usr/lib/postgresql/*/bin/postgres")
	}
	if err != nil {
		return "", "", err
	}
	bin = filepath.Dir(installation)
	// SIGINT does not wait for clients. SIGQUIT is a crash that, unlike SIGKILL, reaches the children.
	s.stop, s.kill = syscall.SIGINT, syscall.SIGQUIT
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root, and another user cannot read root's cache.
		const nobody = 65534
		if root != "/" {
			if err := s.run("cp", "-a", root, "programs"); err != nil {
				return "", "", err
			}
			root, bin = s.path("programs"), s.path("programs")+strings.TrimPrefix(bin, root)
		}
		s.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	s.env = []string{"HOME=" + s.dir}
	if PostgresVersion() == "" {
		s.env = append(s.env, libraryPath(root))
	}
	return installation, bin, nil
}

func configurePostgres(s *DatabaseServer, bin string) error {
	settings := map[string]string{
		"listen_addresses":        loopback,
		"port":                    strconv.Itoa(s.Port),
		"unix_socket_directories": "",
		"hba_file":                s.path("hba.conf"),
		"timezone":                "UTC",
		"max_connections":         "300",
		"shared_buffers":          "64MB",
		"fsync":                   "off",
		"full_page_writes":        "off",
		"wal_keep_size":           "256MB", // For a replica that is stopped for a while.
		"jit":                     "off",
		// The default leaves files in /dev/shm after a crash.
		"dynamic_shared_memory_type": "mmap",
	}
	if s.options.fullSize {
		settings["shared_buffers"], settings["max_wal_size"] = "4GB", "4GB"
	}
	login, certified := "scram-sha-256", "verify-ca"
	if PostgresVersion().Before("13") {
		delete(settings, "wal_keep_size")
		delete(settings, "jit")
		settings["wal_keep_segments"], settings["wal_level"], settings["max_wal_senders"], settings["hot_standby"] = "16", "replica", "10", "on"
		certified = "1"
	}
	if PostgresVersion().Before("10") {
		login = "md5"
	} else {
		settings["password_encryption"] = login
	}
	accounts := "host all all 127.0.0.1/32 " + login
	if c := s.options.certificates; c != nil {
		// The server must own its key.
		for name, source := range map[string]string{"ssl_ca_file": c.CA, "ssl_cert_file": c.ServerCert, "ssl_key_file": c.ServerKey} {
			content, err := os.ReadFile(source)
			if err != nil {
				return err
			}
			settings[name] = s.path(name)
			if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
				return err
			}
		}
		settings["ssl"] = "on"
		accounts = "hostssl all all 127.0.0.1/32 " + login
		if s.options.clientCertificates {
			accounts += " clientcert=" + certified
		}
	}
	rules := "host all,replication postgres 127.0.0.1/32 trust\n" + accounts + "\n"
	if err := os.WriteFile(s.path("hba.conf"), []byte(rules), 0o600); err != nil {
		return err
	}
	maps.Copy(settings, s.options.settings)
	s.argv = []string{filepath.Join(bin, "postgres"), "-D", s.path("data")}
	for name, value := range settings {
		s.argv = append(s.argv, "-c", name+"="+value)
	}
	if err := os.Chmod(s.path("data"), 0o700); err != nil {
		return err
	}
	return s.handOver()
}

type postgresEngine struct{}

func (postgresEngine) scheme() string { return "postgresql" }

func (postgresEngine) lockSQL() string { return "SELECT pg_advisory_lock(hashtext($1))" }

func (postgresEngine) open(port int, database string) (*sql.DB, error) {
	// Cached statements would go stale when a test alters its tables.
	c, err := pgx.ParseConfig("postgres://postgres@" + address(port) + "/postgres?sslmode=disable&default_query_exec_mode=describe_exec")
	if err != nil {
		return nil, err
	}
	if database != "" {
		c.Database = database
	}
	// Pinging before each reuse finds the connections that a restart has broken.
	return stdlib.OpenDB(*c, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true })), nil
}

func (postgresEngine) create(s *DatabaseServer, d *Database) error {
	name := pgx.Identifier{d.Name}.Sanitize()
	err := execAll(s.Admin,
		"CREATE DATABASE "+name,
		fmt.Sprintf("CREATE USER %s PASSWORD '%s'", d.User, d.Password),
		"REVOKE ALL ON DATABASE "+name+" FROM PUBLIC",
		"GRANT CONNECT ON DATABASE "+name+" TO "+d.User)
	if err != nil {
		return err
	}
	rights := []string{"REVOKE CREATE ON SCHEMA public FROM PUBLIC", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO " + d.User}
	if !PostgresVersion().Before("10") {
		rights = append(rights, "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO "+d.User)
	}
	return execAll(d.Admin, rights...)
}

func (postgresEngine) dropDatabase(admin *sql.DB, name string) error {
	drop := "DROP DATABASE IF EXISTS " + pgx.Identifier{name}.Sanitize()
	if !PostgresVersion().Before("13") {
		return execAll(admin, drop+" WITH (FORCE)")
	}
	_, err := admin.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", name)
	return errors.Join(err, execAll(admin, drop))
}

// Psql returns the folder that has PostgreSQL's client, and the variable that it needs in order to run.
func Psql(t testing.TB) (folder, variable string) {
	t.Helper()
	root, program, err := debianRoot("postgres", "usr/lib/postgresql/*/bin/psql")
	check(t, err)
	return filepath.Dir(program), libraryPath(root)
}
