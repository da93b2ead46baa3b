package poll

// Inheritance stands in for the state of an offset that has come without any. It says what was sent of the rows
// that lie above Floor, up to the offset. The others are late rows.
type Inheritance struct {
	Floor int64
	// Sent is for the timestamp modes. Gaps, in order, is for incrementing mode.
	Sent []Inherited
	Gaps []Span
}

// Inherited is what a Row gave.
type Inherited struct {
	Cursor
	Identity, Fingerprint uint64
}

func (in *Inheritance) state(cursor Cursor) *state {
	s := &state{head: head{position{cursor: cursor, top: cursor}, marks{mark: in.Floor, floor: in.Floor}}}
	for _, span := range in.Gaps {
		s.gaps = append(s.gaps, gap{Span: span})
	}
	return s
}

func (d *dictionary) inherit(rows []Inherited) {
	for _, row := range rows {
		s := sent{Cursor: row.Cursor, identity: d.identify(row.Identity, row.Major)}
		if d.p.config.fingerprints() {
			s.fingerprint = row.Fingerprint
		}
		d.record([]sent{s}, false)
	}
}
