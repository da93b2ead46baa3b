package rest

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidemark/tidemark/runtime/internal/control"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

type offsetList struct {
	Offsets []control.Offset `json:"offsets"`
}

type message struct {
	Message string `json:"message"`
}

func getOffsets(c call) (int, any, error) {
	found, err := c.Connectors.Offsets(c.Context(), c.name())
	return http.StatusOK, offsetList{orEmpty(found)}, err
}

func alterOffsets(c call) (int, any, error) {
	var changes offsetList
	// A missing offset would delete, so it must be spelled out as null.
	var spelled struct{ Offsets []map[string]json.RawMessage }
	if json.Unmarshal(c.body, &changes) != nil || json.Unmarshal(c.body, &spelled) != nil || len(changes.Offsets) == 0 ||
		slices.ContainsFunc(changes.Offsets, func(o control.Offset) bool { return o.Partition == nil }) ||
		slices.ContainsFunc(spelled.Offsets, func(o map[string]json.RawMessage) bool { return o["offset"] == nil }) {
		return 0, nil, control.Invalid(`the body must be {"offsets":[{"partition":{...},"offset":{...}}]}, with at least one item; an offset of null deletes`)
	}
	// In an offset that somebody has read and edited, the tidemark would be a leftover.
	if !c.flag("keepTidemark") {
		for _, change := range changes.Offsets {
			delete(change.Offset, journal.TidemarkField)
		}
	}
	return http.StatusOK, message{"The connector's offsets have been altered."}, c.Connectors.AlterOffsets(c.Context(), c.name(), changes.Offsets)
}

func resetOffsets(c call) (int, any, error) {
	return http.StatusOK, message{"The connector's offsets have been reset."}, c.Connectors.AlterOffsets(c.Context(), c.name(), nil)
}
