package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (c client) tables(scope dialect.Scope) []string {
	c.t.Helper()
	tables, err := c.Tables(c.t.Context(), scope)
	check(c.t, err)
	var names []string
	for _, table := range tables {
		names = append(names, table.String())
	}
	return names
}

func (c client) shape(table dialect.Table) dialect.Shape {
	c.t.Helper()
	shape, err := c.Shape(c.t.Context(), table)
	check(c.t, err)
	slices.SortFunc(shape.Indexes, slices.Compare)
	return shape
}

func TestDiscoveryListsByTypeThenName(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE c (id " + s.pick("INT", "INT", "INTEGER PRIMARY KEY AUTOINCREMENT") + "); CREATE TABLE b (id INT); CREATE VIEW a AS SELECT * FROM b")
		c := s.connect(dialect.Settings{})
		tables, err := c.Tables(t.Context(), dialect.Scope{Types: []string{"TABLE"}})
		check(t, err)
		equal(t, "tables", tables, []dialect.Table{s.table("b"), s.table("c")})
		equal(t, "tables and views", c.tables(dialect.Scope{Types: []string{"VIEW", "TABLE", "SYNONYM"}}),
			[]string{s.table("b").String(), s.table("c").String(), s.table("a").String()})
		equal(t, "no types", c.tables(dialect.Scope{}), nil)
	})
}

func TestMySQLDiscoverySpansTheVisibleDatabases(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		other := s.Name + "x"
		s.AlsoRead(t, other)
		s.Grant(t, "SELECT ON mysql.time_zone")
		s.run(fmt.Sprintf("CREATE TABLE t (id INT); CREATE DATABASE %s; CREATE TABLE %[1]s.u (id INT)", other))
		tables := dialect.Scope{Types: []string{"TABLE"}}
		own, both := []string{s.Name + ".t"}, []string{s.Name + ".t", other + ".u"}
		byDefault := both
		if s.kind == mariaDB {
			byDefault = own
		}
		c := s.connect(dialect.Settings{})
		equal(t, "by default", c.tables(tables), byDefault)
		equal(t, "current", s.connect(dialect.Settings{URL: "nullCatalogMeansCurrent=true"}).tables(tables), own)
		equal(t, "all", s.connect(dialect.Settings{URL: "nullDatabaseMeansCurrent=false"}).tables(tables), both)
		equal(t, "by catalog", c.tables(dialect.Scope{Catalog: &other, Schema: new("ignored"), Types: tables.Types}), both[1:])
		equal(t, "system", c.tables(dialect.Scope{Catalog: new("mysql"), Types: []string{"SYSTEM TABLE"}}), []string{"mysql.time_zone"})
	})
}

func TestPostgreSQLDiscoveryKnowsSchemasAndPartitions(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.needs("", "11", "partitions with keys")
		s.run(`CREATE SCHEMA sales; CREATE TABLE t (id int); CREATE TABLE sales.t AS SELECT 7 AS id; CREATE TABLE sales."Z" (id int);
			CREATE TABLE sales.p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE sales.p1 PARTITION OF sales.p DEFAULT;
			CREATE MATERIALIZED VIEW sales.m AS SELECT 1`)
		c := s.connect(dialect.Settings{URL: "currentSchema=sales"})
		equal(t, "tables", c.tables(dialect.Scope{Types: []string{"TABLE"}}), []string{"public.t", "sales.Z", "sales.p1", "sales.t"})
		equal(t, "others", c.tables(dialect.Scope{Schema: new("s_l%"), Types: []string{"PARTITIONED TABLE", "MATERIALIZED VIEW"}}), []string{"sales.m", "sales.p"})
		equal(t, "another catalog", c.tables(dialect.Scope{Catalog: new("other"), Types: []string{"TABLE"}}), nil)
		equal(t, "currentSchema", c.values("SELECT id FROM t"), []string{"7"})
		equal(t, "key", c.shape(dialect.Table{Namespace: "sales", Name: "p"}).PrimaryKey, []string{"id"})
	})
}

func TestShapeGivesKeysAndUsableIndexes(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run(`CREATE TABLE numbered (name VARCHAR(9), at INT, id ` + s.pick("INT AUTO_INCREMENT", "serial", "INTEGER") + ` PRIMARY KEY);
			CREATE INDEX n1 ON numbered (at, id);
			CREATE INDEX n2 ON numbered (at, ` + s.pick("name(3)", "lower(name)", "lower(name)") + `, id);
			` + s.pick("CREATE FULLTEXT INDEX n3 ON numbered (name)", "CREATE INDEX n3 ON numbered (name) WHERE at > 0", "CREATE INDEX n3 ON numbered (name) WHERE at > 0") + `;
			CREATE TABLE pair (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL UNIQUE, PRIMARY KEY (b, a));
			CREATE TABLE alternate (a INT UNIQUE, b INT NOT NULL UNIQUE);
			CREATE TABLE loose (a INT UNIQUE, b INT NOT NULL); CREATE INDEX l1 ON loose (b, a DESC);
			CREATE VIEW v AS SELECT * FROM numbered`)
		c := s.connect(dialect.Settings{})
		mixed := []string{"b"}
		if s.isBefore("8", "") {
			mixed = []string{"b", "a"} // It ignores DESC.
		}
		for name, want := range map[string]dialect.Shape{
			"numbered":  {PrimaryKey: []string{"id"}, Indexes: [][]string{{"at"}, {"at", "id"}, {"id"}}, AutoIncrement: "id"},
			"pair":      {PrimaryKey: []string{"b", "a"}, OtherKeys: [][]string{{"c"}}, Indexes: [][]string{{"b", "a"}, {"c"}}},
			"alternate": {PrimaryKey: []string{"b"}, Indexes: [][]string{{"a"}, {"b"}}},
			"loose":     {Indexes: [][]string{{"a"}, mixed}},
			"v":         {},
		} {
			equal(t, name, c.shape(s.table(name)), want)
		}
		_, err := c.Shape(t.Context(), s.table("missing"))
		wantError(t, err, permanent, "missing")
	})
}

func TestHostileNamesStayNames(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		names := []string{"select", "into", "a b", "a.b", `q"u'o` + "`te", `back\`, "x; DROP TABLE kept; --", "%_?", "/*! é", "[$1$]"}
		c := s.connect(dialect.Settings{})
		syntax := c.db.Syntax()
		s.run("CREATE TABLE kept (id INT)")
		for _, name := range names {
			table, column := syntax.Table(s.table(name)), syntax.Name(name)
			s.run(fmt.Sprintf("CREATE TABLE %s (%s INT NOT NULL PRIMARY KEY)", table, column))
			s.run("INSERT INTO " + table + " VALUES (1)")
			r := c.query(fmt.Sprintf("SELECT * FROM %s WHERE %s = 1", table, column))
			equal(t, "label", r.columns[0].Name, name)
			equal(t, "optional", r.columns[0].Optional, false)
			equal(t, "rows", len(r.rows), 1)
			equal(t, "key", c.shape(s.table(name)).PrimaryKey, []string{name})
			if s.kind != sqLite {
				equal(t, "as a scope", c.tables(dialect.Scope{Catalog: &name, Schema: new(name + "x"), Types: []string{"TABLE", name}}), nil)
			}
		}
		var want []string
		for _, name := range slices.Sorted(slices.Values(append(names, "kept"))) {
			want = append(want, s.table(name).String())
		}
		equal(t, "tables", c.tables(dialect.Scope{Types: []string{"TABLE"}}), want)
	})
}

func optionality(r result) string {
	var marks strings.Builder
	for _, c := range r.columns {
		marks.WriteString(map[bool]string{true: "?", false: "!"}[c.Optional])
	}
	return marks.String()
}

func TestNullabilityFollowsAliasesAndChangesAtOnce(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a INT NOT NULL, b INT)")
		c := s.connect(dialect.Settings{})
		equal(t, "swapped", optionality(c.query("SELECT * FROM (SELECT b AS a, a AS b, b + 1 AS c FROM t) q")), s.pick("?!?", "?!?", "???"))
		equal(t, "before", optionality(c.query("SELECT * FROM t")), "!?")
		s.run(s.pick("ALTER TABLE t MODIFY a INT NULL", "ALTER TABLE t ALTER a DROP NOT NULL", "DROP TABLE t; CREATE TABLE t (a INT, b INT)") +
			"; ALTER TABLE t ADD c INT NOT NULL DEFAULT 0")
		equal(t, "after", optionality(c.query("SELECT * FROM t")), "??!")
	})
}

func TestCompleteTypesLetAnOuterJoinGiveNulls(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a INT NOT NULL); CREATE TABLE u (b INT NOT NULL); CREATE VIEW v AS SELECT b FROM t LEFT JOIN u ON a = b")
		c := s.connect(dialect.Settings{Complete: true})
		const join = "SELECT b FROM t LEFT JOIN u ON a = b"
		equal(t, "join", optionality(c.query(join)), "?")
		equal(t, "view", optionality(c.query("SELECT * FROM v")), "?")
		equal(t, "table", optionality(c.query("SELECT * FROM u")), "!")
		equal(t, "as Java", optionality(s.connect(dialect.Settings{}).query(join)), s.pick("?", "!", "!"))
	})
}

func TestANotNullDomainIsRequired(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.needs("", "10", "identity columns")
		s.run("CREATE DOMAIN present AS int NOT NULL; CREATE TABLE t (a present, b int GENERATED ALWAYS AS IDENTITY)")
		c := s.connect(dialect.Settings{})
		equal(t, "columns", optionality(c.query("SELECT a, a + 0 FROM t")), "!?")
		equal(t, "identity", c.shape(s.table("t")).AutoIncrement, "b")
	})
}

func (c client) declaration(table dialect.Table) dialect.Declaration {
	c.t.Helper()
	declaration, err := c.Declaration(c.t.Context(), table)
	check(c.t, err)
	return declaration
}

func TestADeclarationListsTheColumnsOfSelectStar(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (b INT, gone INT, a VARCHAR(9)" + s.pick(" /*!80023 , unseen INT INVISIBLE */ /*M! , unseen INT INVISIBLE */", "", "") + "); ALTER TABLE t DROP COLUMN gone")
		c := s.connect(dialect.Settings{})
		var names []string
		before := c.declaration(s.table("t"))
		for _, column := range before.Columns {
			names = append(names, column.Name)
		}
		equal(t, "names", names, []string{"b", "a"})
		equal(t, "a length in the type", strings.Contains(before.Columns[1].Type, "(9)"), true)
		equal(t, "partial or a partition", before.Partial || before.Partition, false)
		_, err := c.Declaration(t.Context(), s.table("missing"))
		wantKind(t, "Declaration", err, dialect.ErrNoTable)
	})
}

func TestADeclarationKnowsWhatTheDatabaseMaintains(t *testing.T) {
	on(t, append(mySQLish(), postgreSQL), func(t *testing.T, s subject) {
		s.needs("", "10", "extensions in this build")
		if s.kind == postgreSQL {
			s.run(`CREATE TABLE t (made timestamp DEFAULT now(), "Seen" timestamp, copied timestamp, inserted timestamp);
				CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.copied = OLD.made; NEW."Seen" := CURRENT_TIMESTAMP; RETURN NEW; END $$;
				CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.inserted = now(); RETURN NEW; END $$;
				CREATE TRIGGER a BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE touch();
				CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE stamp();
				CREATE EXTENSION moddatetime; CREATE TABLE u (made timestamp, "Seen" timestamp);
				CREATE TRIGGER c BEFORE UPDATE ON u FOR EACH ROW EXECUTE PROCEDURE moddatetime("Seen")`)
		} else {
			s.run("CREATE TABLE t (made DATETIME DEFAULT NOW(), Seen DATETIME ON UPDATE NOW()); CREATE TABLE u LIKE t")
		}
		c := s.connect(dialect.Settings{})
		for _, name := range []string{"t", "u"} {
			for _, column := range c.declaration(s.table(name)).Columns {
				equal(t, name+"."+column.Name, column.Maintained, column.Name == "Seen")
			}
		}
	})
}

func TestAMirrorsScopeHasOneDatabaseAndWholeTables(t *testing.T) {
	own := dialect.Scope{Types: []string{"TABLE"}, Own: true}
	on(t, append(mySQLish(), postgreSQL), func(t *testing.T, s subject) {
		s.needs("", "11", "default partitions")
		if s.kind == postgreSQL {
			s.run(`CREATE TABLE t (id int) PARTITION BY RANGE (id); CREATE TABLE p PARTITION OF t DEFAULT PARTITION BY HASH (id);
				CREATE TABLE q PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
			equal(t, "a partition", s.connect(dialect.Settings{}).declaration(s.table("q")).Partition, true)
		} else {
			s.AlsoRead(t, s.Name+"x")
			s.run(fmt.Sprintf("CREATE TABLE t (id INT); CREATE DATABASE %sx; CREATE TABLE %[1]sx.u (id INT)", s.Name))
		}
		equal(t, "tables", s.connect(dialect.Settings{}).tables(own), []string{s.table("t").String()})
	})
}
