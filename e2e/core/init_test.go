package core

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runWith runs the binary with some variables. Those of a database's account are otherwise empty.
func runWith(t *testing.T, variables []string, args ...string) harness.Result {
	t.Helper()
	command := harness.Command(t, args...)
	command.Env = append(append(command.Env, "DB_USER=", "DB_PASSWORD="), variables...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return harness.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

func account(db *testrig.Database) []string {
	return []string{"DB_USER=" + db.User, "DB_PASSWORD=" + db.Password}
}

// withUser returns the database under another account, which the test is to create.
func withUser(db *testrig.Database, prefix string) *testrig.Database {
	other := *db
	other.User = harness.Unique(prefix)
	return &other
}

func runInit(t *testing.T, db *testrig.Database, flags ...string) harness.Result {
	t.Helper()
	return runWith(t, account(db), append([]string{"init", db.URL()}, flags...)...)
}

// startDev returns the process, and the flags that name its broker and registry.
func startDev(t *testing.T, db *testrig.Database, argument string) (process, []string) {
	command := harness.Command(t, "dev", argument, "--port=0", "--kafka-port=0", "--registry-port=0")
	command.Env = append(command.Env, account(db)...)
	p := start(t, command)
	return p, strings.Fields(p.await(t, `tidemark tail TOPIC (.*)\n`)[1])
}

type plannedTable struct {
	Table, Topic, Method, Reason, Error string

	Rows  *int64                                  `json:"estimated_rows"`
	Delay struct{ Inserts, Updates, Deletes int } `json:"delay_seconds"`
}

type proposal struct {
	Valid  bool
	Tables []plannedTable
	SQL    string
}

func propose(t *testing.T, db *testrig.Database) (p proposal) {
	t.Helper()
	result := runInit(t, db, "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &p); err != nil || p.Valid != (result.Code == 0) {
		t.Fatalf("init gives %+v", result)
	}
	return p
}

// methods returns those of the tables, by their names without the schema.
func (p proposal) methods() map[string]string {
	methods := map[string]string{}
	for _, table := range p.Tables {
		name := table.Table[strings.Index(table.Table, ".")+1:]
		if methods[name] = table.Method; table.Error != "" {
			methods[name] = "unreadable"
		}
	}
	return methods
}

// runScript runs each line by itself in one session, as a database's own client would.
func runScript(t *testing.T, db *testrig.Database, script string) {
	t.Helper()
	session, err := db.Admin.Conn(t.Context())
	must(t, err)
	defer session.Close()
	for line := range strings.Lines(script) {
		if _, err := session.ExecContext(t.Context(), line); err != nil {
			t.Fatalf("%v\nin: %s", err, line)
		}
	}
}

// wantNothingMore expects a proposal with the given methods, and no statement.
func wantNothingMore(t *testing.T, db *testrig.Database, methods map[string]string) {
	t.Helper()
	p := propose(t, db)
	equal(t, "methods", p.methods(), methods)
	equal(t, "statements", regexp.MustCompile(`(?m)^[^-\n].*`).FindAllString(p.SQL, -1), nil)
	// The worker's own advice agrees.
	checked := runWith(t, account(db), "check", "--verbose", harness.WriteFile(t, "c.json", runInit(t, db).Stdout))
	equal(t, "exit code of check", checked.Code, 0)
	lacks(t, checked.Stdout, "GRANT", "no index")
	for _, method := range methods {
		contains(t, checked.Stdout, method+", because")
	}
}

func TestInitsSQLLeavesNothingToAskForOnMySQLAndMariaDB(t *testing.T) {
	t.Parallel()
	for _, e := range []engine{mysql(), mariadb()} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			db := e.open(t, testrig.Named(strings.ReplaceAll(harness.Unique("shop"), "-", "_")))
			db.Exec(t, strings.ReplaceAll(`SET @mode = @@sql_mode; SET sql_mode = '';
				CREATE TABLE posts (id INT AUTO_INCREMENT PRIMARY KEY, post_modified DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00');
				SET sql_mode = @mode;
				CREATE TABLE "odd ""; name" (id INT PRIMARY KEY, "order" TIMESTAMP(3) NULL ON UPDATE CURRENT_TIMESTAMP(3));
				CREATE TABLE parted (id INT PRIMARY KEY, updated_at DATETIME) PARTITION BY HASH (id) PARTITIONS 2;
				CREATE TABLE events (id INT AUTO_INCREMENT PRIMARY KEY, secret TEXT, updated_at DATETIME);
				CREATE TABLE "key`+"\n"+`less" (updated_at DATETIME);
				CREATE TABLE hidden (id INT AUTO_INCREMENT PRIMARY KEY)`, `"`, "`"))
			// The account has a host of its own and a name that needs quoting, and lacks two tables.
			db = withUser(db, "o'hara")
			who := "`" + db.User + "`@'127.0.0.%'"
			db.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", who, db.Password))
			t.Cleanup(func() { db.Exec(t, "DROP USER "+who) })
			for _, right := range []string{"SELECT ON posts", "SELECT ON `odd ``; name`", "SELECT ON parted", "INSERT ON events", "SELECT ON `key\nless`"} {
				db.Exec(t, "GRANT "+right+" TO "+who)
			}

			before := propose(t, db)
			equal(t, "methods", before.methods(), map[string]string{"posts": "incrementing on id", "odd `; name": "timestamp on order",
				"parted": "sweeps alone", "events": "unreadable", "key\nless": "whole passes"})
			contains(t, before.SQL, "GRANT SELECT ON `"+strings.ReplaceAll(db.Name, "_", `\_`)+"`.*", "run init again", `key\nless" has no key`, "timestamp.columns.mapping")
			equal(t, "--sql", runInit(t, db, "--sql").Stdout, before.SQL)
			runScript(t, db, before.SQL)
			wantNothingMore(t, db, map[string]string{"posts": "timestamp on post_modified", "odd `; name": "timestamp on order",
				"parted": "timestamp on updated_at", "events": "timestamp on updated_at", "key\nless": "whole passes", "hidden": "incrementing on id"})
		})
	}
}

func TestInitsSQLLeavesNothingToAskForOnPostgreSQL(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	db.Exec(t, `CREATE TABLE "Odd ""; name" (id int PRIMARY KEY, "Order" timestamptz);
		CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW."Order" = now(); RETURN NEW; END $$;
		CREATE TRIGGER touch BEFORE UPDATE ON "Odd ""; name" FOR EACH ROW EXECUTE FUNCTION touch();
		CREATE TABLE parted (id int PRIMARY KEY, "updatedAt" timestamp) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
		CREATE INDEX ON low ("updatedAt");
		CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
		CREATE TABLE "High 0" PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		CREATE TABLE "Events" (id serial PRIMARY KEY);
		CREATE TABLE denied (id serial PRIMARY KEY, modified timestamp);
		CREATE TABLE counted (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
		CREATE TABLE keyless (updated_at timestamp);
		CREATE SCHEMA "Closed"; CREATE TABLE "Closed".codes (code text PRIMARY KEY)`)
	db = withUser(db, "O'Hara")
	who := `"` + db.User + `"`
	db.Exec(t, fmt.Sprintf(`CREATE USER %s PASSWORD '%s'; GRANT CONNECT ON DATABASE %s TO %[1]s`, who, db.Password, db.Name))
	t.Cleanup(func() { db.Exec(t, "DROP OWNED BY "+who+"; DROP USER "+who) })
	db.Exec(t, `GRANT SELECT ON "Odd ""; name", parted, "Events", keyless TO `+who)

	before := propose(t, db)
	equal(t, "methods", before.methods(), map[string]string{`Odd "; name`: "timestamp on Order", "parted": "sweeps alone", "Events": "incrementing on id",
		"denied": "unreadable", "counted": "unreadable", "keyless": "whole passes", "codes": "unreadable"})
	contains(t, before.SQL, "pg_read_all_stats", `SEQUENCE public."Events_id_seq"`, `CONCURRENTLY ON "public"."High 0"`, `"public.keyless" has no key`)
	text := runInit(t, db)
	equal(t, "exit code", text.Code, 0)
	contains(t, text.Stderr, "cannot be read: permission denied for table denied", "sweeps alone, because it has no rising id", before.SQL)
	runScript(t, db, before.SQL)
	equal(t, "indexes of a partition that had one", len(rowsOf(t, db.Admin, "SELECT indexname FROM pg_indexes WHERE tablename = 'low'")), 2)
	db.Exec(t, "CREATE TABLE later (code text PRIMARY KEY)")
	wantNothingMore(t, db, map[string]string{`Odd "; name`: "timestamp on Order", "parted": "timestamp on updatedAt", "Events": "incrementing on id",
		"denied": "timestamp on modified", "counted": "incrementing on id", "keyless": "whole passes", "codes": "sweeps alone", "later": "sweeps alone"})
}

func TestInitsSQLLeavesNothingToAskForOnSQLite(t *testing.T) {
	t.Parallel()
	db := testrig.SQLite(t)
	db.Exec(t, `CREATE TABLE "my orders" (id INTEGER PRIMARY KEY, updated_at TIMESTAMP); INSERT INTO "my orders" VALUES (1, '2024-03-01 00:00:00')`)
	before := propose(t, db)
	equal(t, "methods", before.methods(), map[string]string{"my orders": "incrementing on id"})
	runScript(t, db, before.SQL)
	wantNothingMore(t, db, map[string]string{"my orders": "timestamp on updated_at"})
}

func TestInitTakesRowEstimatesFromTheCatalog(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db := e.orders(t, 300)
		db.Exec(t, map[bool]string{true: "ANALYZE TABLE orders", false: "ANALYZE orders"}[e.quote == "`"])
		if rows := propose(t, db).Tables[0].Rows; rows == nil || *rows < 250 || *rows > 350 {
			t.Errorf("300 rows are estimated wrongly:\n%s", runInit(t, db).Stderr)
		}
	})
}

func TestInitExpectsLongDelaysOfLargeTablesOnly(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	db.Exec(t, `CREATE TABLE large (id int PRIMARY KEY, updated_at timestamp) PARTITION BY HASH (id);
		CREATE TABLE half0 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE half1 PARTITION OF large FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE INDEX ON large (updated_at);
		CREATE TABLE small (id serial PRIMARY KEY);
		UPDATE pg_class SET reltuples = 5e7 WHERE relname IN ('half0', 'half1')`)
	tables := propose(t, db).Tables
	large, small := tables[0], tables[1]
	equal(t, "rows", *large.Rows, 100_000_000)
	if d := large.Delay; d.Inserts != 5 || d.Updates != 5 || d.Deletes < 3600 {
		t.Errorf("the large table's delays are %+v", d)
	}
	if d := small.Delay; d.Inserts != 5 || d.Updates != 30 || d.Deletes != 30 {
		t.Errorf("the small table's delays are %+v", d)
	}
}

func TestInitPrintsNoPasswordWhereverItCameFrom(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	const password = "s3cr&t/p@ss w0rd"
	db.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY); ALTER USER "+db.User+" PASSWORD '"+password+"'")
	escaped, wrong := url.QueryEscape(password), []string{"DB_USER=nobody", "DB_PASSWORD=wr0ng"}
	want := fmt.Sprintf(`{
  "name": "%[1]s",
  "config": {
    "connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector",
    "connection.url": "%[2]s?sslmode=prefer&connectTimeout=20",
    "connection.user": "%[3]s",
    "connection.password": "${env:DB_PASSWORD}",
    "topic.prefix": "%[1]s.",
    "mode": "auto"
  }
}
`, db.Name, db.URL(), db.User)
	plain := db.URL() + "?sslmode=prefer&connectTimeout=20"
	for name, result := range map[string]harness.Result{
		"variables":  runWith(t, []string{"DB_USER=" + db.User, "DB_PASSWORD=" + password}, "init", plain),
		"flags":      runWith(t, wrong, "init", plain+"&user=nobody&password=wr0ng", "--user", db.User, "--password", password),
		"properties": runWith(t, wrong, "init", plain+"&user="+db.User+"&PassWord="+escaped+"&pwd=s3cr"),
		"authority":  runWith(t, wrong, "init", strings.Replace(plain, "//", "//"+db.User+":"+escaped+"@", 1)),
	} {
		if result.Code != 0 || result.Stdout != want {
			t.Errorf("with %s, init gives %+v", name, result)
		}
		contains(t, result.Stderr, "Set DB_PASSWORD", "config.providers=env")
		lacks(t, result.Stderr, "s3cr", "w0rd", "wr0ng")
	}

	key := runWith(t, nil, "init", plain+"&sslpassword=k3yphrase&user="+db.User+"&password="+escaped, "--json")
	contains(t, key.Stdout, `"connection.sslpassword": "${env:DB_SSLPASSWORD}"`)
	lacks(t, key.Stdout+key.Stderr, "k3yphrase", "s3cr")

	closed := fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	for _, c := range []struct {
		url, cause string
		code       int
	}{
		{db.URL() + "?user=" + db.User + "&password=s3cr3t", "wrong user or password", 3},
		{db.URL() + "?user=" + db.User, "set DB_PASSWORD", 3},
		{db.URL(), "use --user", 2},
		{"jdbc:mysql://u:s3cr3t@" + closed + "/shop", closed, 3},
		{"postgres://u:s3cr3t@" + closed + "/shop", "lacks the jdbc: prefix", 2},
		{db.URL() + "?password=a&s3cr3t", "inside a password", 2},
		{"jdbc:oracle:thin:u/s3cr3t@" + closed, "no JDBC driver for Oracle", 3},
	} {
		for _, command := range []string{"init", "dev"} {
			result := runWith(t, nil, command, c.url)
			if result.Code != c.code || result.Stdout != "" {
				t.Errorf("%s %s gives %+v", command, c.url, result)
			}
			contains(t, result.Stderr, c.cause)
			lacks(t, result.Stderr, "s3cr")
		}
	}
}

func TestInitSaysWhenAWorkerWouldRefuseItsConnector(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	for _, step := range []struct{ sql, cause string }{
		{"SELECT", "can read no table"},
		{`CREATE TABLE "a b" (id int PRIMARY KEY); CREATE TABLE a_b (id int PRIMARY KEY)`, "would share one topic"},
	} {
		db.Exec(t, step.sql)
		result := runInit(t, db)
		equal(t, "exit code of init", result.Code, 1)
		contains(t, result.Stderr, step.cause)
		equal(t, "exit code of check", runWith(t, account(db), "check", harness.WriteFile(t, "c.json", result.Stdout)).Code, 1)
	}
}

func TestInitGoesOnPastALockedTable(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	db.Exec(t, "CREATE TABLE locked (id int PRIMARY KEY); CREATE TABLE open (id int PRIMARY KEY)")
	holder, err := db.Admin.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = holder.ExecContext(t.Context(), "LOCK TABLE locked")
	must(t, err)
	p := propose(t, db)
	must(t, holder.Rollback())
	equal(t, "methods", p.methods(), map[string]string{"locked": "unreadable", "open": "sweeps alone"})
	contains(t, p.Tables[0].Error, "a lock")
}

func TestAWorkerRunsInitsConnectorWithTheSettingsThatInitNames(t *testing.T) {
	t.Parallel()
	db, name := mysql().orders(t, 3), harness.Unique("shop")
	result := runInit(t, db, "--name", name)
	s := newSite(t, testrig.Kafka(t), harness.Registry(t), "ledger.cache.dir", t.TempDir())
	for _, line := range regexp.MustCompile(`(?m)^  (config\.\S+)=(.*)`).FindAllStringSubmatch(result.Stderr, -1) {
		s.Settings[line[1]] = line[2]
	}
	s.Env, s.Files = []string{"DB_PASSWORD=" + db.Password}, []string{harness.WriteFile(t, "shop.json", result.Stdout)}
	s.makeStandalone(t)
	s.Start(t)
	feed{harness.OpenTopic(t, s.kafka, name+"."+db.Name+".orders"), s.avro}.awaitDistinct(t, 3)
}

func TestDevMirrorsABareURLAndSaysHowToReadItsTopics(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db := e.orders(t, 2)
		address := db.URL()
		if db.User != "" {
			address += "?user=" + db.User + "&password=" + db.Password
		}
		dev, _ := startDev(t, &testrig.Database{}, address)
		api := harness.API{URL: dev.await(t, `status --url (.*)\n`)[1]}
		printed := dev.await(t, `The connector (\S+) mirrors 1 table.*\n  tidemark (tail .*)\n`)
		var tailed harness.Result
		testrig.Eventually(t, "the printed command to show both rows", func() bool {
			tailed = harness.Run(t, append(strings.Fields(printed[2]), "--exit")...)
			return strings.Count(tailed.Stdout, "\n") == 2
		})
		contains(t, tailed.Stdout, `{"id":1}`+"\t"+`{"id":1,"item":"item 1"`, `"item 2"`)
		settings := api.Call(t, 200, "GET", "/connectors/"+printed[1]+"/config", nil).Body
		contains(t, settings, `"mode":"auto"`)
		dev.stop(t)
		if db.Password != "" {
			lacks(t, settings+dev.output(), db.Password)
		}
	})
}
