package javaworker

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

//go:embed connector/*.java
var sources embed.FS

// compile returns a class path entry that holds the sink and, if wanted, the stand-in source.
func compile(t testing.TB, jars string, standIn bool) string {
	t.Helper()
	dir := t.TempDir()
	services := filepath.Join(dir, "META-INF", "services")
	check(t, os.CopyFS(dir, sources))
	check(t, os.MkdirAll(services, 0o700))
	check(t, os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte(Sink+"\n"), 0o600))
	pattern := "DiarySink.java"
	if standIn {
		pattern = "*.java"
		check(t, os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.source.SourceConnector"), []byte("io.confluent.connect.jdbc.JdbcSourceConnector\n"), 0o600))
	}
	files, err := filepath.Glob(filepath.Join(dir, "connector", pattern))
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
