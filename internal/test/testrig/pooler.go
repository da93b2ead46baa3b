package testrig

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// StartPooler puts a pooler that chooses a server for each transaction in front of a database's primary
// and replicas, given as host:port, and returns the database as reached through it. For PostgreSQL that
// is PgBouncer. For MySQL and MariaDB, whose poolers have no package, it is a stand-in without TLS.
func (d *Database) StartPooler(t testing.TB, servers ...string) *Database {
	t.Helper()
	via := *d
	if d.server.engine.scheme() == "postgresql" {
		via.Port = startPgBouncer(t, d, servers)
	} else {
		via.Port = serve(t, func(ctx context.Context, client net.Conn, nth int) { routeMySQL(ctx, client, d, servers, nth) })
	}
	return &via
}

// serve handles each connection to a port of its own, which it returns, until the test ends.
func serve(t testing.TB, handle func(ctx context.Context, client net.Conn, nth int)) int {
	port := FreePort(t)
	listener, err := net.Listen("tcp", address(port))
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for nth := 0; ; nth++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { handle(ctx, client, nth) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		cancel()
		running.Wait()
	})
	return port
}

const pgBouncerSettings = `[databases]
%s = host=%s port=%d
[pgbouncer]
listen_addr = %[2]s
listen_port = %[4]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
default_pool_size = 5
min_pool_size = 5
`

func startPgBouncer(t testing.TB, d *Database, servers []string) int {
	// PgBouncer takes several hosts only if they have one port, so a balancer stands in between.
	balancer := serve(t, func(ctx context.Context, client net.Conn, nth int) { forward(ctx, client, servers[nth%len(servers)]) })
	root, program, err := debianRoot("pgbouncer", "usr/sbin/pgbouncer")
	check(t, err)
	p, err := newProcess("pgbouncer")
	check(t, err)
	p.closeWith(t)
	check(t, os.WriteFile(p.path("pgbouncer.ini"), fmt.Appendf(nil, pgBouncerSettings, d.Name, loopback, balancer, p.Port), 0o600))
	check(t, os.WriteFile(p.path("users"), fmt.Appendf(nil, "%q %q\n", d.User, d.Password), 0o600))
	if os.Geteuid() == 0 {
		// PgBouncer refuses to run as root, and another user cannot read root's cache.
		const nobody = 65534
		if root != "/" {
			check(t, p.run("cp", "-a", root, "programs"))
			root, program = p.path("programs"), p.path("programs")+strings.TrimPrefix(program, root)
		}
		p.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	p.argv, p.env = []string{program, "pgbouncer.ini"}, []string{libraryPath(root)}
	p.ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	}
	check(t, p.handOver())
	p.Start(t)
	return p.Port
}
