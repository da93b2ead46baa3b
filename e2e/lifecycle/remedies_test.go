package lifecycle

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// remedy is something that a status can tell the user to do.
type remedy struct {
	name    string
	wording *regexp.Regexp
	// causes are the kinds of event that can call for it. Without one, the table had no reason to stop.
	causes []string
	// apply is given the groups of the wording.
	apply func(s *site, groups []string)
}

// These count as causes beside the kinds of event.
const (
	keysCollide        = "keys less than a millisecond apart"
	seededUnderPolicy  = "a ledger seeded under row-level security"
	alteredUnderPolicy = "a table altered under row-level security"
	resynced           = "run a resync"
	offsetsReset       = "reset the offsets"
	newTopic           = "moved to a new topic"
)

var (
	restartRoute  = regexp.MustCompile(`/restart\?\S+`)
	alternatives  = regexp.MustCompile(`[,;] or (stop|set reconcile)`)
	healsByItself = regexp.MustCompile(`next (sweep|pass)`)
)

// remedies are in the order in which to apply those of one text.
func remedies() []remedy {
	reshaping := []string{"add a column", "drop a column", "rename a column", secretRenamed, "widen the measure", "change the key's type", "swap", secretDropped, listBegun}
	unproved := []string{"delete most", "truncate", "truncate and restart ids", "row-level security", seededUnderPolicy, alteredUnderPolicy, remade}
	lostTopics := []string{"delete the data topic", "repartition the data topic", "delete the ledger topic", "repartition the ledger topic"}
	passedBy := []string{"null timestamps", "future timestamps", "row-level security", "truncate and restart ids"}
	return []remedy{
		{"accepted a schema change", regexp.MustCompile(`or add (\w+) to (schema\.change\.accept) to go on`), reshaping, (*site).addToken},
		{"accepted deletes", regexp.MustCompile(`to go from the topic, add (\w+) to (deletes\.accept)`), unproved, (*site).acceptDeletes},
		{"set timestamp.granularity", regexp.MustCompile(`(timestamp\.granularity)=(micros_long)`), []string{keysCollide}, (*site).setKey},
		{"updated the transform", regexp.MustCompile(`transforms\.hide\.(fields|exclude)`), []string{secretRenamed}, (*site).updateTransform},
		{"updated the list", regexp.MustCompile(`put the new name in column\.\w+\.list|matches no column`), []string{secretRenamed, secretDropped}, (*site).updateList},
		{"said that no column was renamed", regexp.MustCompile(`its values may be sent, add (\w+) to (schema\.change\.accept)`), []string{secretDropped}, (*site).addToken},
		{"relaxed the subject's compatibility", regexp.MustCompile(`(?i)relax.* compatibility|compatibility.* NONE`), []string{"enforce compatibility"}, (*site).relaxCompatibility},
		{"raised the size limits", regexp.MustCompile(`max\.request\.size`), []string{"oversized row"}, (*site).raiseLimits},
		{"raised a topic's limit", regexp.MustCompile(`topic (\S+) (?:did not take a record: |allows \d+).*max\.message\.bytes`), []string{"oversized row"}, (*site).raiseTopicLimit},
		{"turned on sweeps", regexp.MustCompile(`[Ss]et reconcile\.interval\.ms`), passedBy, (*site).beginSweeps},
		{"deleted the ledger topic", regexp.MustCompile(`delete (its|the) ledger('s)? topic`), []string{"repartition the ledger topic"}, (*site).deleteLedger},
		{"made the topic again", regexp.MustCompile(`delete the topic, create it`), []string{"repartition the data topic"}, (*site).remakeTopic},
		{newTopic, regexp.MustCompile(`(on|to) a new topic`), append(lostTopics, "widen the measure", "change the key's type", keysCollide), (*site).moveToNewTopic},
		{offsetsReset, regexp.MustCompile(`reset its offsets|remove the offset`), append(lostTopics, newTopic, "truncate and restart ids"), (*site).resetOffsets},
		{resynced, regexp.MustCompile(`tidemark resync`), append(passedBy, "oversized row", "delete the data topic", "repartition the data topic"), (*site).resync},
	}
}

// calledFor returns the remedies that a text names, and for which the history has given cause.
func (h *hearing) calledFor(text string) []remedy {
	// A resync is of no use before its cause is mended, and must not be needed where a sweep is said to do as well.
	withoutResync := h.fault != nil || healsByItself.MatchString(text)
	called := slices.DeleteFunc(remedies(), func(r remedy) bool {
		return !r.wording.MatchString(text) || !slices.ContainsFunc(r.causes, h.hasHappened) || r.name == resynced && withoutResync
	})
	// Each of two alternatives must be enough. The table's size stands in for a coin.
	if len(called) == 2 && alternatives.MatchString(text) {
		return called[h.setup.rows%2:][:1]
	}
	return called
}

func (s *site) hasHappened(cause string) bool {
	switch cause {
	case "enforce compatibility", "widen the measure", "change the key's type":
		// A mirror follows any other change of a column by itself.
		return s.happened[cause] > 0 && (!s.setup.mirrors() || s.defiesAvro())
	case keysCollide:
		return s.shape.kindOf(keyColumn) == closeTimes && !s.setup.hashesKey && !s.setup.mirrors()
	case alteredUnderPolicy:
		// If that falls into a read or before a kill, nothing shows that the policy was on throughout.
		alterations := []string{"add a column", "drop a column", "rename a column", secretRenamed, secretDropped, "widen the measure", "change the key's type", "rewrite"}
		return s.setup.standingPolicy && slices.ContainsFunc(alterations, func(kind string) bool { return s.happened[kind] > 0 })
	case seededUnderPolicy:
		return s.setup.standingPolicy && slices.ContainsFunc([]string{"begin to sweep", "delete the ledger topic", "repartition the ledger topic"}, s.hasHappened)
	}
	return s.happened[cause] > 0
}

// follow applies remedies as a text words them.
func (h *hearing) follow(called []remedy, text string) {
	for _, r := range called {
		h.step(r.name)
		h.happened[r.name]++
		r.apply(h.site, r.wording.FindStringSubmatch(text)[1:])
		h.startOver()
	}
}

func (s *site) setKey(groups []string) { s.configure(s.settings.With(groups[0], groups[1])) }

func (s *site) addToken(groups []string) {
	token, key := groups[0], groups[1]
	s.configure(s.settings.With(key, strings.TrimPrefix(s.settings[key]+","+token, ",")))
}

func (s *site) acceptDeletes(groups []string) {
	if s.policy == newPolicy {
		s.policy = acceptedPolicy
	}
	s.addToken(groups)
}

func (s *site) updateTransform(groups []string) {
	s.configure(s.settings.With("transforms.hide."+groups[0], s.shape.secret))
}

func (s *site) relaxCompatibility([]string) {
	s.setCompatibility("BACKWARD") // Apicurio refuses to relax a subject that has no rule, such as a new key's.
	s.setCompatibility("NONE")
}

const raisedLimit = "3000000"

func (s *site) raiseLimits([]string) {
	s.raiseTopicLimit([]string{s.dataTopic()})
	s.configure(s.settings.With("producer.override.max.request.size", raisedLimit))
}

func (s *site) raiseTopicLimit(topic []string) {
	harness.SetTopicLimit(s.t, s.admin, topic[0], raisedLimit)
}

func (s *site) beginSweeps([]string) { s.configure(s.settings.With("reconcile.interval.ms", "200")) }

func (s *site) deleteLedger([]string) {
	s.stopConnector()
	s.deleteTopic(s.ledgerTopic())
	s.request("PUT", "/resume")
}

func (s *site) remakeTopic([]string) {
	s.deleteDataTopic()
	// The connector may be the first to create it.
	if _, err := s.admin.CreateTopic(s.t.Context(), 3, 1, nil, s.dataTopic()); !errors.Is(err, kerr.TopicAlreadyExists) {
		check(s.t, err)
	}
}

func (s *site) moveToNewTopic([]string) {
	s.leaveTopic()
	s.configure(s.settings.With("topic.prefix", harness.Unique("db")+"-"))
	s.followTopic()
	s.oracle.beheaded = false
}

func (s *site) resetOffsets([]string) {
	s.stopConnector()
	s.request("DELETE", "/offsets")
	s.request("PUT", "/resume")
}

// resync tries again while the task is starting after another remedy. A table that fails meanwhile asks again later.
func (s *site) resync([]string) {
	testrig.Eventually(s.t, "a resync to be accepted", func() bool {
		answer, err := s.worker.Try("POST", "/connectors/"+connectorName+"/resync", nil)
		check(s.t, err)
		if answer.Code != http.StatusAccepted {
			s.note("  the resync is refused: %d %s", answer.Code, answer.Body)
		}
		return answer.Code == http.StatusAccepted || s.status().Verdict == "failed"
	})
}
