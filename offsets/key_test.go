package offsets_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/offsets"
)

func TestKeysAreJavasBytes(t *testing.T) {
	for _, c := range []struct {
		connector string
		partition map[string]string
		want      string
	}{
		{"jdbc", map[string]string{"table": "public.orders", "protocol": "1"}, `["jdbc",{"protocol":"1","table":"public.orders"}]`},
		{"jdbc", map[string]string{"query": "query"}, `["jdbc",{"query":"query"}]`},
		// A HashMap puts "p" in bucket 0 and "a" in bucket 1.
		{"c", map[string]string{"a": "1", "p": "2"}, `["c",{"p":"2","a":"1"}]`},
		{`<é "😀">`, map[string]string{"table": "a&b\n"}, `["<é \"\uD83D\uDE00\">",{"table":"a&b\n"}]`},
	} {
		if got := offsets.Key(c.connector, c.partition); got != c.want || !strings.HasPrefix(got, offsets.Prefix(c.connector)) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAKeyDoesNotDependOnHowItsPartitionWasWritten(t *testing.T) {
	got := offsets.RawKey("c", map[string]json.RawMessage{"table": []byte(`"\u0061\/b"`), "protocol": []byte(`"1"`)})
	if want := offsets.Key("c", map[string]string{"protocol": "1", "table": "a/b"}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOneConnectorsPrefixIsNotAnothers(t *testing.T) {
	if strings.HasPrefix(offsets.Key("orders-2", nil), offsets.Prefix("orders")) {
		t.Error("the offsets of orders-2 would be read as those of orders")
	}
}
