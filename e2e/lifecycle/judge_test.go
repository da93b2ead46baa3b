package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

const (
	// mostSteps is more than any remedy needs, and ends one that goes round in circles.
	mostSteps = 12
	// longestWait is how long a table may take to heal on a loaded machine.
	longestWait = 90 * time.Second
)

// hearing is one judgement in progress.
type hearing struct {
	*site
	// acted is when the user last did something, and verdictSince when the verdict last changed after that.
	acted, verdictSince time.Time
	verdict             string
	// sweepsBefore is the count of sweeps when it was first seen after that, or -1.
	sweepsBefore int64
	// answered is the last text that was acted on, and steps what was done.
	answered string
	steps    []string
	// owesRestart is set if a fault has been ended that the table may fail over.
	owesRestart bool
}

// judge waits until the status is green and the topic equals the table. Where the status shows trouble
// instead, it does what that says, as a user would. It returns a violation if a wrong record is sent, if a
// green status stands beside a topic that differs, or if trouble has no cause, no name or no remedy that works.
func (s *site) judge() error {
	h := &hearing{site: s}
	h.startOver()
	for {
		shown := s.status()
		if err := cmp.Or(s.violation, s.wrongRecord()); err != nil {
			return err
		}
		h.watch(shown)
		problems := slices.Concat(s.differences(), s.missingWarnings(shown), s.wrongMethod(shown))
		if len(problems) == 0 && shown.isGreen() && h.hasLookedAgain(shown) && !h.heedWarning(shown) {
			return h.conclude()
		}
		if shown.isTroubled() && shown.namesTable() {
			if err := h.respond(shown); err != nil {
				return err
			}
		}
		if h.isOverdue(shown, len(problems) > 0) {
			return h.failure(shown, problems)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (h *hearing) startOver() {
	h.acted, h.verdictSince, h.sweepsBefore = time.Now(), time.Now(), -1
}

func (h *hearing) watch(shown status) {
	if shown.Verdict != h.verdict {
		h.verdict, h.verdictSince = shown.Verdict, time.Now()
		h.note("  the status is %.700s", shown)
	}
	if shown.table == nil || shown.table.Sweep == nil {
		return
	}
	// A task that has started again counts from 0.
	if completed := shown.table.Sweep.Completed; h.sweepsBefore < 0 || completed < h.sweepsBefore {
		h.sweepsBefore = completed
	}
}

// hasLookedAgain reports whether a whole poll and a whole sweep have followed the last action, so that
// they have had their chance to send something wrong.
func (h *hearing) hasLookedAgain(shown status) bool {
	table := shown.table
	if table == nil || table.Lag == nil || *table.Lag >= time.Since(h.acted).Milliseconds() {
		return false
	}
	if h.setup.capture == logAlone {
		return table.hasReadTheLog(h.acted)
	}
	return !h.oracle.present().promise.ledger || table.Sweep != nil && table.Sweep.Completed >= h.sweepsBefore+2
}

// isOverdue gives up sooner on a status that says that nothing more will happen.
func (h *hearing) isOverdue(shown status, differs bool) bool {
	switch stood := time.Since(h.verdictSince); {
	case shown.isGreen() && differs && stood > h.greenPatience:
		return true
	case len(h.steps) > mostSteps:
		return true
	case shown.Verdict == "failed" && stood > *patience:
		return true
	}
	return time.Since(h.acted) > longestWait
}

// wrongRecord looks twice, since a transaction becomes visible partition by partition.
func (s *site) wrongRecord() error {
	look := func() error {
		markers := s.reader.readMarkers(s.t)
		records := s.reader.read(s.t)
		return cmp.Or(s.oracle.wrongRecord(records, s.mayRepeat()), s.oracle.wrongMarker(markers, records), s.wrongForm(records))
	}
	if look() == nil {
		return nil
	}
	time.Sleep(time.Second)
	return look()
}

func (s *site) differences() []string {
	if s.setup.mirrors() {
		return s.oracle.mirrorDifferences(s.reader.markers, s.reader.records)
	}
	return s.oracle.differences(s.reader.records)
}

// mayRepeat reports whether docs/guarantees.md lets a row be sent twice even under exactly-once.
func (s *site) mayRepeat() bool {
	askedFor := s.happened[resynced]+s.happened[offsetsReset] > 0
	stateLost := s.happened["delete the state topic"] > 0
	// These are followed by a resync that starts by itself.
	owedAll := s.happened[listBegun]+s.happened[droppedForLong] > 0
	return s.oracle.present().promise.resendsAll || s.setup.table.method == passes || askedFor || stateLost || owedAll
}

// respond does what the status asks for, unless that is what has just been done.
func (h *hearing) respond(shown status) error {
	text := shown.Why + "\n" + shown.Remedy
	if h.answered == text {
		return nil
	}
	called := h.calledFor(text)
	stopped := shown.Verdict == "failed"
	switch f := h.fault; {
	case len(called) > 0 && (f == nil || f.byRemedy):
		h.follow(called, text)
	case f != nil && stopped && !f.needsRestart && len(called) == 0:
		return fmt.Errorf("a fault that can pass has stopped the table: %v", shown)
	case f != nil && len(h.steps) == 0:
		h.step("ended the fault")
		h.owesRestart = f.needsRestart
		if err := h.endFault(); err != nil {
			return err
		}
		// A resync is what a remedy may have left to do once its cause is gone.
		h.follow(slices.DeleteFunc(h.calledFor(text), func(r remedy) bool { return r.name != resynced }), text)
	case stopped && h.owesRestart:
		// A sweep had reported the fault, and a poll has met it just before it ended.
	default:
		return nil // It must heal by itself, or by what has been done.
	}
	if route := restartRoute.FindString(shown.Remedy); route != "" {
		h.request("POST", route)
		h.owesRestart = false
	}
	h.answered = text
	h.startOver()
	return nil
}

func (h *hearing) step(name string) {
	h.note("  the user has %s", name)
	h.steps = append(h.steps, name)
}

func (h *hearing) conclude() error {
	if name := h.deadLetterTopic(); name != "" {
		for _, letter := range harness.OpenTopic(h.t, h.broker, name).Records(h.t) {
			if exposes(letter) && h.oracle.isKeptOut(record{Record: letter}) {
				return fmt.Errorf("a kept-out value is in the dead letter %.500s", letter.Value)
			}
		}
	}
	h.oracle.settled, h.eventBegan = time.Now(), time.Now()
	h.note("  the topic equals the table, with %d records", len(h.reader.records))
	if len(h.steps) == 0 {
		h.endings["equal"]++
	} else {
		h.endings["equal once the user has "+strings.Join(slices.Compact(h.steps), ", and ")]++
	}
	return nil
}

func (h *hearing) failure(shown status, problems []string) error {
	list := fmt.Sprintf("%d differences:\n  %s", len(problems), strings.Join(problems[:min(len(problems), 5)], "\n  "))
	switch {
	case shown.isGreen() && len(problems) > 0:
		return fmt.Errorf("the status is green, and the topic does not equal the table: %v\n%s", shown, list)
	case shown.isTroubled() && !shown.namesTable():
		return fmt.Errorf("the status does not name the table: %v\n%s", shown, list)
	case len(h.steps) > 0:
		return fmt.Errorf("the table is not right after the user has %s: %v\n%s", strings.Join(h.steps, ", and "), shown, list)
	}
	return fmt.Errorf("the table does not heal, and has no remedy that its history calls for: %v\n%s", shown, list)
}
