package progress

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestReadingAKeyLeavesItsTextAlone(t *testing.T) {
	for text, want := range map[string]Key{`1.50`: {"1.50"}, `"a"`: {"a"}, `["a"]`: {"a"}, `[7,"b"]`: {"7", "b"}, `null`: nil} {
		data := []byte(text)
		var got Key
		if err := json.Unmarshal(data, &got); err != nil || !slices.Equal(got, want) || string(data) != text {
			t.Errorf("%s reads as %q, and is then %s: %v", text, got, data, err)
		}
	}
}
