package mirror

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
)

// eachMethod makes a table for each way of reading one.
const eachMethod = `
	mysql: CREATE TABLE maintained (id INT PRIMARY KEY, v INT, seen DATETIME(3) DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP(3));
	postgres: CREATE TABLE maintained (id INT PRIMARY KEY, v INT, seen timestamptz DEFAULT '2020-01-01');
	postgres: CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.seen := now(); RETURN NEW; END $$;
	postgres: CREATE TRIGGER touch BEFORE UPDATE ON maintained FOR EACH ROW EXECUTE FUNCTION touch();
	CREATE TABLE named (id {serial} PRIMARY KEY, v INT, updated_at {time} DEFAULT '2020-01-01 00:00:00');
	CREATE INDEX named_at ON named (updated_at);
	CREATE TABLE numbered (id {serial} PRIMARY KEY, v INT, updated_at {time} DEFAULT '2020-01-01 00:00:00');
	CREATE TABLE swept (id VARCHAR(5) NOT NULL UNIQUE, v INT);
	CREATE TABLE keyless (v INT);
	mysql: INSERT INTO maintained (id, v) VALUES (1, 1), (2, 2);
	postgres: INSERT INTO maintained (id, v) VALUES (1, 1), (2, 2);
	INSERT INTO named (v) VALUES (1), (2);
	INSERT INTO numbered (v) VALUES (1), (2);
	INSERT INTO swept VALUES ('a', 1), ('b', 2);
	INSERT INTO keyless VALUES (1), (1), (2);`

const changeEach = `
	UPDATE named SET v = 10 WHERE v = 1; DELETE FROM named WHERE v = 2;
	UPDATE numbered SET v = 10 WHERE v = 1; DELETE FROM numbered WHERE v = 2;
	UPDATE swept SET v = 10 WHERE v = 1; DELETE FROM swept WHERE v = 2;
	UPDATE keyless SET v = 10 WHERE v = 1; DELETE FROM keyless WHERE v = 2;`

func chosenMethods(e engine) map[string]string {
	methods := map[string]string{
		"named":    "timestamp on updated_at, because it is named like a time of change, and has an index",
		"numbered": "incrementing on id, because the database numbers its rows, and no timestamp is known to follow updates",
		"swept":    "sweeps alone, because it has no rising id, and no timestamp is known to follow updates",
		"keyless":  "whole passes, because it has no primary key, and no unique index on NOT NULL columns",
	}
	if e.dialect != "sqlite" {
		methods["maintained"] = "timestamp on seen, because the database sets it at each update"
	}
	return methods
}

func (s *site) methods() map[string]string {
	methods := map[string]string{}
	for _, p := range s.AwaitPoll(s.t, "c").Tables {
		methods[strings.TrimPrefix(p.Table, s.qualified(""))] = p.Method
	}
	return methods
}

func TestEachTableGetsAMethodAndKeepsIt(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, eachMethod)
		s.begin()
		s.settle()
		equal(t, "methods", s.methods(), chosenMethods(e))

		s.exec("CREATE INDEX numbered_at ON numbered (updated_at)")
		s.awaitSweeps("numbered")
		s.restart()
		s.settle()
		s.awaitSweeps("numbered", "named", "swept")
		equal(t, "methods after a better index and a restart", s.methods(), chosenMethods(e))
		for table, want := range map[string]int{"named": 2, "numbered": 2, "swept": 2, "keyless": 3} {
			equal(t, "records of "+table, len(s.records(table)), want)
		}

		s.put("timestamp.columns.mapping", ".*numbered:[updated_at]")
		s.awaitShown("numbered", "the named cursor", func(p progress.Table) bool {
			return p.Method == "timestamp on updated_at, because the settings name that cursor"
		})
		s.exec(changeEach)
		s.settle()
	}, mysql(), mariaDB(), postgres(), sqlite())
}

func TestGivenKeysWinOverAMirrorsDefaults(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, seen timestamp NOT NULL);
		INSERT INTO t VALUES (1, 10, '2020-01-01'), (2, 20, '2020-01-02');
		CREATE TABLE other (id serial PRIMARY KEY); CREATE TABLE unwanted (id INT PRIMARY KEY);`)
	s.begin("timestamp.column.name", "seen", "topic.template", "{table}", "record.headers", "false", "schema.nullability", "source",
		"deletes", "ignore", "table.exclude.list", ".*unwanted", "topic.creation.default.cleanup.policy", "delete",
		"topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "1")
	s.awaitSweeps("t", "other")
	equal(t, "methods", s.methods(), map[string]string{
		"t": "timestamp on seen, because the settings name that cursor", "other": chosenMethods(s.engine)["numbered"]})
	s.exec("DELETE FROM t WHERE id = 1")
	s.awaitSweeps("t")

	s.copy.catchUp()
	topic := s.copy.prefix + "t"
	records := s.copy.records[topic]
	if len(records) != 2 {
		t.Fatalf("%s has %d records, want the 2 rows and no tombstone", topic, len(records))
	}
	equal(t, "headers", len(records[0].Headers), 0)
	contains(t, s.copy.avro.Schema(t, records[0].Value), `{"name":"n","type":"int"}`)
	equal(t, "cleanup.policy", s.cleanupPolicy(topic), "delete")
}

func TestACursorForAllTablesCountsWhereItSuits(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TABLE suits (id INT PRIMARY KEY, at timestamp); INSERT INTO suits VALUES (1, '2020-01-01');
		CREATE TABLE other (id TEXT PRIMARY KEY, at INT); INSERT INTO other VALUES ('a', 1);`)
	s.begin("incrementing.column.name", "id", "timestamp.column.name", "at")
	s.settle()
	equal(t, "methods", s.methods(), map[string]string{
		"suits": "timestamp+incrementing on at and id, because the settings name that cursor", "other": chosenMethods(s.engine)["swept"]})

	s.connector = s.connector.With("timestamp.column.name", "att")
	contains(t, s.run("check").Stdout, "timestamp.column.name", "is not used as the cursor column of any table")
}

func TestTopicsAreCompactedWithoutSweepsToo(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
	s.begin("reconcile.interval.ms", "0")
	s.settle()
	equal(t, "cleanup.policy", s.cleanupPolicy(s.topic("t")), "compact")
}

func TestATableThatIsHeldBackNamesItsWait(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE VIEW slow AS SELECT id FROM t, pg_sleep(0.1);`)
	s.begin("table.types", "VIEW", "reconcile.max.load.percent", "1")
	s.awaitShown("slow", "the wait", func(p progress.Table) bool { return strings.Contains(p.Waiting, "reconcile.max.load.percent") })
}
