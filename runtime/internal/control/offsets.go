package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// Members is a flat JSON object.
type Members = map[string]json.RawMessage

// Offset is the offset of one partition. In a change, a nil Offset deletes it.
type Offset struct {
	Partition Members `json:"partition"`
	Offset    Members `json:"offset"`
}

// withCheckpoints calls use with a connector's configuration and checkpoints.
func (c *Connectors) withCheckpoints(ctx context.Context, stored store.Connector, use func(*setup.Connector, store.Checkpoints) error) error {
	config := c.configOf(stored)
	checkpoints, release, err := c.stores.Checkpoints(ctx, config)
	if err != nil {
		return err
	}
	defer release()
	return use(config, checkpoints)
}

// Offsets returns a connector's offsets, in the order of their keys.
func (c *Connectors) Offsets(ctx context.Context, name string) (listed []Offset, err error) {
	stored, err := c.Get(name)
	if err != nil {
		return nil, err
	}
	err = c.withCheckpoints(ctx, stored, func(_ *setup.Connector, checkpoints store.Checkpoints) error {
		entries, err := checkpoints.Offsets.Read(ctx, offsets.Prefix(name))
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			var one Offset
			partition, bad := offsets.PartitionOf(key)
			if errors.Join(bad, json.Unmarshal(partition, &one.Partition), json.Unmarshal(entries[key], &one.Offset)) != nil {
				c.log.Warn("an offset is not in Connect's format, and is not listed", "key", key)
				continue
			}
			listed = append(listed, one)
		}
		return err
	})
	return listed, err
}

// AlterOffsets changes some offsets of a stopped connector or, given none, deletes them all. What is
// written counts as someone else's offset: it loses the fields of ours, and its state.
func (c *Connectors) AlterOffsets(ctx context.Context, name string, changes []Offset) error {
	stopped := func(stored store.Connector) error {
		if stored.Target != store.Stopped {
			return Invalid("connector %s must be stopped before its offsets are changed; use PUT /connectors/{name}/stop", name)
		}
		return nil
	}
	if err := c.changeExisting(ctx, name, stopped); err != nil {
		return err
	}
	if !c.stores.AwaitNoTasks(ctx, name) {
		return fmt.Errorf("a task of connector %s has not stopped yet, and could overwrite the change; try again", name)
	}
	return c.changeExisting(ctx, name, func(stored store.Connector) error {
		if err := stopped(stored); err != nil {
			return err
		}
		return c.withCheckpoints(ctx, stored, func(config *setup.Connector, checkpoints store.Checkpoints) error {
			entries, err := entriesOf(config.Plugin.Source, name, changes)
			if err != nil {
				return err
			}
			if err := c.stores.Configs.Fence(ctx, config, stored); err != nil {
				return err
			}
			return rewrite(ctx, checkpoints, offsets.Prefix(name), entries)
		})
	})
}

func entriesOf(source connector.Source, name string, changes []Offset) (entries []offsets.Entry, err error) {
	for _, change := range changes {
		delete(change.Offset, journal.SequenceField)
		for _, value := range slices.Concat(slices.Collect(maps.Values(change.Partition)), slices.Collect(maps.Values(change.Offset))) {
			if value[0] == '{' || value[0] == '[' {
				return nil, errors.New("partitions and offsets hold only strings, numbers and booleans")
			}
		}
		entry := offsets.Entry{Key: offsets.RawKey(name, change.Partition)}
		if change.Offset != nil {
			entry.Value, _ = json.Marshal(change.Offset) // It was just parsed.
			if checker, ok := source.(connector.OffsetChecker); ok {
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
func rewrite(ctx context.Context, stores store.Checkpoints, prefix string, entries []offsets.Entry) (err error) {
	stale := func(key string) bool {
		return slices.ContainsFunc(entries, func(e offsets.Entry) bool { return strings.HasPrefix(key, e.Key) })
	}
	if len(entries) > 0 {
		err = stores.Offsets.Write(ctx, entries)
	} else {
		stale = func(string) bool { return true }
		err = deleteKeys(ctx, stores.Offsets, prefix, stale)
	}
	if err != nil || stores.State == nil {
		return err
	}
	return deleteKeys(ctx, stores.State, prefix, stale)
}

func deleteKeys(ctx context.Context, from offsets.Store, prefix string, stale func(key string) bool) error {
	present, err := from.Read(ctx, prefix)
	if err != nil {
		return err
	}
	var deletions []offsets.Entry
	for key := range present {
		if stale(key) {
			deletions = append(deletions, offsets.Entry{Key: key})
		}
	}
	return from.Write(ctx, deletions)
}
