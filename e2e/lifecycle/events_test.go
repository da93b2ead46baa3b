package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// event is something that happens to a site: an action, or a sequence of other events.
type event struct {
	// kind is empty for a part of another event.
	kind   string
	text   string
	action func(*site) error
	parts  []event
	pause  time.Duration
}

func act(text string, action func(*site)) event {
	return event{text: text, action: func(s *site) error {
		action(s)
		return nil
	}}
}

// as returns the event with a kind.
func (e event) as(kind string) event {
	e.kind = kind
	return e
}

func sequence(parts ...event) event { return event{parts: parts} }

func wait(d time.Duration) event { return event{text: "wait " + d.String(), pause: d} }

// judgement has the oracle judge the site, and leaves it with its topic equal to its table.
func judgement() event { return event{text: "judge", action: (*site).judge} }

func (e event) String() string {
	var parts []string
	if e.text != "" {
		parts = append(parts, abridged(e.text))
	}
	for _, part := range e.parts {
		if text := part.String(); text != "" {
			parts = append(parts, text)
		}
	}
	text := strings.Join(parts, "; ")
	if e.kind == "" {
		return text
	}
	return fmt.Sprintf("%s [%s]", e.kind, text)
}

// abridged keeps a failure's report readable. The seed gives the rest.
func abridged(text string) string {
	const most = 160
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

// run returns the first violation that a judgement within the event finds.
func (e event) run(s *site) error {
	if e.kind != "" {
		s.note("%s", e.kind)
		s.happened[e.kind]++
		s.eventBegan = time.Now()
	}
	if e.action != nil {
		if err := e.action(s); err != nil {
			return err
		}
	}
	for _, part := range e.parts {
		if err := part.run(s); err != nil {
			return err
		}
	}
	time.Sleep(e.pause) // This shapes the history. No check depends on it.
	return nil
}

// family groups the kinds of event by what they can be combined with.
type family int

const (
	writes family = iota
	schemaChanges
	topicChanges
	// operations need a running worker, and servers that answer.
	operations
	restarts
	faults
)

// kind is a kind of event. It is drawn in proportion to its weight, where it is possible.
type kind struct {
	name     string
	family   family
	weight   int
	possible func(*drawer) bool
	draw     func(*drawer) event
}

func always(*drawer) bool { return true }

func kinds() []kind {
	return slices.Concat(writeKinds(), schemaKinds(), topicKinds(), workerKinds(), faultKinds(), mirrorKinds(), listKinds(), captureKinds())
}
