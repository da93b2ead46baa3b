package jdbc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// CheckOffset implements connector.OffsetChecker. A misspelt field would otherwise read as no lower
// bound, and a misspelt partition would change nothing.
func (*source) CheckOffset(partition, stored json.RawMessage) error {
	strictly := func(text json.RawMessage) *json.Decoder {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		return decoder
	}
	var p struct{ Protocol, Table, Query string }
	err := strictly(partition).Decode(&p)
	if isTable, isQuery := p.Table != "" && p.Query == "" && (p.Protocol == "1" || p.Protocol == ""), p.Query == "query" && p.Table+p.Protocol == ""; err != nil || !isTable && !isQuery {
		return fmt.Errorf(`the partition %.200s is neither {"protocol":"1","table":"<qualified name>"} nor {"query":"query"}`, partition)
	}
	if _, err := jdbcoffset.Decode(stored); err != nil || strictly(stored).Decode(new(jdbcoffset.Offset)) != nil {
		return errors.New("an offset has only these fields, each a whole number: incrementing, timestamp (epoch milliseconds) and timestamp_nanos (0 to 999999999)")
	}
	return nil
}
