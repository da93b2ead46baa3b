package jvm

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed java/*.java
var source embed.FS

const sources = "java/*.java"

const install = "install a JDK of version 11 or later, such as openjdk-17-jdk-headless, and put it on the PATH or name it in jdbc.bridge.java; " +
	"in a container, use the image variant with a JVM"

const noTemporaryFolder = "the JDBC bridge needs a temporary folder; set TMPDIR to one that can be written: %w"

// findJava returns the program to run.
func findJava(named string) (string, error) {
	if home := os.Getenv("JAVA_HOME"); named == "" && home != "" {
		named = filepath.Join(home, "bin", "java")
	}
	named = cmp.Or(named, "java")
	path, err := exec.LookPath(named)
	if err != nil {
		return "", fmt.Errorf("this database is read through its JDBC driver, which needs Java, and %s was not found; %s", named, install)
	}
	return filepath.Abs(path)
}

// environment returns what Java and drivers need to find their files. The rest of the worker's may hold
// secrets, or options that open a port.
func environment() []string {
	kept := []string{"LC_ALL=C.UTF-8"} // Java reads the names of files by the locale.
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "KRB5_CONFIG", "KRB5CCNAME", "TNS_ADMIN", "ORACLE_HOME"} {
		if value, set := os.LookupEnv(name); set {
			kept = append(kept, name+"="+value)
		}
	}
	return kept
}

// frugal holds the options that keep a JVM small, and keep it from leaving files behind.
func frugal() []string {
	return []string{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash", "-XX:+SuppressFatalErrorMessage"}
}

// compile returns the source as a jar. That has a process of its own, since the compiler's memory would
// otherwise stay with the drivers.
func compile(ctx context.Context, java string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "tidemark-bridge-")
	if err != nil {
		return nil, fmt.Errorf(noTemporaryFolder, err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, source); err != nil {
		return nil, err
	}
	files, err := fs.Glob(source, sources)
	if err != nil {
		return nil, err
	}
	arguments := append(frugal(), "-Xmx128m", "-XX:TieredStopAtLevel=1", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-d", "classes")
	command := exec.CommandContext(ctx, java, append(arguments, files...)...)
	command.Dir, command.Env = dir, environment()
	if output, err := command.CombinedOutput(); err != nil {
		said := cmp.Or(strings.Join(strings.Fields(string(output)), " "), err.Error())
		return nil, fmt.Errorf("%s could not compile the JDBC bridge (%.300s); it may be too old, or only a runtime: %s", java, said, install)
	}
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	err = errors.Join(archive.AddFS(os.DirFS(filepath.Join(dir, "classes"))), archive.Close())
	return jar.Bytes(), err
}
