package testrig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaServer is an Apache Kafka cluster of one node. Its Address is the bootstrap address.
type KafkaServer struct{ *process }

// StartKafka starts a broker for one test.
func StartKafka(t testing.TB, opts ...Option) *KafkaServer {
	t.Helper()
	skipIfShort(t, "Apache Kafka")
	s, err := LaunchKafka(opts...)
	check(t, err)
	s.closeWith(t)
	return s
}

// LaunchKafka starts a broker, which the caller must close.
func LaunchKafka(opts ...Option) (*KafkaServer, error) {
	p, err := newProcess("kafka")
	if err != nil {
		return nil, err
	}
	s := &KafkaServer{p}
	if err := s.launch(gather(opts), nil); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// listener is an endpoint of the broker beside the plain one.
type listener struct {
	name, protocol string
	// via, if set, is advertised in place of port.
	port, via int
	// host, if set, is advertised in place of the loopback address.
	host string
}

func (l listener) advertised() string {
	return net.JoinHostPort(cmp.Or(l.host, loopback), strconv.Itoa(cmp.Or(l.via, l.port)))
}

func (s *KafkaServer) launch(o options, listeners []listener) error {
	if o.certificates != nil {
		return errors.New("the TLS options are for databases; use StartSecureKafka")
	}
	jars, err := fetched("kafka")
	if err != nil {
		return err
	}
	controller, err := s.reserve()
	if err != nil {
		return err
	}
	settings := brokerSettings(o)
	settings["controller.quorum.voters"] = "1@" + address(controller)
	advertised, protocols := "PLAINTEXT://"+s.Address(), "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"
	bound := advertised
	for _, l := range listeners {
		bound += "," + l.name + "://" + address(l.port)
		advertised += "," + l.name + "://" + l.advertised()
		protocols += "," + l.name + ":" + l.protocol
	}
	settings["listeners"] = bound + ",CONTROLLER://" + address(controller)
	settings["advertised.listeners"] = advertised
	settings["listener.security.protocol.map"] = protocols
	maps.Copy(settings, o.settings)
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(value))
	}
	if err := os.WriteFile(s.path("server.properties"), []byte(text.String()), 0o600); err != nil {
		return err
	}

	classpath := filepath.Join(jars, "*")
	err = s.seedData(jars, java(false, "-cp", classpath, "kafka.tools.StorageTool", "format",
		"--cluster-id", cmp.Or(o.clusterID, "dGlkZW1hcmstdGVzdC1yaQ"), "--config", "server.properties")...)
	if err != nil {
		return err
	}
	if o.plugins != "" {
		classpath += string(os.PathListSeparator) + o.plugins
	}
	s.argv = java(o.fullSize, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath, "kafka.Kafka", "server.properties")
	if o.shared { // It lives long enough for the optimising compiler to pay.
		s.argv = slices.DeleteFunc(s.argv, func(arg string) bool { return arg == quickCompiler })
	}
	s.ready = s.answers
	return s.start()
}

func brokerSettings(o options) map[string]string {
	settings := map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  "1",
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "PLAINTEXT",
		"log.dirs":                                 "data",
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "500",
		"offsets.topic.num.partitions":             "2",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "2",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"log.cleaner.dedupe.buffer.size":           "8388608",
		"broker.heartbeat.interval.ms":             "250",
		// Tests write records dated long ago, which time-based retention would delete.
		"log.retention.ms": "-1",
	}
	if !o.shared && !o.fullSize {
		// After a crash the broker may register again only when its old session has run out.
		settings["broker.session.timeout.ms"] = "4000"
	}
	if !o.fullSize {
		settings["num.network.threads"], settings["num.io.threads"], settings["background.threads"] = "2", "4", "2"
	}
	return settings
}

const quickCompiler = "-XX:TieredStopAtLevel=1"

// java returns a command line for a JVM that, unless fullSize, trades peak speed for a quick start.
func java(fullSize bool, args ...string) []string {
	argv := []string{"java", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"}
	if fullSize {
		argv = append(argv, "-Xms1g", "-Xmx1g")
	} else {
		argv = append(argv, "-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", quickCompiler)
	}
	return append(argv, args...)
}

func (s *KafkaServer) answers(ctx context.Context) error {
	// A bare dial fails at once, where the client would back off.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address())
	if err != nil {
		return err
	}
	conn.Close()
	return s.administer(func(admin *kadm.Client) error {
		metadata, err := admin.BrokerMetadata(ctx)
		if err == nil && len(metadata.Brokers) == 0 {
			return errors.New("the broker has not joined its cluster")
		}
		return err
	})
}

func (s *KafkaServer) administer(do func(*kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(s.Address()))
	if err != nil {
		return err
	}
	defer admin.Close()
	return do(admin)
}
