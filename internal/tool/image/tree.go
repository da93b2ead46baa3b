package main

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// tree collects a layer's entries by their paths in the image.
type tree map[string]entry

// add puts a file in the tree, with the folders above it.
func (t tree) add(e entry) {
	t[e.path] = e
	for dir := path.Dir(e.path); dir != "/"; dir = path.Dir(dir) {
		t[dir+"/"] = folder(dir)
	}
}

// copy adds a file of this machine, or all those in a folder. A link becomes a copy of its file,
// which may lie outside of what is copied.
func (t tree) copy(from, to string) error {
	return filepath.WalkDir(from, func(source string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		e := file(to+strings.TrimPrefix(source, from), data)
		if executable := info.Mode()&0o100 != 0; executable {
			e.mode = 0o755
		}
		t.add(e)
		return nil
	})
}

// entries returns the tree in a fixed order, each folder before its contents.
func (t tree) entries() (entries []entry) {
	for _, path := range slices.Sorted(maps.Keys(t)) {
		entries = append(entries, t[path])
	}
	return entries
}
