package logging

import (
	"io"
	"log/slog"
	"strings"
)

// FormatKey is the worker's setting that chooses between Text and JSON.
const FormatKey = "log.format"

// The formats. Each has one line per event.
const (
	Text = "text"
	JSON = "json"
)

// IsJSON reports whether a value of FormatKey, as a user may spell it, asks for JSON.
func IsJSON(format string) bool { return strings.EqualFold(strings.TrimSpace(format), JSON) }

// New returns a logger that writes in a format.
func New(out io.Writer, format string) *slog.Logger {
	if IsJSON(format) {
		return slog.New(slog.NewJSONHandler(out, nil))
	}
	return slog.New(slog.NewTextHandler(out, nil))
}
