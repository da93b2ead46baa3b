package ledger

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
)

// blocks is the memory that all of a worker's caches share for what they read.
var blocks = sync.OnceValue(func() *pebble.Cache { return pebble.NewCache(32 << 20) })

// sealName is the file that is there only while the cache is closed and true.
const sealName = "seal.json"

// seal says what a closed cache is a copy of.
type seal struct {
	Version int `json:"version"`
	// Of names the topic. The cache has its records of Streams, before End.
	Of      string    `json:"of"`
	Streams []uint64  `json:"streams"`
	End     int64     `json:"end"`
	Closed  time.Time `json:"closed"`
}

// cache is a sorted map on disk. It keeps no log, since after a crash it is thrown away.
type cache struct {
	db  *pebble.DB
	dir string
	// fault is what the store's own goroutines have run into.
	fault atomic.Pointer[error]
}

// openCache opens the cache in a folder if valid accepts its seal, and otherwise an empty one.
func openCache(dir string, valid func(seal) bool) (c *cache, s seal, err error) {
	c = &cache{dir: dir}
	text, _ := os.ReadFile(filepath.Join(dir, sealName)) // Without one it is not valid.
	if json.Unmarshal(text, &s) == nil && s.Version == version && valid(s) && os.Remove(filepath.Join(dir, sealName)) == nil && c.open(true) == nil {
		return c, s, nil
	}
	if err = os.RemoveAll(dir); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	made := err == nil
	if made {
		err = c.open(false)
	}
	if errors.Is(err, fs.ErrNotExist) && made {
		return nil, s, connector.Retriable(fmt.Errorf("the ledger's cache was removed while it was being created: %w", err))
	}
	if err != nil {
		return nil, s, fmt.Errorf("cannot keep the ledger's cache in %s: %w; set the worker's ledger.cache.dir to a folder that it can write", dir, err)
	}
	return c, seal{}, nil
}

func (c *cache) open(existing bool) (err error) {
	options := &pebble.Options{Cache: blocks(), DisableWAL: true, MemTableSize: 8 << 20, ErrorIfNotExists: existing, MaxOpenFiles: 200, Logger: quiet{},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				c.fault.Store(&err)
				time.Sleep(100 * time.Millisecond) // It tries again at once.
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) { c.fault.Store(&info.Details) },
		}}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].IndexBlockSize = 256 << 10 // A file then has one, which spares each look-up a read.
	options.Experimental.SpanPolicyFunc = splitFiles
	c.db, err = pebble.Open(c.dir, options)
	return err
}

// splitFiles keeps each file within one of 64 ranges of keys, which begin with the hash of their stream.
// A file of two busy tables would otherwise span all the tables between them, and merging it would rewrite those.
func splitFiles(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	const width = 256 / 64
	if next := (int(start[0])/width + 1) * width; next < 256 {
		end = []byte{byte(next)}
	}
	return pebble.SpanPolicy{}, end, nil
}

type quiet struct{}

func (quiet) Infof(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// errCache is wrapped by the error for a cache that has failed.
var errCache = fmt.Errorf("the ledger's cache has failed, and is rebuilt when %w", outlet.ErrRestart)

func (c *cache) failed(err error) error {
	if err == nil || errors.Is(err, errCache) {
		return err
	}
	c.fault.CompareAndSwap(nil, new(err)) // A copy, or every call would allocate.
	return fmt.Errorf("%w: %w", errCache, err)
}

// commit applies a batch and empties it. It looks for trouble first, since a store that cannot write
// its files makes its writers wait for ever.
func (c *cache) commit(batch *pebble.Batch) error {
	if batch.Empty() {
		return nil
	}
	_, err := os.Stat(filepath.Join(c.dir, "LOCK"))
	if fault := c.fault.Load(); fault != nil {
		err = *fault
	}
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	batch.Reset()
	return c.failed(err)
}

// forget removes all that the cache has of a stream.
func (c *cache) forget(stream uint64) error {
	prefix := binary.BigEndian.AppendUint64(nil, stream)
	beyondEveryBook := append(slices.Clone(prefix), 0xff, 0xff, 0xff, 0xff, 0xff)
	return c.failed(c.db.DeleteRange(prefix, beyondEveryBook, pebble.NoSync))
}

// close seals the cache if there is a seal and nothing has gone wrong, and otherwise removes it.
func (c *cache) close(s *seal) {
	if _, err := os.Stat(filepath.Join(c.dir, "LOCK")); err != nil || c.fault.Load() != nil {
		s = nil
	}
	if s != nil {
		flushed, err := c.db.AsyncFlush()
		if err == nil {
			select {
			case <-flushed:
			case <-time.After(10 * time.Second):
				err = os.ErrDeadlineExceeded
			}
		}
		if err != nil {
			s = nil
		}
	}
	if c.db.Close() == nil && s != nil {
		text, _ := json.Marshal(s) // It is numbers and text.
		if os.WriteFile(filepath.Join(c.dir, sealName), text, 0o600) == nil {
			return
		}
	}
	_ = os.RemoveAll(c.dir) // Whatever is left has no seal.
}
