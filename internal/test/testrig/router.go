package testrig

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
)

// backend is a logged-in connection of the stand-in for a MySQL pooler.
type backend struct {
	net.Conn
	// heard is all that the server said while logging in, of which the first packet is its greeting.
	heard []byte
	// muted counts the answers that the client is not to get.
	muted atomic.Int32
}

func (b *backend) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	b.heard = append(b.heard, p[:n]...)
	return n, err
}

// routeMySQL serves a client as ProxySQL or MaxScale may. It sends its own greeting, repeats each SET on
// every server, keeps a transaction on one, and sends any other statement to one at random.
func routeMySQL(ctx context.Context, client net.Conn, d *Database, servers []string, nth int) {
	var pumps sync.WaitGroup
	defer pumps.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { client.Close() })
	var backends []*backend
	for _, server := range servers {
		b, err := logIn(ctx, d, server)
		if err != nil {
			return
		}
		backends = append(backends, b)
		pumps.Go(func() {
			defer hangUp()
			b.pump(client)
		})
	}
	if greet(client, backends[0].heard) == nil {
		route(client, backends, rand.New(rand.NewPCG(uint64(nth), 0))) //nolint:gosec // It only spreads statements.
	}
}

// logIn has the driver log in, which agrees on the same options as the client's will.
func logIn(ctx context.Context, d *Database, server string) (*backend, error) {
	b := &backend{}
	c := mysql.NewConfig()
	c.Addr, c.User, c.Passwd, c.DBName, c.Logger = server, d.User, d.Password, d.Name, &mysql.NopLogger{}
	c.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		b.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return b, err
	}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	session, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { session.Close() })
	return b, nil
}

// greet sends a server's greeting under another connection id, and accepts any login.
func greet(client net.Conn, heard []byte) error {
	greeting, err := readPacket(bytes.NewReader(heard))
	if err != nil {
		return err
	}
	const version = 5
	id := version + bytes.IndexByte(greeting[version:], 0) + 1
	greeting[id+3] ^= 0x40
	if _, err := client.Write(greeting); err != nil {
		return err
	}
	if _, err := readPacket(client); err != nil {
		return err
	}
	ok := []byte{7, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0}
	_, err = client.Write(ok)
	return err
}

func route(client net.Conn, backends []*backend, random *rand.Rand) {
	const query, prepare = 0x03, 0x16
	current, inTransaction := backends[0], false
	for {
		packet, err := readPacket(client)
		if err != nil || len(packet) < 5 {
			return
		}
		command, text := packet[4], packet[5:]
		is := func(prefix string) bool { return command == query && bytes.HasPrefix(text, []byte(prefix)) }
		if !inTransaction && (command == query || command == prepare) {
			current = backends[random.IntN(len(backends))]
		}
		inTransaction = is("START TRANSACTION") || inTransaction && !is("COMMIT")
		for _, b := range backends {
			if b != current && !is("SET ") {
				continue
			}
			if b != current {
				b.muted.Add(1)
			}
			if _, err := b.Write(packet); err != nil {
				return
			}
		}
	}
}

func (b *backend) pump(client net.Conn) {
	for {
		packet, err := readPacket(b.Conn)
		if err != nil {
			return
		}
		if b.muted.Load() > 0 {
			b.muted.Add(-1)
		} else if _, err := client.Write(packet); err != nil {
			return
		}
	}
}

// readPacket returns a packet of the MySQL protocol, with its four bytes of header.
func readPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	size := int(packet[0]) | int(packet[1])<<8 | int(packet[2])<<16
	packet = slices.Grow(packet, size)[:4+size]
	_, err := io.ReadFull(from, packet[4:])
	return packet, err
}
