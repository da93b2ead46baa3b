package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// localePath holds the locale C.UTF-8. Without it, Java cannot open a file whose name is not ASCII.
const localePath = "/usr/lib/locale/C.utf8"

// addSystemFiles adds what the runtime at home needs of this system, with the licences.
func addSystemFiles(files tree, home string) error {
	// The other libraries of the runtime need no more than these two, but for those of windows, fonts and sound.
	listing, err := run("ldd", home+"/bin/java", home+"/lib/server/libjvm.so")
	if err != nil {
		return err
	}
	libraries, err := systemLibraries(listing, home)
	if err != nil {
		return err
	}
	needed := append(libraries, localePath)
	packages, err := owners(needed)
	if err != nil {
		return err
	}
	for _, name := range packages {
		status, err := run("dpkg-query", "--status", name)
		if err != nil {
			return err
		}
		name, _, _ = strings.Cut(name, ":")
		// This tells vulnerability scanners, and anyone who wants the source, which version was copied.
		files.add(file("/var/lib/dpkg/status.d/"+name, []byte(status)))
		needed = append(needed, "/usr/share/doc/"+name+"/copyright")
	}
	// The copyright files refer to these texts.
	needed = append(needed, "/usr/share/common-licenses")
	for _, source := range needed {
		if err := files.copy(source, source); err != nil {
			return err
		}
	}
	return nil
}

// systemLibraries returns the files outside of home that ldd lists, the loader among them.
func systemLibraries(listing, home string) (libraries []string, err error) {
	for line := range strings.Lines(listing) {
		if name, missing := strings.CutSuffix(strings.TrimSpace(line), " => not found"); missing {
			return nil, fmt.Errorf("the JDK needs %s, which this system lacks", name)
		}
		library, _, isLibrary := strings.Cut(strings.TrimSpace(line), " (0x")
		if _, resolved, ok := strings.Cut(library, " => "); ok {
			library = resolved
		}
		if !isLibrary || !path.IsAbs(library) || strings.HasPrefix(library, home+"/") {
			continue
		}
		libraries = append(libraries, library)
		if dir, name := path.Split(library); name == "libc.so.6" {
			// Native code in a driver's jar is built for an older glibc, in which these were apart.
			libraries = append(libraries, dir+"libdl.so.2", dir+"libpthread.so.0", dir+"librt.so.1")
		}
	}
	slices.Sort(libraries)
	return slices.Compact(libraries), nil
}

// owners returns the Debian packages that installed some files.
func owners(paths []string) (packages []string, err error) {
	args := []string{"--search"}
	for _, p := range paths {
		// /lib is a link to /usr/lib, and a package may know its file by either name.
		args = append(args, "*"+strings.TrimPrefix(p, "/usr"))
	}
	listing, err := run("dpkg-query", args...)
	if err != nil {
		return nil, fmt.Errorf("the libraries' licences are taken from Debian or Ubuntu; elsewhere, build the Dockerfile's target jvm: %w", err)
	}
	for line := range strings.Lines(listing) {
		names, owned, _ := strings.Cut(strings.TrimSpace(line), ": ")
		same := func(p string) bool { return strings.TrimPrefix(p, "/usr") == strings.TrimPrefix(owned, "/usr") }
		isDiversion := strings.Contains(names, "diversion ")
		if !isDiversion && slices.ContainsFunc(paths, same) {
			packages = append(packages, strings.Split(names, ", ")...)
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages), nil
}
