// Package sqlite reads SQLite files.
//
// SQLite stores any value in any column, so a column's kind follows its declared type where Java's
// driver knows that type, and its values otherwise. Date and Timestamp cells carry the stored value
// in B as well, for Literal and Axis.Stamp.
package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// isoPattern matches the Java date patterns whose output is one of SQLite's own formats.
var isoPattern = regexp.MustCompile(`^yyyy-MM-dd(?:(?: |'T')HH:mm(?::ss(?:\.S{3,9})?)?(?:'Z'|Z|X{1,3})?)?$`)

// keys defines the properties of jdbc:sqlite: URLs.
func keys() config.Keys {
	return slices.Concat(config.Keys{
		{Name: "date_precision", Type: config.String, Default: "MILLISECONDS", Choices: []string{"MILLISECONDS", "SECONDS"},
			Doc: "The unit of times that are stored as numbers since 1970."},
		{Name: "date_class", Type: config.String, Choices: []string{"INTEGER", "TEXT", "REAL"},
			Doc: "No effect: times are read and compared in whatever form the column holds them."},
		{Name: "date_string_format", Type: config.String, Doc: "Must describe an ISO 8601 format. All ISO 8601 forms are read, whichever is given.",
			Check: func(pattern string) error {
				if !isoPattern.MatchString(pattern) {
					return errors.New("only SQLite's own formats are supported, such as yyyy-MM-dd HH:mm:ss.SSS; convert the column in a view or query")
				}
				return nil
			}},
		{Name: "busy_timeout", Type: config.Int, Default: "3000", Check: config.AtLeast(0), Doc: "Milliseconds to wait for a writer's lock."},
	},
		jdbcurl.Fixed("false", "case_sensitive_like"),
		jdbcurl.Refused("encrypted files and other file systems cannot be read", "key", "hexkey_mode", "cipher", "vfs"),
		jdbcurl.Harmless("SQLite has no accounts", "user", "password"),
		jdbcurl.Harmless("the file is opened read-only, and its settings are left alone", "mode", "open_mode", "journal_mode", "synchronous",
			"locking_mode", "transaction_mode", "foreign_keys", "cache", "shared_cache", "cache_size", "temp_store", "immutable", "nolock"),
		jdbcurl.Harmless("it is unsafe, and stays off", "enable_load_extension"),
	)
}

type database struct {
	epochUnit   time.Duration
	path        string
	busyTimeout time.Duration
	complete    bool
	times       times
	seen        seen
}

// Driver serves jdbc:sqlite: URLs.
func Driver() dialect.Driver {
	return dialect.Driver{
		Name:        "SQLite",
		JavaDialect: "SqliteDatabaseDialect",
		Schemes:     []jdbcurl.Scheme{{Subprotocol: "sqlite", Misspelling: "sqlite3", Verbatim: true}},
		Keys:        keys,
		New:         newDatabase,
	}
}

func newDatabase(u jdbcurl.URL, p *jdbcurl.Properties, s dialect.Settings) dialect.Database {
	path, err := filepath.Abs(u.Database)
	switch {
	case u.Database == "" || u.Database == ":memory:" || p.String("mode") == "memory":
		p.Problems.Errorf(jdbcurl.Key, "names a database in memory, which would always be empty; write jdbc:sqlite:/path/to/file")
	case strings.HasPrefix(u.Database, ":resource:"):
		p.Problems.Errorf(jdbcurl.Key, "names a Java resource; write jdbc:sqlite:/path/to/file")
	case err != nil:
		p.Problems.Errorf(jdbcurl.Key, "%v", err)
	}
	db := &database{path: path, busyTimeout: p.Millis("busy_timeout"), complete: s.Complete, epochUnit: s.EpochUnit,
		times: times{unit: 1000, zone: cmp.Or(s.Zone, time.UTC)}}
	if p.String("date_precision") == "SECONDS" {
		db.times.unit = 1_000_000
	}
	return db
}

func (*database) Render(s dialect.Select) string { return s.WithLimit() }

func (db *database) Address() string { return db.path }

func (db *database) Syntax() dialect.Syntax {
	return dialect.Syntax{Quote: '"', BracketNames: true, Typeless: true}
}

func (db *database) Literal(column dialect.Column, cell dialect.Cell) (string, bool) {
	if cell.State == dialect.Null || cell.State == dialect.Invalid {
		return "", false
	}
	// Without the matching affinity, a column may hold 1 and '1' apart, and their cells are alike.
	textual := affinityIsText(column.TypeName)
	switch column.Kind {
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		return strconv.FormatInt(cell.N, 10), true
	case dialect.Float32, dialect.Float64:
		f := math.Float64frombits(uint64(cell.N))
		return strconv.FormatFloat(f, 'e', -1, 64), !math.IsInf(f, 0)
	case dialect.Decimal, dialect.Numeric:
		// A real is rounded to 15 digits, so only whole numbers are sure to be exact.
		_, err := strconv.ParseInt(string(cell.B), 10, 64)
		return string(cell.B), err == nil
	case dialect.Text:
		_, errNumber := strconv.ParseFloat(string(cell.B), 64)
		if bytes.ContainsRune(cell.B, utf8.RuneError) || (errNumber == nil && !textual) {
			return "", false
		}
		return "'" + strings.NewReplacer("'", "''", "\x00", "'||char(0)||'").Replace(string(cell.B)) + "'", true
	case dialect.Bytes:
		return fmt.Sprintf("X'%X'", cell.B), true
	case dialect.Date, dialect.Timestamp:
		return storedLiteral(cell)
	default:
		return "", false
	}
}

// RowHash has none, since the rows are in this process already.
func (*conn) RowHash(context.Context, []dialect.Column) (string, error) { return "", nil }

func (*conn) SelectVisibility(context.Context, string) (string, error) { return "", nil }

func affinityIsText(typeName string) bool {
	has := func(part string) bool { return strings.Contains(typeName, part) }
	return !has("INT") && (has("CHAR") || has("CLOB") || has("TEXT"))
}
