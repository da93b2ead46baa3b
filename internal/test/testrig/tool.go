package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Tool returns a program that scripts/fetch.sh has put in the cache, with the libraries beside it.
// The path begins with the name of its part.
func Tool(path string, args ...string) *exec.Cmd {
	part, rest, _ := strings.Cut(path, "/")
	dir, err := fetched(part)
	command := exec.Command(filepath.Join(dir, rest), args...)
	if err != nil {
		command.Err = err
	}
	var libraries []string
	for _, pattern := range []string{"usr/lib/*-linux-gnu", "lib/*-linux-gnu", "usr/lib/*-linux-gnu/pulseaudio"} {
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		libraries = append(libraries, found...)
	}
	command.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	return command
}
