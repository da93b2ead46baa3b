package image

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const rootsPath = "/etc/ssl/certs/ca-certificates.crt"

// named replaces the loopback address, so that the container has to resolve a name.
func named(host, address string) string { return strings.Replace(address, "127.0.0.1", host, 1) }

// ownCluster returns the variables that point a worker at this test's servers, group and topics.
func ownCluster(bootstrap, registry string) []string {
	group := harness.Unique("connect")
	pairs := []string{"CONNECT_BOOTSTRAP_SERVERS", bootstrap, "CONNECT_GROUP_ID", group, "CONNECT_OFFSET_STORAGE_PARTITIONS", "1",
		"CONNECT_STATUS_STORAGE_PARTITIONS", "1", "CONNECT_STATE_STORAGE_PARTITIONS", "1"}
	for _, store := range []string{"CONFIG", "OFFSET", "STATUS"} {
		pairs = append(pairs, "CONNECT_"+store+"_STORAGE_TOPIC", group+"-"+store, "CONNECT_"+store+"_STORAGE_REPLICATION_FACTOR", "1")
	}
	for _, part := range []string{"KEY", "VALUE"} {
		pairs = append(pairs, "CONNECT_"+part+"_CONVERTER_SCHEMA_REGISTRY_URL", named("registry", registry))
	}
	return pairs
}

// expectOnlyTheVolumeWritable also returns the size of the unpacked image.
func expectOnlyTheVolumeWritable(t *testing.T, i image) int64 {
	size := int64(0)
	check(t, filepath.Walk(i.root, func(path string, info fs.FileInfo, err error) error {
		check(t, err)
		size += info.Size()
		path = strings.TrimPrefix(path, i.root)
		_, volume := i.Config.Volumes[path]
		if writable := info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0; writable != volume {
			t.Errorf("%s: writable %v, a volume %v", path, writable, volume)
		}
		return nil
	}))
	return size
}

func TestTheImageIsSmallAndOnlyItsVolumeIsTheUsers(t *testing.T) {
	begin(t)
	info, err := os.Stat(built.archive)
	check(t, err)
	size := expectOnlyTheVolumeWritable(t, built)
	t.Logf("%.1f MB as an archive, %.1f MB unpacked", float64(info.Size())/1e6, float64(size)/1e6)
	if max(size, info.Size()) >= 60e6 {
		t.Error("the image must stay under 60 MB")
	}
	if _, ok := built.Config.ExposedPorts["8083/tcp"]; !ok || len(built.Config.Volumes) != 1 {
		t.Errorf("the image has ports %v and volumes %v", built.Config.ExposedPorts, built.Config.Volumes)
	}
	roots := 0
	for block, rest := pem.Decode([]byte(readFile(t, built.root+rootsPath))); block != nil; block, rest = pem.Decode(rest) {
		_, err := x509.ParseCertificate(block.Bytes)
		check(t, err)
		roots++
	}
	if roots < 100 {
		t.Errorf("the image has %d CA roots, want Mozilla's set", roots)
	}
}

func TestDockersViewOfTheArchiveHasTheSameLayer(t *testing.T) {
	begin(t)
	var oci, docker struct {
		Os     string
		Layers []string
	}
	decode(t, skopeo(t.TempDir(), "inspect", "oci-archive:"+built.archive), &oci)
	decode(t, skopeo(t.TempDir(), "inspect", "docker-archive:"+built.archive), &docker)
	if docker.Os != "linux" || len(docker.Layers) != 1 || !slices.Equal(docker.Layers, oci.Layers) {
		t.Errorf("Docker's view is %v, the OCI one %v", docker, oci)
	}
}

func TestVariablesAloneCopyATableOnceKafkaAppears(t *testing.T) {
	begin(t)
	kafka, registry, db := testrig.Kafka(t), harness.Registry(t), testrig.MySQL(t)
	db.Exec(t, "CREATE TABLE orders (id INT NOT NULL PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3)")
	link := testrig.StartProxy(t, kafka)
	link.Cut()
	c := newContainer(t, harness.Settings{
		"CONNECT_KEY_CONVERTER":             "io.confluent.connect.avro.AvroConverter",
		"CONNECT_VALUE_CONVERTER":           "io.confluent.connect.avro.AvroConverter",
		"CONNECT_REST_ADVERTISED_HOST_NAME": "worker-1",
		"CONNECT_CUB_KAFKA_TIMEOUT":         "300",
		"CONNECT_CUB_KAFKA_MIN_BROKERS":     "1",
		"CONNECT_PLUGIN_PATH":               "/usr/share/java,/usr/share/confluent-hub-components",
		"CONNECT_LOG4J_ROOT_LOGLEVEL":       "INFO",
		"CONNECT_LOG4J_LOGGERS":             "org.reflections=ERROR",
		// So long that only the stop can store the offsets.
		"CONNECT_OFFSET_FLUSH_INTERVAL_MS": "3600000",
	}.With(ownCluster(named("kafka", link.Address()), registry)...))
	c.env["CONNECT_REST_PORT"] = c.URL[strings.LastIndex(c.URL, ":")+1:]

	c.expect(t, healthCheck(t, "--alive"), 1, "no answer from the worker")
	c.start(t)
	c.await(t, healthCheck(t, "--alive"))
	testrig.Eventually(t, "the worker to miss Kafka", func() bool { return strings.Contains(c.worker.log(t), "waiting for Kafka") })
	c.expect(t, healthCheck(t), 1, "starting")
	link.Restore(t)
	c.await(t, healthCheck(t))

	connector := harness.Connector(db).With("connection.url", named("mysql", db.URL()), "mode", "incrementing", "incrementing.column.name", "id")
	c.Create(t, "orders", connector)
	topic := harness.OpenTopic(t, kafka, connector["topic.prefix"]+"orders")
	topic.Await(t, 3)
	if worker := c.AwaitTasks(t, "orders", 1, "RUNNING").Tasks[0].Worker; "http://"+worker != named("worker-1", c.URL) {
		t.Errorf("the worker calls itself %s", worker)
	}
	c.stop(t)
	c.expectNoComplaint(t)
	if offsets := harness.OpenTopic(t, kafka, c.env["CONNECT_OFFSET_STORAGE_TOPIC"]).Latest(t); !strings.Contains(fmt.Sprint(offsets), `"incrementing":3`) {
		t.Errorf("the stored offsets are %v", offsets)
	}

	db.Exec(t, "INSERT INTO orders VALUES (4)")
	c.start(t)
	topic.Await(t, 4)
	c.stop(t)
	if ids := harness.NewAvro(registry).Ints(t, topic.Records(t), "id"); !slices.Equal(ids, []int64{1, 2, 3, 4}) {
		t.Errorf("the topic has ids %v, want each once", ids)
	}
}

func TestAStandaloneWorkerCanKeepOffsetsOnlyInTheVolume(t *testing.T) {
	begin(t)
	kafka, db := testrig.Kafka(t), testrig.MySQL(t)
	db.Exec(t, "CREATE TABLE orders (id INT NOT NULL PRIMARY KEY); INSERT INTO orders VALUES (1)")
	c := newContainer(t, harness.Settings{"CONNECT_BOOTSTRAP_SERVERS": kafka, "CONNECT_OFFSET_STORAGE_FILE_FILENAME": "/offsets",
		"CONNECT_VALUE_CONVERTER": "org.apache.kafka.connect.json.JsonConverter"})
	c.expect(t, slices.Concat(built.Config.Entrypoint, built.Config.Cmd), 3, "read-only file system")

	c.env["CONNECT_OFFSET_STORAGE_FILE_FILENAME"] = "/data/offsets"
	c.start(t)
	c.await(t, healthCheck(t))
	connector := harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id")
	c.Create(t, "orders", connector)
	harness.OpenTopic(t, kafka, connector["topic.prefix"]+"orders").Await(t, 1)
	c.stop(t)
	if offsets := readFile(t, c.data+"/offsets"); !strings.Contains(offsets, `"incrementing":1`) {
		t.Errorf("the offsets file holds %q", offsets)
	}
}

// The Kafka client has a resolver and a TLS stack of its own, both linked statically. A handshake with
// a name that only DNS knows proves both, so the broker need be no more than a TLS listener.
func TestTheKafkaClientUsesDNSAndTheImagesRoots(t *testing.T) {
	begin(t)
	certificates := testrig.NewCertificates(t)
	broker, err := tls.Listen("tcp", "127.0.0.1:0", certificates.ServerTLS(t))
	check(t, err)
	var trusted atomic.Bool
	var serving sync.WaitGroup
	t.Cleanup(func() { broker.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := broker.Accept(); err == nil; conn, err = broker.Accept() {
			// A client that distrusts the certificate sends an alert, and no request.
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				trusted.Store(true)
			}
			conn.Close()
		}
	})
	c := newContainer(t, harness.Settings{"CONNECT_SECURITY_PROTOCOL": "SSL", "CONNECT_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM": "",
		"CONNECT_CUB_KAFKA_TIMEOUT": "300"}.With(ownCluster(named("broker.test", broker.Addr().String()), "")...))
	c.put(t, "/etc/resolv.conf", "nameserver "+startDNS(t)+"\n")
	c.put(t, rootsPath, readFile(t, built.root+rootsPath)+readFile(t, certificates.CA))
	c.start(t)
	testrig.Eventually(t, "a request over TLS", trusted.Load)
	c.stop(t)
}

// startDNS answers that every name is 127.0.0.1. Resolvers take no port, so it has an address of its own.
func startDNS(t *testing.T) string {
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))
	conn, err := net.ListenPacket("udp", host+":53")
	check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { conn.Close(); serving.Wait() })
	serving.Go(func() {
		const header = 12
		buffer := make([]byte, 512)
		for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
			if n < header+5 {
				continue
			}
			// The query, which ends with its type and class, becomes a response with no error.
			reply := slices.Clone(buffer[:n])
			reply[2], reply[3] = 0x81, 0x80
			if isA := reply[n-4] == 0 && reply[n-3] == 1; isA {
				reply[7] = 1
				reply = append(reply, 0xc0, header, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1)
			}
			_, _ = conn.WriteTo(reply, from) // The resolver asks again.
		}
	})
	return host
}

func TestTheHealthCheckFollowsTheWorkersTLSAndAuthentication(t *testing.T) {
	begin(t)
	certificates := testrig.NewCertificates(t)
	const extension = "org.apache.kafka.connect.rest.basic.auth.extension."
	c := newContainer(t, harness.Settings{
		"CONNECT_BOOTSTRAP_SERVERS": testrig.Kafka(t), "CONNECT_OFFSET_STORAGE_FILE_FILENAME": "/data/offsets",
		"CONNECT_REST_ADVERTISED_HOST_NAME":             "localhost",
		"CONNECT_LISTENERS_HTTPS_SSL_KEYSTORE_TYPE":     "PEM",
		"CONNECT_LISTENERS_HTTPS_SSL_KEYSTORE_LOCATION": "/etc/secrets/worker.pem",
		"CONNECT_REST_EXTENSION_CLASSES":                extension + "BasicAuthSecurityRestExtension",
		"KAFKA_OPTS":                                    "-Djava.security.auth.login.config=/etc/secrets/jaas.conf",
	})
	listener := strings.Replace(c.URL, "http:", "https:", 1)
	c.env["CONNECT_LISTENERS"] = listener
	c.put(t, "/etc/secrets/worker.pem", readFile(t, certificates.ServerKey)+readFile(t, certificates.ServerCert))
	c.put(t, "/etc/secrets/jaas.conf", "KafkaConnect { "+extension+`PropertyFileLoginModule required file="/etc/secrets/users"; };`)
	c.put(t, "/etc/secrets/users", "admin=first\n")
	// With no trust store, it is the image's roots that Go has to find.
	c.put(t, rootsPath, readFile(t, certificates.CA))
	c.start(t)
	c.await(t, healthCheck(t))

	// From here on only the check's settings change, not the worker's.
	c.env["CONNECT_LISTENERS"] = named("0.0.0.0", listener)
	c.expect(t, healthCheck(t), 0, "healthy")
	c.env["CONNECT_REST_ADVERTISED_HOST_NAME"] = "worker-2"
	c.expect(t, healthCheck(t), 1, "not worker-2")
	c.env["CONNECT_REST_ADVERTISED_HOST_NAME"] = "localhost"

	c.put(t, "/etc/secrets/users", "admin=second\n")
	c.expect(t, healthCheck(t), 1, "401")
	c.expect(t, healthCheck(t, "--alive"), 0, "401")
	c.put(t, "/etc/secrets/users", "admin=first\n")

	delete(c.env, "CONNECT_LISTENERS")
	c.put(t, "/etc/worker.properties", fmt.Sprintf("listeners=http://127.0.0.1:%d,%s\nrest.advertised.listener=https\n", testrig.FreePort(t), listener))
	c.expect(t, healthCheck(t, "/etc/worker.properties"), 0, "healthy")
	c.expect(t, healthCheck(t, "/etc/missing.properties"), 1, "no such file")
	c.env["CONNECT_LISTENERS"] = "https://127.0.0.1:0"
	c.expect(t, healthCheck(t), 1, "any free port")
}
