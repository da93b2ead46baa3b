package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func resolveFiles(t *testing.T, settings map[string]string) (map[string]string, error) {
	providers, problems := NewProviders(map[string]string{"config.providers": "file,dir",
		"config.providers.file.class": "FileConfigProvider", "config.providers.dir.class": "DirectoryConfigProvider"})
	must(t, problems.Err())
	resolved, problems := providers.Resolve(settings)
	return resolved, problems.Err()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProviderRefusesAFileThatIsHugeEndlessOrSilent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "huge"), nil, 0o600))
	must(t, os.Truncate(filepath.Join(dir, "huge"), 3<<30))
	must(t, os.WriteFile(filepath.Join(dir, "large"), []byte(strings.Repeat("x", 1<<20)), 0o600))
	must(t, syscall.Mkfifo(filepath.Join(dir, "unwritten"), 0o600))
	must(t, syscall.Mkfifo(filepath.Join(dir, "silent"), 0o600))
	writer, err := os.OpenFile(filepath.Join(dir, "silent"), os.O_RDWR, 0)
	must(t, err)
	defer writer.Close()

	for value, want := range map[string]string{
		"${file:" + dir + "/huge:key}":              "limit of 4 MiB",
		"${dir:" + dir + ":huge}":                   "limit of 4 MiB",
		"${file:/dev/zero:key}":                     "limit of 4 MiB",
		"${dir:" + dir + ":unwritten}":              "a pipe that nothing writes to",
		"${dir:" + dir + ":silent}":                 "did not come to its end",
		strings.Repeat("${dir:"+dir+":large}", 1e4): "limit of 32 MiB",
	} {
		if _, err := resolveFiles(t, map[string]string{"k": value}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %.200v, want %q", value, err, want)
		}
	}
}

func TestAProviderReadsAPipeThatIsWrittenTo(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	_, err = writer.WriteString("password=secret\n")
	must(t, err)
	must(t, writer.Close())
	resolved, err := resolveFiles(t, map[string]string{"k": fmt.Sprintf("${file:/dev/fd/%d:password}", reader.Fd())})
	if err != nil || resolved["k"] != "secret" {
		t.Errorf("got %q, %v", resolved["k"], err)
	}
}
