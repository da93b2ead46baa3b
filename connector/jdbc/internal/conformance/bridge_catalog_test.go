package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// among returns those of some names that discovery lists, in its order. A given database has other tables too.
func (c client) among(scope dialect.Scope, names ...string) (found []string) {
	c.t.Helper()
	tables, err := c.Tables(c.t.Context(), scope)
	check(c.t, err)
	for _, table := range tables {
		if slices.Contains(names, table.Name) {
			found = append(found, table.Name)
		}
	}
	return found
}

// qualifier returns what Java puts before a table's name: the catalog and the schema, as far as the driver gives them.
func (f foreign) qualifier(table string) (prefix string, known bool) {
	switch {
	case f.is(derby, db2):
		return f.ask("VALUES CURRENT SCHEMA") + ".", true
	case f.is(h2, hsqlDB):
		return f.ask("VALUES CURRENT_CATALOG") + "." + f.ask("VALUES CURRENT_SCHEMA") + ".", true
	case f.is(oracle):
		return f.ask("SELECT owner FROM all_tables WHERE table_name = ?", table) + ".", true
	case f.is(sqlServer):
		return f.ask("SELECT DB_NAME() + '.' + SCHEMA_NAME()") + ".", true
	}
	return "", f.is(firebird)
}

func discoveryListsByTypeThenName(t *testing.T, f foreign) {
	tables := []string{f.create("c", "id INT"), f.create("b", "id INT")}
	view := f.CreateView(t, "a", "SELECT id FROM "+tables[0])
	slices.Sort(tables)
	both := append(slices.Clone(tables), view)
	c := f.connect(dialect.Settings{})
	equal(t, "tables", c.among(dialect.Scope{Types: []string{"TABLE"}}, both...), tables)
	equal(t, "views", c.among(dialect.Scope{Types: []string{"VIEW"}}, both...), []string{view})
	equal(t, "tables and views", c.among(dialect.Scope{Types: []string{"VIEW", "TABLE"}}, both...), both)
	equal(t, "no types", c.tables(dialect.Scope{}), nil)
	if prefix, known := f.qualifier(tables[0]); known {
		equal(t, "qualified name", c.listed(tables[0]).String(), prefix+tables[0])
	}
	for _, name := range both {
		equal(t, "rows of "+name, c.values("SELECT COUNT(*) FROM "+c.db.Syntax().Table(c.listed(name))), []string{"0"})
	}
}

func discoveryKeepsToItsScope(t *testing.T, f foreign) {
	name := f.create("t", "id INT")
	c := f.connect(dialect.Settings{})
	table, types, only := c.listed(name), []string{"TABLE"}, []string{name}
	own := dialect.Scope{Types: types, Own: true}
	equal(t, "own", c.among(own, name), only)
	if table.Outer != "" {
		equal(t, "its catalog", c.among(dialect.Scope{Catalog: &table.Outer, Types: types}, name), only)
	}
	if table.Namespace != "" { // Firebird has no schemas.
		pattern := "_" + table.Namespace[1:] + "%"
		equal(t, "its schema", c.among(dialect.Scope{Schema: &table.Namespace, Types: types}, name), only)
		equal(t, "a pattern", c.among(dialect.Scope{Schema: &pattern, Types: types}, name), only)
		equal(t, "another schema", c.tables(dialect.Scope{Schema: new("x'; --"), Types: types}), nil)
	}
	if f.is(given) {
		return // It has tables of its own, and a test may make no schema there.
	}
	equal(t, "all tables", c.tables(dialect.Scope{Types: types}), []string{table.String()})
	equal(t, "own tables and views", c.tables(dialect.Scope{Types: []string{"TABLE", "VIEW"}, Own: true}), []string{table.String()})
	if f.is(firebird) {
		return
	}
	f.run("CREATE SCHEMA Z")
	defer f.run("DROP SCHEMA Z RESTRICT")
	f.run("CREATE TABLE Z.T (other INT NOT NULL PRIMARY KEY)")
	defer f.run("DROP TABLE Z.T")
	f.run("GRANT SELECT ON Z.T TO " + f.User)
	twin := table
	twin.Namespace = "Z"
	equal(t, "both schemas", c.tables(own), []string{table.String(), twin.String()})
	equal(t, "one schema", c.tables(dialect.Scope{Schema: new("Z"), Types: types}), []string{twin.String()})
	equal(t, "the twin's key", c.shape(twin).PrimaryKey, []string{"OTHER"})
	equal(t, "the table's shape", c.shape(table), dialect.Shape{})
}

func (f foreign) index(kind, table, columns string) {
	f.t.Helper()
	f.run(fmt.Sprintf("CREATE %s INDEX %s_%c ON %[2]s (%[4]s)", kind, table, columns[0], columns))
}

func shapeGivesKeysAndUsableIndexes(t *testing.T, f foreign) {
	numbered := f.create("numbered", "N INT, ID "+f.Types.Identity+" PRIMARY KEY")
	f.index("", numbered, "N, ID")
	pair := f.create("pair", "A INT NOT NULL, B INT NOT NULL, C INT NOT NULL UNIQUE, PRIMARY KEY (B, A)")
	alternate := f.create("alternate", "A INT, B INT NOT NULL UNIQUE")
	f.index("UNIQUE", alternate, "A")
	loose := f.create("loose", "A INT, B INT NOT NULL")
	f.index("UNIQUE", loose, "B, A")
	view := f.CreateView(t, "v", "SELECT N FROM "+numbered)
	mixed := f.create("mixed", "A INT, B INT")
	falling := f.create("falling", "A INT")
	wantMixed, wantFalling := [][]string{{"B"}}, [][]string{{"A"}}
	if f.is(firebird) { // A direction is that of the whole index.
		f.index("DESCENDING", mixed, "B, A")
		f.index("DESCENDING", falling, "A")
		wantMixed = nil
	} else {
		f.index("", mixed, "B, A DESC")
		f.index("", falling, "A DESC")
	}
	switch {
	case f.is(firebird, derby): // They cannot read an index backwards.
		wantFalling = nil
	case f.is(oracle): // It indexes an expression in place of a descending column.
		wantFalling = nil
	case f.is(hsqlDB): // It ignores DESC.
		wantMixed = [][]string{{"B", "A"}}
	}
	c := f.connect(dialect.Settings{})
	for name, want := range map[string]dialect.Shape{
		numbered:  {PrimaryKey: []string{"ID"}, Indexes: [][]string{{"ID"}, {"N", "ID"}}, AutoIncrement: "ID"},
		pair:      {PrimaryKey: []string{"B", "A"}, OtherKeys: [][]string{{"C"}}, Indexes: [][]string{{"B", "A"}, {"C"}}},
		alternate: {PrimaryKey: []string{"B"}, Indexes: [][]string{{"A"}, {"B"}}},
		loose:     {Indexes: [][]string{{"B", "A"}}},
		mixed:     {Indexes: wantMixed},
		falling:   {Indexes: wantFalling},
		view:      {},
	} {
		equal(t, name, c.shape(c.listed(name)), want)
	}
}

func aNameIsNoPattern(t *testing.T, f foreign) {
	// The rig's names for a given database have underscores too, but no others that those would match.
	name := f.create("a_b", "K INT NOT NULL PRIMARY KEY, U INT")
	f.index("UNIQUE", name, "U")
	f.create("axb", "ID "+f.Types.Identity+" PRIMARY KEY, U INT NOT NULL")
	c := f.connect(dialect.Settings{})
	table := c.listed(name)
	equal(t, "shape", c.shape(table), dialect.Shape{PrimaryKey: []string{"K"}, Indexes: [][]string{{"K"}, {"U"}}})
	table.Name = strings.TrimSuffix(name, "_B") + "%"
	_, err := c.Shape(t.Context(), table)
	wantKind(t, "the shape of a pattern", err, dialect.ErrNoTable)
}

func hostileNamesStayNames(t *testing.T, f foreign) {
	names := []string{"SELECT", "INTO", "A B", "A.B", `BACK\`, "X; DROP TABLE KEPT; --", "%_?", "/*! É", "Q'U`O"}
	if !f.is(h2AsSQLServer) { // Between brackets, H2 takes no doubled bracket, and its driver still rewrites braces.
		names = append(names, "[$1$]", "{? D '1'}")
	}
	if !f.is(oracle) { // No name there can hold a double quote.
		names = append(names, `Q"UOTE`)
	}
	standard := dialect.Syntax{Quote: '"'}
	c := f.connect(dialect.Settings{})
	syntax := c.db.Syntax()
	for _, name := range names {
		columns := standard.Name(name) + " INT NOT NULL PRIMARY KEY"
		tableName := name
		if f.is(given) { // The rig chooses the names of tables there.
			tableName = f.create("hostile", columns, "1")
		} else {
			f.create(standard.Name(name), columns, "1")
		}
		table := c.listed(tableName)
		sql := c.db.Render(dialect.Select{From: syntax.Table(table), Where: []string{syntax.Name(name) + " = 1"}, Limit: 5})
		r, err := read(t.Context(), c.Query, sql)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
			continue
		}
		equal(t, "label", r.columns[0].Name, name)
		equal(t, "optional", r.columns[0].Optional, false)
		equal(t, "rows", len(r.rows), 1)
		equal(t, "key", c.shape(table).PrimaryKey, []string{name})
		equal(t, "declared", c.declaration(table).Columns[0].Name, name)
	}
}

func declaredNames(d dialect.Declaration) (names []string) {
	for _, column := range d.Columns {
		names = append(names, column.Name)
	}
	return names
}

func declarationListsTheColumnsOfSelectStar(t *testing.T, f foreign) {
	columns := "B INT, A " + f.Types.Text(9)
	if f.is(h2) {
		columns += ", UNSEEN INT INVISIBLE"
	}
	name := f.create("t", columns)
	c := f.connect(dialect.Settings{})
	table := c.listed(name)
	before := c.declaration(table)
	equal(t, "names", declaredNames(before), []string{"B", "A"})
	equal(t, "a length in the type", strings.Contains(before.Columns[1].Type, "(9"), true)
	equal(t, "partial or a partition", before.Partial || before.Partition, false)
	equal(t, "unchanged", c.declaration(table).Equal(before), true)
	f.run("ALTER TABLE " + name + " ADD C INT")
	equal(t, "names after a change", declaredNames(c.declaration(table)), []string{"B", "A", "C"})
}

func nullabilityFollowsAliasesAndChanges(t *testing.T, f foreign) {
	name := f.create("t", "A INT NOT NULL, B INT")
	c := f.connect(dialect.Settings{})
	query := "SELECT B AS A, A AS B, B + 1 AS C FROM " + name
	equal(t, "table", optionality(c.query("SELECT * FROM "+name)), "!?")
	equal(t, "query", optionality(c.query(query)), "?!?")
	for _, s := range []dialect.Select{{}, {NoRows: true}, {Where: []string{"B > 0"}, OrderBy: []string{"B"}, Limit: 5}} {
		s.From = c.nested(query)
		sql := c.db.Render(s)
		equal(t, sql, optionality(c.query(sql)), "?!?")
	}
	f.run("ALTER TABLE " + name + " ADD C INT DEFAULT 0 NOT NULL")
	equal(t, "after a change", optionality(c.query("SELECT * FROM "+name)), "!?!")
}

func completeTypesLetAnOuterJoinGiveNulls(t *testing.T, f foreign) {
	left, right := f.create("t", "A INT NOT NULL", "1"), f.create("u", "B INT NOT NULL")
	join := fmt.Sprintf("SELECT B FROM %s LEFT JOIN %s ON A = B", left, right)
	view := f.CreateView(t, "v", join)
	c := f.connect(dialect.Settings{Complete: true})
	for _, sql := range []string{join, "SELECT * FROM " + c.nested(join), "SELECT * FROM " + view} {
		equal(t, sql, optionality(c.query(sql)), "?")
		equal(t, sql, c.values(sql), []string{"null"})
	}
	equal(t, "table", optionality(c.query("SELECT * FROM "+right)), "!")
}
