package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/offsets"
)

// positions holds a connector's offsets by their keys.
type positions map[string]jdbcoffset.Offset

func decode(stored map[string][]byte) (positions, error) {
	all := positions{}
	for key, text := range stored {
		o, err := jdbcoffset.Decode(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if o.ID != nil || o.Millis != nil {
			all[key] = o
		}
	}
	// Some Java releases put PostgreSQL's database before the table's name, and we do not. A table that
	// has been read by both has two offsets, and each side looks at its own.
	for key, long := range all {
		if before, name, ok := strings.Cut(key, `,"table":"`); ok && strings.Count(name, ".") == 2 {
			_, name, _ = strings.Cut(name, ".")
			twin := before + `,"table":"` + name
			if short, ok := all[twin]; ok && short.Compare(long) >= 0 {
				all[key] = short
			} else if ok {
				all[twin] = long
			}
		}
	}
	return all, nil
}

// carried returns what the other side is to be given.
func (p positions) carried(c carry) positions {
	carried := positions{}
	for key, o := range p {
		if o = c.of(o); o.ID != nil || o.Millis != nil {
			carried[key] = o
		}
	}
	return carried
}

func (p positions) equal(other positions) bool {
	return maps.EqualFunc(p, other, func(a, b jdbcoffset.Offset) bool { return a.Compare(b) == 0 })
}

// aheadOf names the tables that have come further than in other.
func (p positions) aheadOf(other positions) (tables []string) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if p[key].Compare(other[key]) > 0 {
			tables = append(tables, fmt.Sprintf("%s is at %s there, and at %s at the source", tableOf(key), p[key], other[key]))
		}
	}
	return tables
}

// entries returns the writes that turn stored into p.
func (p positions) entries(stored map[string][]byte) (entries []offsets.Entry) {
	for key := range stored {
		if _, kept := p[key]; !kept {
			entries = append(entries, offsets.Entry{Key: key})
		}
	}
	for key, o := range p {
		entries = append(entries, offsets.Entry{Key: key, Value: o.Encode()})
	}
	return entries
}

func tableOf(key string) string {
	var p struct{ Table, Query string }
	partition, _ := offsets.PartitionOf(key)
	_ = json.Unmarshal(partition, &p) // The key will do for a name.
	return cmp.Or(p.Table, p.Query, key)
}
