package settings

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func TestATemplateGivesNamesThatKafkaTakes(t *testing.T) {
	templated := Tables{TopicPrefix: "p-", Template: "{schema}.{table}"}
	for table, want := range map[dialect.Table]string{
		{Namespace: "s", Name: "a-b_c.d"}:  "p-s.a-b_c.d",
		{Namespace: "my shop", Name: "a$"}: "p-my_shop.a_",
		{Namespace: "s", Name: "订单"}:       "p-s._u8ba2_u5355",
		{Namespace: "{table}", Name: "t"}:  "p-_table_.t",
		{Name: "t"}:                        "p-t",
	} {
		if got := templated.Topic(table); got != want {
			t.Errorf("%s gets %s, want %s", table, got, want)
		}
	}
	long := strings.Repeat("订", 60)
	a, b := templated.Topic(dialect.Table{Name: long + "a"}), templated.Topic(dialect.Table{Name: long + "b"})
	if a == b || len(a+".windows") > 249 {
		t.Errorf("two long names get %s and %s", a, b)
	}
	if got := (Tables{TopicPrefix: "p-"}).Topic(dialect.Table{Namespace: "s", Name: "a b"}); got != "p-a b" {
		t.Errorf("without a template, the name becomes %s", got)
	}
}

func TestATemplateMustTellTablesApart(t *testing.T) {
	for template, ok := range map[string]bool{"{table}": true, "v1_{schema}-{table}": true, "{schema}": false, "{database}.{table}": false, "a {table}": false} {
		if err := checkTemplate(template); (err == nil) != ok {
			t.Errorf("%s: %v", template, err)
		}
	}
}
