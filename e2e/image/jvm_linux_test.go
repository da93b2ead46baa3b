package image

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	driversPath = "/usr/share/tidemark/drivers"
	javaHome    = "/usr/lib/jvm/java"
)

// One test builds the variant for all that need it, since that takes most of their time.
func TestTheVariantWithAJVM(t *testing.T) {
	begin(t)
	// The binary is the one that the plain image was just given.
	variant, err := build(t.TempDir(), "--old-file=build", "image-jvm")
	check(t, err)
	// A name with a comma would get into the overlay's options, through t.TempDir.
	t.Run("is the plain image and one layer", func(t *testing.T) { expectOneMoreLayer(t, variant) })
	t.Run("adds a read-only runtime with licences and no driver", func(t *testing.T) { expectOnlyARuntime(t, variant) })
	t.Run("has a Java that finds what drivers need", func(t *testing.T) { expectAWorkingJava(t, variant) })
	t.Run("copies an H2 table through a mounted driver", func(t *testing.T) { expectACopyOfH2(t, variant) })
}

func TestThePlainImageSaysThatADriverNeedsTheVariant(t *testing.T) {
	begin(t)
	c := newContainer(t, harness.Settings{"CONNECT_JDBC_DRIVERS": driversPath})
	c.put(t, "/etc/orders.properties", mountH2(t, c).Properties())
	code, out := c.run(t, slices.Concat(built.Config.Entrypoint, []string{"check", "/etc/orders.properties"})...)
	out = strings.Join(strings.Fields(out), " ")
	if code != 1 || !strings.Contains(out, "needs Java") || !strings.Contains(out, "image variant with a JVM") {
		t.Errorf("check exits %d with %q, want 1 with Java and the variant named", code, out)
	}
}

// withDevices adds what every engine provides, and Java cannot do without.
func withDevices(t *testing.T, c *container) *container {
	for _, path := range []string{"/proc", "/dev/null", "/dev/random", "/dev/urandom"} {
		c.bind(t, path)
	}
	return c
}

// mountH2 gives a container H2's driver, and returns a connector for a table of one row.
func mountH2(t *testing.T, c *container) harness.Settings {
	db := testrig.JDBC(t, "h2")
	db.CreateTable(t, "ORDERS", "ID INT PRIMARY KEY, CITY VARCHAR(20)")
	db.Exec(t, "INSERT INTO ORDERS VALUES (1, 'Zürich')")
	jars, err := filepath.Glob(filepath.Join(testrig.Fetched(t, "jdbc-drivers"), "h2-*.jar"))
	if err != nil || len(jars) != 1 {
		t.Fatalf("H2's drivers are %v, %v; want one", jars, err)
	}
	c.put(t, driversPath+"/h2.jar", readFile(t, jars[0]))
	return harness.Settings{"name": "orders", "connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector",
		"connection.url": named("localhost", db.URL), "connection.user": db.User, "connection.password": db.Password,
		"table.whitelist": "ORDERS", "mode": "incrementing", "incrementing.column.name": "ID", "topic.prefix": harness.Unique("shop") + "-"}
}

func expectACopyOfH2(t *testing.T, variant image) {
	kafka := testrig.Kafka(t)
	c := withDevices(t, variant.container(t, harness.Settings{
		"CONNECT_BOOTSTRAP_SERVERS":            kafka,
		"CONNECT_OFFSET_STORAGE_FILE_FILENAME": "/data/offsets",
		"CONNECT_VALUE_CONVERTER":              "org.apache.kafka.connect.json.JsonConverter",
		"CONNECT_JDBC_DRIVERS":                 driversPath,
	}))
	connector := mountH2(t, c)
	c.start(t)
	c.await(t, healthCheck(t))
	c.Create(t, "orders", connector)
	records := harness.OpenTopic(t, kafka, connector["topic.prefix"]+"ORDERS").Await(t, 1)
	if value := string(records[0].Value); !strings.Contains(value, `{"ID":1,"CITY":"Zürich"}`) {
		t.Errorf("the record is %s", value)
	}
	c.stop(t)
	c.expectNoComplaint(t)
}

func expectOneMoreLayer(t *testing.T, variant image) {
	var oci, docker struct{ Layers []string }
	decode(t, skopeo(t.TempDir(), "inspect", "oci-archive:"+built.archive), &oci)
	decode(t, skopeo(t.TempDir(), "inspect", "docker-archive:"+variant.archive), &docker)
	if len(docker.Layers) != 2 || docker.Layers[0] != oci.Layers[0] {
		t.Errorf("the variant has the layers %v, the plain image %v", docker.Layers, oci.Layers)
	}
}

func expectOnlyARuntime(t *testing.T, variant image) {
	check(t, fs.WalkDir(os.DirFS(variant.root), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".jar") && "/"+path != javaHome+"/lib/jrt-fs.jar" {
			t.Errorf("the variant brings %s", path)
		}
		return err
	}))
	size := expectOnlyTheVolumeWritable(t, variant)
	t.Logf("%.1f MB unpacked", float64(size)/1e6)
	if size >= 220e6 {
		t.Error("the variant must stay under 220 MB")
	}
	for _, licence := range []string{javaHome + "/legal/java.base/LICENSE", "/usr/share/doc/libc6/copyright",
		"/usr/share/doc/libstdc++6/copyright", "/usr/share/common-licenses/LGPL-2.1"} {
		_, err := os.Stat(variant.root + licence)
		check(t, err)
	}
}

func expectAWorkingJava(t *testing.T, variant image) {
	c := withDevices(t, variant.container(t, harness.Settings{}))
	c.put(t, "/etc/resolv.conf", "nameserver "+startDNS(t)+"\n")
	c.put(t, "/Report.java", readFile(t, "testdata/Report.java"))
	roots := strings.Count(readFile(t, variant.root+rootsPath), "BEGIN CERTIFICATE")
	want := fmt.Sprintf("roots %d\nkey EC\naddress 127.0.0.1\nEBCDIC [-63]\ntemporary /data\n", roots)
	c.expect(t, []string{javaHome + "/bin/java", "-XX:TieredStopAtLevel=1", "/Report.java"}, 0, want)
}
