package streams

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const salt = "a-salt-for-tests"

// secret is in every value that must be kept out.
const secret = "SECRET"

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// people makes a table t with three secret columns.
func (s *site) people(e engine, count int) {
	s.exec("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, at %s NOT NULL, ssn VARCHAR(30), phone VARCHAR(40), email VARCHAR(50), n INTEGER)", e.timestamp)
	s.fill(count, func(id int) string {
		return fmt.Sprintf("%d, %s, 'SECRET-s%[1]d', 'SECRET-p%[1]d', 'SECRET-e%[1]d', %[1]d", id, old(id))
	})
}

func listing(more ...string) []string {
	return append([]string{"column.exclude.list", ".*t.ssn", "column.mask.list", ".*t.phone", "column.hash.list", ".*t.email", "column.hash.salt", salt}, more...)
}

// wantConcealed checks the last record of each of a topic's five rows.
func (s *site) wantConcealed(topic string) {
	s.t.Helper()
	var latest map[float64]map[string]any
	testrig.Eventually(s.t, "the rows, concealed", func() bool {
		latest = map[float64]map[string]any{}
		for _, row := range decode[map[string]any](s.t, s.topic(topic).Records(s.t)) {
			if id, ok := row["id"].(float64); ok {
				latest[id] = row
			}
		}
		return len(latest) == 5 && !strings.Contains(fmt.Sprint(latest), secret)
	})
	for id, row := range latest {
		if _, has := row["ssn"]; has || row["phone"] != "" || row["email"] != hashOf(fmt.Sprint("SECRET-e", id)) {
			s.t.Errorf("row %v is %v", id, row)
		}
	}
}

// wantNoSecret looks through the worker's topics, its log, its status and its cache.
func (s *site) wantNoSecret(dataTopic string) {
	s.t.Helper()
	status, err := json.Marshal(s.Progress(s.t, "c"))
	check(s.t, err)
	s.Stop(s.t)
	places := map[string][]byte{"the log": []byte(s.Log()), "the progress": status}
	offsets := s.Settings["offset.storage.topic"]
	for _, topic := range []string{s.connector["topic.prefix"] + dataTopic, offsets, offsets + "-tidemark", offsets + "-ledger-c", s.Settings["status.storage.topic"]} {
		for _, r := range harness.OpenTopic(s.t, testrig.Kafka(s.t), topic).Records(s.t) {
			places[topic] = append(append(places[topic], r.Key...), r.Value...)
		}
	}
	check(s.t, filepath.WalkDir(s.Settings["ledger.cache.dir"], func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			places[path], err = os.ReadFile(path)
		}
		return err
	}))
	for place, content := range places {
		for _, word := range []string{secret, hex.EncodeToString([]byte(secret)), "U0VDUkVU", salt} {
			if bytes.Contains(content, []byte(word)) {
				s.t.Errorf("%s has %s", place, word)
			}
		}
	}
}

func TestListedColumnsAreKeptOutInEveryMode(t *testing.T) {
	t.Parallel()
	byID := []string{"incrementing.column.name", "id"}
	modes := map[string][]string{
		"bulk": {"mode", "bulk", "poll.interval.ms", "1000"}, "incrementing": append(byID, "mode", "incrementing"),
		"sweeps": sweeping(), "versions": append(sweeping(), "changes.format", "versioned"),
		"auto":       {"mode", "auto", "topic.template", "{table}", "reconcile.interval.ms", "100"},
		"query":      {"table.whitelist", "", "query", "SELECT * FROM t"},
		"bulk query": {"table.whitelist", "", "query", "SELECT * FROM t", "query.suffix", "WHERE t.n > 0", "mode", "bulk", "poll.interval.ms", "1000"},
	}
	onEveryEngine(t, func(t *testing.T, e engine) {
		for name, pairs := range modes {
			t.Run(name, func(t *testing.T) {
				s, topic := newSite(t, e.open(t), plainJSON()...), "t"
				s.people(e, 5)
				pairs := listing(pairs...)
				if strings.Contains(name, "query") {
					topic = ""
					pairs = append(pairs, "column.exclude.list", "query.ssn", "column.mask.list", "query.phone", "column.hash.list", "query.email")
				}
				s.put(pairs...)
				s.wantConcealed(topic)
				preview := harness.Run(t, "check", harness.WriteFile(t, "c.properties", s.connector.Properties()), "--worker", harness.WriteFile(t, "w.properties", s.Settings.Properties()))
				if preview.Code != 0 || strings.Contains(preview.Stdout+preview.Stderr, secret) {
					t.Errorf("check gives %+v", preview)
				}
				s.wantNoSecret(topic)
			})
		}
	})
}

func TestAnExcludedColumnNeedsNoGrant(t *testing.T) {
	t.Parallel()
	for _, e := range engines()[:3] {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, e.open(t), plainJSON()...)
			s.people(e, 5)
			if e.name == "PostgreSQL" {
				s.exec("REVOKE ALL ON t FROM %s", s.db.User)
			} else {
				s.exec("REVOKE ALL PRIVILEGES, GRANT OPTION FROM %s", s.db.User)
			}
			s.db.Grant(t, "SELECT (id, at, phone, email, n) ON t")
			s.put(listing(sweeping()...)...)
			s.wantConcealed("t")
			s.exec("DELETE FROM t WHERE id = 1")
			s.exec("UPDATE t SET n = 0 WHERE id = 2")
			s.sweep()
			equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{7, 1})
			equal(t, "the audit", s.audit(), audited{})
			s.refused("matches no column", "column.exclude.list", "other[.]ssn")
			if e.name == "PostgreSQL" {
				return
			}
			// MySQL hides the column, so a misspelt pattern shows only once the whole table is granted.
			s.put("column.exclude.list", ".*t.sn")
			s.sweep()
			s.db.Grant(t, "SELECT ON t")
			s.table("the table to wait", func(p progress.Table) bool { return strings.Contains(p.Error, "t.sn matches no column") })
			s.wantNoSecret("t")
		})
	}
}

func TestARenamingIsNoticedUnderColumnGrants(t *testing.T) {
	t.Parallel()
	e := engines()[0]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	s.exec("REVOKE ALL PRIVILEGES, GRANT OPTION FROM %s", s.db.User)
	s.db.Grant(t, "SELECT (id, at, phone, email, n) ON t")
	s.put(listing()...)
	s.wantConcealed("t")
	s.Stop(t)
	s.exec("ALTER TABLE t CHANGE phone former TEXT, ADD COLUMN phone VARCHAR(40) AFTER former")
	s.exec("UPDATE t SET at = %s WHERE id = 1", old(100))
	s.db.Grant(t, "SELECT (former, phone) ON t")
	s.Start(t)
	contains(t, s.failure(), "column phone, which is masked", "renamed to former")
	s.wantNoSecret("t")
}

func TestAColumnThatVanishesAndIsLaterGrantedUnderAnotherNameStopsItsTable(t *testing.T) {
	t.Parallel()
	e := engines()[0]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	s.exec("REVOKE ALL PRIVILEGES, GRANT OPTION FROM %s", s.db.User)
	s.db.Grant(t, "SELECT (id, at, phone, email, n) ON t")
	s.put(listing("table.poll.interval.ms", "200")...)
	s.wantConcealed("t")
	s.exec("ALTER TABLE t RENAME COLUMN phone TO mobile")
	s.exec("UPDATE t SET at = %s WHERE id = 1", old(100))
	s.topic("t").Await(t, 6)
	s.db.Grant(t, "SELECT (mobile) ON t")
	contains(t, s.failure(), "column phone, which is masked", "renamed to mobile")
	s.wantNoSecret("t")
}

func TestListsThatCannotHoldAreRefused(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 1)
	s.refused("t.sn matches no column", "column.exclude.list", "t.ssn,t.sn")
	s.refused("did you mean t.phone", "column.mask.list", "t.phon")
	s.refused("column.hash.salt", "column.hash.list", "t.email")
	s.refused("cannot be in the cursor", "column.mask.list", "t.at")
	s.refused("is in column.exclude.list", "column.exclude.list", "t.at")
	s.refused("is in column.exclude.list", "column.exclude.list", "t.id", "message.key", "primary")
	s.refused("blank keys", "column.mask.list", "t.id", "message.key", "primary")
	s.refused("every column", "column.exclude.list", "t[.].*")
}

func TestNoNewTableIsReadWhileAPatternMatchesNothing(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	s.put("mode", "auto", "table.whitelist", "", "table.poll.interval.ms", "200", "column.exclude.list", "t.ssn")
	s.topic("t").Await(t, 5)
	s.exec("BEGIN; CREATE TABLE u AS SELECT ssn AS tax FROM t; DROP TABLE t; COMMIT")
	s.awaitHeld("t.ssn matches no column")
	equal(t, "records of u", len(s.topic("u").Records(t)), 0)
}

func TestARenamedColumnStopsItsTable(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.people(e, 5)
		s.put(listing()...)
		s.wantConcealed("t")

		s.exec("ALTER TABLE t RENAME COLUMN ssn TO tax_id")
		s.exec("UPDATE t SET at = %s WHERE id = 1", old(100))
		contains(t, s.failure(), "column ssn, which is excluded", "renamed to tax_id", "column.exclude.list")
		s.put("column.exclude.list", ".*t.tax_id")
		s.topic("t").Await(t, 6)

		s.Stop(t)
		s.exec("ALTER TABLE t DROP COLUMN phone")
		s.exec("ALTER TABLE t ADD COLUMN city VARCHAR(10) DEFAULT 'Oslo'")
		s.exec("UPDATE t SET at = %s WHERE id = 1", old(200))
		s.Start(t)
		token := regexp.MustCompile(`add (\w+) to schema.change.accept`).FindStringSubmatch(s.failure())
		s.put("column.mask.list", ".*t.(phone|n)", "schema.change.accept", token[1])
		testrig.Eventually(t, "the new column", func() bool {
			return slices.ContainsFunc(s.records(), func(r *kgo.Record) bool { return bytes.Contains(r.Value, []byte("Oslo")) })
		})
		s.wantNoSecret("t")
	})
}

func TestAColumnThatIsAddedBesideListsIsInTheNextRecord(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.people(e, 5)
		s.put(listing("column.exclude.list", ".*ssn.*")...)
		s.wantConcealed("t")
		s.exec("ALTER TABLE t ADD COLUMN city VARCHAR(10)")
		s.exec("ALTER TABLE t ADD COLUMN ssn2 VARCHAR(10)")
		s.exec("UPDATE t SET at = %s, city = 'Oslo', ssn2 = 'SECRET' WHERE id = 1", old(100))
		contains(t, string(s.topic("t").Await(t, 6)[5].Value), "Oslo")
		s.AwaitPoll(t, "c")
		equal(t, "records", len(s.records()), 6)
		s.wantNoSecret("t")
	})
}

func TestListsThatAreAddedLaterReplaceTheLatestRecordsOnce(t *testing.T) {
	t.Parallel()
	for name, pairs := range map[string][]string{
		"polls": {"message.key", "primary"}, "sweeps": sweeping(), "changes": {"mode", "bulk", "bulk.emit", "changes", "message.key", "primary"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t), plainJSON()...)
			s.people(e, 5)
			s.put(pairs...)
			s.topic("t").Await(t, 5)
			s.AwaitPoll(t, "c")
			// A ledger takes an excluded column for a dropped one, so only the resync sends these.
			s.put("column.exclude.list", ".*t.ssn")
			s.table("the resync", func(p progress.Table) bool { return len(p.Resyncs) == 1 && p.Resyncs[0].State == "DONE" })
			for _, value := range s.topic("t").Latest(t) {
				if strings.Contains(value, "ssn") {
					t.Errorf("a latest record is %s", value)
				}
			}
			s.put(listing()...)
			s.wantConcealed("t")
			s.table("the second resync", func(p progress.Table) bool { return len(p.Resyncs) == 2 && p.Resyncs[1].State == "DONE" })
			sent := len(s.records())
			s.put("poll.interval.ms", "120")
			s.AwaitPoll(t, "c")
			equal(t, "records after another change of the settings", len(s.records()), sent)
		})
	}
}

func TestAHashedKeyIsFollowedWithoutItsValues(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.exec("CREATE TABLE t (email VARCHAR(50) NOT NULL PRIMARY KEY, at %s NOT NULL, n INTEGER)", e.timestamp)
		s.fill(100, func(id int) string { return fmt.Sprintf("'SECRET-e%d', %s, 0", id, old(1)) })
		s.put(append(sweeping(), "column.hash.list", ".*email", "column.hash.salt", salt)...)
		s.sweep()
		s.exec("DELETE FROM t WHERE email = 'SECRET-e7'")
		s.exec("UPDATE t SET n = 1 WHERE email = 'SECRET-e8'")
		s.sweep()
		latest := s.topic("t").Latest(t)
		key := func(id int) string { return fmt.Sprintf(`{"email":%q}`, hashOf(fmt.Sprint("SECRET-e", id))) }
		equal(t, "records, rows and the deleted one", fmt.Sprint(len(s.records()), len(latest), latest[key(7)]), "102 99")
		contains(t, latest[key(8)], `"n":1`)
		s.wantNoSecret("t")
	})
}

func TestTheDeletionOfAVersionHidesWhatWasMaskedSince(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	s.put(append(sweeping(), "changes.format", "versioned")...)
	s.sweep()
	s.Call(t, 204, "PUT", "/connectors/c/stop", nil)
	s.AwaitTasks(t, "c", 0, "")
	s.exec("DELETE FROM t WHERE id = 1")
	s.connector = s.connector.With(listing()...)
	s.Call(t, 200, "PUT", "/connectors/c/config", s.connector)
	s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
	s.sweep()
	latest := fmt.Sprint(s.topic("t").Latest(t))
	if !strings.Contains(latest, `"_deleted":true`) || strings.Contains(latest, secret) {
		t.Errorf("the latest records are %s", latest)
	}
}

func TestDeltasStopWhenTheListsConcealMore(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
	s.people(e, 5)
	s.put(append(sweeping(), "changes.format", "delta", "changes.measures", "n")...)
	s.sweep()
	s.put("column.mask.list", "t.phone")
	contains(t, s.failure(), "a retraction has to repeat", "new topic")
	equal(t, "records", len(s.records()), 5)
}

func TestAListedColumnThatReplacesItsNamesakeStopsTheTable(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t), plainJSON()...)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, phone TEXT, phone_plain TEXT); INSERT INTO t VALUES (1, '', 'SECRET')")
	s.put("mode", "bulk", "column.mask.list", "t.phone_plain")
	s.topic("t").Await(t, 2)
	s.exec("BEGIN; ALTER TABLE t DROP phone; ALTER TABLE t RENAME phone_plain TO phone; COMMIT")
	contains(t, s.failure(), "may have been renamed to phone")
	s.wantNoSecret("t")
}

func TestListsThatComeBackReplaceWhatWasSentWithoutThem(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	shows := func(want bool) func() bool {
		return func() bool {
			latest := s.topic("t").Latest(t)
			return len(latest) == 5 && strings.Contains(fmt.Sprint(latest), "ssn") == want
		}
	}
	for _, list := range []string{"t.ssn", "", "t.ssn"} {
		s.put("mode", "bulk", "bulk.emit", "changes", "message.key", "primary", "column.exclude.list", list)
		testrig.Eventually(t, "the records under the list "+list, shows(list == ""))
		s.AwaitPoll(t, "c")
	}
}

func TestRowsWithoutACursorAreReplacedAfterAResetToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, at timestamp, ssn text); INSERT INTO t VALUES (1, NULL, 'SECRET'), (2, %s, 'SECRET')", old(1))
	s.put(sweeping()...)
	s.topic("t").Await(t, 2)
	s.Call(t, 204, "PUT", "/connectors/c/stop", nil)
	s.AwaitTasks(t, "c", 0, "")
	s.Call(t, 200, "DELETE", "/connectors/c/offsets", nil)
	s.Call(t, 200, "PUT", "/connectors/c/config", s.connector.With("column.exclude.list", ".*ssn"))
	s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
	testrig.Eventually(t, "both rows to be replaced", func() bool { return !strings.Contains(fmt.Sprint(s.topic("t").Latest(t)), secret) })
}

func TestRowsBeforeAnUnreadableOneWaitForTheCheckOfTheColumns(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t), plainJSON()...)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, phone TEXT, phone_plain TEXT, n INTEGER); INSERT INTO t VALUES (1, '', 'SECRET', 1)")
	s.put("mode", "incrementing", "incrementing.column.name", "id", "column.exclude.list", "t.phone_plain")
	s.topic("t").Await(t, 1)
	s.exec(`BEGIN; ALTER TABLE t DROP phone; ALTER TABLE t RENAME phone_plain TO phone;
		INSERT INTO t VALUES (2, 'SECRET', 2), (3, 'SECRET', 3), (4, 'SECRET', 'no number'); COMMIT`)
	contains(t, s.failure(), "may have been renamed to phone")
	s.wantNoSecret("t")
}

// A worker that is killed before its first commit leaves such a topic.
func TestListsRepeatNoRowInATopicOfAbortedRecords(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.people(e, 5)
	topic := s.connector["topic.prefix"] + "t"
	harness.CreateTopic(t, harness.Admin(t, testrig.Kafka(t)), topic, 1, nil)
	killed := harness.Client(t, testrig.Kafka(t), kgo.TransactionalID(topic))
	check(t, killed.BeginTransaction())
	check(t, killed.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("{}")}).FirstErr())
	check(t, killed.EndTransaction(t.Context(), kgo.TryAbort))

	s.put(listing("mode", "bulk", "bulk.emit", "changes", "message.key", "primary")...)
	s.wantConcealed("t")
	s.AwaitPoll(t, "c")
	if resyncs := s.Progress(t, "c").Tables[0].Resyncs; len(resyncs) > 0 {
		t.Errorf("the rows were sent again: %+v", resyncs)
	}
}
