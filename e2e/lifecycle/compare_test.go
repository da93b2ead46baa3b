package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// differences returns what keeps the topic from equalling the table, as far as that is promised.
func (o *oracle) differences(records []record) []string {
	if o.format == delta {
		return slices.Sorted(slices.Values(o.differingSums(records)))
	}
	s := o.present()
	var differences []string
	kept := o.survivors(records)
	for id := range s.rows {
		if problem := o.problemOf(id, kept[id]); problem != "" {
			differences = append(differences, fmt.Sprintf("row %s, %.300s, %s", id, fmt.Sprint(s.rows[id]), problem))
		}
	}
	for id, records := range kept {
		for _, r := range records {
			switch {
			case !s.promise.deletes:
			case !s.isLive(id) && !o.mayEscapeDeletion(r):
				differences = append(differences, fmt.Sprintf("row %s is gone, and the topic still has %v", id, r))
			case len(records) > 1 && r.keyForm != s.keyForm:
				// A row may stay under its former key, but only until it is next sent.
				differences = append(differences, fmt.Sprintf("row %s has another key now, and the topic still has %v", id, r))
			}
		}
	}
	return slices.Sorted(slices.Values(differences))
}

// survivors returns the records of each row that a consumer is left with, oldest first. With a ledger,
// rows must survive compaction by their Kafka key. Versions are chosen by their number.
func (o *oracle) survivors(records []record) map[rowID][]record {
	compacted := o.format == rowFormat && o.present().promise.ledger
	last := map[string]int{}
	for i, r := range records {
		name := string(o.rowOf(r))
		if compacted && r.Key != nil {
			name = string(r.Key)
		}
		if j, ok := last[name]; !ok || number(r.value["_version"]) >= number(records[j].value["_version"]) {
			last[name] = i
		}
	}
	kept := map[rowID][]record{}
	for _, i := range slices.Sorted(maps.Values(last)) {
		if r := records[i]; !r.isDeletion() {
			kept[o.rowOf(r)] = append(kept[o.rowOf(r)], r)
		}
	}
	return kept
}

// problemOf says what is wrong with the records of a live row, if anything.
func (o *oracle) problemOf(id rowID, records []record) string {
	// A longer list has the table sent again, whatever polling can see.
	if last := len(records) - 1; last >= 0 && o.present().promise.listed && exposes(records[last].Record) {
		return fmt.Sprintf("still shows its listed column in %v", records[last])
	}
	since := o.owedSince(id)
	if since == notOwed {
		return ""
	}
	if len(records) == 0 {
		return "is not in the topic"
	}
	r := records[len(records)-1]
	p := o.present().promise
	if p.everything && p.conceals != "" && !o.present().evadesTransform() && exposes(r.Record) {
		return fmt.Sprintf("still shows its kept-out column in %v", r)
	}
	for _, s := range o.timeline[since:] {
		columns := s.shape.content()
		if s.promise.conceals == "" && o.concealedFrom.IsZero() {
			columns = s.shape.others
		}
		if !slices.ContainsFunc(columns, func(c column) bool { return !c.same(s.row(id), r.value) }) {
			return ""
		}
	}
	return fmt.Sprintf("is stale in %v", r)
}

// mayEscapeDeletion is the exception in docs/streams.md: without exactly-once, a version that was sent
// just before a crash may be unknown to the ledger.
func (o *oracle) mayEscapeDeletion(r record) bool {
	return o.format == versioned && !o.exactlyOnce && slices.ContainsFunc(o.unsettled, func(s span) bool {
		return !r.Timestamp.Before(s.from.Add(-time.Second)) && !r.Timestamp.After(s.to)
	})
}
