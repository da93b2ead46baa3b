// Package clientprops turns the properties of Java's Kafka clients into librdkafka's.
//
// Only what is listed here gets through. Passing other keys on would let whoever submits a connector
// set those of librdkafka's that load a library or run a command.
package clientprops

import (
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/config"
)

// Client is a kind of Kafka client.
type Client int

// The kinds of client.
const (
	Producer Client = iota
	Consumer
	Admin
)

// Connection picks the properties of ConnectionKeys out of a worker's.
func Connection(worker map[string]string) map[string]string {
	keys, picked := ConnectionKeys(), map[string]string{}
	for name, value := range worker {
		if keys.Defines(name) {
			picked[name] = value
		}
	}
	return picked
}

// Translate returns the librdkafka properties that behave as the Java ones do, reading any key and
// trust stores. The result holds secrets, and must not be used if there are errors.
func Translate(java map[string]string, client Client) (map[string]string, config.Problems) {
	keys := client.keys()
	t := translation{java: java, native: map[string]string{}}
	t.Values, t.problems = keys.Parse(java)
	t.network()
	t.security()
	switch client {
	case Producer:
		t.producer()
	case Consumer:
		t.consumer()
	}
	javaOnly, others := javaOnlyKeys(), Keys()
	for _, p := range keys.Unused(java) {
		switch {
		case p.Key == "max.block.ms" && strings.TrimSpace(java[p.Key]) == strconv.Itoa(math.MaxInt64):
			continue // Waiting for ever is what we do.
		case javaOnly.Defines(p.Key):
			p.Message = "has no counterpart in Tidemark's Kafka client, and no effect"
		case others.Defines(p.Key):
			p.Message = "is for another kind of Kafka client, and has no effect here"
		}
		t.problems = append(t.problems, p)
	}
	return t.native, t.problems
}

type translation struct {
	config.Values
	java, native map[string]string
	problems     config.Problems
}

// copy passes on properties that have the same name and meaning, if they have a value.
func (t *translation) copy(names ...string) {
	for _, name := range names {
		if value := t.String(name); value != "" {
			t.native[name] = value
		}
	}
}

// clamp passes on a number, if there is one, within the range that librdkafka accepts.
func (t *translation) clamp(from, to string, least, most int64) {
	if t.String(from) != "" {
		t.set(to, min(max(t.Int64(from), least), most))
	}
}

func (t *translation) set(name string, n int64) { t.native[name] = strconv.FormatInt(n, 10) }

func (t *translation) network() {
	t.brokers()
	t.copy("client.id", "client.rack", "client.dns.lookup", "enable.metrics.push", "metadata.recovery.strategy")
	t.clamp("request.timeout.ms", "socket.timeout.ms", 10, 300_000)
	t.clamp("socket.connection.setup.timeout.ms", "socket.connection.setup.timeout.ms", 1000, math.MaxInt32)
	t.clamp("connections.max.idle.ms", "connections.max.idle.ms", 0, math.MaxInt32)
	t.clamp("send.buffer.bytes", "socket.send.buffer.bytes", 0, 100_000_000)
	t.clamp("receive.buffer.bytes", "socket.receive.buffer.bytes", 0, 100_000_000)
	t.clamp("metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 100, 3_600_000)
	for name, most := range map[string]int64{"reconnect.backoff": 3_600_000, "retry.backoff": 300_000} {
		first := min(max(t.Int64(name+".ms"), 1), most)
		t.set(name+".ms", first)
		t.clamp(name+".max.ms", name+".max.ms", first, most)
	}
}

func (t *translation) brokers() {
	var brokers []string
	for _, entry := range t.List("bootstrap.servers") {
		for broker := range strings.FieldsSeq(entry) {
			// Java ignores a listener's name, where librdkafka takes it for the protocol.
			if _, address, ok := strings.Cut(broker, "://"); ok {
				broker = address
			}
			if strings.Contains(broker, "@") {
				t.problems.Errorf("bootstrap.servers", "takes no credentials; give them in sasl.jaas.config")
				return
			}
			host, port, _ := net.SplitHostPort(broker)
			if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, `"'`) {
				t.problems.Errorf("bootstrap.servers", "%q is not host:port; separate brokers with commas, and use no quotes", broker)
			}
			brokers = append(brokers, broker)
		}
	}
	if len(brokers) > 0 {
		t.native["bootstrap.servers"] = strings.Join(brokers, ",")
	}
}

func (t *translation) consumer() {
	t.copy("isolation.level", "check.crcs", "group.id", "group.instance.id", "enable.auto.commit", "allow.auto.create.topics", "auto.offset.reset")
	if t.String("auto.offset.reset") == "none" {
		t.native["auto.offset.reset"] = "error"
	}
	t.clamp("fetch.min.bytes", "fetch.min.bytes", 1, 100_000_000)
	t.clamp("fetch.max.bytes", "fetch.max.bytes", 1_000_000, math.MaxInt32-512) // Not below message.max.bytes.
	t.clamp("fetch.max.wait.ms", "fetch.wait.max.ms", 0, 300_000)
	t.clamp("max.partition.fetch.bytes", "max.partition.fetch.bytes", 1, 1_000_000_000)
	t.clamp("session.timeout.ms", "session.timeout.ms", 1, 3_600_000)
	t.clamp("heartbeat.interval.ms", "heartbeat.interval.ms", 1, 3_600_000)
	// librdkafka refuses a poll interval below the session's time-out.
	session, poll := int64(45_000), int64(300_000)
	if t.Has("session.timeout.ms") {
		session = min(t.Int64("session.timeout.ms"), 3_600_000)
	}
	if t.Has("max.poll.interval.ms") {
		poll = t.Int64("max.poll.interval.ms")
	}
	if t.Has("max.poll.interval.ms") || session > poll {
		t.set("max.poll.interval.ms", min(max(poll, session), 86_400_000))
	}
}
