package testrig

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy forwards TCP connections on loopback, so that a test can break or redirect them.
type Proxy struct {
	Host string
	Port int

	mu     sync.Mutex
	target string
	cut    func() // Nil while cut.
}

// StartProxy forwards to target, a host:port, until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Host: loopback, Port: FreePort(t), target: target}
	p.Restore(t)
	t.Cleanup(p.Cut)
	return p
}

// Address returns the proxy's own host:port.
func (p *Proxy) Address() string { return address(p.Port) }

// Cut drops every connection, and refuses new ones until Restore or Switch.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut != nil {
		p.cut()
		p.cut = nil
	}
}

// Switch drops every connection and sends new ones to another target, as a failover does.
func (p *Proxy) Switch(t testing.TB, target string) {
	t.Helper()
	p.Cut()
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.Restore(t)
}

// Restore accepts connections again.
func (p *Proxy) Restore(t testing.TB) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut != nil {
		return
	}
	l, err := net.Listen("tcp", p.Address())
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	target := p.target
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { forward(ctx, client, target) })
		}
	})
	p.cut = func() {
		l.Close()
		cancel()
		wg.Wait()
	}
}

func forward(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var wg sync.WaitGroup
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		wg.Go(func() {
			_, _ = io.Copy(way[0], way[1]) // However it ends, both sides are closed.
			hangUp()
		})
	}
	<-ctx.Done()
	client.Close()
	server.Close()
	wg.Wait()
}
