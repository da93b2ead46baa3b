// Package testrig runs real servers on loopback for tests and benchmarks.
//
// Shared servers are started once, by the rig command, and found through the environment: MySQL,
// MariaDB, Postgres, Kafka and Apicurio. A test that stops or configures a server starts a private
// one with a Start function. Both skip the test under -short, and fail it if the server is missing.
// Programs that are not tests use the Launch functions.
package testrig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	loopback = "127.0.0.1"
	// patience bounds every wait. It is long because a loaded machine is slow, and a passing test
	// never uses it up.
	patience = 90 * time.Second
)

// Eventually waits until done reports true, and fails the test if that takes unreasonably long.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for: %s", patience, what)
		}
		time.Sleep(pause)
	}
}

// Python returns an interpreter that has confluent-kafka and fastavro.
func Python(t testing.TB) string {
	t.Helper()
	skipIfShort(t, "Python")
	dir, err := fetched("python")
	check(t, err)
	return filepath.Join(dir, "bin", "python")
}

// KafkaClasspath returns the class path of Apache Kafka, its tools and its Connect worker.
func KafkaClasspath(t testing.TB) string {
	t.Helper()
	return filepath.Join(Fetched(t, "kafka"), "*")
}

// Fetched returns the folder of a part that scripts/fetch.sh has put in the cache.
func Fetched(t testing.TB, part string) string {
	t.Helper()
	skipIfShort(t, part)
	dir, err := fetched(part)
	check(t, err)
	return dir
}

// Folder is Fetched for programs that are not tests.
func Folder(part string) (string, error) { return fetched(part) }

func skipIfShort(t testing.TB, what string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs %s, which -short leaves out", what)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cacheDir() (string, error) {
	if dir := os.Getenv("TIDEMARK_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "tidemark"), err
}

// fetched returns a folder that scripts/fetch.sh has finished filling.
func fetched(name string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	if _, err := os.Stat(filepath.Join(dir, ".fetched")); err != nil {
		return "", fmt.Errorf("%s is not in %s; run scripts/fetch.sh", name, cache)
	}
	return dir, nil
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tidemark-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
