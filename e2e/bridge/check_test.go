package bridge

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// verdict is what check says of one connector.
type verdict struct {
	Name     string
	Valid    bool
	Problems []struct {
		Key, Message string
		Warning      bool
	}
	Tables []struct {
		Guarantee string
		Warnings  []string
	}
}

// problems returns a line for each, as the report in words has it.
func (v verdict) problems() string {
	var text strings.Builder
	for _, p := range v.Problems {
		severity := "error"
		if p.Warning {
			severity = "warning"
		}
		fmt.Fprintf(&text, "%s: %s: %s\n", severity, p.Key, p.Message)
	}
	return text.String()
}

// checkAll checks named connectors in one run, and so with one JVM. No password may be printed.
func checkAll(t *testing.T, variables []string, connectors map[string]harness.Settings) map[string]verdict {
	t.Helper()
	args := []string{"check", "--json"}
	for name, settings := range connectors {
		args = append(args, harness.WriteFile(t, "c.properties", settings.With("name", name).Properties()))
	}
	result := runWith(t, variables, args...)
	var report struct{ Connectors []verdict }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Connectors) != len(connectors) {
		t.Fatalf("%v: %+v", err, result)
	}
	verdicts := map[string]verdict{}
	for _, v := range report.Connectors {
		verdicts[v.Name] = v
		// A given server's password may be any common word.
		if password := connectors[v.Name]["connection.password"]; password != "" && !slices.Contains(testrig.JDBCKinds(), given) {
			lacks(t, result.Stdout+result.Stderr, password)
		}
	}
	return verdicts
}

// driverVariables lets a command reach every kind.
func driverVariables(t *testing.T) []string {
	worker := testrig.JDBCWorker(t)
	return []string{"CONNECT_JDBC_DRIVERS=" + worker["jdbc.drivers"], "CONNECT_JDBC_BRIDGE_ALLOW=" + worker["jdbc.bridge.allow"]}
}

// connectorAt returns the settings of a connector to a URL.
func connectorAt(url string, pairs ...string) harness.Settings {
	return connectorTo(&testrig.JDBCDatabase{URL: url, User: "reader", Password: "never-to-be-shown"}).With("mode", "bulk").With(pairs...)
}

// closedAddress returns one on the loopback that is the test's own, and where nothing listens.
func closedAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", testrig.FreePort(t)) }

func TestCheckStatesTheGuaranteeAndWarnsOfAnAccountThatCanWrite(t *testing.T) {
	t.Parallel()
	connectors := map[string]harness.Settings{}
	for _, kind := range testrig.JDBCKinds() {
		db := testrig.JDBC(t, kind)
		x := newEvents(t, db, "checked")
		x.insert(t, event(1)...)
		settings := x.inMode("timestamp+incrementing")
		connectors[kind+" owner"] = settings.With("connection.user", db.Owner, "connection.password", db.OwnerPassword)
		if db.User != db.Owner { // A given server has one account.
			connectors[kind+" reader"] = settings
		}
	}
	for name, v := range checkAll(t, driverVariables(t), connectors) {
		t.Run(name, func(t *testing.T) {
			if !v.Valid || len(v.Tables) != 1 {
				t.Fatalf("%+v", v)
			}
			contains(t, v.Tables[0].Guarantee, "1m0s late")
			lacks(t, v.Tables[0].Guarantee, "while their transaction is open")
			said := v.problems() + strings.Join(v.Tables[0].Warnings, "\n")
			contains(t, said, "open transactions cannot be seen", "late.lookback.ms")
			lacks(t, said, "no index", "clock cannot be read")
			equal(t, "the warning that the account can write", strings.Contains(said, "the account can write"), strings.HasSuffix(name, "owner"))
		})
	}
}

func TestCheckSaysWhichVendorsServersHaveNeverBeenRun(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	closed := closedAddress(t)
	verdicts := checkAll(t, []string{"CONNECT_JDBC_DRIVERS=" + testrig.Fetched(t, "jdbc-drivers")}, map[string]harness.Settings{
		"Oracle":     connectorAt("jdbc:oracle:thin:@//" + closed + "/shop"),
		"SQL Server": connectorAt("jdbc:sqlserver://" + closed + ";databaseName=shop;loginTimeout=1;connectRetryCount=0"),
		"Db2":        connectorAt("jdbc:db2://" + closed + "/shop"),
		"Firebird":   connectorAt("jdbc:firebirdsql://" + closed + "/shop"),
	})
	for vendor, v := range verdicts {
		// The error shows that the vendor's own driver has been loaded, and has tried.
		contains(t, v.problems(), "error: connection.url: cannot connect to "+closed)
		warns := strings.Contains(v.problems(), "warning: connection.url: Tidemark has never been run against a real server of "+vendor)
		equal(t, "the warning of "+vendor, warns, vendor != "Firebird")
	}
}

func TestCheckRefusesWhatWouldLetAConnectorRunCodeOrOpenFiles(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	closed, folder := closedAddress(t), t.TempDir()
	file := filepath.Join(folder, "made")
	h2, db2, sqlServer := "jdbc:h2:tcp://"+closed+"/shop", "jdbc:db2://"+closed+"/shop", "jdbc:sqlserver://"+closed
	const (
		embedded = "error: connection.url: does not lead straight to a server"
		blocked  = "is forbidden by the worker's JDBC_CONNECTION_URL_BLOCKED_PARAMS"
	)
	inURL := func(part string) string {
		return "error: connection.url: a property with " + part + " in its name is refused"
	}
	cases := map[string]struct {
		settings harness.Settings
		want     string
	}{
		"INIT":                    {connectorAt(h2 + ";INIT=SELECT 1"), inURL("INIT")},
		"INIT in lower case":      {connectorAt(h2 + ";init=SELECT 1"), inURL("INIT")},
		"INIT as a key":           {connectorAt(h2, "connection.INIT", "SELECT 1"), "error: connection.INIT: is refused"},
		"H2 in memory":            {connectorAt("jdbc:h2:mem:shop"), embedded},
		"H2 in a file":            {connectorAt("jdbc:h2:" + file), embedded},
		"embedded Derby":          {connectorAt("jdbc:derby:" + file), embedded},
		"embedded Firebird":       {connectorAt("jdbc:firebirdsql:embedded:" + file), embedded},
		"a log file":              {connectorAt(db2 + ":traceFile=" + file + ";"), inURL("TRACEFILE")},
		"a log file as a key":     {connectorAt(db2, "connection.traceFile", file), "error: connection.traceFile: is refused"},
		"a class":                 {connectorAt(sqlServer + ";socketFactoryClass=com.example.Absent"), inURL("FACTORY")},
		"a class as a key":        {connectorAt(sqlServer, "connection.trustManagerClass", "com.example.Absent"), "error: connection.trustManagerClass: is refused"},
		"an unlisted scheme":      {connectorAt("jdbc:hsqldb:hsql://" + closed + "/shop"), "add hsqldb to the worker's jdbc.bridge.allow"},
		"a blocked property":      {connectorAt(sqlServer + ";ApplicationName=x"), "error: connection.url: applicationName " + blocked},
		"a blocked key":           {connectorAt(h2, "connection.schema", "x"), "error: connection.schema: " + blocked},
		"its own list of schemes": {connectorAt("jdbc:h2:file:"+file, "jdbc.bridge.allow", "h2:file"), embedded},
		"its own list of properties": {
			connectorAt(h2+";INIT=SELECT 1", "jdbc.bridge.allow.properties", "INIT"), inURL("INIT"),
		},
	}
	connectors := map[string]harness.Settings{}
	for name, c := range cases {
		connectors[name] = c.settings
	}
	variables := []string{"CONNECT_JDBC_DRIVERS=" + testrig.Fetched(t, "jdbc-drivers"), "JDBC_CONNECTION_URL_BLOCKED_PARAMS=applicationName,SCHEMA"}
	verdicts := checkAll(t, variables, connectors)
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			equal(t, "valid", verdicts[name].Valid, false)
			contains(t, verdicts[name].problems(), cases[name].want)
			lacks(t, verdicts[name].problems(), "cannot connect")
		})
	}
	made, err := os.ReadDir(folder)
	check(t, err)
	equal(t, "the files that drivers have made", len(made), 0)
}

func TestAConnectorCannotNameItsOwnDrivers(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	settings := connectorAt("jdbc:h2:tcp://"+closedAddress(t)+"/shop", "jdbc.drivers", testrig.Fetched(t, "jdbc-drivers"))
	v := checkAll(t, nil, map[string]harness.Settings{"c": settings})["c"]
	contains(t, v.problems(), "warning: jdbc.drivers: ", "no JDBC driver for H2")
}

func TestInitWritesAConnectorWithoutItsPassword(t *testing.T) {
	t.Parallel()
	needOwnServers(t) // init looks at every table.
	db := testrig.JDBC(t, "firebird")
	newTable(t, db, "orders", "ID {id} NOT NULL PRIMARY KEY, UPDATED_AT {time} NOT NULL", "UPDATED_AT")
	variables := []string{"CONNECT_JDBC_DRIVERS=" + testrig.Fetched(t, "jdbc-drivers"), "DB_USER=", "DB_PASSWORD="}
	for name, c := range map[string]struct {
		args []string
		// want is what the connector has in place of the password.
		key, want string
	}{
		"as a flag":  {[]string{db.URL, "--user", db.User, "--password", db.Password}, "connection.password", "${env:DB_PASSWORD}"},
		"in the URL": {[]string{db.URL + "&user=" + db.User + "&password=" + db.Password}, "connection.url", "${env:DB_URL}"},
	} {
		t.Run(name, func(t *testing.T) {
			result := runWith(t, variables, append([]string{"init"}, c.args...)...)
			var written struct{ Config harness.Settings }
			if err := json.Unmarshal([]byte(result.Stdout), &written); err != nil || result.Code != 0 {
				t.Fatalf("%v: %+v", err, result)
			}
			equal(t, "the mode", written.Config["mode"], "auto")
			equal(t, c.key, written.Config[c.key], c.want)
			contains(t, result.Stderr, "ORDERS", "timestamp on UPDATED_AT")
			lacks(t, result.Stdout+result.Stderr, db.Password)
		})
	}
}
