package bridge

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// These are written like parameters, and tell the bridge what the SQL cannot say. No rows means only the columns.
const (
	mostRows    dialect.Bound = "rows"
	skippedRows dialect.Bound = "skip"
	// boundOracleDate is a timestamp to compare with a DATE, whose index a TIMESTAMP would leave unused.
	boundOracleDate dialect.Bound = "oracledate"
)

func (db *database) Render(s dialect.Select) string {
	plain := s
	plain.NoRows, plain.Limit, plain.Offset, plain.Suffix = false, 0, 0, ""
	count, ending := strconv.FormatInt(s.Limit, 10), ""
	withSkipped := strconv.FormatInt(s.Limit+s.Offset, 10)
	columns := cmp.Or(strings.Join(s.Columns, ", "), "*")
	// A user's SQL may have a limit or a condition of its own.
	isOurs := s.Verbatim == "" && s.Suffix == ""
	switch {
	case s.NoRows && isOurs:
		plain.Where = append(slices.Clone(s.Where), "1 = 0")
	case s.NoRows:
		ending = dialect.Parameter(mostRows, "0")
	case s.Limit == 0:
	case !isOurs, db.limit == byDriver:
		ending = dialect.Parameter(mostRows, count)
	case db.limit == byHint:
		plain.Columns, ending = []string{"/*+ FIRST_ROWS(100) */ " + columns}, dialect.Parameter(mostRows, count)
	case db.limit == byTop:
		plain.Columns = []string{"TOP " + withSkipped + " " + columns}
	case db.limit == byFetch:
		ending = "FETCH FIRST " + withSkipped + " ROWS ONLY"
	default:
		plain.Limit = s.Limit + s.Offset
	}
	if s.Offset > 0 && !s.NoRows {
		ending += " " + dialect.Parameter(skippedRows, strconv.FormatInt(s.Offset, 10))
	}
	plain.Suffix = strings.TrimSpace(s.Suffix + " " + ending)
	return plain.WithLimit()
}

// statement is SQL as the driver gets it.
type statement struct {
	jvm.Statement
	// skip is how many rows to pass over, and describes is set if only the columns are wanted.
	skip      int
	describes bool
	// query is the user's, if the statement reads the rows of one. joins is set if it may have an outer join.
	query string
	joins bool
	// written is the SQL as it was given.
	written string
}

// prepare refuses what is not one query, and takes the parameters out.
func (c *conn) prepare(sql string) (s statement, err error) {
	db := c.db
	guarded, err := sqltext.Guard(sql, db.syntax)
	if err != nil {
		return s, err
	}
	s.written, s.FetchSize, s.Julian = sql, db.fetchSize, db.vendor.julian
	s.joins = guarded.Has("JOIN") || strings.Contains(sql, "(+)")
	take := func(as dialect.Bound, value string) string { return s.take(db.profile, as, value) }
	if s.SQL, err = sqltext.Unbind(guarded.SQL, db.syntax, take); err != nil {
		return s, err
	}
	if s.MostRows > 0 {
		s.MostRows = min(s.MostRows+s.skip, math.MaxInt32)
		s.FetchSize = min(s.FetchSize, s.MostRows) // Some drivers refuse a greater one.
	}
	if s.describes {
		s.skip = 1 // It may have to be run.
	}
	s.query = sqltext.Innermost(s.SQL, db.syntax)
	if db.hoists {
		s.SQL = sqltext.Hoist(s.SQL, db.syntax)
	}
	s.SQL = strings.TrimSpace(c.requote(s.SQL))
	return s, nil
}

// take notes a parameter, and returns what stands for it in the SQL.
func (s *statement) take(p profile, as dialect.Bound, value string) string {
	number, _ := strconv.ParseInt(value, 10, 64) // It is used only where we wrote one.
	placeholder := "?"
	switch {
	case as == mostRows:
		s.MostRows = max(int(number), 1)
		s.describes = number == 0
		return ""
	case as == skippedRows:
		s.skip = int(number)
		return ""
	case as == dialect.BoundInteger && p.integer == "":
		return strconv.FormatInt(number, 10)
	case as == dialect.BoundInteger:
		placeholder = p.integer
	case as == boundOracleDate:
		as, placeholder = dialect.BoundTimestamp, "CAST(? AS DATE)"
	}
	s.Parameters = append(s.Parameters, jvm.Parameter{Type: string(as), Value: value})
	return placeholder
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// requote puts names in the driver's own quotes, which are known only once it has connected.
func (c *conn) requote(sql string) string {
	syntax, quote := c.db.syntax, c.session.Quote
	if syntax.Quote != '"' || quote != "`" && quote != " " {
		return sql
	}
	return sqltext.Requote(sql, syntax, func(name string) string {
		switch {
		case quote == "`":
			return dialect.Syntax{Quote: '`'}.Name(name)
		case plainName.MatchString(name):
			return name
		}
		return syntax.Name(name) // The server will refuse it, which is safer than leaving it bare.
	})
}
