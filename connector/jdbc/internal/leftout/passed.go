package leftout

// Cause is something that keeps rows from polls while the cursor moves on. Its text is stored.
type Cause string

// The causes.
const (
	// Policy is row-level security.
	Policy Cause = "policy"
	// Limit is a query's own LIMIT or OFFSET.
	Limit Cause = "limit"
	// Unlisted is for rows that the cursor does not reach, and that are not in Rows.Waiting.
	Unlisted Cause = "unlisted"
)

// Watch notes the present form of a cause, which is 0 if it hides nothing. When a form ends, the rows
// that it hid may turn up behind the cursor, so the cause is in Passed until all rows have been resent.
func (r *Rows) Watch(cause Cause, form uint64) {
	before := r.Hiding[cause]
	if form == before {
		return
	}
	if before != 0 {
		r.pass(cause)
	}
	if form == 0 {
		delete(r.Hiding, cause)
	} else {
		put(&r.Hiding, cause, form)
	}
	r.changed = true
}

func (r *Rows) pass(cause Cause) {
	r.passings++
	put(&r.Passed, cause, true)
	put(&r.passedAt, cause, r.passings)
	r.changed = true
}

// Wait notes a row that the cursor does not reach. It reports false if there is no room for it.
func (r *Rows) Wait(identity uint64, key []byte) bool {
	if _, known := r.Waiting[identity]; known {
		return true
	}
	if len(r.Waiting) >= MostRows {
		return false
	}
	put(&r.Waiting, identity, key)
	r.changed = true
	return true
}

// Strand notes that a waiting row lies behind the cursor.
func (r *Rows) Strand() { r.stranded = true }

// OnlyWatches reports whether polls may still send every row that the account knows of.
func (r *Rows) OnlyWatches() bool {
	return r.Count()+r.Dropped == 0 && len(r.Passed) == 0 && !r.stranded
}

// StopWaiting forgets a row that has been sent or deleted.
func (r *Rows) StopWaiting(identity uint64) {
	if _, known := r.Waiting[identity]; known {
		delete(r.Waiting, identity)
		r.changed = true
	}
}

// SpellKeys says how keys are written from now on. Rows can no longer be found by those written otherwise.
func (r *Rows) SpellKeys(spelling uint32) {
	if spelling != r.Spelling && len(r.Waiting) > 0 {
		r.Waiting = nil
		r.pass(Unlisted)
	}
	r.Spelling = spelling
}

// LeaveToSweeps forgets all that polls may have passed, once a whole sweep has been through the table.
func (r *Rows) LeaveToSweeps() {
	r.changed = r.changed || len(r.Waiting)+len(r.Hiding)+len(r.Passed) > 0
	r.Waiting, r.Hiding, r.Passed = nil, nil, nil
}

// forgetPassed ends the doubts that are older than a pass which has sent every row.
func (r *Rows) forgetPassed(p *Pass) {
	for cause := range r.Passed {
		if r.passedAt[cause] <= p.passings {
			delete(r.Passed, cause)
			r.changed = true
		}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
