package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// oracle knows every state that the table has been in, and judges a topic's records by them. It sees
// the table through database/sql, and uses no code of Tidemark's.
type oracle struct {
	format      format
	exactlyOnce bool
	timeline    []snapshot
	// ids finds a row by its key as a record gives it. Where that is not enough, its id column is appended.
	ids map[string]rowID

	// concealedFrom is when a transform or a list began to keep the secret column out, if that was not at the start.
	concealedFrom time.Time
	// beheaded is set if the topic was deleted, so that it may begin in the middle of a row's records.
	beheaded bool
	// settled is when topic and table were last found equal. Each crash adds the span since then to unsettled.
	settled   time.Time
	unsettled []span
}

type span struct{ from, to time.Time }

func newOracle(s setup) *oracle {
	return &oracle{format: s.format, exactlyOnce: s.deployment == exactlyOnce, ids: map[string]rowID{}}
}

func (o *oracle) add(s snapshot) {
	o.timeline = append(o.timeline, s)
	timed := s.shape.kindOf(keyColumn).isTime()
	for id, row := range s.rows {
		o.ids[string(id)] = id
		if timed {
			rounded := maps.Clone(row)
			rounded[keyColumn] = inMillis(row[keyColumn])
			key := string(s.shape.idOf(rounded))
			o.ids[key], o.ids[key+"#"+row[idColumn]] = id, id
		}
	}
}

func (o *oracle) present() snapshot { return o.timeline[len(o.timeline)-1] }

func (o *oracle) noteCrash() { o.unsettled = append(o.unsettled, span{o.settled, time.Now()}) }

// rowOf returns the row that a record is about, or nothing if the table never had it.
func (o *oracle) rowOf(r record) rowID {
	fields := r.value
	if fields == nil {
		fields = r.key
	}
	key := string(o.present().shape.idOf(fields))
	if id, ok := o.ids[key+"#"+fields[idColumn]]; ok {
		return id
	}
	return o.ids[key]
}

// find returns the index of the first snapshot from a given one on that meets a condition, among those
// that a record can have been read from. It is -1 if there is none.
func (o *oracle) find(from int, r record, holds func(snapshot) bool) int {
	for i := from; i < len(o.timeline) && !o.timeline[i].earliest.Truncate(time.Millisecond).After(r.Timestamp); i++ {
		if holds(o.timeline[i]) {
			return i
		}
	}
	return -1
}

// wrongRecord returns the first record that should never have been sent. No status excuses one.
func (o *oracle) wrongRecord(records []record, mayRepeat bool) error {
	for _, r := range records {
		if exposes(r.Record) && o.isKeptOut(r) {
			return fmt.Errorf("a kept-out value was sent: %v", r)
		}
	}
	if o.format == delta {
		return o.wrongDelta(records)
	}
	trails := map[string]*trail{}
	for _, r := range records {
		name := o.trailOf(r)
		if trails[name] == nil {
			trails[name] = &trail{}
		}
		if err := o.follow(trails[name], r, mayRepeat); err != nil {
			return fmt.Errorf("%w: %v", err, r)
		}
	}
	return nil
}

// isKeptOut reports whether a record must not show the secret column. Without a ledger, a renamed one is
// only warned of.
func (o *oracle) isKeptOut(r record) bool {
	if p := o.present().promise; p.conceals == "" && !p.listed || r.Timestamp.Before(o.concealedFrom) {
		return false
	}
	return !slices.ContainsFunc(o.timeline, func(s snapshot) bool {
		_, underNewName := r.value[s.shape.secret]
		return s.evadesTransform() && !s.promise.ledger && underNewName
	})
}

// evadesTransform reports whether the secret column has another name than the transform gives.
func (s snapshot) evadesTransform() bool {
	return s.promise.conceals != "" && s.promise.conceals != s.shape.secret
}

// trail is the records so far of one Kafka key, or of one row if its records do not replace each other.
type trail struct {
	// state is the earliest snapshot that the last record can have been read from.
	state int
	id    rowID
	last  record
}

func (o *oracle) trailOf(r record) string {
	if o.format == rowFormat && r.Key != nil {
		return string(r.Key)
	}
	return string(o.rowOf(r))
}

func (o *oracle) follow(t *trail, r record, mayRepeat bool) error {
	id := o.rowOf(r)
	if r.Value == nil && t.id != "" {
		id = t.id
	}
	if id == "" {
		return errors.New("the table never had the key of a record")
	}
	if id != t.id {
		t.state = 0 // Without a ledger, rows may share a Kafka key.
	}
	// Only exactly-once rules out a replay, and only within a partition is there an order.
	ordered := o.exactlyOnce && t.id == id && t.last.Partition == r.Partition
	if ordered && o.format == versioned && number(r.value["_version"]) <= number(t.last.value["_version"]) {
		return fmt.Errorf("a version does not rise above %s", t.last.value["_version"])
	}
	var state int
	if r.isDeletion() {
		state = o.findDeletion(t, id, r)
		if state < 0 {
			return errors.New("a live row was sent as deleted")
		}
	} else {
		fits := func(s snapshot) bool { return o.canBeOf(s, id, r) }
		if state = o.find(t.state, r, fits); state < 0 {
			if state = o.find(0, r, fits); state < 0 {
				return errors.New("a row was sent in a state that it never had")
			}
			if ordered {
				return fmt.Errorf("an older state follows a newer one, %v", t.last)
			}
		}
		if ordered && !mayRepeat && string(r.Value) == string(t.last.Value) && !o.changedAfter(t.state, id, r) {
			return fmt.Errorf("a row was repeated under exactly-once, after %v", t.last)
		}
	}
	*t = trail{state: state, id: id, last: r}
	return nil
}

// findDeletion returns the first snapshot that justifies a deletion: the row is gone, or has another Kafka key.
func (o *oracle) findDeletion(t *trail, id rowID, r record) int {
	form := o.timeline[t.state].keyForm
	if o.format == rowFormat {
		form = r.keyForm
	}
	return o.find(t.state, r, func(s snapshot) bool { return s.promise.deletes && !s.isLive(id) || s.keyForm != form })
}

// canBeOf reports whether each value of a record is the row's in a snapshot.
func (o *oracle) canBeOf(s snapshot, id rowID, r record) bool {
	row := s.rows[id]
	if row == nil || o.format == rowFormat && r.Key != nil && r.keyForm != s.keyForm {
		return false
	}
	return !slices.ContainsFunc(s.shape.content(), func(c column) bool {
		_, sent := r.value[c.name]
		return sent && !c.same(row, r.value)
	})
}

// changedAfter reports whether a row has been in another state than in a given snapshot, by the time of a record.
func (o *oracle) changedAfter(state int, id rowID, r record) bool {
	return o.find(state, r, func(s snapshot) bool { return s.differsFrom(o.timeline[state], id) }) >= 0
}

// differsFrom reports whether a row, or the way in which it is sent, is another than in an earlier snapshot.
func (s snapshot) differsFrom(then snapshot, id rowID) bool {
	sameForm := s.keyForm == then.keyForm && s.promise == then.promise && slices.Equal(s.shape.columns(), then.shape.columns())
	return !sameForm || !maps.Equal(s.rows[id], then.rows[id])
}
