package testrig

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
)

// Replica is a read-only copy of a private server, with its databases and accounts.
type Replica struct {
	*DatabaseServer
	primary *DatabaseServer
}

// StartReplica starts a replica of the server, and waits until it has caught up.
func (s *DatabaseServer) StartReplica(t testing.TB) *Replica {
	t.Helper()
	var (
		server *DatabaseServer
		err    error
	)
	switch s.name {
	case "mysql":
		server, err = launchDatabase(s.name, s.engine, s.options, func(r *DatabaseServer) error {
			err := prepareMySQL(r)
			r.argv = append(r.argv, "--read-only=ON", "--relay-log=relay")
			return err
		})
	case "mariadb":
		server, err = launchDatabase(s.name, s.engine, s.options, prepareMariaDB)
	case "postgres":
		server, err = launchDatabase(s.name, s.engine, s.options, s.copyPostgres)
	default:
		err = fmt.Errorf("the rig cannot replicate %s", s.name)
	}
	check(t, err)
	server.closeWith(t)
	if s.name == "mysql" {
		check(t, execAll(server.Admin, fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='root', "+
			"SOURCE_AUTO_POSITION=1, SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=3600", s.Host, s.Port), "START REPLICA"))
	}
	if s.name == "mariadb" {
		check(t, execAll(server.Admin, fmt.Sprintf("CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%d, MASTER_USER='root', "+
			"MASTER_USE_GTID=slave_pos, MASTER_CONNECT_RETRY=1", s.Host, s.Port), "START REPLICA"))
	}
	r := &Replica{DatabaseServer: server, primary: s}
	r.CatchUp(t)
	return r
}

func (s *DatabaseServer) copyPostgres(replica *DatabaseServer) error {
	_, bin, err := locatePostgres(replica)
	if err != nil {
		return err
	}
	if err := replica.handOver(); err != nil {
		return err
	}
	quickly := "--no-sync"
	if PostgresVersion().Before("10") {
		quickly = "--xlog-method=stream"
	}
	err = replica.run(filepath.Join(bin, "pg_basebackup"), "--pgdata=data", "--host="+s.Host, "--port="+strconv.Itoa(s.Port),
		"--username=postgres", "--write-recovery-conf", "--checkpoint=fast", quickly)
	if err != nil {
		return err
	}
	return configurePostgres(replica, bin)
}

// Database returns the replica's copy of one of the primary's databases.
func (r *Replica) Database(t testing.TB, d *Database) *Database {
	t.Helper()
	admin, err := r.engine.open(r.Port, d.Name)
	check(t, err)
	t.Cleanup(func() { admin.Close() })
	return &Database{Host: r.Host, Port: r.Port, Name: d.Name, User: d.User, Password: d.Password, Admin: admin, server: r.DatabaseServer}
}

// Stall stops the replay of the primary's changes. The replica goes on receiving them, and answering.
func (r *Replica) Stall(t testing.TB) {
	t.Helper()
	if r.name != "postgres" {
		check(t, execAll(r.Admin, "STOP REPLICA SQL_THREAD"))
		return
	}
	check(t, execAll(r.Admin, "SELECT pg_wal_replay_pause()"))
	r.await(t, "replay to pause", "SELECT pg_get_wal_replay_pause_state() = 'paused'")
}

// Resume undoes Stall.
func (r *Replica) Resume(t testing.TB) {
	t.Helper()
	statement := "SELECT pg_wal_replay_resume()"
	if r.name != "postgres" {
		statement = "START REPLICA SQL_THREAD"
	}
	check(t, execAll(r.Admin, statement))
}

// Promote makes it a primary, with what it has replayed so far.
func (r *Replica) Promote(t testing.TB) {
	t.Helper()
	if r.name == "postgres" {
		check(t, execAll(r.Admin, "SELECT pg_promote()"))
	} else {
		check(t, execAll(r.Admin, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF"))
	}
}

// CatchUp waits until the replica shows all that the primary has committed so far.
func (r *Replica) CatchUp(t testing.TB) {
	t.Helper()
	head, reached := "SELECT pg_current_wal_flush_lsn()::text", "SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn"
	if PostgresVersion().Before("10") {
		head, reached = "SELECT pg_current_xlog_flush_location()::text", "SELECT pg_last_xlog_replay_location() >= $1::text::pg_lsn"
	}
	if r.name == "mysql" {
		head, reached = "SELECT @@global.gtid_executed", "SELECT GTID_SUBSET(?, @@global.gtid_executed)"
	}
	if r.name == "mariadb" {
		head, reached = "SELECT @@gtid_binlog_pos", "SELECT MASTER_GTID_WAIT(?, 0) = 0"
	}
	var position string
	check(t, r.primary.Admin.QueryRow(head).Scan(&position))
	r.await(t, "the replica to catch up", reached, position)
}

func (r *Replica) await(t testing.TB, what, query string, args ...any) {
	t.Helper()
	Eventually(t, what, func() (done bool) {
		check(t, r.Admin.QueryRow(query, args...).Scan(&done))
		return done
	})
}
