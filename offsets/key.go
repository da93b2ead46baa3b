package offsets

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"unicode/utf16"

	"github.com/tidemark/tidemark/internal/java/javatext"
)

// Prefix returns what the keys of all of a connector's offsets start with.
func Prefix(connector string) string {
	return string(append(javatext.AppendJSONString([]byte{'['}, []byte(connector)), ','))
}

// Key returns the key of a partition's offset. A Java worker looks keys up by their bytes, so
// spacing, escaping and the order of members are all Java's.
func Key(connector string, partition map[string]string) string {
	members := make(map[string]json.RawMessage, len(partition))
	for name, value := range partition {
		members[name] = javatext.AppendJSONString(nil, []byte(value))
	}
	return RawKey(connector, members)
}

// RawKey is Key for a partition whose members are any JSON primitives.
func RawKey(connector string, partition map[string]json.RawMessage) string {
	buckets := uint32(16)
	for uint32(len(partition)) > buckets/4*3 {
		buckets *= 2
	}
	names := slices.SortedFunc(maps.Keys(partition), func(a, b string) int {
		return cmp.Or(cmp.Compare(javaHash(a)%buckets, javaHash(b)%buckets), cmp.Compare(a, b))
	})
	key := append([]byte(Prefix(connector)), '{')
	for i, name := range names {
		if i > 0 {
			key = append(key, ',')
		}
		key = append(javatext.AppendJSONString(key, []byte(name)), ':')
		var text string
		if value := partition[name]; len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
			key = javatext.AppendJSONString(key, []byte(text))
		} else {
			key = append(key, value...)
		}
	}
	return string(key) + "}]"
}

// PartitionOf returns the JSON of the partition within a key.
func PartitionOf(key string) (json.RawMessage, error) {
	var parts []json.RawMessage
	if err := json.Unmarshal([]byte(key), &parts); err != nil || len(parts) != 2 {
		return nil, errors.New("not the key of an offset")
	}
	return parts[1], nil
}

// javaHash is the hash by which a java.util.HashMap orders a string.
func javaHash(s string) uint32 {
	var h uint32
	for _, unit := range utf16.Encode([]rune(s)) {
		h = 31*h + uint32(unit)
	}
	return h ^ h>>16
}
