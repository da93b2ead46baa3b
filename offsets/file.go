package offsets

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// File is a Store in the file format of a standalone Java worker, so that either can resume from
// the other. It holds all entries in memory and replaces the whole file on each write.
type File struct {
	path string

	mu sync.RWMutex
	// lock is nil once the store is closed.
	lock    *os.File
	entries map[string][]byte
}

// OpenFile opens the store at path, whose folder must exist and be writable. A missing or empty
// file has no entries; one that cannot be read is an error, and is left as it is. Until Close, a
// lock on the file path+".lock" keeps out other stores, though not a Java worker.
func OpenFile(path string) (*File, error) {
	// Renaming over a link would replace the link and leave its target behind.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, unwritable(path, err)
	}
	f := &File{path: path, lock: lock}
	if err := f.load(); err != nil {
		lock.Close()
		return nil, err
	}
	return f, nil
}

func unwritable(path string, err error) error {
	return fmt.Errorf("offsets file %s: its folder must exist and be writable: %w", path, err)
}

func (f *File) load() error {
	// The system drops this lock when the process dies, so a crash leaves nothing to clean up.
	switch err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return fmt.Errorf("offsets file %s is in use by another worker; stop that one, or give each its own offset.storage.file.filename", f.path)
	case err != nil:
		return fmt.Errorf("offsets file %s cannot be locked; keep it on a file system with locks: %w", f.path, err)
	}
	// A lock file left by an earlier run opens even in a folder that has since become read-only.
	probe, err := f.createTemporary()
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		return unwritable(f.path, err)
	}
	f.entries, err = ReadFile(f.path)
	return err
}

// ReadFile returns the entries of the store at path, which may be in use.
func ReadFile(path string) (map[string][]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("offsets file %s cannot be read: %w", path, err)
	}
	entries, err := parseHashMap(data)
	if err != nil {
		return nil, fmt.Errorf("offsets file %s is damaged, or is not an offsets file: %w; "+
			"restore it from a backup, or move it away to start from the beginning", path, err)
	}
	return entries, nil
}

// createTemporary can use a fixed name because of the lock, so crashes do not pile up files.
func (f *File) createTemporary() (*os.File, error) {
	return os.OpenFile(f.path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
}

// Read implements Store.
func (f *File) Read(ctx context.Context, prefix string) (map[string][]byte, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if err := f.usable(ctx); err != nil {
		return nil, err
	}
	found := map[string][]byte{}
	for key, value := range f.entries {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found, nil
}

// Write implements Store. Whenever the process or machine stops, the file holds all of the entries
// or none.
func (f *File) Write(ctx context.Context, entries []Entry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.usable(ctx); err != nil || len(entries) == 0 {
		return err
	}
	next := maps.Clone(f.entries)
	for _, e := range entries {
		if e.Value == nil {
			delete(next, e.Key)
		} else {
			next[e.Key] = slices.Clone(e.Value)
		}
	}
	if err := f.replace(next); err != nil {
		return fmt.Errorf("offsets file %s cannot be written: %w", f.path, err)
	}
	f.entries = next
	return nil
}

func (f *File) usable(ctx context.Context) error {
	if f.lock == nil {
		return fmt.Errorf("offsets file %s: %w", f.path, fs.ErrClosed)
	}
	return ctx.Err()
}

func (f *File) replace(entries map[string][]byte) error {
	temporary, err := f.createTemporary()
	if err != nil {
		return err
	}
	if old, err := os.Stat(f.path); err == nil {
		_ = temporary.Chmod(old.Mode().Perm()) // Some volumes have no modes, which must not stop a commit.
	}
	w := bufio.NewWriter(temporary)
	writeHashMap(w, entries)
	if err = errors.Join(w.Flush(), temporary.Sync(), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), f.path)
	}
	if err != nil {
		os.Remove(temporary.Name())
		if errors.Is(err, syscall.EBUSY) {
			return fmt.Errorf("%w; in a container, mount the file's folder and not the file", err)
		}
		return err
	}
	folder, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Close releases the lock. The lock file stays: removing it would let two workers lock two files.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock == nil {
		return nil
	}
	lock := f.lock
	f.lock = nil
	return lock.Close()
}
