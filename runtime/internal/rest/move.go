package rest

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/control"
)

// validateMove says what stands in the way of moving a connector, with some offsets, to or from this cluster.
func validateMove(c call) (int, any, error) {
	var body struct {
		Config  map[string]string `json:"config"`
		Offsets []struct {
			Partition control.Members `json:"partition"`
			Offset    json.RawMessage `json:"offset"`
		} `json:"offsets"`
	}
	if json.Unmarshal(c.body, &body) != nil || body.Config == nil {
		return 0, nil, control.Invalid(`the body must be {"config":{...},"offsets":[{"partition":{...},"offset":{...}}]}`)
	}
	class := strings.TrimSpace(body.Config["connector.class"])
	p, known := c.plugin(c.PathValue("plugin"))
	if !known || !config.NamesClass(class, p.Class, p.suffix) {
		return 0, nil, control.Invalid("connector.class must be given, and agree with %s in the path", c.PathValue("plugin"))
	}
	stored := map[string][]byte{}
	for _, item := range body.Offsets {
		stored[offsets.RawKey(body.Config["name"], item.Partition)] = item.Offset
	}
	connector, _ := c.Settings.Connector(body.Config, slog.New(slog.DiscardHandler)) // Validation reports these problems.
	found := connector.JudgeMove(c.Context(), stored)
	found.Beyond, found.Java = orEmpty(found.Beyond), orEmpty(found.Java)
	found.Differences, found.Unchecked = orEmpty(found.Differences), orEmpty(found.Unchecked)
	return http.StatusOK, found, nil
}
