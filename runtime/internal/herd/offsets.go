package herd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// Members is a flat JSON object.
type Members = map[string]json.RawMessage

// Offset is the offset of one partition. In a change, a nil Offset deletes it.
type Offset struct {
	Partition Members `json:"partition"`
	Offset    Members `json:"offset"`
}

// withStores calls use with a connector's configuration and stores.
func (h *Herd) withStores(ctx context.Context, stored store.Connector, use func(*setup.Connector, task.Stores) error) error {
	// Problems are no obstacle: a broken connector's offsets must still be readable.
	c, _ := h.Worker.Connector(stored.Settings, slog.New(slog.DiscardHandler))
	stores, release, err := h.storesFor(ctx, c)
	if err != nil {
		return err
	}
	defer release()
	return use(c, stores)
}

// Offsets returns a connector's offsets, in the order of their keys.
func (h *Herd) Offsets(ctx context.Context, name string) (found []Offset, err error) {
	stored, err := h.Connector(name)
	if err != nil {
		return nil, err
	}
	return found, h.withStores(ctx, stored, func(_ *setup.Connector, stores task.Stores) error {
		entries, err := stores.Offsets.Read(ctx, offsets.Prefix(name))
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			var o Offset
			partition, bad := offsets.PartitionOf(key)
			if errors.Join(bad, json.Unmarshal(partition, &o.Partition), json.Unmarshal(entries[key], &o.Offset)) != nil {
				h.log.Warn("an offset is not in Connect's format, and is not listed", "key", key)
				continue
			}
			found = append(found, o)
		}
		return err
	})
}

// AlterOffsets changes some offsets of a stopped connector or, given none, deletes them all. What is
// written counts as someone else's offset: it loses the fields of ours, and its state.
func (h *Herd) AlterOffsets(ctx context.Context, name string, changes []Offset) error {
	stopped := func(c store.Connector) error {
		if c.Target != store.Stopped {
			return Invalid("connector %s must be stopped before its offsets are changed; use PUT /connectors/{name}/stop", name)
		}
		return nil
	}
	if err := h.changeExisting(ctx, name, stopped); err != nil {
		return err
	}
	if !h.awaitNoTasks(ctx, name) {
		return fmt.Errorf("a task of connector %s has not stopped yet, and could overwrite the change; try again", name)
	}
	return h.changeExisting(ctx, name, func(stored store.Connector) error {
		if err := stopped(stored); err != nil {
			return err
		}
		return h.withStores(ctx, stored, func(c *setup.Connector, stores task.Stores) error {
			entries, err := entriesOf(c, name, changes)
			if err == nil && h.Worker.ExactlyOnce() && !stored.Fenced {
				err = h.fence(ctx, c, stored)
			}
			if err != nil {
				return err
			}
			return rewrite(ctx, stores, offsets.Prefix(name), entries)
		})
	})
}

func entriesOf(c *setup.Connector, name string, changes []Offset) (entries []offsets.Entry, err error) {
	for _, change := range changes {
		delete(change.Offset, journal.TidemarkField)
		delete(change.Offset, journal.SequenceField)
		for _, value := range slices.Concat(slices.Collect(maps.Values(change.Partition)), slices.Collect(maps.Values(change.Offset))) {
			if value[0] == '{' || value[0] == '[' {
				return nil, errors.New("partitions and offsets hold only strings, numbers and booleans")
			}
		}
		entry := offsets.Entry{Key: offsets.RawKey(name, change.Partition)}
		if change.Offset != nil {
			entry.Value, _ = json.Marshal(change.Offset) // It was just parsed.
			if checker, ok := c.Plugin.Source.(connector.OffsetChecker); ok {
				partition, _ := json.Marshal(change.Partition)
				if err := panics.Catch(func() error { return checker.CheckOffset(partition, entry.Value) }); err != nil {
					return nil, err
				}
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// rewrite stores entries, or with none deletes all under prefix, and then deletes their state.
func rewrite(ctx context.Context, stores task.Stores, prefix string, entries []offsets.Entry) error {
	all := len(entries) == 0
	deletions := func(from offsets.Store, wanted func(key string) bool) (deleted []offsets.Entry, err error) {
		present, err := from.Read(ctx, prefix)
		for key := range present {
			if all || wanted(key) {
				deleted = append(deleted, offsets.Entry{Key: key})
			}
		}
		return deleted, err
	}
	var err error
	if all {
		if entries, err = deletions(stores.Offsets, nil); err != nil {
			return err
		}
	}
	if err := stores.Offsets.Write(ctx, entries); err != nil || stores.State == nil {
		return err
	}
	state, err := deletions(stores.State, func(key string) bool {
		return slices.ContainsFunc(entries, func(e offsets.Entry) bool { return strings.HasPrefix(key, e.Key) })
	})
	if err != nil {
		return err
	}
	return stores.State.Write(ctx, state)
}
