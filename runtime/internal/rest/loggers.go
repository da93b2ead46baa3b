package rest

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/runtime/internal/control"
)

func (c call) logger() string {
	if strings.EqualFold(c.PathValue("logger"), logging.Root) {
		return logging.Root
	}
	return c.PathValue("logger")
}

func getLoggers(c call) (int, any, error) { return http.StatusOK, c.Levels.All(), nil }

func getLogger(c call) (int, any, error) {
	level, ok := c.Levels.All()[c.logger()]
	if !ok {
		return 0, nil, control.NotFound("logger %s", c.logger())
	}
	return http.StatusOK, level, nil
}

func putLogger(c call) (int, any, error) {
	var body struct{ Level string }
	if json.Unmarshal(c.body, &body) != nil || body.Level == "" {
		return 0, nil, control.Invalid(`the body must be like {"level":"DEBUG"}`)
	}
	level := strings.ToUpper(body.Level)
	if !logging.IsLevel(level) {
		return 0, nil, control.NotFound("log level %s", body.Level) // Java's code.
	}
	if strings.EqualFold(c.URL.Query().Get("scope"), "cluster") {
		return http.StatusNoContent, nil, c.Stores.Configs.RequestLevel(c.Context(), c.logger(), level)
	}
	return http.StatusOK, c.Levels.Set(c.logger(), level), nil
}
