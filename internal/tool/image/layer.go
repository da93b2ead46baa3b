package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	name       = "tidemark"
	binaryPath = "/usr/bin/" + name
	dataPath   = "/data"
	// rootsPath is the first place where Go looks, and one of those that librdkafka probes.
	rootsPath = "/etc/ssl/certs/ca-certificates.crt"
	// userID is the user's and the group's. It is the usual one in images without a distribution.
	userID = 65532
)

// entry is a file, or a folder if its path ends in a slash.
type entry struct {
	path  string
	mode  int64
	owner int
	data  []byte
}

func folder(path string) entry { return entry{path: path + "/", mode: 0o755} }

func file(path string, data []byte) entry { return entry{path: path, mode: 0o644, data: data} }

func rootFiles(binary, roots []byte) []entry {
	return []entry{
		{path: dataPath + "/", mode: 0o755, owner: userID},
		folder("/etc"),
		file("/etc/group", fmt.Appendf(nil, "root:x:0:\n%s:x:%d:\n", name, userID)),
		// Without this file glibc asks DNS before it reads /etc/hosts.
		file("/etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files dns\n")),
		file("/etc/passwd", fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\n%s:x:%d:%[2]d::%s:/sbin/nologin\n", name, userID, dataPath)),
		folder("/etc/ssl"),
		folder("/etc/ssl/certs"),
		file(rootsPath, roots),
		folder("/usr"),
		folder("/usr/bin"),
		{path: binaryPath, mode: 0o755, data: binary},
	}
}

// pack returns a tar file that depends on nothing but the entries.
func pack(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		// The type of each follows from its name.
		header := tar.Header{Name: strings.TrimPrefix(e.path, "/"), Mode: e.mode, Uid: e.owner, Gid: e.owner,
			Size: int64(len(e.data)), ModTime: time.Unix(0, 0), Format: tar.FormatUSTAR}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// architecture returns the name of a binary's processor, if the binary can run with no other file.
func architecture(binary []byte) (string, error) {
	f, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return "", errors.New("not a Linux binary; on other systems, build the image from the Dockerfile")
	}
	if slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("linked dynamically, but the image has no libraries; build it with make build")
	}
	arch := processor(f.Machine)
	if arch == "" {
		return "", fmt.Errorf("built for %v, which the Kafka client does not support", f.Machine)
	}
	return arch, nil
}

// processor returns an image's name for a processor, or nothing if there is no image for it.
func processor(machine elf.Machine) string {
	return map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_S390: "s390x"}[machine]
}

// readRoots returns the certificates in the files that match a pattern, and nothing else of them.
func readRoots(pattern string) (bundle []byte, err error) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("-roots %s: %w", pattern, err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			// A certificate that Go cannot parse is left out here, as Go would leave it out.
			if _, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
				bundle = append(bundle, pem.EncodeToMemory(block)...)
			}
		}
	}
	if len(bundle) == 0 {
		return nil, fmt.Errorf("no CA roots in %s; install ca-certificates, or name a PEM file with IMAGEFLAGS='-roots FILE'", pattern)
	}
	return bundle, nil
}
