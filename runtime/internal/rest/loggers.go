package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/runtime/internal/herd"
)

func (c call) logger() string {
	if strings.EqualFold(c.PathValue("logger"), logging.Root) {
		return logging.Root
	}
	return c.PathValue("logger")
}

func getLoggers(c call) (int, any, error) { return http.StatusOK, c.herd.Levels.All(), nil }

func getLogger(c call) (int, any, error) {
	level, ok := c.herd.Levels.All()[c.logger()]
	if !ok {
		return 0, nil, fmt.Errorf("logger %s %w", c.logger(), herd.ErrNotFound)
	}
	return http.StatusOK, level, nil
}

func putLogger(c call) (int, any, error) {
	var body struct{ Level string }
	if json.Unmarshal(c.body, &body) != nil || body.Level == "" {
		return 0, nil, herd.Invalid(`the body must be like {"level":"DEBUG"}`)
	}
	level := strings.ToUpper(body.Level)
	if !logging.IsLevel(level) {
		return 0, nil, fmt.Errorf("log level %s %w", body.Level, herd.ErrNotFound) // Java's code.
	}
	if strings.EqualFold(c.URL.Query().Get("scope"), "cluster") {
		return http.StatusNoContent, nil, c.herd.SetLevel(c.Context(), c.logger(), level)
	}
	return http.StatusOK, c.herd.Levels.Set(c.logger(), level), nil
}
