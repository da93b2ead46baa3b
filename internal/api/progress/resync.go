package progress

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// ResyncRequest is the JSON of POST /connectors/{name}/resync. All bounds are inclusive but Until.
type ResyncRequest struct {
	// Table may be left out to mean all of the connector's.
	Table string `json:"table,omitempty"`
	// From and To are values of the key's first columns.
	From Key `json:"from,omitempty"`
	To   Key `json:"to,omitempty"`
	// Since and Until bound the timestamp column.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Cancel drops the table's unfinished resyncs instead.
	Cancel bool `json:"cancel,omitempty"`
}

// Key is some values as text. In JSON it is a string or a number, or an array of those.
type Key []string

// UnmarshalJSON keeps the digits of numbers as they are.
func (k *Key) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if data[0] != '[' && data[0] != 'n' {
		items = append(items, data)
	} else if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	for _, item := range items {
		text := string(item)
		if json.Unmarshal(item, &text) != nil && json.Unmarshal(item, new(json.Number)) != nil || string(item) == "null" {
			return errors.New("a key is a string or a number, or an array of those")
		}
		*k = append(*k, text)
	}
	return nil
}

// Resyncs is the answer: what each table has accepted.
type Resyncs struct {
	Tables []TableResync `json:"tables"`
}

// TableResync is a resync of one table.
type TableResync struct {
	Table string `json:"table"`
	connector.Resync
}
