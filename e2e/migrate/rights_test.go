package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// right is one row of the table in docs/migrating.md, for names that follow a prefix.
type right struct {
	operation kadm.ACLOperation
	kind      kmsg.ACLResourceType
	suffix    string
	// named is how a message asks for it.
	named string
}

func documentedRights() (rights []right) {
	for _, topic := range []string{"-config", "-offset", "-status", "-window"} {
		rights = append(rights, right{kadm.OpRead, kmsg.ACLResourceTypeTopic, topic, "Read"}, right{kadm.OpWrite, kmsg.ACLResourceTypeTopic, topic, "Write"},
			right{kadm.OpCreate, kmsg.ACLResourceTypeTopic, topic, "Create"})
	}
	return append(rights, right{kadm.OpWrite, kmsg.ACLResourceTypeTopic, "-data", "Write"}, right{kadm.OpCreate, kmsg.ACLResourceTypeTopic, "-data", "Create"},
		right{kadm.OpRead, kmsg.ACLResourceTypeGroup, "", "Read"}, right{kadm.OpWrite, kmsg.ACLResourceTypeTransactionalId, "-", "Write"})
}

func TestTheDocumentedRightsAreEnoughAndEachIsAskedForByName(t *testing.T) {
	t.Parallel()
	broker := testrig.StartSecureKafka(t, testrig.ACLs(), testrig.Setting("auto.create.topics.enable", "false"))
	db := testrig.SQLite(t)
	db.Exec(t, "CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY); INSERT INTO t VALUES (1), (3)")
	prepare := func(t *testing.T, without right, exactlyOnce bool) (worker, connector harness.Settings) {
		worker = newCluster("")
		maps.Copy(worker, broker.SASL("SCRAM-SHA-512", testrig.KafkaPassword))
		group := worker["group.id"]
		if worker["state.storage.topic"] = group + "-window"; exactlyOnce {
			worker["exactly.once.source.support"] = "enabled"
		}
		var acls []testrig.ACL
		for _, r := range documentedRights() {
			if r != without && (exactlyOnce || r.kind != kmsg.ACLResourceTypeTransactionalId) {
				acls = append(acls, testrig.ACL{Operation: r.operation, Kind: r.kind, Prefix: group + r.suffix})
			}
		}
		broker.Grant(t, acls...)
		return worker, harness.Connector(db).With("name", "c", "mode", "incrementing", "incrementing.column.name", "id", "topic.prefix", group+"-data-",
			"topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "1")
	}
	check := func(t *testing.T, worker, connector harness.Settings) string {
		result := harness.Run(t, "check", properties(t, connector), "--worker", properties(t, worker))
		return result.Stdout
	}

	for _, exactlyOnce := range []bool{false, true} {
		t.Run(fmt.Sprint("all, exactly once=", exactlyOnce), func(t *testing.T) {
			t.Parallel()
			settings, connector := prepare(t, right{}, exactlyOnce)
			w := harness.StartWorker(t, settings)
			w.Create(t, "c", connector)
			for _, topic := range []string{"-data-t", "-offset", "-window"} {
				harness.OpenTopic(t, broker.Address(), settings["group.id"]+topic).Await(t, 1)
			}
			w.AwaitTasks(t, "c", 1, "RUNNING")
			contains(t, check(t, settings, connector), "a move needs --rewind", "allow Read")
			broker.Grant(t, testrig.ACL{Operation: kadm.OpRead, Kind: kmsg.ACLResourceTypeTopic, Prefix: settings["group.id"] + "-data"})
			if said := w.Log() + check(t, settings, connector); strings.Contains(said, "allow ") || strings.Contains(said, "error: ") {
				t.Errorf("a right is missed:\n%s", said)
			}
			missing := connector.With("topic.prefix", settings["group.id"]+"-data-other-", "topic.creation.default.partitions", "", "topic.creation.default.replication.factor", "")
			contains(t, check(t, settings, missing), "data-other-t is new, and the brokers do not show whether they create topics", "topic.creation.default.partitions")
		})
	}
	for _, without := range []string{"", "Write", "Read"} {
		t.Run("a ledger, without "+cmp.Or(without, "nothing"), func(t *testing.T) {
			t.Parallel()
			settings, connector := prepare(t, right{}, false)
			group, topic := settings["group.id"], kmsg.ACLResourceTypeTopic
			settings["ledger.cache.dir"], connector = t.TempDir(), connector.With("ledger.topic", group+"-book", "reconcile.interval.ms", "100")
			acls := []testrig.ACL{{Operation: kadm.OpCreate, Kind: topic, Prefix: group + "-book"}, {Operation: kadm.OpRead, Kind: topic, Prefix: group + "-book"}}
			if without != "Write" {
				acls = append(acls, testrig.ACL{Operation: kadm.OpWrite, Kind: topic, Prefix: group + "-book"})
			}
			if without != "Read" {
				acls = append(acls, testrig.ACL{Operation: kadm.OpRead, Kind: topic, Prefix: group + "-data"})
			}
			broker.Grant(t, acls...)
			w := harness.StartWorker(t, settings)
			w.Create(t, "c", connector)
			if harness.OpenTopic(t, broker.Address(), group+"-data-t").Await(t, 2); without != "" {
				contains(t, check(t, settings, connector), "allow "+without+" on topic "+group)
				return
			}
			harness.OpenTopic(t, broker.Address(), group+"-book").Await(t, 3)
			w.Stop(t)
			w.Settings["ledger.cache.dir"] = t.TempDir()
			w.Start(t)
			w.AwaitPoll(t, "c")
			w.AwaitTasks(t, "c", 1, "RUNNING")
		})
	}
	for _, r := range documentedRights() {
		t.Run(fmt.Sprint("no ", r.named, " on ", r.kind, r.suffix), func(t *testing.T) {
			t.Parallel()
			transactional := r.kind == kmsg.ACLResourceTypeTransactionalId
			settings, connector := prepare(t, r, transactional)
			// One line has to name both the right and what it is needed on.
			asks := func(text string) bool {
				return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
					return regexp.MustCompile(`(allow|need) (\w+ and )?`+r.named).MatchString(line) && strings.Contains(line, settings["group.id"]+r.suffix)
				})
			}
			w := harness.NewWorker(t, settings)
			w.Files = []string{properties(t, connector)}
			w.Launch(t)
			testrig.Eventually(t, "the worker to ask for the right", func() bool { return asks(w.Log()) })
			if said := check(t, settings, connector); !asks(said) {
				t.Errorf("check does not ask for it:\n%s", said)
			}
		})
	}
}
