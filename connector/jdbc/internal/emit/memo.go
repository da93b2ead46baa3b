package emit

import "encoding/json"

// memo is the ledger's copy of the parts of a table's state that say what is concealed. Without column
// lists it is stored as KeptOut alone.
type memo struct {
	KeptOut json.RawMessage `json:"kept_out,omitempty"`
	Lists   json.RawMessage `json:"lists"`
}

func (m memo) encode() []byte {
	if m.Lists == nil {
		return m.KeptOut
	}
	text, _ := json.Marshal(m) // Both parts are JSON.
	return text
}

// decodeMemo leaves it to the reader of KeptOut to report one that is damaged.
func decodeMemo(stored []byte) (m memo) {
	if json.Unmarshal(stored, &m) != nil || m.Lists == nil {
		return memo{KeptOut: stored}
	}
	return m
}
