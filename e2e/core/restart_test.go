package core

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// A load has loadRows rows. heldRow holds the marker, and comes late in the order of every key.
const loadRows, heldRow, marker = 4000, 3999, "HOLD"

// untilMarker copies until it meets the marker, and reports whether it did.
func untilMarker(to io.Writer, from io.Reader) bool {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if bytes.Contains(buffer[:n], []byte(marker+marker)) {
			return true
		}
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return false
		}
	}
}

// valve returns a database as seen through a proxy that falls silent at the marker, so that a load
// stays in its middle however fast the machine is. Connections made after a call of open do not.
func valve(t *testing.T, db *testrig.Database) (limited *testrig.Database, open func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var opened atomic.Bool
	var relays sync.WaitGroup
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", db.Address())
		if err != nil {
			return
		}
		defer server.Close()
		limit := !opened.Load()
		relays.Go(func() {
			if !limit {
				_, _ = io.Copy(client, server)
			} else if untilMarker(client, server) {
				return
			}
			_ = client.Close()
		})
		_, _ = io.Copy(server, client)
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { relay(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return db.Via(&testrig.Proxy{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}), func() { opened.Store(true) }
}

// load is a table of several pages.
type load struct {
	name, mode string
	engine     engine
	key        string
	// perStamp is how many rows in a row share a timestamp.
	perStamp int
}

func (l load) create(t *testing.T) *testrig.Database {
	db, index := l.engine.open(t), "updated_at"
	if l.engine.name == "PostgreSQL" {
		index += ", " + l.key // Its indexes do not end in the key, and without that a tie is not paged.
	}
	db.Exec(t, fmt.Sprintf(`CREATE TABLE orders (id INTEGER NOT NULL, site VARCHAR(20) NOT NULL, code VARCHAR(20) NOT NULL, item VARCHAR(200) NOT NULL,
		updated_at %s NOT NULL, PRIMARY KEY (%s)); CREATE INDEX by_time ON orders (%s)`, l.engine.timestamp, l.key, index))
	insert(t, db, "orders", 1, loadRows, func(id int) string {
		return fmt.Sprintf("%d, '%s', 'c%d', '%s', '%s'", id, []string{"a", "B", "o''c", "é"}[id%4], id, "item", stamp(id/l.perStamp))
	})
	db.Exec(t, fmt.Sprintf("UPDATE orders SET item = '%s' WHERE id = %d", strings.Repeat(marker, 40), heldRow))
	return db
}

// interrupt ends a worker while its load is held up, and starts it again.
func (l load) interrupt(t *testing.T, end func(*site)) (*site, feed) {
	db, open := valve(t, l.create(t))
	s, c := distributed(t), inMode(db, l.mode)
	if l.engine.name == "MySQL" {
		c["connection.useSSL"] = "false" // The valve has to see the rows.
	}
	s.Create(t, "load", c)
	f := s.feed(t, c, "orders")
	f.Await(t, 100)
	end(s)
	if sent := len(f.Records(t)); sent >= loadRows {
		t.Fatalf("the load had ended, with %d records", sent)
	}
	open()
	s.Start(t)
	return s, f
}

func TestACleanRestartInMidLoadRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, l := range []load{
		{"by id", "incrementing", postgres(), "id", 1},
		{"by timestamp and id", "timestamp+incrementing", mysql(), "id", 3000},
		{"short runs of one timestamp", "timestamp", mariadb(), "id", 7},
		{"one timestamp and an integer key", "timestamp", mysql(), "id", loadRows + 1},
		{"one timestamp and a key of two texts", "timestamp", postgres(), "site, code", loadRows + 1},
		{"one timestamp and a key of two texts that ignore case", "timestamp", mysql(), "site, code", loadRows + 1},
	} {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			s, f := l.interrupt(t, func(s *site) { s.Stop(t) })
			f.Await(t, loadRows)
			s.AwaitPoll(t, "load")
			ids := sorted(f.ids(t))
			equal(t, "records", len(ids), loadRows)
			equal(t, "ids", ids, upTo(loadRows))
		})
	}
}

func TestAKillInMidLoadLosesNothing(t *testing.T) {
	t.Parallel()
	for _, l := range []load{
		{"by timestamp and id", "timestamp+incrementing", mysql(), "id", 100},
		{"inside a run of one timestamp", "timestamp", postgres(), "site, code", loadRows + 1},
	} {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			_, f := l.interrupt(t, func(s *site) {
				harness.OpenTopic(t, s.kafka, s.Settings["offset.storage.topic"]).Await(t, 1)
				s.Kill(t)
			})
			f.awaitDistinct(t, loadRows)
		})
	}
}

// stoppableRegistry is an embedded registry whose port can be closed and opened again.
func stoppableRegistry(t *testing.T) *testrig.Proxy {
	server := httptest.NewServer(registry.New())
	t.Cleanup(server.Close)
	return testrig.StartProxy(t, server.Listener.Addr().String())
}

func TestOutagesOfBrokerDatabaseAndRegistryAreRiddenOut(t *testing.T) {
	t.Parallel()
	broker, server, schemas := testrig.StartKafka(t), testrig.StartMySQL(t), stoppableRegistry(t)
	db := server.NewDatabase(t)
	mysql().createOrders(t, db, "orders", 10)
	s := newSite(t, broker.Address(), "http://"+schemas.Address())
	s.Start(t)
	c := inMode(db, "timestamp+incrementing").With("connection.backoff.ms", "500", "errors.retry.delay.max.ms", "500")
	s.Create(t, "orders", c)
	f := s.feed(t, c, "orders")
	f.awaitDistinct(t, 10)

	broker.Stop(t)
	addOrders(t, db, "orders", 11, 20)
	s.awaitError(t, "orders", "Kafka")
	broker.Start(t)
	f.awaitDistinct(t, 20)

	server.Stop(t)
	s.awaitError(t, "orders", db.Address())
	server.Start(t)
	addOrders(t, db, "orders", 21, 30)
	f.awaitDistinct(t, 30)

	// The registry is needed only for a schema that is new.
	schemas.Cut()
	db.Exec(t, "ALTER TABLE orders ADD COLUMN note TEXT")
	insert(t, db, "orders", 31, 40, func(id int) string { return fmt.Sprintf("%d, 'item', '%s', 'note'", id, stamp(id)) })
	s.awaitError(t, "orders", schemas.Address())
	schemas.Restore(t)
	f.awaitDistinct(t, 40)

	equal(t, "error", s.AwaitPoll(t, "orders").Tables[0].Error, "")
	s.AwaitTasks(t, "orders", 1, "RUNNING")
	s.AwaitReady(t)
	s.Call(t, http.StatusAccepted, "PUT", "/connectors/orders/pause", nil)
	s.AwaitTasks(t, "orders", 1, "PAUSED")
}
