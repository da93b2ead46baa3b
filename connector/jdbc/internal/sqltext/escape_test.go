package sqltext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

func TestUnescape(t *testing.T) {
	for sql, want := range map[string]string{
		`a ?? 'x' AND a ??| b`: `a ? 'x' AND a ?| b false`,
		`a ? 'x'`:              `a ? 'x' true`,
		`'??' || "{ts" || $$ {d ?} $$ /* ?? { */`: `'??' || "{ts" || $$ {d ?} $$ /* ?? { */ false`,
		`at>{ts '2020-01-01 00:00:00'}AND b`:      `at> TIMESTAMP '2020-01-01 00:00:00' AND b false`,
		`{fn ucase({fn IFNULL(a, {d 'x'})})}`:     `upper( coalesce(a, DATE 'x' ) ) false`,
		`{fn log(a)}`:                             `{fn log} is not supported; write PostgreSQL's own function in its place`,
		`id > ? ORDER BY id`:                      `a query cannot have ? parameters`,
		`{call f()}`:                              `of JDBC's escapes`,
	} {
		plain, lone, err := sqltext.Unescape(sql, dialect.Syntax{Quote: '"', DollarQuotes: true, DriverEscapes: true})
		got := strings.Join(strings.Fields(fmt.Sprint(plain, " ", lone)), " ")
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
