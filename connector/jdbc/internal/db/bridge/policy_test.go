package bridge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// judged returns the errors of a URL, which is never connected to.
func judged(worker map[string]string, url string, properties map[string]string) string {
	scheme := strings.ToLower(strings.Split(url, ":")[1])
	_, problems := New(worker).Driver(scheme, "").Open(dialect.Settings{URL: url, Properties: properties})
	if err := problems.Err(); err != nil {
		return err.Error()
	}
	return ""
}

func TestTheURLsOfServersAreAllowed(t *testing.T) {
	for url, server := range map[string]string{
		"jdbc:oracle:thin:@db.example.test:1521:APPDB":                                           "db.example.test:1521",
		"jdbc:oracle:thin:app/hunter2@//db:1521/pdb1":                                            "db:1521",
		`jdbc:oracle:thin:app/"hunter2@x:1"@db:1521/pdb1`:                                        "db:1521",
		"jdbc:oracle:thin:@tcps://db:2484/pdb1?wallet_location=/wallet":                          "db:2484",
		"jdbc:oracle:thin:@shop_high":                                                            "shop_high",
		"jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=db)(PORT=1521))(SID=X))":    "db:1521",
		`jdbc:sqlserver://db\main:1433;database=shop;password={hunter2@x//y};trustStore=/ca.jks`: `db\main:1433`,
		"jdbc:sqlserver://;serverName=db;password=hunter2":                                       "jdbc:sqlserver",
		"jdbc:jtds:sqlserver://db:1433/shop;domain=corp":                                         "db:1433",
		"jdbc:db2://db:50000/SHOP:currentSchema=APP;password=hunter2;":                           "db:50000",
		"jdbc:oracle:thin:@//db:1521/svc?oracle.net.wallet_password=a@hunter2":                   "db:1521",
		`jdbc:oracle:thin:app/"a@hunter2?b"@db:1521/svc`:                                         "db:1521",
		"jdbc:sybase:Tds:db:5000/shop":                                                           "db:5000",
		"jdbc:sap://db:39015/?currentschema=APP":                                                 "db:39015",
		"jdbc:derby://[::1]:1527/shop":                                                           "[::1]:1527",
		"jdbc:firebirdsql://db/var/shop.fdb?encoding=UTF8":                                       "db",
		"jdbc:h2:tcp://db:9092/shop;MODE=Oracle":                                                 "db:9092",
		"jdbc:vertica://app:hunter2/x@db:5433/shop":                                              "db:5433",
	} {
		if refusal := judged(nil, url, map[string]string{"user": "u", "password": "p", "loginTimeout": "5"}); refusal != "" || address(url) != server {
			t.Errorf("%s: the address is %s, want %s; %s", url, address(url), server, refusal)
		}
		if name, secret := Describe(url); secret != strings.Contains(url, "hunter2") || strings.Contains(name, "hunter") {
			t.Errorf("%s: the name is %q, and secret is %t", url, name, secret)
		}
	}
}

func TestWhatWouldRunCodeOrOpenFilesIsRefused(t *testing.T) {
	worker := map[string]string{allowKey: "oracle,sqlserver,db2,derby,firebirdsql,h2,hsqldb,mysql,postgresql,other"}
	for want, urls := range map[string][]string{
		"does not lead straight to a server": {"jdbc:h2:mem:x", "jdbc:h2:TCP://db/x", "jdbc:h2:/data/x", "jdbc:H2:zip:x!/y", "jdbc:derby:/data/x", "jdbc:derby:memory:x",
			"jdbc:hsqldb:file:x", "jdbc:firebirdsql:embedded:x.fdb", "jdbc:firebirdsql:local:x.fdb", "jdbc:db2:SHOP", "jdbc:oracle:oci:@db",
			"jdbc:oracle:thin:@ldap://db:389/x", "jdbc:oracle:thin:@config-file://x.json", "jdbc:other:embedded:x"},
		"would run as SQL": {`jdbc:h2:tcp://db/x;WRITE_DELAY=1\;drop table hunter2`, "jdbc:h2:tcp://db/x;LOCK_TIMEOUT=hunter2()"},
		"is refused": {"jdbc:h2:tcp://db/x;INIT=hunter2", "jdbc:h2:tcp://db/x;init =hunter2", `jdbc:h2:tcp://db/x;I\NIT=hunter2`, "jdbc:h2:tcp://db/x;ınıt=hunter2",
			"jdbc:derby://db/x;traceFile=hunter2", "jdbc:derby://db/x;create=true", "jdbc:derby://db/x;shutdown=true", "jdbc:db2://db:1/x:traceDirectory=hunter2;",
			"jdbc:db2://db:1/x:clientRerouteServerListJNDIName=hunter2;", "jdbc:sqlserver://db;socketFactoryClass=hunter2", "jdbc:sqlserver://db;trustManagerClass=hunter2",
			"jdbc:oracle:thin:@shop?TNS_ADMIN=hunter2", "jdbc:firebirdsql://db/x?type=EMBEDDED", "jdbc:postgresql://db/x?loggerFile=hunter2", "jdbc:postgresql://db/x?%73ocket%46actory=hunter2",
			"jdbc:mysql://db/x?autoDeserialize=true", "jdbc:mysql://(host=db,allowLoadLocalInfile=true)/x", "jdbc:other://db?LogPath=hunter2",
			"jdbc:other://db;password=x;hunter2class=1"},
	} {
		for _, url := range urls {
			if got := judged(worker, url, nil); !strings.Contains(got, want) || strings.Contains(strings.ToLower(got), "hunter2") {
				t.Errorf("%s: got %q, want %q", url, got, want)
			}
		}
	}
	if got := judged(nil, "jdbc:h2:tcp://db/x", map[string]string{"Init": "x"}); !strings.Contains(got, "connection.Init: is refused") {
		t.Errorf("beside the URL: %q", got)
	}
	if got := judged(nil, "jdbc:h2:tcp://db/x", map[string]string{"LOCK_TIMEOUT": "1;drop table t", "password": "a;b"}); !strings.HasPrefix(got, "connection.LOCK_TIMEOUT") || strings.Contains(got, "password") {
		t.Errorf("a value beside the URL: %q", got)
	}
}

func TestTheWorkerCanAllowMore(t *testing.T) {
	worker := map[string]string{allowKey: "jdbc:h2:file, JDBC:Oracle:", propertiesKey: "oracle.jdbc.drcpConnectionClass"}
	for url, want := range map[string]string{
		"jdbc:h2:file:/data/x":        "",
		"jdbc:h2:file:/data/x;INIT=x": "is refused",
		"jdbc:h2:file:/data/../x":     "does not begin with any of the prefixes",
		"jdbc:h2:tcp://db/x":          "does not begin with any of the prefixes",
		"jdbc:oracle:thin:@db:1/x?oracle.jdbc.DRCPConnectionClass=a": "",
	} {
		if got := judged(worker, url, nil); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	if b := New(worker); !b.Claims("h2") || !b.Claims("oracle") || b.Claims("derby") || New(nil).Claims("mysql") {
		t.Error("the wrong schemes are claimed")
	}
}

func TestADriversMessageLosesTheSecrets(t *testing.T) {
	redact := redactor("jdbc:sqlserver://db;password=hunter2;x=1", map[string]string{"accessToken": "t0ken", "password": "s3cret", "user": "reader"})
	if got := redact("reader hunter2 t0ken s3cret"); got != "reader [hidden] [hidden] [hidden]" {
		t.Error(got)
	}
}

func TestJarsAreGroupedByFolder(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, name := range []string{"one.jar", "plugins/jdbc/lib/a.jar", "plugins/jdbc/lib/b.jar", "plugins/jdbc/README", "elsewhere/c.jar"} {
		if err := os.MkdirAll(filepath.Dir(at(name)), 0o700); err != nil || os.WriteFile(at(name), nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	if err := os.Symlink(at("elsewhere"), at("plugins/linked")); err != nil {
		t.Fatal(err)
	}
	got := findJars(New(map[string]string{pluginPathKey: at("plugins") + "," + at("absent") + "," + at("one.jar")}).places)
	want := [][]string{{at("one.jar")}, {at("plugins/jdbc/lib/a.jar"), at("plugins/jdbc/lib/b.jar")}, {at("plugins/linked/c.jar")}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}
