package lifecycle

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func topicKinds() []kind {
	distributed := func(d *drawer) bool { return d.deployment != standalone }
	return []kind{
		{"delete the data topic", topicChanges, 2, always, fixed((*site).deleteDataTopic)},
		{"delete the state topic", topicChanges, 2, distributed, fixed(func(s *site) { s.deleteTopic(s.stateTopic()) })},
		{"delete the ledger topic", topicChanges, 2, (*drawer).hasLedger, fixed(func(s *site) { s.deleteTopic(s.ledgerTopic()) })},
		{"repartition the data topic", topicChanges, 1, always, fixed((*site).repartitionDataTopic)},
		{"repartition the state topic", topicChanges, 1, distributed, fixed(func(s *site) { s.addPartitions(s.stateTopic()) })},
		{"repartition the offsets topic", topicChanges, 1, distributed, fixed(func(s *site) { s.addPartitions(s.offsetsTopic()) })},
		{"repartition the ledger topic", topicChanges, 1, (*drawer).hasLedger, fixed(func(s *site) { s.addPartitions(s.ledgerTopic()) })},
	}
}

// fixed is the drawing of an event that is always the same.
func fixed(action func(*site)) func(*drawer) event {
	return func(*drawer) event { return act("", action) }
}

func (s *site) offsetsTopic() string { return s.worker.Settings["offset.storage.topic"] }
func (s *site) stateTopic() string   { return s.offsetsTopic() + "-tidemark" }
func (s *site) ledgerTopic() string  { return s.settings["ledger.topic"] }

func (s *site) deadLetterTopic() string { return s.settings["errors.deadletterqueue.topic.name"] }

// sourceName is that of the table or the view, and empty for a query.
func (s *site) sourceName() string {
	return map[source]string{fromTable: tableName, fromView: viewName}[s.setup.source]
}

// inSchema puts the schema before a table's name, where the database has schemas.
func (s *site) inSchema(separator, table string) string {
	return spelling{s.db.Name + separator, "public" + separator, ""}.on(s.setup.engine) + table
}

func (s *site) qualifiedName() string {
	if s.setup.source == fromQuery {
		return "query"
	}
	return s.inSchema(".", s.sourceName())
}

func (s *site) dataTopic() string { return s.topicOf(s.sourceName()) }

func (s *site) topicOf(table string) string {
	switch {
	case s.setup.templated:
		table = s.inSchema("-", table) + templateSuffix
	case s.setup.mirrors():
		table = s.inSchema(".", table)
	}
	name := s.settings["topic.prefix"] + table
	if s.setup.routed {
		name += routedSuffix
	}
	return name
}

// deleteTopic deletes a topic, unless an earlier event has, and waits until the broker has let it go.
func (s *site) deleteTopic(name string) {
	s.lookForLeaksIn(name)
	deleted, err := s.admin.DeleteTopic(s.t.Context(), name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		s.note("there is no topic %s", name)
		return
	}
	check(s.t, err)
	testrig.Eventually(s.t, "the end of topic "+name, func() bool {
		topics, err := s.admin.ListTopics(s.t.Context(), name)
		return err == nil && topics[name].ID != deleted.ID
	})
}

func (s *site) addPartitions(name string) {
	topics, err := s.admin.ListTopics(s.t.Context(), name)
	check(s.t, err)
	before := len(topics[name].Partitions)
	if before == 0 {
		s.note("there is no topic %s", name)
		return
	}
	added, err := s.admin.UpdatePartitions(s.t.Context(), before+2, name)
	check(s.t, errors.Join(err, added.Error()))
	testrig.Eventually(s.t, fmt.Sprint("the new partitions of ", name), func() bool {
		topics, err := s.admin.ListTopics(s.t.Context(), name)
		return err == nil && len(topics[name].Partitions) > before
	})
}

func (s *site) deleteDataTopic() {
	s.leaveTopic()
	s.deleteTopic(s.dataTopic())
	s.followTopic()
	s.oracle.beheaded = true
}

func (s *site) repartitionDataTopic() {
	s.addPartitions(s.dataTopic())
	s.followTopic()
}
