package lifecycle

import (
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func workerKinds() []kind {
	canConceal := func(d *drawer) bool { return !d.concealed && d.format == rowFormat && !d.mirrors() }
	return []kind{
		{"kill", restarts, 5, always, func(d *drawer) event { return d.downtime(act("kill -9", (*site).kill)) }},
		{"restart", restarts, 2, always, func(d *drawer) event { return d.downtime(stopWorker()) }},
		{"lose the cache", operations, 1, (*drawer).hasLedger, fixed((*site).loseCache)},
		{"pause", operations, 1, always, (*drawer).pause},
		{"restart the task", operations, 1, always, fixed(func(s *site) { s.request("POST", "/restart?includeTasks=true") })},
		{"begin to conceal", operations, 3, canConceal, (*drawer).conceal},
		{"begin to sweep", operations, 3, func(d *drawer) bool { return !d.sweeps && !d.bulk() }, (*drawer).beginSweeping},
		{"enforce compatibility", operations, 2, func(d *drawer) bool { return d.avro }, (*drawer).enforceCompatibility},
		{"judge", operations, 2, always, func(*drawer) event { return judgement() }},
	}
}

func stopWorker() event  { return act("stop", func(s *site) { s.worker.Stop(s.t) }) }
func startWorker() event { return act("start", (*site).start) }

func (d *drawer) downtime(end event) event {
	events := []event{end, d.some(writes, schemaChanges, topicChanges)}
	if d.hasLedger() && d.IntN(3) == 0 {
		events = append(events, act("lose the cache", (*site).loseCache))
	}
	return sequence(append(events, startWorker())...)
}

func (s *site) kill() {
	s.worker.Kill(s.t)
	s.oracle.noteCrash()
}

func (s *site) loseCache() {
	// A running worker may be adding a file to a folder that is being removed.
	testrig.Eventually(s.t, "the cache to be gone", func() bool { return os.RemoveAll(s.worker.Settings["ledger.cache.dir"]) == nil })
}

func (d *drawer) pause() event {
	return sequence(
		act("pause", func(s *site) { s.request("PUT", "/pause") }),
		d.some(writes, schemaChanges),
		act("resume", func(s *site) { s.request("PUT", "/resume") }))
}

// conceal adds a transform to a connector that has sent the column as it is.
func (d *drawer) conceal() event {
	return d.concealBy(oneOf(d.Rand, masked, maskedByTopic, excludedByField))
}

func (d *drawer) concealBy(how concealment) event {
	d.concealed, d.listed = true, how.isList()
	return sequence(judgement(), act(string(how), func(s *site) {
		s.stopConnector()
		s.oracle.concealedFrom = time.Now()
		if how.isList() {
			s.list = how
		}
		s.configure(how.apply(s.settings, s.shape.secret))
		s.request("PUT", "/resume")
	}))
}

// beginSweeping has a ledger seeded from what polling has sent.
func (d *drawer) beginSweeping() event {
	d.sweeps, d.deletes = true, d.keyed
	settings := []string{"reconcile.interval.ms", "200", "reconcile.max.load.percent", "100"}
	if d.deletes {
		settings = append(settings, "deletes", "tombstone")
	}
	return act(strings.Join(settings, " "), func(s *site) { s.configure(s.settings.With(settings...)) })
}

// enforceCompatibility has the registry refuse what a later change of the table may call for.
func (d *drawer) enforceCompatibility() event {
	return sequence(d.insert(), judgement(), act("BACKWARD", func(s *site) { s.setCompatibility("BACKWARD") }))
}

func (s *site) setCompatibility(level string) {
	registry := harness.API{URL: testrig.Apicurio(s.t)}
	subjects := []string{s.dataTopic() + "-value"}
	if s.setup.keyed && s.shape.method != passes {
		subjects = append(subjects, s.dataTopic()+"-key")
	}
	for _, subject := range subjects {
		registry.Call(s.t, http.StatusOK, "PUT", "/config/"+subject, map[string]string{"compatibility": level})
	}
}
