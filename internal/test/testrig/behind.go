package testrig

import (
	"fmt"
	"testing"
)

// StartKafkaBehindProxies starts a broker with some further listeners, each advertised as a proxy. A
// client that starts from one proxy uses no other way, so cutting it cuts off that client alone.
func StartKafkaBehindProxies(t testing.TB, count int) (*KafkaServer, []*Proxy) {
	t.Helper()
	skipIfShort(t, "Apache Kafka")
	p, err := newProcess("kafka")
	check(t, err)
	s := &KafkaServer{p}
	s.closeWith(t)
	proxies, listeners := make([]*Proxy, count), make([]listener, count)
	for i := range count {
		port := FreePort(t)
		proxies[i] = StartProxy(t, address(port))
		listeners[i] = listener{name: fmt.Sprint("LINK", i), protocol: "PLAINTEXT", port: port, via: proxies[i].Port}
	}
	check(t, s.launch(gather(nil), listeners))
	return s, proxies
}
