package jvm

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// build returns the source as a jar. Compiling takes seconds, so the user's cache folder keeps the jar, if there is one.
func build(ctx context.Context, java string) ([]byte, error) {
	path, err := cachePath(java)
	if err != nil {
		return compile(ctx, java)
	}
	jar, _ := os.ReadFile(path) // A missing jar fails the next check, as a damaged one does.
	if _, err := zip.NewReader(bytes.NewReader(jar), int64(len(jar))); err == nil {
		return jar, nil
	}
	if jar, err = compile(ctx, java); err == nil {
		_ = store(path, jar) // Without a copy, the next start only takes longer.
	}
	return jar, err
}

// cachePath depends on the source and on the JDK, whose classes an older one could not load.
func cachePath(java string) (string, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program, err := filepath.EvalSymlinks(java)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, program, info.ModTime().UnixNano())
	files, _ := fs.Glob(source, sources) // The pattern is well formed.
	for _, name := range files {
		text, _ := source.ReadFile(name) // It is embedded.
		hash.Write(text)
	}
	return filepath.Join(folder, "tidemark", "bridge", fmt.Sprintf("%.12x.jar", hash.Sum(nil))), nil
}

// store never leaves a part of the jar, which another process may be reading.
func store(path string, jar []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	written, err := writeTemporary(filepath.Dir(path), jar)
	if err != nil {
		return err
	}
	return os.Rename(written, path)
}

// writeTemporary returns the name of a new file in a folder, or in the temporary one.
func writeTemporary(folder string, jar []byte) (string, error) {
	file, err := os.CreateTemp(folder, "tidemark-bridge-*.jar")
	if err != nil {
		return "", err
	}
	_, err = file.Write(jar)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
