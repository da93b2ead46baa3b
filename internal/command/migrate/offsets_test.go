package migrate

import (
	"fmt"
	"testing"
)

func TestBothSpellingsOfATableGetTheLaterOffset(t *testing.T) {
	const long, short, other = `["c",{"protocol":"1","table":"db.public.t"}]`, `["c",{"protocol":"1","table":"public.t"}]`, `["c",{"protocol":"1","table":"db.public.u"}]`
	for _, ids := range [][2]int{{3, 9}, {9, 3}} {
		offset := func(id int) []byte { return fmt.Appendf(nil, `{"incrementing":%d}`, id) }
		all, err := decode(map[string][]byte{long: offset(ids[0]), short: offset(ids[1]), other: offset(1)})
		if err != nil || len(all) != 3 || *all[long].ID != 9 || *all[short].ID != 9 || *all[other].ID != 1 {
			t.Errorf("%v become %v, %v", ids, all, err)
		}
	}
}
