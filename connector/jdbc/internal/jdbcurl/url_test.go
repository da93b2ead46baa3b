package jdbcurl_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

const secret = "hunter2"

func parse(text string) (jdbcurl.URL, error) { return jdbcurl.Parse(text, db.Schemes()) }

func wellFormed() map[string]string {
	return map[string]string{
		"jdbc:mysql://db/shop":                                                   "mysql  [db:3306] shop []",
		" JDBC:MySQL://db_1.example:3307/?a=1&&b=x%26y+z ":                       "mysql  [db_1.example:3307]  [a=1 b=x&y z]",
		"jdbc:mysql:///shop":                                                     "mysql  [localhost:3306] shop []",
		"jdbc:mysql://db?a=/x@y":                                                 "mysql  [db:3306]  [a=/x@y]",
		"jdbc:mysql://app:p@ss%2F:(@db:1/shop":                                   "mysql  [db:1] shop [user=app password=p@ss/:(]",
		"jdbc:mysql:loadbalance://a, [::1]:2,[fe80::1]/my%20db":                  "mysql loadbalance [a:3306 [::1]:2 [fe80::1]:3306] my db []",
		"jdbc:mysql://(host=a,port=1,user=u),(host=::1,user=u)/":                 "mysql  [a:1 [::1]:3306]  [user=u user=u]",
		"jdbc:mysql://address=(host=a)(port=1)(type=source)(keyStore=/k),b/shop": "mysql  [a:1 b:3306] shop [keyStore=/k]",
		"jdbc:mysql+srv://a/shop":                                                "mysql srv [a:3306] shop []",
		"jdbc:mysql://a/b?sessionVariables=time_zone='UTC'":                      "mysql  [a:3306] b [sessionVariables=time_zone='UTC']",
		"jdbc:mariadb:sequential://a,b/shop?password=50%+":                       "mariadb sequential [a:3306 b:3306] shop [password=50%+]",
		"jdbc:postgresql:shop":                                                   "postgresql  [localhost:5432] shop []",
		"jdbc:postgresql:/":                                                      "postgresql  [localhost:5432]  []",
		"jdbc:postgresql://a:1,b/shop?password=x&ssl":                            "postgresql  [a:1 b:5432] shop [password=x ssl=]",
		"jdbc:sqlite:/data/a%20b.db?busy_timeout=1":                              "sqlite  [] /data/a%20b.db [busy_timeout=1]",
		"jdbc:sqlite:file://localhost/data/a%20b.db?mode=ro":                     "sqlite  [] /data/a b.db [mode=ro]",
	}
}

// malformed maps a URL to a part of its error.
func malformed() map[string]string {
	return map[string]string{
		"":                                              "empty",
		"jdbc:postgresql:/db/x?password=hunter2":        "single slash",
		"jdbc:mysql:db:3306/x":                          "two slashes",
		"«jdbc:mysql://db/x?password=hunter2»":          "quotation marks",
		`"jdbc:mysql://db/x"`:                           "quotation marks",
		"jdbc:mysql://db/x'":                            "quotation mark",
		"mysql://app:hunter2@db/x":                      "jdbc: prefix",
		"postgres://app:hunter2@db/x":                   "begin with jdbc:postgresql",
		"jdbc:postgres://db/x":                          "begin with jdbc:postgresql",
		"app:hunter2@tcp(db)/x":                         "not a JDBC URL",
		"${file:/x:url}":                                "config provider",
		"jdbc:oracle:thin:app/hunter2@db":               "oracle is not supported",
		"jdbc:mysql://app:hunter2/x":                    "port",
		"jdbc:mysql://db:65536/x":                       "port",
		"jdbc:mysql://app:12/hunter2@db/x":              "%2F",
		"jdbc:mysql://app:12?hunter2@db/x":              "%3F",
		"jdbc:mysql://::1/x":                            "[IPv6]",
		"jdbc:mysql://[::1/x":                           "malformed host",
		"jdbc:mysql://(host=a/x":                        "malformed host",
		"jdbc:mysql://db/x/y":                           "more than one slash",
		"jdbc:mysql://db/x;password=hunter2":            "? before",
		"jdbc:mysql://db;password=hunter2":              "? before",
		"jdbc:mysql://db/x?user=a;password=hunter2":     "& between",
		"jdbc:mysql://db/x?user=a&amp;password=hunter2": "&amp;",
		"jdbc:mysql://db/x?password=ab&hunter2":         "%26",
		"jdbc:mysql://db/x?password=hunter2%":           "%25",
		"jdbc:mysql://a:hunter2@x,a:other@y/":           "different credentials",
	}
}

func TestParseReadsEveryForm(t *testing.T) {
	for text, want := range wellFormed() {
		u, err := parse(text)
		if got := fmt.Sprintf("%s %s %v %s %v", u.Subprotocol, u.Mode, u.Hosts, u.Database, u.Pairs()); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestParseNamesTheMistakeAndNoPassword(t *testing.T) {
	for text, want := range malformed() {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v; want %q", text, err, want)
		}
	}
}

func TestSubprotocolNamesUnsupportedDatabasesToo(t *testing.T) {
	for text, want := range map[string]string{"jdbc:sqlserver://db;a=b": "sqlserver", "jdbc:Oracle:thin:@db:1:x": "oracle", "jdbc:mysql+srv://a": "mysql"} {
		if got, err := jdbcurl.Subprotocol(text, db.Schemes()); got != want || err != nil {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}

func TestPropertiesMergeAsEachDriverDoes(t *testing.T) {
	keys := config.Keys{{Name: "user", Type: config.String}, {Name: "useSSL", Type: config.Boolean}}
	for subprotocol, want := range map[string]string{"mysql": "setting", "mariadb": "setting", "postgresql": "url"} {
		u, err := parse("jdbc:" + subprotocol + "://db/x?user=url&usessl=yes")
		p := u.Properties(keys, map[string]string{"user": "setting"})
		if err != nil || p.String("user") != want || !p.Bool("useSSL") || len(p.Problems) > 0 {
			t.Errorf("%s: %+v, %v", subprotocol, p, err)
		}
	}
}

func TestProblemsNameTheSettingThatGaveTheProperty(t *testing.T) {
	keys := config.Keys{{Name: "password", Type: config.Password}, {Name: "timeout", Type: config.Int}, {Name: "useSSL", Type: config.Boolean}}
	u, err := parse("jdbc:mysql://db/x?timeot=1&timeout=soon&password=ab&hunter2=c")
	if err != nil {
		t.Fatal(err)
	}
	problems := u.Properties(keys, map[string]string{"useSSL": "maybe"}).Problems
	got := fmt.Sprint(problems)
	for _, want := range []string{"connection.url: timeot is not a known property", "did you mean timeout?", "what follows the password",
		`connection.url: timeout: "soon"`, `connection.useSSL: "maybe"`} {
		if !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%s: want %q and no password", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, corpus := range []map[string]string{wellFormed(), malformed()} {
		for text := range corpus {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := parse(text)
		if err != nil {
			// Only the subprotocol is ever quoted.
			if name, _ := jdbcurl.Subprotocol(text, db.Schemes()); strings.Contains(strings.ReplaceAll(err.Error(), "jdbc:"+name, ""), secret) {
				t.Fatalf("%q holds the password", err)
			}
			return
		}
		if (len(u.Hosts) == 0) != (u.Subprotocol == "sqlite") {
			t.Fatalf("%s has the hosts %v", u.Subprotocol, u.Hosts)
		}
		for _, host := range u.Hosts {
			if name, _, err := net.SplitHostPort(host.String()); err != nil || name != host.Name || host.Port < 1 || host.Port > 65535 {
				t.Fatalf("host %+v: %v", host, err)
			}
		}
	})
}

func FuzzAnEscapedPasswordArrivesWhole(f *testing.F) {
	for _, password := range []string{"", "p@ss/w?rd", "a&b=c;d", "50% +", "(é,)", "'"} {
		f.Add(password)
	}
	keys := config.Keys{{Name: "user", Type: config.String}, {Name: "password", Type: config.Password}}
	f.Fuzz(func(t *testing.T, password string) {
		password = strings.ReplaceAll(password, "\x00", "")
		for _, format := range []string{"jdbc:mysql://app:%s@db/x", "jdbc:postgresql://db/x?password=%s&user=app"} {
			u, err := parse(fmt.Sprintf(format, url.QueryEscape(password)))
			if p := u.Properties(keys, nil); err != nil || p.Secret("password") != password || p.String("user") != "app" {
				t.Fatalf("%s: %+v, %v", format, u, err)
			}
		}
	})
}
