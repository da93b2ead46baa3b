package settings

import (
	"strings"
	"testing"
)

func TestEachConnectorHasAValidSlotOfItsOwn(t *testing.T) {
	long := strings.Repeat("n", 80)
	owners := map[string]string{}
	for _, connector := range []string{"a_b", "a-b", "a.b", "A_b", "größe", long, long + "2"} {
		slot := defaultSlot(connector)
		if other, taken := owners[slot]; taken || !slotName.MatchString(slot) {
			t.Errorf("%q gets slot %q, which is invalid or that of %q", connector, slot, other)
		}
		owners[slot] = connector
	}
	if owners["tidemark_a_b"] != "a_b" {
		t.Errorf("a plain name is not kept: %v", owners)
	}
}
