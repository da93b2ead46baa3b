package emit

import (
	"strings"
	"testing"
)

func TestWhatAColumnMayHaveBeenRenamedTo(t *testing.T) {
	parse := func(text string) (l lineup) {
		for column := range strings.FieldsSeq(text) {
			name, kind, _ := strings.Cut(column, ":")
			l = append(l, declared{name, kind})
		}
		return l
	}
	was := parse("id:int n:text ssn:char x:int")
	for now, want := range map[string]string{
		"id:int n:text ssn:char x:int y:char":         "",
		"id:int n:text ssn:char y:char x:int":         "",
		"id:int n:text ssn:char ssn_known:bool x:int": "",
		"y:int id:int n:text ssn:char x:int":          "",
		"id:int m:text ssn:char x:int":                "",
		"id:int ssn:char x:int y:int":                 "",
		"id:int n:text ssn:text x:int":                "",
		"id:int n:text tax:char x:int":                "tax",
		"id:int n:text old:text x:int ssn:blob":       "old",
		"id:int n:text old:text ssn:char x:int":       "old",
		"id:int m:text old:text x:int ssn:blob":       "m old",
		"id:int n:text ssn:char ssn_old:char x:int":   "ssn_old",
		"id:int n:text ssn:char ssn_old:text x:int":   "ssn_old",
	} {
		if got := strings.Join(was.heirs("ssn", parse(now), false), " "); got != want {
			t.Errorf("%s: got %q, want %q", now, got, want)
		}
	}
}
