package testrig

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
)

// FreePort returns a loopback port that stays the test's own, even while nothing listens on it.
func FreePort(t testing.TB) int {
	t.Helper()
	port, claim, err := reservePort()
	check(t, err)
	t.Cleanup(func() { claim.Close() })
	return port
}

// reservePort picks from below the range that the kernel hands out, so that no outgoing connection
// takes the port of a stopped server. Holding the UDP port of the same number tells the rigs in
// other processes that it is taken.
func reservePort() (port int, claim io.Closer, err error) {
	for range 200 {
		port := 12000 + rand.IntN(20000)
		claim, err := net.ListenPacket("udp", address(port))
		if err != nil {
			continue
		}
		if canListen(port) {
			return port, claim, nil
		}
		claim.Close()
	}
	return 0, nil, errors.New("found no free loopback port")
}

// canListen lets no process be forked meanwhile. That would hold a copy of the listener until it executes its
// program, and so keep the port from whoever it is for.
func canListen(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", address(port))
	return err == nil && l.Close() == nil
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
