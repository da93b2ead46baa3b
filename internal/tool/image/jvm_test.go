package main

import (
	"debug/elf"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheDockerfileSaysTheSameOfTheVariant(t *testing.T) {
	c := howToRunWithJVM()
	want := "COPY --from=build-jvm /jvm/ /\nENV " + strings.Join(c.Env, " ") + "\n"
	if got := stage(t, "plain AS jvm"); got != want {
		t.Errorf("the jvm stage is\n%swant\n%s", got, want)
	}
	c.Env = howToRun().Env
	if !reflect.DeepEqual(c, howToRun()) {
		t.Error("the variant differs in more than its variables, and the Dockerfile does not")
	}
}

func TestAJDKForAnotherProcessorIsRefused(t *testing.T) {
	java := program(t, elf.EM_X86_64, elf.PT_INTERP)
	if err := checkProcessor(java, "amd64"); err != nil {
		t.Error(err)
	}
	if err := checkProcessor(java, "arm64"); err == nil || !strings.Contains(err.Error(), "the binary for arm64") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestTheSystemsLibrariesAreThoseOutsideTheRuntime(t *testing.T) {
	const listing = `/a jdk/bin/java:
	linux-vdso.so.1 (0x00007fb84e944000)
	libjli.so => /a jdk/bin/../lib/libjli.so (0x00007fb84e8ff000)
	libc.so.6 => /lib/libc.so.6 (0x00007fb84e71d000)
	/lib64/ld.so.2 (0x00007fb84e946000)
/a jdk/lib/server/libjvm.so:
	libc.so.6 => /lib/libc.so.6 (0x00007fb84e71d000)
`
	want := []string{"/lib/libc.so.6", "/lib/libdl.so.2", "/lib/libpthread.so.0", "/lib/librt.so.1", "/lib64/ld.so.2"}
	if got, err := systemLibraries(listing, "/a jdk"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	_, err := systemLibraries(listing+"\tlibz.so.1 => not found\n", "/a jdk")
	if err == nil || !strings.Contains(err.Error(), "needs libz.so.1") {
		t.Errorf("got %v, want the missing library's name", err)
	}
}

func TestACopyIsReadableByAllAndHoldsTheFilesOfLinks(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "java"), []byte("program"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(writeFile(t, []byte("text")), filepath.Join(dir, "LICENSE")); err != nil {
		t.Fatal(err)
	}
	files := tree{}
	if err := files.copy(dir, "/usr/jvm"); err != nil {
		t.Fatal(err)
	}
	want := []entry{folder("/usr"), folder("/usr/jvm"), file("/usr/jvm/LICENSE", []byte("text")), {path: "/usr/jvm/java", mode: 0o755, data: []byte("program")}}
	if got := files.entries(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
