package javaworker

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/internal/testrig"
)

//go:embed connector/*.java
var sources embed.FS

// compileConnector returns a class path entry that holds the stand-in connector.
func compileConnector(t testing.TB) string {
	t.Helper()
	jars, dir := testrig.KafkaClasspath(t), t.TempDir()
	services := filepath.Join(dir, "META-INF", "services")
	check(t, os.CopyFS(dir, sources))
	check(t, os.MkdirAll(services, 0o700))
	check(t, os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.source.SourceConnector"), []byte("io.confluent.connect.jdbc.JdbcSourceConnector\n"), 0o600))
	files, err := filepath.Glob(filepath.Join(dir, "connector", "*.java"))
	check(t, err)
	args := append([]string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-cp", jars, "-d", dir}, files...)
	if out, err := exec.Command("javac", args...).CombinedOutput(); err != nil {
		t.Fatalf("javac, which comes with a JDK: %v\n%s", err, out)
	}
	return dir
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
