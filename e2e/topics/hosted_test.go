package topics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAPolicyThatRefusesSmallSegments(t *testing.T) {
	t.Parallel()
	for floor, want := range map[string]string{"52428800": "67108864", "500000000": "1073741824"} {
		t.Run(floor, func(t *testing.T) {
			t.Parallel()
			broker := testrig.StartKafka(t, testrig.TopicFloors(t, map[string]string{"segment.bytes": floor, "segment.ms": "14400000"})).Address()
			s := newSite(t, "bootstrap.servers", broker)
			s.insert(5)
			s.Create(t, "c", s.connector.With("reconcile.interval.ms", "300"))
			harness.OpenTopic(t, broker, s.store("ledger")).Await(t, 5)
			harness.OpenTopic(t, broker, s.store("state")).Await(t, 1)
			described, err := harness.Admin(t, broker).DescribeTopicConfigs(t.Context(), s.store("state"))
			check(t, err)
			got := map[string]string{}
			for _, c := range described[0].Configs {
				got[c.Key] = c.MaybeValue()
			}
			if got["segment.bytes"] != want || got["cleanup.policy"] != "compact" {
				t.Errorf("the state topic has %v", got)
			}
		})
	}
}

func TestSmallRowsFitATopicWithALowLimit(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		harness.CreateTopic(t, s.admin, s.dataTopic(), 1, map[string]*string{"max.message.bytes": new("3000")})
		s.insert(1000)
		s.start()
		s.wantEachRowOnce()
	})
}

func TestALimitThatMayNotBeSeen(t *testing.T) {
	t.Parallel()
	broker := testrig.StartSecureKafka(t, testrig.ACLs())
	worker := []string{"exactly.once.source.support", "enabled"}
	for key, value := range broker.SASL("PLAIN", testrig.KafkaPassword) {
		worker = append(worker, key, value)
	}
	broker.Allow(t, "connect")
	s := newSite(t, worker...)
	broker.Grant(t, testrig.ACL{Operation: kadm.OpWrite, Kind: kmsg.ACLResourceTypeTopic, Prefix: s.dataTopic()})
	harness.CreateTopic(t, harness.Admin(t, broker.Address()), s.dataTopic(), 1, map[string]*string{"max.message.bytes": new("5000")})
	s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
	s.insert(1000)
	s.Create(t, "c", s.connector)
	harness.OpenTopic(t, broker.Address(), s.dataTopic()).Await(t, 1000)

	s.db.Exec(t, "INSERT INTO t (id, note) VALUES (1000000, hex(randomblob(5000)))")
	s.table("the way to the row", func(p progress.Table) bool {
		return p.State == "FAILED" && says([]string{p.Error}, "max.message.bytes", "producer.override.max.request.size")
	})
	s.reconfigure("producer.override.max.request.size", "5000")
	s.table("the row to be named", func(p progress.Table) bool { return says([]string{p.Error}, "id=1000000") })
}

func TestEveryRecordAroundTheDefaultLimitIsSentOrSkipped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
	const frame, rows = len(`{"id":10}` + `{"id":10,"amount":1,"note":""}`), 6
	// The first three make batches of up to exactly 1048588 bytes.
	for i := range rows {
		s.db.Exec(t, "INSERT INTO t (id, note) VALUES (?, ?)", 10+i, strings.Repeat("x", 1048588-72-frame-2+i))
	}
	s.Create(t, "c", s.connector.With("errors.tolerance", "all"))
	s.table("three to be skipped", func(p progress.Table) bool { return p.Skipped == 3 })
	s.open(s.dataTopic()).Await(t, 3)
	if got := fmt.Sprint(s.sent()); got != "[10 11 12]" {
		t.Errorf("the topic has %s", got)
	}
}
