package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// program writes the headers of an executable with one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	t.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, struct {
		Header  elf.Header64
		Segment elf.Prog64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(segment)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return writeFile(t, data)
}

func validOptions(t *testing.T) options {
	return options{binary: program(t, elf.EM_AARCH64, elf.PT_LOAD), roots: testrig.NewCertificates(t).CA, tag: "1.0",
		output: filepath.Join(t.TempDir(), "dist", "image.tar")}
}

func written(t *testing.T, o options) []byte {
	t.Helper()
	if err := write(o); err != nil {
		t.Fatal(err)
	}
	return readFile(t, o.output)
}

func TestTheSameContentGivesTheSameBytes(t *testing.T) {
	o := validOptions(t)
	first := written(t, o)
	o.binary = writeFile(t, readFile(t, o.binary))
	if err := os.Chtimes(o.binary, time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(first, written(t, o)) {
		t.Error("the archives differ")
	}
	if o.layerOnly = true; !bytes.Contains(first, written(t, o)) {
		t.Error("the Dockerfile's layer is not the archive's")
	}
}

func TestTheArchitectureIsTheBinarys(t *testing.T) {
	if !bytes.Contains(written(t, validOptions(t)), []byte(`"architecture":"arm64"`)) {
		t.Error("the image of an Arm binary is not marked arm64")
	}
}

func TestAKeyAmongTheRootsStaysOut(t *testing.T) {
	c := testrig.NewCertificates(t)
	got, err := readRoots(writeFile(t, slices.Concat(readFile(t, c.ServerKey), readFile(t, c.CA))))
	if err != nil || !bytes.Equal(got, readFile(t, c.CA)) {
		t.Errorf("got %s, %v; want the certificate alone", got, err)
	}
}

func TestAnImageThatCouldNotWorkIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*options){
		"linked dynamically": func(o *options) { o.binary = program(t, elf.EM_X86_64, elf.PT_INTERP) },
		"does not support":   func(o *options) { o.binary = program(t, elf.EM_MIPS, elf.PT_LOAD) },
		"not a Linux binary": func(o *options) { o.binary = o.roots },
		"no CA roots":        func(o *options) { o.roots = o.binary },
		"-tag":               func(o *options) { o.tag = "tidemark:1" },
		"install a JDK":      func(o *options) { o.jvm, o.jlink = true, filepath.Join(t.TempDir(), "jlink") },
	} {
		o := validOptions(t)
		spoil(&o)
		if err := write(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// stage returns the instructions of one of the Dockerfile's stages.
func stage(t *testing.T, from string) string {
	_, rest, _ := strings.Cut(string(readFile(t, "../../../Dockerfile")), "\nFROM "+from+"\n")
	instructions, _, _ := strings.Cut(rest, "\n\n")
	return instructions + "\n"
}

func TestTheDockerfilesDefaultTargetIsThePlainImage(t *testing.T) {
	if !bytes.HasSuffix(readFile(t, "../../../Dockerfile"), []byte("\nFROM plain\n")) {
		t.Error("the last stage is not the plain image")
	}
}

func TestTheDockerfileSaysTheSame(t *testing.T) {
	c := howToRun()
	keys := func(set map[string]struct{}) string { return strings.Join(slices.Sorted(maps.Keys(set)), " ") }
	want := []string{
		"COPY --from=build /image/etc /etc",
		"COPY --from=build /image/usr /usr",
		"COPY --from=build --chown=" + c.User + " /image/data /data",
		"USER " + c.User,
		"WORKDIR " + c.WorkingDir,
		"ENV " + strings.Join(c.Env, " "),
		"VOLUME " + keys(c.Volumes),
		"EXPOSE " + keys(c.ExposedPorts),
		"STOPSIGNAL " + c.StopSignal,
		fmt.Sprintf("HEALTHCHECK --interval=%v --timeout=%v --start-period=%v --retries=%d CMD %s",
			c.Healthcheck.Interval, c.Healthcheck.Timeout, c.Healthcheck.StartPeriod, c.Healthcheck.Retries, encode(c.Healthcheck.Test[1:])),
		"ENTRYPOINT " + string(encode(c.Entrypoint)),
		"CMD " + string(encode(c.Cmd)),
	}
	got := stage(t, "scratch AS plain")
	if want := strings.Join(want, "\n") + "\n"; got != want {
		t.Errorf("the plain stage is\n%swant\n%s", got, want)
	}
	for _, e := range rootFiles(nil, nil) {
		if top := strings.Split(e.path, "/")[1]; !strings.Contains(got, " /image/"+top+" ") {
			t.Errorf("%s is not copied", e.path)
		}
	}
}
