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
	"github.com/tidemark/tidemark/offsets"
)

// resume says where a table would be read from. Having no offset is an error if the topic has been
// written to, since rows would then be repeated or skipped.
func (t *Table) resume(p connector.Preview, written, running bool, hints func() []string) (problems config.Problems) {
	if p.Partitions == nil {
		t.Resume = "every poll reads it whole"
		return nil
	}
	t.Resume, t.Offset, t.FullReload = cmp.Or(p.Start, "FULL RELOAD"), p.Offset, new(p.Start == "")
	if p.Start != "" && p.Offset != nil {
		return nil
	}
	if running && p.Offset == nil && written && len(hints()) == 0 {
		t.Resume, t.FullReload = "after the offset that it has yet to store", new(false)
		problems.Warnf("", "it is running, and has stored no offset yet; it does so within offset.flush.interval.ms, and when migrate stops it")
		return problems
	}
	var reasons []string
	if written {
		reasons = append(reasons, "topic "+t.Topic+" already has records")
	}
	if p.Offset == nil {
		reasons = append(reasons, hints()...)
	}
	if len(reasons) == 0 {
		return nil
	}
	effect := "FULL RELOAD: it has no usable offset, so every row would be sent"
	if p.Start != "" {
		effect = "it has no offset, so it would begin at " + strings.TrimPrefix(p.Start, "after ")
	}
	return config.Problems{{Message: effect + "; but " + strings.Join(reasons, "; "), Warning: !written}}
}

// mislaid looks for the offset of a table under another name: the connector's, or the table's own. All queries have
// one partition, so another connector's offset counts for a query only if the topic's last records bear it out.
func mislaid(name string, p connector.Preview, all []connector.Preview, stored map[string][]byte, last *sampling) (hints []string) {
	claimed := map[string]bool{}
	for _, preview := range all {
		for _, partition := range preview.Partitions {
			claimed[offsets.Key(name, partition)] = true
		}
	}
	var owners, unclaimed []string
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		var parts []json.RawMessage
		var owner string
		if json.Unmarshal([]byte(key), &parts) != nil || len(parts) != 2 || json.Unmarshal(parts[0], &owner) != nil {
			continue
		}
		at := slices.IndexFunc(p.Partitions, func(q connector.Partition) bool { return offsets.Key(owner, q) == key })
		switch {
		case owner == name && !claimed[key]:
			unclaimed = append(unclaimed, string(parts[1]))
		case at >= 0 && (p.Partitions[at]["table"] != "" || last.bearsOut(stored[key])):
			owners = append(owners, owner)
		}
	}
	if len(owners) > 0 {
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
