// Package layers holds the product to the layout in docs/architecture.md.
package layers

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc"
)

const module = "github.com/tidemark/tidemark/"

// pkg is a package of the binary. Paths within the module lack its prefix.
type pkg struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	Imports, Deps     []string
}

func product(t *testing.T) (packages []pkg) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,CgoFiles,Imports,Deps", module+"cmd/tidemark").Output()
	if err != nil {
		t.Fatal(err)
	}
	const mark = "./"
	for listing := json.NewDecoder(strings.NewReader(strings.ReplaceAll(string(out), `"`+module, `"`+mark))); listing.More(); {
		var p pkg
		if err := listing.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(p.ImportPath, mark) {
			packages = append(packages, p)
		}
	}
	return packages
}

// tree matches some packages, and all beneath them.
func tree(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)(/|$)`) }

const (
	source   = `\./connector/jdbc`
	parts    = source + `/internal/`
	kafka    = `\./internal/kafka|github\.com/confluentinc/confluent-kafka-go/v2/kafka|github\.com/twmb`
	pebble   = `github\.com/cockroachdb`
	drivers  = `github\.com/(go-sql-driver|jackc|mattn/go-sqlite3)`
	pipeline = `\./converter|\./transform`
	worker   = `\./runtime|\./offsets|\./internal/setup|` + kafka + `|` + pebble
)

func TestImportsRunOneWay(t *testing.T) {
	packages := product(t)
	for from, never := range map[string]string{
		`\./config`:                           `\./connector|` + pipeline + `|` + worker + `|` + drivers,
		`\./connector$|\./internal/outlet`:    source + `|` + pipeline + `|` + worker + `|` + drivers,
		source:                                pipeline + `|` + worker,
		`\./converter`:                        source + `|\./(transform|runtime|offsets|internal/kafka)|` + pebble + `|` + drivers,
		`\./transform`:                        source + `|\./converter|` + worker + `|` + drivers,
		`\./offsets`:                          source + `|\./runtime|` + pipeline + `|` + pebble + `|` + drivers,
		`\./runtime`:                          source + `|` + drivers,
		`\./runtime/internal/ledger`:          `\./runtime/internal/(task|herd|control|rest)`,
		`\./runtime/internal/herd`:            `\./runtime/internal/(control|rest)`,
		parts + `(poll|sweep|follow|windows)`: parts + `(db|settings|table|query|emit|feed|job)`,
		parts + `(db|dialect|settings)`:       parts + `(table|query|emit|feed|job)`,
		parts + `table`:                       parts + `(query|emit|feed|job)`,
		parts + `query`:                       parts + `(emit|feed|job)`,
		parts + `(tracks|lookout)`:            parts + `(feed|job)`,
		parts + `emit`:                        parts + `(feed|job)`,
		parts + `(feed|job)`:                  parts + `job`,
	} {
		judged := 0
		for _, p := range packages {
			if !tree(from).MatchString(p.ImportPath) {
				continue
			}
			judged++
			if i := slices.IndexFunc(p.Deps, tree(never).MatchString); i >= 0 {
				t.Errorf("%s depends on %s", p.ImportPath, p.Deps[i])
			}
		}
		if judged == 0 {
			t.Errorf("no package matches %s", from)
		}
	}
}

func TestSomePackagesHaveOneImporter(t *testing.T) {
	packages := product(t)
	for imported, importer := range map[string]string{
		`\./runtime/internal/ledger`: `\./runtime/internal/task`,
		pebble:                       `\./runtime/internal/ledger`,
		parts + `db/\w+`:             parts + `db`,
		parts + `job`:                source + `$`,
	} {
		found := false
		for _, p := range packages {
			if i := slices.IndexFunc(p.Imports, tree(imported).MatchString); i >= 0 {
				found = true
				if !tree(importer).MatchString(p.ImportPath) {
					t.Errorf("%s imports %s", p.ImportPath, p.Imports[i])
				}
			}
		}
		if !found {
			t.Errorf("nothing imports %s", imported)
		}
	}
}

// eachLiteral visits the string literals of the packages that a pattern does not match.
func eachLiteral(t *testing.T, except string, visit func(file, text string)) {
	t.Helper()
	for _, p := range product(t) {
		if tree(except).MatchString(p.ImportPath) {
			continue
		}
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
					visit(p.ImportPath+"/"+name, text)
				}
			}
		}
	}
}

// A remedy may mention a key in a sentence. A literal that is just the key is there to look it up.
func TestOnlyTheSourceLooksItsKeysUp(t *testing.T) {
	keys := jdbc.Plugins(nil)[0].Keys
	excused := map[string]string{
		"./cmd/tidemark/demo.go":            "writes a connector, as a user would",
		"./config/connector.go":             "refuses a setting beside a file's config, and knows no plugin",
		"./internal/registry/registry.go":   "has a mode of its own",
		"./runtime/internal/terms/terms.go": "reads the poll interval of other modules' plugins",
	}
	used := map[string]bool{}
	eachLiteral(t, source, func(file, text string) {
		if !keys.Defines(text) {
			return
		}
		used[file] = true
		if excused[file] == "" {
			t.Errorf("%s names %s; ask the source through outlet.Needs", file, text)
		}
	})
	for file := range excused {
		if !used[file] {
			t.Errorf("%s needs no excuse", file)
		}
	}
}

func TestOnlyDialectsWriteStatements(t *testing.T) {
	statement := regexp.MustCompile(`^\(?SELECT |^ (FROM|WHERE|ORDER BY) |\b(LIMIT|OFFSET) (\d|%|$)`)
	// The demo writes to a SQLite file of its own.
	eachLiteral(t, parts+`(db|dialect)|\./cmd/tidemark`, func(file, text string) {
		if statement.MatchString(text) {
			t.Errorf("%s has the SQL %q; build a dialect.Select", file, text)
		}
	})
}
