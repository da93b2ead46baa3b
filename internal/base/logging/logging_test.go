package logging_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/base/logging"
)

func newLog() (*slog.Logger, *strings.Builder) {
	var out strings.Builder
	return slog.New(slog.NewTextHandler(&out, nil)), &out
}

func TestALoggerHasTheLevelOfItsNearestAncestor(t *testing.T) {
	levels := logging.NewLevels("WARN")
	levels.Set("a", "DEBUG")
	levels.Set("a.b.c", "OFF")
	for name, want := range map[string]int{"a": 4, "a.b": 4, "a.b.c": 0, "a.b.c.D": 0, "ab": 2, "": 2} {
		plain, out := newLog()
		log := levels.Apply(plain).With(logging.NameKey, name, "kept", 1).WithGroup("g")
		for _, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
			log.Log(t.Context(), level, "line")
		}
		if strings.Count(out.String(), "kept=1") != want || strings.Contains(out.String(), logging.NameKey) {
			t.Errorf("logger %q printed %q, want %d lines without its name", name, out, want)
		}
	}
}

func TestSettingALevelReachesTheLoggersBeneath(t *testing.T) {
	levels := logging.NewLevels("INFO")
	log := levels.Apply(slog.Default()).With(logging.NameKey, "a.b")
	if modified := levels.All()[logging.Root].Modified; modified != nil {
		t.Errorf("the configured level was modified at %d", *modified)
	}
	for _, c := range []struct {
		name, level string
		changed     []string
		debugs      bool
	}{
		{"a.b", "TRACE", []string{"a.b"}, true},
		{"z", "ERROR", []string{"z"}, true},
		{"a", "LOUD", nil, true},
		{"a", "INFO", []string{"a", "a.b"}, false},
		{logging.Root, "DEBUG", []string{"a", "a.b", "root", "z"}, true},
	} {
		changed := levels.Set(c.name, c.level)
		if debugs := log.Enabled(t.Context(), slog.LevelDebug); !slices.Equal(changed, c.changed) || debugs != c.debugs {
			t.Errorf("%+v: changed %v, and debugs is %t", c, changed, debugs)
		}
		for _, name := range changed {
			if got := levels.All()[name]; got.Level != c.level || got.Modified == nil {
				t.Errorf("%+v: %s is %+v", c, name, got)
			}
		}
	}
}

type lazy struct{}

func (lazy) LogValue() slog.Value { return slog.StringValue("hunter2") }

func TestNoPartOfALineEscapesRedaction(t *testing.T) {
	plain, out := newLog()
	log := logging.Redact(plain, strings.NewReplacer("hunter2", "[hidden]").Replace)
	log.With("early", "hunter2").WithGroup("g").Info("login hunter2", "text", "hunter2", "error", errors.New("bad hunter2"),
		"list", []string{"hunter2"}, "lazy", lazy{}, slog.Group("inner", "deep", "hunter2"), "rows", 7)
	if line := out.String(); strings.Contains(line, "hunter2") || strings.Count(line, "[hidden]") != 7 || !strings.Contains(line, "g.rows=7") {
		t.Errorf("got %s", line)
	}
}
