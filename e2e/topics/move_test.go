package topics

import (
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAfterAMoveToAnotherClusterOnlyATopicThatWasNotMirroredIsLost(t *testing.T) {
	t.Parallel()
	other := testrig.StartKafka(t, testrig.OtherCluster()).Address()
	admin := harness.Admin(t, other)
	s := newSite(t)
	s.db.Exec(t, "CREATE TABLE u (id INTEGER PRIMARY KEY)")
	s.db.Exec(t, "INSERT INTO u VALUES (1)")
	s.start("table.whitelist", "t,u")
	unmirrored := s.connector["topic.prefix"] + "u"
	s.open(unmirrored).Await(t, 1)
	s.Stop(t)

	create := func(topic string) {
		harness.CreateTopic(t, admin, topic, int32(len(s.describe(topic).Partitions)), map[string]*string{"cleanup.policy": new("compact")})
	}
	create(unmirrored)
	for _, topic := range []string{s.dataTopic(), s.store("config"), s.store("offset"), s.store("state")} {
		create(topic)
		produce(t, other, s.open(topic).Records(t)...)
	}
	s.Settings = s.Settings.With("bootstrap.servers", other)
	s.Start(t)
	s.send(1)
	for _, table := range s.AwaitPoll(t, "c").Tables {
		if says(table.LeftOut, "was deleted") != (table.Table == "u") {
			t.Errorf("of %s, this is left out: %s", table.Table, table.LeftOut)
		}
		if says(table.Warnings, "assumed to be a replicated copy") != (table.Table == "t") {
			t.Errorf("%s warns of this: %s", table.Table, table.Warnings)
		}
	}
	if got := len(harness.OpenTopic(t, other, s.dataTopic()).Records(t)); got != len(s.ids) {
		t.Errorf("the mirror has %d records for %d rows", got, len(s.ids))
	}

	// From now on a new id counts again, though the topic has records.
	s.Stop(t)
	records := harness.OpenTopic(t, other, s.dataTopic()).Records(t)
	_, err := admin.DeleteTopic(t.Context(), s.dataTopic())
	check(t, err)
	create(s.dataTopic())
	produce(t, other, records[0])
	s.Start(t)
	tables := s.AwaitPoll(t, "c").Tables
	if !says(slices.Concat(tables[0].LeftOut, tables[1].LeftOut), s.dataTopic()+" was deleted") {
		t.Errorf("the progress is %+v", tables)
	}
}
