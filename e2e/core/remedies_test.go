package core

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// embeddedBroker returns one that creates no topic by itself, and whose answers a test can replace.
func embeddedBroker(t *testing.T) *kfake.Cluster {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(broker.Close)
	return broker
}

func TestAMissingTopicIsBlamedOnTheWorkerThatForbidsCreatingIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, embeddedBroker(t).ListenAddrs()[0], harness.Registry(t), "topic.creation.enable", "false")
	s.makeStandalone(t)
	s.Start(t)
	c := inMode(sqlite().orders(t, 1), "incrementing").With("topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "1")
	s.Create(t, "orders", c)
	for _, said := range []string{check(t, c, s.workerFlag(t)).Stdout, s.awaitError(t, "orders", "does not exist")} {
		contains(t, said, "create it, or set topic.creation.enable=true in the worker's properties")
		lacks(t, said, "topic.creation.default.partitions")
	}
}

func TestATopicThatTheBrokersAreStillLearningOfIsNoFault(t *testing.T) {
	t.Parallel()
	broker, c := embeddedBroker(t), harness.Connector(sqlite().orders(t, 1)).With("mode", "auto", "ledger.topic", "ledger")
	var hidden atomic.Bool
	// The ledger's first look at its new topic meets a broker that has not heard of it.
	broker.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.CreateTopicsRequest).Topics[0].Topic == "ledger" && !hidden.Swap(true) {
			hideTopic(broker, "ledger", 2)
		}
		return nil, nil, false
	})
	s := newSite(t, broker.ListenAddrs()[0], harness.Registry(t), "ledger.cache.dir", t.TempDir())
	s.makeStandalone(t)
	s.Start(t)
	s.Create(t, "orders", c)
	s.feed(t, c, "orders").Await(t, 1)
	equal(t, "the topic was hidden", hidden.Load(), true)
	lacks(t, s.Log(), "does not exist")
}

// hideTopic has a broker deny a topic, so many times.
func hideTopic(broker *kfake.Cluster, topic string, times int) {
	broker.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
		request := r.(*kmsg.MetadataRequest)
		if len(request.Topics) != 1 || request.Topics[0].Topic == nil || *request.Topics[0].Topic != topic {
			return nil, nil, false
		}
		broker.KeepControl()
		times--
		if times == 0 {
			broker.DropControl()
		}
		address := netip.MustParseAddrPort(broker.ListenAddrs()[0])
		answer := request.ResponseKind().(*kmsg.MetadataResponse)
		answer.Brokers = []kmsg.MetadataResponseBroker{{Host: address.Addr().String(), Port: int32(address.Port())}}
		answer.Topics = []kmsg.MetadataResponseTopic{{Topic: &topic, ErrorCode: kerr.UnknownTopicOrPartition.Code}}
		return answer, nil, true
	})
}

func TestAnOffsetBeyondASweptTableIsLeftToTheSweep(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 3), standalone(t, "ledger.cache.dir", t.TempDir())
	name, c := harness.Unique("swept"), inMode(db, "incrementing").With("reconcile.interval.ms", "60000")
	s.Create(t, name, c)
	s.feed(t, c, "orders").awaitIDs(t, 1, 2, 3)
	s.Stop(t)
	db.Exec(t, "DELETE FROM orders WHERE id > 1")
	said := harness.Run(t, "check", connectorFile(t, name, c), s.workerFlag(t)).Stdout
	contains(t, said, "is beyond the table's highest value", "the next sweep sends them")
	lacks(t, said, "reset")
}

func TestAListenerThatIsNoBrokerIsExplainedInOurOwnKeys(t *testing.T) {
	t.Parallel()
	// It turns every caller away at once, as a web server does with what is not HTTP.
	web := httptest.NewUnstartedServer(nil)
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") // The caller may have gone.
		}
	}
	web.Start()
	t.Cleanup(web.Close)
	s := newSite(t, web.Listener.Addr().String(), harness.Registry(t))
	said := check(t, inMode(sqlite().orders(t, 1), "incrementing"), s.workerFlag(t)).Stdout
	contains(t, said, "cannot reach Kafka", "security.protocol")
	lacks(t, said, "receive.message.max.bytes", "api.version.request")
}

func TestATableWithNoColumnLeftIsBlamedOnTheColumnList(t *testing.T) {
	t.Parallel()
	said := check(t, inMode(sqlite().orders(t, 1), "bulk").With("column.exclude.list", "orders.*")).Stdout
	contains(t, said, "error: column.exclude.list: every column of orders is excluded; take the table out of table.whitelist")
}

func TestTablesThatShareATopicAreNotBlamedOnAListThatKeepsOthersOut(t *testing.T) {
	t.Parallel()
	db := sqlite().open(t)
	db.Exec(t, `CREATE TABLE "a b" (id INTEGER PRIMARY KEY); CREATE TABLE a_b (id INTEGER PRIMARY KEY)`)
	said := check(t, harness.Connector(db).With("mode", "auto", "table.exclude.list", "unwanted")).Stdout
	contains(t, said, "would share one topic")
	lacks(t, said, "table.exclude.list")
}

func TestRemediesFitWhatMySQLHidesAndHolds(t *testing.T) {
	t.Parallel()
	db := mysql().orders(t, 1)
	db.Exec(t, `CREATE TABLE ordered (id INT PRIMARY KEY); CREATE TABLE days (id INT PRIMARY KEY, day DATE);
		SET SESSION sql_mode = ''; INSERT INTO days VALUES (1, '1975-00-00')`)
	db.Exec(t, fmt.Sprintf("REVOKE ALL, GRANT OPTION FROM %[1]s; GRANT SELECT ON orders TO %[1]s; GRANT SELECT ON days TO %[1]s", db.User))
	contains(t, check(t, byID(db).With("table.whitelist", "orders,ordered")).Stdout, "no table matches ordered", "may lack a grant on it")
	report := check(t, harness.Connector(db).With("mode", "auto")).Stdout
	contains(t, report, "error: "+db.Name+".days: row id=1", "1975-00-00")
	lacks(t, report, "error: connection.url", "types=complete")
}

func TestRemediesFitWhatPostgreSQLBarsAndHolds(t *testing.T) {
	t.Parallel()
	db := postgres().orders(t, 1)
	db.Exec(t, `CREATE TABLE amounts (id INT PRIMARY KEY, amount NUMERIC(5,2)); INSERT INTO amounts VALUES (1, 'NaN');
		CREATE SCHEMA hid; CREATE TABLE hid.h (id INT PRIMARY KEY); REVOKE ALL ON SCHEMA hid FROM `+db.User)
	report := check(t, harness.Connector(db).With("mode", "auto")).Stdout
	contains(t, report, "grant the account USAGE on the schema and SELECT on the table", "NaN is not a decimal")
	lacks(t, report, "types=complete")
}
