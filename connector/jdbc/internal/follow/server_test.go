package follow

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const (
	keysPerTable = 24
	// values is small, so that a deleted row often comes back as it was.
	values = 3
	absent = 0
	// entriesPerFile and firstFile take a log past file 9, after which the names are longer.
	entriesPerFile, firstFile = 5, 8
)

// row is one key of a table on the server.
type row struct {
	// visible is what a SELECT gives, and logged what it will give once the whole log is visible.
	visible, logged int
	// through is how many entries the log had after the row's last change.
	through int
	locked  bool
	// wasAbsent is set unless the row has been live throughout.
	wasAbsent bool
}

// relation is a table on the server.
type relation struct {
	name      dialect.Table
	rows      [keysPerTable]row
	signature uint64
	// unpublished is set while its changes are left out of the log.
	unpublished bool
}

func (r *relation) isLocked() bool {
	return slices.ContainsFunc(r.rows[:], func(row row) bool { return row.locked })
}

// overwrite changes a row without a trace in the log.
func (r *relation) overwrite(key, value int) {
	row := &r.rows[key]
	row.visible, row.logged = value, value
	row.wasAbsent = row.wasAbsent || value == absent
}

func (r *relation) describe() dialect.LogTable {
	if r.unpublished {
		return dialect.LogTable{Unfit: "it is not published"}
	}
	return dialect.LogTable{Key: []string{"id"}, Signature: r.signature}
}

// change is one row's part in a transaction.
type change struct {
	relation   *relation
	key, value int
	// unpublished is the relation's as of the logging.
	unpublished bool
}

// transaction is logged first and becomes visible later, not always in the log's order. It locks its rows until then.
// One without changes stands for the writes to another database.
type transaction struct {
	changes []change
	// miss, if it has a cause, is all that the log says of the changes.
	miss dialect.Miss
	// unreadable is set if no reader gets past it.
	unreadable bool

	began, logAt, showAt time.Time
	logged, visible      bool
}

// journal is the log of one server, from one reset to the next.
type journal struct {
	source string
	epoch  int64
	// slotted is set for a log like PostgreSQL's. Otherwise it is in files, like MySQL's.
	slotted bool
	entries []*transaction
	// kept is the first entry that can be read. In a slotted log it is the confirmed position.
	kept    int
	hasSlot bool
}

// position returns the place after some entries.
func (j *journal) position(entries int) dialect.LogPosition {
	p := dialect.LogPosition{Source: j.source, Epoch: j.epoch, Offset: uint64(entries)}
	if !j.slotted {
		p.File, p.Offset = strconv.Itoa(firstFile+entries/entriesPerFile), uint64(entries%entriesPerFile)
	}
	return p
}

// entriesBefore is the inverse of position.
func (j *journal) entriesBefore(p dialect.LogPosition) int {
	if j.slotted {
		return int(p.Offset)
	}
	file, _ := strconv.Atoi(p.File)
	return (file-firstFile)*entriesPerFile + int(p.Offset)
}

func (j *journal) head() dialect.LogPosition { return j.position(len(j.entries)) }

func (j *journal) owns(p dialect.LogPosition) bool { return p.Source == j.source && p.Epoch == j.epoch }

func (j *journal) lacks(p dialect.LogPosition) string {
	switch {
	case !j.owns(p):
		return "it is another log"
	case j.slotted && !j.hasSlot:
		return "the slot has been dropped"
	case j.entriesBefore(p) < j.kept:
		return "the log has been discarded"
	}
	return ""
}

// server is the database that the address leads to.
type server struct {
	relations []*relation
	journal   *journal
	open      []*transaction
}

func (s *server) begin(tx *transaction) {
	for _, c := range tx.changes {
		c.relation.rows[c.key].locked = true
	}
	s.open = append(s.open, tx)
}

// advance logs and shows the transactions whose time has come.
func (s *server) advance(now time.Time) {
	for _, tx := range s.open {
		if !tx.logged && !now.Before(tx.logAt) {
			s.log(tx)
		}
		if !now.Before(tx.showAt) {
			tx.show()
		}
	}
	s.open = slices.DeleteFunc(s.open, func(tx *transaction) bool { return tx.visible })
}

func (s *server) log(tx *transaction) {
	tx.logged = true
	s.journal.entries = append(s.journal.entries, tx)
	for i, c := range tx.changes {
		tx.changes[i].unpublished = c.relation.unpublished
		row := &c.relation.rows[c.key]
		row.logged, row.through = c.value, len(s.journal.entries)
		row.wasAbsent = row.wasAbsent || c.value == absent
	}
}

func (tx *transaction) show() {
	tx.visible = true
	for _, c := range tx.changes {
		row := &c.relation.rows[c.key]
		row.visible, row.locked = c.value, false
	}
}

// horizon returns a time before which no open transaction began.
func (s *server) horizon(now time.Time) time.Time {
	if len(s.open) > 0 {
		return s.open[0].began
	}
	return now
}

// replaceLog commits what is open, and begins a log that is shorter than the last. After a failover it is another server's.
func (s *server) replaceLog(failover bool) {
	for _, tx := range s.open {
		if !tx.logged {
			s.log(tx)
		}
		tx.show()
	}
	old := s.journal
	s.open, s.journal = nil, &journal{source: old.source, epoch: old.epoch + 1, slotted: old.slotted}
	if failover {
		s.journal.source = fmt.Sprint("server ", s.journal.epoch)
	}
	for _, r := range s.relations {
		for key := range r.rows {
			r.rows[key].through = 0
		}
	}
}
