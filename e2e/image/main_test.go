package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// built is the plain image that TestMain made.
var built image

type image struct {
	archive string
	// root is the unpacked file system.
	root   string
	Config struct {
		User, WorkingDir, StopSignal string
		Env, Entrypoint, Cmd         []string
		ExposedPorts, Volumes        map[string]struct{}
		Healthcheck                  struct{ Test []string }
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "tidemark-image")
	if err == nil {
		built, err = build(dir, "image")
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "cannot prepare the image:", err)
	}
	if err := testrig.CloseJDBC(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot stop the JDBC servers:", err)
		code = 1
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

func begin(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the built image; run make test")
	}
	t.Parallel()
}

// build makes one of the Makefile's images, and unpacks it in dir.
func build(dir string, makeArgs ...string) (image, error) {
	i := image{archive: filepath.Join(dir, "image.tar"), root: filepath.Join(dir, "bundle", "rootfs")}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return i, errors.New("these tests mount and chroot, so they need root on Linux; run them with sudo, or leave them out with PKGS")
	}
	if err := harness.Make(append(makeArgs, "IMAGE="+i.archive, "IMAGE_JVM="+i.archive)...); err != nil {
		return i, err
	}
	layout := filepath.Join(dir, "layout") + ":image"
	if _, err := output(skopeo(dir, "copy", "--dest-oci-accept-uncompressed-layers", "oci-archive:"+i.archive, "oci:"+layout)); err != nil {
		return i, err
	}
	if _, err := output(testrig.Tool("umoci/usr/bin/umoci", "unpack", "--image", layout, filepath.Dir(i.root))); err != nil {
		return i, err
	}
	config, err := output(skopeo(dir, "inspect", "--config", "--raw", "docker-archive:"+i.archive))
	if err != nil {
		return i, err
	}
	return i, json.Unmarshal(config, &i)
}

func skopeo(temporary string, args ...string) *exec.Cmd {
	// The image is not signed, and skopeo, being only unpacked, has no policy file.
	return testrig.Tool("skopeo/usr/bin/skopeo", append([]string{"--insecure-policy", "--tmpdir", temporary}, args...)...)
}

func output(command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return out, fmt.Errorf("%v: %w\n%s%s", command, err, out, &stderr)
	}
	return out, nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// decode runs a program that prints JSON.
func decode(t *testing.T, command *exec.Cmd, into any) {
	t.Helper()
	out, err := output(command)
	check(t, err)
	check(t, json.Unmarshal(out, into))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}
