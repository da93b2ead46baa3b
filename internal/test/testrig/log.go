package testrig

import (
	"sync"
	"testing"
)

// LogOptions returns those of a MySQL, MariaDB or PostgreSQL server whose log names rows. MySQL has GTIDs.
func LogOptions(name string) []Option {
	switch name {
	case "MariaDB":
		return []Option{Setting("log-bin", "binlog"), Setting("binlog-format", "ROW")}
	case "PostgreSQL":
		return []Option{Setting("wal_level", "logical"), Setting("max_replication_slots", "40"), Setting("max_wal_senders", "40")}
	}
	return []Option{Setting("log-bin", "binlog")}
}

// WithoutGTIDs leaves MySQL as it is by default.
func WithoutGTIDs() Option { return Setting("gtid-mode", "OFF") }

// LetReadLog gives the account the rights that following the log takes.
func (d *Database) LetReadLog(t testing.TB) {
	t.Helper()
	if d.server.name == "postgres" {
		d.Exec(t, "ALTER ROLE "+d.User+" REPLICATION")
	} else {
		d.Grant(t, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
	}
}

// Lazy is a server for the tests of one package, which starts when the first asks for it.
type Lazy struct {
	Launch  func(...Option) (*DatabaseServer, error)
	Options []Option

	once   sync.Once
	server *DatabaseServer
	err    error
}

// Server returns it.
func (l *Lazy) Server(t testing.TB) *DatabaseServer {
	t.Helper()
	skipIfShort(t, "a database server")
	l.once.Do(func() { l.server, l.err = l.Launch(l.Options...) })
	check(t, l.err)
	return l.server
}

// Close ends it, if it has started.
func (l *Lazy) Close() error {
	if l.server == nil {
		return nil
	}
	return l.server.Close()
}
