// Image writes the container image, without a daemon or a base image. The archive is both an OCI
// archive and one for `docker load`. The same binary and roots always give the same bytes. The
// variant with a JVM also depends on this machine's JDK and C libraries.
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
	binary, roots, jlink, tag, output string
	jvm, layerOnly                    bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/tidemark", "the static Linux binary")
	// The system's bundle would also bring in whatever private authorities this machine trusts.
	flag.StringVar(&o.roots, "roots", "/usr/share/ca-certificates/mozilla/*.crt", "a PEM file of CA roots, or a pattern of such files")
	flag.StringVar(&o.tag, "tag", version.Release, "the image's tag")
	flag.StringVar(&o.output, "o", "dist/tidemark-image.tar", "the archive to write")
	flag.BoolVar(&o.layerOnly, "layer", false, "write only the top layer, for the Dockerfile")
	flag.BoolVar(&o.jvm, "jvm", false, "add a layer with a Java runtime, and -jvm to the tag")
	flag.StringVar(&o.jlink, "jlink", "jlink", "the jlink of the JDK from which -jvm takes the runtime")
	flag.Parse()
	if err := write(o); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// assemble returns the plain image, or that image with a JVM laid over it.
func assemble(o options) (image, error) {
	i := image{tag: o.tag, config: howToRun()}
	if o.jvm {
		i = image{tag: o.tag + "-jvm", config: howToRunWithJVM()}
	}
	if !validTag(i.tag) {
		return i, fmt.Errorf("-tag %q must be up to 128 letters, digits, dots, dashes and underscores, such as %s", i.tag, version.Release)
	}
	binary, err := os.ReadFile(o.binary)
	if err != nil {
		return i, err
	}
	i.arch, err = architecture(binary)
	if err != nil {
		return i, fmt.Errorf("%s: %w", o.binary, err)
	}
	roots, err := readRoots(o.roots)
	if err != nil {
		return i, err
	}
	plain, err := pack(rootFiles(binary, roots))
	if err != nil {
		return i, err
	}
	i.layers = []layer{{"make image", plain}}
	if !o.jvm {
		return i, nil
	}
	jvm, err := jvmLayer(o.jlink, i.arch, roots)
	if err != nil {
		return i, err
	}
	i.layers = append(i.layers, layer{"make image-jvm", jvm})
	return i, nil
}

func write(o options) error {
	i, err := assemble(o)
	if err != nil {
		return err
	}
	data := i.layers[len(i.layers)-1].data
	if !o.layerOnly {
		data, err = archive(i)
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
	fmt.Printf("%s: %s:%s for linux/%s, %.1f MB\n", o.output, name, i.tag, i.arch, float64(len(data))/1e6)
	return nil
}
