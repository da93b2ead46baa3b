package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// runConfig says how to run the image. Healthcheck is Docker's addition to the OCI format.
type runConfig struct {
	User, WorkingDir, StopSignal string
	Env, Entrypoint, Cmd         []string
	ExposedPorts, Volumes        map[string]struct{}
	Healthcheck                  healthcheck
}

type healthcheck struct {
	Test                           []string
	Interval, Timeout, StartPeriod time.Duration
	Retries                        int
}

// howToRun is what the Dockerfile's stage plain also says; a test compares them.
func howToRun() runConfig {
	return runConfig{
		// Kubernetes can check runAsNonRoot only against a number.
		User:         fmt.Sprintf("%d:%[1]d", userID),
		WorkingDir:   dataPath,
		StopSignal:   "SIGTERM",
		Env:          []string{"PATH=/usr/bin", "TMPDIR=" + dataPath},
		Entrypoint:   []string{binaryPath},
		Cmd:          []string{"worker"},
		ExposedPorts: map[string]struct{}{"8083/tcp": {}},
		Volumes:      map[string]struct{}{dataPath: {}},
		Healthcheck: healthcheck{Test: []string{"CMD", binaryPath, "health"},
			Interval: 10 * time.Second, Timeout: 15 * time.Second, StartPeriod: 45 * time.Second, Retries: 3},
	}
}

// howToRunWithJVM is what the Dockerfile's stage jvm also says. It names no folder of drivers, because
// CONNECT_JDBC_DRIVERS would win over a properties file's jdbc.drivers, and hide plugin.path.
func howToRunWithJVM() runConfig {
	c := howToRun()
	c.Env = []string{"PATH=/usr/bin:" + javaHome + "/bin", "TMPDIR=" + dataPath, "JAVA_HOME=" + javaHome, "LANG=C.UTF-8"}
	return c
}

// image is what an archive holds.
type image struct {
	arch, tag string
	config    runConfig
	layers    []layer
}

type layer struct {
	createdBy string
	data      []byte
}

func validTag(tag string) bool { return regexp.MustCompile(`^\w[\w.-]{0,127}$`).MatchString(tag) }

type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int               `json:"size"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// object is a JSON object that is only written.
type object map[string]any

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Strings, numbers and collections of them always encode.
	}
	return data
}

// archive returns an OCI layout of an image, with the manifest.json by which Docker finds the same blobs.
func archive(i image) ([]byte, error) {
	const media = "application/vnd.oci.image."
	entries := []entry{folder("blobs"), folder("blobs/sha256")}
	store := func(kind string, data []byte) descriptor {
		d := descriptor{MediaType: media + kind, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), Size: len(data)}
		entries = append(entries, file(d.path(), data))
		return d
	}
	const created = "1970-01-01T00:00:00Z"
	var layers []descriptor
	var digests, paths []string
	var history []object
	for _, l := range i.layers {
		stored := store("layer.v1.tar", l.data)
		layers = append(layers, stored)
		digests = append(digests, stored.Digest)
		paths = append(paths, stored.path())
		history = append(history, object{"created": created, "created_by": l.createdBy})
	}
	config := store("config.v1+json", encode(object{
		"created": created, "os": "linux", "architecture": i.arch, "config": i.config,
		"rootfs":  object{"type": "layers", "diff_ids": digests},
		"history": history,
	}))
	manifest := store("manifest.v1+json", encode(object{
		"schemaVersion": 2, "mediaType": media + "manifest.v1+json", "config": config, "layers": layers,
	}))
	reference := name + ":" + i.tag
	// Tools that import an OCI archive take this for the image's whole name.
	manifest.Annotations = map[string]string{"org.opencontainers.image.ref.name": reference}
	return pack(append(entries,
		file("index.json", encode(object{"schemaVersion": 2, "mediaType": media + "index.v1+json", "manifests": []descriptor{manifest}})),
		file("manifest.json", encode([]object{{"Config": config.path(), "RepoTags": []string{reference}, "Layers": paths}})),
		file("oci-layout", encode(object{"imageLayoutVersion": "1.0.0"}))))
}
