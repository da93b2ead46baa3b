package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	javaHome       = "/usr/lib/jvm/java"
	trustStorePath = javaHome + "/lib/security/cacerts"
)

// javaModules returns the compiler, with which the worker builds the bridge, and what drivers use.
func javaModules() []string {
	return []string{
		"java.se", "jdk.charsets", "jdk.compiler", "jdk.crypto.cryptoki", "jdk.crypto.ec", "jdk.httpserver", "jdk.management",
		"jdk.naming.dns", "jdk.net", "jdk.security.auth", "jdk.security.jgss", "jdk.unsupported", "jdk.xml.dom", "jdk.zipfs",
	}
}

// jvmLayer returns the variant's second layer: a Java runtime, and what it needs of this system.
func jvmLayer(jlink, arch string, roots []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "tidemark-jvm")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	home := filepath.Join(dir, "java")
	if err := linkRuntime(jlink, home); err != nil {
		return nil, err
	}
	if err := checkProcessor(filepath.Join(home, "bin", "java"), arch); err != nil {
		return nil, err
	}
	files := tree{}
	if err := files.copy(home, javaHome); err != nil {
		return nil, err
	}
	if err := addSystemFiles(files, home); err != nil {
		return nil, err
	}
	// The JDK's own store would bring in whatever private authorities this machine trusts.
	files.add(file(trustStorePath, trustStore(roots)))
	return pack(files.entries())
}

// linkRuntime writes a runtime to home. It is not compressed, since a registry does that, and the JVM starts faster.
func linkRuntime(jlink, home string) error {
	if _, err := exec.LookPath(jlink); err != nil {
		return fmt.Errorf("%w; install a JDK, version 17 or later, or name its jlink with IMAGEFLAGS='-jlink FILE'", err)
	}
	_, err := run(jlink, "--output", home, "--add-modules", strings.Join(javaModules(), ","), "--no-header-files", "--no-man-pages",
		// Only javac --release reads this file of 8 MB.
		"--exclude-files=**/ct.sym",
		// Java ignores TMPDIR, and would write to /tmp, which the image lacks.
		"--add-options=-Djava.io.tmpdir="+dataPath+" -XX:-UsePerfData")
	return err
}

// checkProcessor refuses to put this machine's Java beside a binary that was built for another.
func checkProcessor(java, arch string) error {
	f, err := elf.Open(java)
	if err != nil {
		return fmt.Errorf("the JDK is not for Linux; build the Dockerfile's target jvm: %w", err)
	}
	defer f.Close()
	if processor(f.Machine) != arch {
		return fmt.Errorf("the JDK is for %v and the binary for %s; build the Dockerfile's target jvm", f.Machine, arch)
	}
	return nil
}

// run returns what a program prints. The error has both streams, since jlink explains a failure on either.
func run(program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), "LC_ALL=C")
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", program, err, out, &stderr)
	}
	return string(out), nil
}
