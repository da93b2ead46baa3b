// Package leftout counts the rows of a table that the user's settings have kept from its topic, until
// they are sent or found to be gone.
package leftout

// MostRows is how many skipped rows are remembered one by one. Further ones are only counted.
const MostRows = 1000

// Mark stands for a row by two hashes.
type Mark struct{ Identity, Content uint64 }

// Rows is the account of one table. The exported fields are stored.
type Rows struct {
	// Skipped holds the content of each skipped row by its identity, and More counts those beyond MostRows.
	Skipped map[uint64]uint64 `json:"skipped,omitempty"`
	More    int64             `json:"more,omitempty"`
	// Dropped counts late rows.
	Dropped int64 `json:"dropped,omitempty"`
	// Waiting holds, by its identity, the key of each row that the cursor did not reach. Spelling stands
	// for how those keys are written.
	Waiting  map[uint64][]byte `json:"waiting,omitempty"`
	Spelling uint32            `json:"spelling,omitempty"`
	// Hiding holds the causes that hide rows at present, and Passed those whose rows may lie behind the cursor.
	Hiding map[Cause]uint64 `json:"hiding,omitempty"`
	Passed map[Cause]bool   `json:"passed,omitempty"`

	// passings counts the additions to Passed since the start, and passedAt holds the last of each cause.
	passings int64
	passedAt map[Cause]int64
	// stranded is set once a row that was waiting is known to lie behind the cursor.
	stranded bool
	// clock counts the skips since the start, and met holds the last of each remembered row.
	clock int64
	met   map[uint64]int64
	// overflowed and dropped count all that was added to More and Dropped since the start.
	overflowed, dropped int64
	changed             bool
}

// Skip notes a row that could not be sent, and reports whether that is news.
func (r *Rows) Skip(m Mark) (news bool) {
	content, known := r.Skipped[m.Identity]
	if !known && len(r.Skipped) >= MostRows {
		r.More++
		r.overflowed++
		r.changed = true
		return true
	}
	if r.Skipped == nil {
		r.Skipped = map[uint64]uint64{}
	}
	if r.met == nil {
		r.met = map[uint64]int64{}
	}
	r.clock++
	r.Skipped[m.Identity], r.met[m.Identity] = m.Content, r.clock
	news = !known || content != m.Content
	r.changed = r.changed || news
	return news
}

// RememberedSince reports whether rows have been skipped since a pass began, and all are remembered.
func (r *Rows) RememberedSince(p *Pass) bool {
	return r.clock > p.clock && r.overflowed == p.overflowed
}

// Sent notes that the topic has a row as it is now.
func (r *Rows) Sent(identity uint64) {
	if _, known := r.Skipped[identity]; known {
		delete(r.Skipped, identity)
		delete(r.met, identity)
		r.changed = true
	}
}

// Drop notes late rows that are not sent.
func (r *Rows) Drop(count int64) {
	r.Dropped += count
	r.dropped += count
	r.changed = r.changed || count > 0
}

// Count returns how many rows are skipped at present.
func (r *Rows) Count() int64 { return int64(len(r.Skipped)) + r.More }

// Changed reports whether there is something to store since it was last called.
func (r *Rows) Changed() bool {
	changed := r.changed
	r.changed = false
	return changed
}

// Pass is the beginning of a way through the whole table.
type Pass struct{ clock, overflowed, dropped, passings int64 }

// Begin begins a pass.
func (r *Rows) Begin() *Pass { return &Pass{r.clock, r.overflowed, r.dropped, r.passings} }

// Reach says how much a pass has done.
type Reach uint8

const (
	// Remembered means that it has tried again the rows of which RememberedSince was true.
	Remembered Reach = iota
	// Tried means that it has tried every row.
	Tried
	// Resent means that it has sent every row that it could, late or not.
	Resent
)

// End forgets the rows that a pass would have come across, and has not left out.
func (r *Rows) End(p *Pass, reach Reach) {
	if reach == Remembered && r.More > 0 {
		return // Remembered rows that lie among the others are not tried.
	}
	for identity := range r.Skipped {
		if r.met[identity] <= p.clock {
			r.Sent(identity)
		}
	}
	more, dropped := r.More, r.Dropped
	if reach >= Tried {
		r.More = r.overflowed - p.overflowed
	}
	if reach >= Resent {
		r.Dropped = r.dropped - p.dropped
		r.forgetPassed(p)
	}
	r.changed = r.changed || r.More != more || r.Dropped != dropped
}
