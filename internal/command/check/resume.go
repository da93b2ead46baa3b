package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/offsets"
)

// resume says where a table would be read from. Having no offset is an error if the topic has been written to,
// since rows would then be repeated or skipped.
func (t *trial) resume(table *Table, p connector.Preview, written bool, last *sampling) (problems config.Problems) {
	if p.Partitions == nil {
		table.Resume = "every poll reads it whole"
		return nil
	}
	table.Resume, table.Offset, table.FullReload = cmp.Or(p.Start, "FULL RELOAD"), p.Offset, new(p.Start == "")
	if p.Start != "" && p.Offset != nil {
		return nil
	}
	var reasons []string
	if p.Offset == nil {
		reasons = t.mislaid(p, written, last)
	}
	if t.checker.Running[t.c.String("name")] && p.Offset == nil && written && len(reasons) == 0 {
		table.Resume, table.FullReload = "after the offset that it has yet to store", new(false)
		problems.Warnf("", "it is running, and has stored no offset yet; it does so within offset.flush.interval.ms, and when migrate stops it")
		return problems
	}
	if written {
		reasons = slices.Insert(reasons, 0, "topic "+table.Topic+" already has records")
	}
	if len(reasons) == 0 {
		table.isNew = p.Offset == nil && p.Start == "" && !t.checker.Migrating
		return nil
	}
	effect := "FULL RELOAD: it has no usable offset, so every row would be sent"
	if p.Start != "" {
		effect = "it has no offset, so it would begin at " + strings.TrimPrefix(p.Start, "after ")
	}
	if written {
		reasons = append(reasons, "a worker would go ahead, so if this is meant, start the connector all the same")
	}
	return config.Problems{{Message: effect + "; but " + strings.Join(reasons, "; "), Warning: !written}}
}

// describeResume spares a new table the alarm that Resume has for programs.
func (t Table) describeResume() string {
	if t.isNew {
		return "from the beginning"
	}
	return t.Resume
}

// mislaid looks for the offset of a table under another name: the connector's, or the table's own. All queries have
// one partition, so another connector's offset counts for a query only if the topic's last records bear it out.
func (t *trial) mislaid(p connector.Preview, written bool, last *sampling) (hints []string) {
	name := t.c.String("name")
	var owners, unclaimed []string
	for _, key := range slices.Sorted(maps.Keys(t.stored)) {
		var parts []json.RawMessage
		var owner string
		if json.Unmarshal([]byte(key), &parts) != nil || len(parts) != 2 || json.Unmarshal(parts[0], &owner) != nil {
			continue
		}
		at := slices.IndexFunc(p.Partitions, func(q connector.Partition) bool { return offsets.Key(owner, q) == key })
		switch {
		case owner == name && !t.claimed[key] && isPosition(t.stored[key], p):
			unclaimed = append(unclaimed, string(parts[1]))
		case at >= 0 && (p.Partitions[at]["table"] != "" || last.bearsOut(t.stored[key])):
			owners = append(owners, owner)
		}
	}
	// Any number of connectors may read one table into topics of their own.
	mayBeRenamed := written || t.checker.Migrating
	if len(owners) > 0 && mayBeRenamed {
		hints = append(hints, fmt.Sprintf("an offset for it is stored under the connector name %s, so if this connector was renamed, give it its old name", few(owners)))
	}
	if len(unclaimed) > 0 {
		wanted, _ := offsets.PartitionOf(offsets.Key(name, p.Partitions[0]))
		// Of a thousand tables in a renamed database, show the one that ends as this one does.
		slices.SortStableFunc(unclaimed, func(a, b string) int { return sharedEnd(b, string(wanted)) - sharedEnd(a, string(wanted)) })
		hints = append(hints, fmt.Sprintf("the connector has an offset that no table uses, under %s, so if the database or the table was renamed, "+
			"copy that offset to %s through PATCH /connectors/{name}/offsets", unclaimed[0], wanted))
	}
	return hints
}

// isPosition reports whether an offset is one that a table could go on from. That of a database's log is not,
// and neither is one that only names a state.
func isPosition(offset []byte, of connector.Preview) bool {
	if isTable := of.Partitions[0]["table"] != ""; !isTable {
		return !jdbcoffset.NamesOnlyState(offset)
	}
	o, err := jdbcoffset.Decode(offset)
	return err == nil && (o.ID != nil || o.Millis != nil)
}

// claims returns the offset keys of all that a connector reads.
func claims(name string, found outlet.Examination) map[string]bool {
	partitions := slices.Clone(found.Partitions)
	for _, table := range found.Tables {
		partitions = append(partitions, table.Partitions...)
	}
	keys := map[string]bool{}
	for _, partition := range partitions {
		keys[offsets.Key(name, partition)] = true
	}
	return keys
}

func few(names []string) string {
	const most = 5
	if names = slices.Compact(names); len(names) > most {
		return strings.Join(names[:most], " or ") + " and others"
	}
	return strings.Join(names, " or ")
}

func sharedEnd(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
