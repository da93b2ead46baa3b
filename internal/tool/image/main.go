// Image writes the container image, without a daemon or a base image. The archive is both an OCI
// archive and one for `docker load`. The same binary and roots always give the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidemark/tidemark/internal/base/version"
)

type options struct {
	binary, roots, tag, output string
	layerOnly                  bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/tidemark", "the static Linux binary")
	// The system's bundle would also bring in whatever private authorities this machine trusts.
	flag.StringVar(&o.roots, "roots", "/usr/share/ca-certificates/mozilla/*.crt", "a PEM file of CA roots, or a pattern of such files")
	flag.StringVar(&o.tag, "tag", version.Release, "the image's tag")
	flag.StringVar(&o.output, "o", "dist/tidemark-image.tar", "the archive to write")
	flag.BoolVar(&o.layerOnly, "layer", false, "write only the root file system, for the Dockerfile")
	flag.Parse()
	if err := write(o); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(o options) error {
	if !validTag(o.tag) {
		return fmt.Errorf("-tag %q must be up to 128 letters, digits, dots, dashes and underscores, such as %s", o.tag, version.Release)
	}
	binary, err := os.ReadFile(o.binary)
	if err != nil {
		return err
	}
	arch, err := architecture(binary)
	if err != nil {
		return fmt.Errorf("%s: %w", o.binary, err)
	}
	roots, err := readRoots(o.roots)
	if err != nil {
		return err
	}
	data, err := pack(rootFiles(binary, roots))
	if err == nil && !o.layerOnly {
		data, err = archive(data, arch, o.tag)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(o.output), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(o.output+".new", data, 0o644); err != nil {
		return errors.Join(err, os.Remove(o.output+".new"))
	}
	if err := os.Rename(o.output+".new", o.output); err != nil {
		return err
	}
	fmt.Printf("%s: %s:%s for linux/%s, %.1f MB\n", o.output, name, o.tag, arch, float64(len(data))/1e6)
	return nil
}
