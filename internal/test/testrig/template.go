package testrig

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// seedData fills the server's data folder. Initialising takes seconds, so it is done once for each
// installation and command, and later servers get a copy.
func (p *process) seedData(installation string, initialise ...string) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	info, err := os.Stat(installation)
	if err != nil {
		return err
	}
	key := sha256.Sum256(fmt.Append(nil, installation, info.ModTime().Unix(), initialise[1:]))
	template := filepath.Join(cache, "data", fmt.Sprintf("%s-%x", p.name, key[:6]))
	if _, err := os.Stat(template); err == nil {
		if err := os.CopyFS(p.path("data"), os.DirFS(template)); err != nil {
			return err
		}
		return p.handOver()
	}
	if err := p.handOver(); err != nil {
		return err
	}
	if err := p.run(initialise...); err != nil {
		return err
	}
	return saveTemplate(p.path("data"), template)
}

func saveTemplate(data, template string) error {
	if err := os.MkdirAll(filepath.Dir(template), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(template), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, os.DirFS(data)); err != nil {
		return err
	}
	// Another process may have saved the same template meanwhile.
	if err := os.Rename(partial, template); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// handOver gives the server's folder to the user that the server runs as.
func (p *process) handOver() error {
	if p.owner == nil {
		return nil
	}
	return filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(p.owner.Uid), int(p.owner.Gid))
	})
}

// debianRoot returns the folder under which a Debian package's file lies, and the file: "/" if the
// package is installed, or else the cache folder that it was unpacked into.
func debianRoot(name, pattern string) (root, file string, err error) {
	if found, _ := filepath.Glob("/" + pattern); len(found) > 0 {
		return "/", found[len(found)-1], nil
	}
	if root, err = fetched(name); err != nil {
		return "", "", err
	}
	found, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(found) == 0 {
		return "", "", fmt.Errorf("%s has no %s; remove it and run scripts/fetch.sh", root, pattern)
	}
	return root, found[len(found)-1], nil
}

// libraryPath returns the variable by which an unpacked package finds the libraries beside it.
func libraryPath(root string) string {
	path := filepath.Join(root, "usr", "lib")
	dirs, _ := filepath.Glob(filepath.Join(path, "*-linux-gnu"))
	for _, dir := range dirs {
		path += ":" + dir
	}
	return "LD_LIBRARY_PATH=" + path
}
