package logging

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// NameKey is the attribute that gives a logger a Java-style name, by which its level can be set. It
// is not printed.
const NameKey = "logger"

// Root is the name of the logger whose level the others inherit.
const Root = "root"

// levelNames are Log4j's, from the most talkative.
func levelNames() []string {
	return []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}
}

// IsLevel reports whether name is a level.
func IsLevel(name string) bool { return slices.Contains(levelNames(), name) }

// Level is the level of a logger, as Connect's REST API shows it.
type Level struct {
	Level string `json:"level"`
	// Modified is in epoch milliseconds, or nil if the level is as configured.
	Modified *int64 `json:"last_modified"`
}

// Levels holds the levels of a worker's loggers. It is safe for concurrent use.
type Levels struct {
	mu     sync.RWMutex
	byName map[string]Level
}

// NewLevels returns levels with only the root's set.
func NewLevels(root string) *Levels {
	return &Levels{byName: map[string]Level{Root: {Level: root}}}
}

// All returns the levels that have been set.
func (l *Levels) All() map[string]Level {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.byName)
}

// Set sets the level of a logger and of those beneath it, and returns their names.
func (l *Levels) Set(name, level string) (changed []string) {
	if !IsLevel(level) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byName[name] = Level{level, new(time.Now().UnixMilli())}
	for other := range l.byName {
		if name == Root || strings.HasPrefix(other, name) {
			l.byName[other], changed = l.byName[name], append(changed, other)
		}
	}
	slices.Sort(changed)
	return changed
}

func (l *Levels) enabled(name string, level slog.Level) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	set, ok := l.byName[name]
	for !ok {
		if i := strings.LastIndexByte(name, '.'); i >= 0 {
			name = name[:i]
		} else {
			name = Root
		}
		set, ok = l.byName[name]
	}
	// slog's levels are four apart, and INFO is 0.
	return level >= slog.Level(4*(slices.Index(levelNames(), set.Level)-2))
}

// Apply returns a logger that writes to log's handler, but by these levels.
func (l *Levels) Apply(log *slog.Logger) *slog.Logger {
	return slog.New(leveled{log.Handler(), l, "org.apache.kafka.connect.runtime"})
}

type leveled struct {
	slog.Handler
	levels *Levels
	name   string
}

func (h leveled) Enabled(_ context.Context, level slog.Level) bool {
	return h.levels.enabled(h.name, level)
}

func (h leveled) WithAttrs(attrs []slog.Attr) slog.Handler {
	if i := slices.IndexFunc(attrs, func(a slog.Attr) bool { return a.Key == NameKey }); i >= 0 {
		h.name, attrs = attrs[i].Value.String(), slices.Delete(slices.Clone(attrs), i, i+1)
	}
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h leveled) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
