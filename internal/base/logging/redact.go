// Package logging holds the log formats, a handler that hides secrets, and one whose levels can change.
package logging

import (
	"context"
	"log/slog"
)

// Redact returns a logger that passes every message and attribute through redact.
func Redact(log *slog.Logger, redact func(string) string) *slog.Logger {
	return slog.New(redactor{log.Handler(), redact})
}

type redactor struct {
	slog.Handler
	redact func(string) string
}

func (r redactor) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, r.redact(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(r.attr(a))
		return true
	})
	return r.Handler.Handle(ctx, clean)
}

func (r redactor) attr(a slog.Attr) slog.Attr {
	switch value := a.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		return slog.String(a.Key, r.redact(value.String()))
	}
	return a
}

func (r redactor) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = r.attr(a)
	}
	return redactor{r.Handler.WithAttrs(clean), r.redact}
}

func (r redactor) WithGroup(name string) slog.Handler {
	return redactor{r.Handler.WithGroup(name), r.redact}
}
