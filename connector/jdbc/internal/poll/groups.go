package poll

// groups follows the cursor values of a result: last is the present one, and done the one before.
type groups struct {
	done, last Cursor
	// skipped is set if the rows after done have been passed over.
	skipped bool
	// mixed is set if the rows of one major value come in any order. They are then one group, whose
	// cursor is their highest.
	mixed bool
}

// groupsOf begins to follow a selection of rows above the cursor.
func (p *Poller) groupsOf(selection Selection) groups {
	return groups{done: p.cursor, last: p.cursor, mixed: p.config.MixesTies && !selection.IsTie()}
}

// next notes a row, and reports whether it begins a group.
func (g *groups) next(c Cursor) bool {
	if sameGroup(c, g.last, g.mixed) {
		g.last = later(g.last, c)
		return false
	}
	g.done, g.last = g.last, c
	return true
}

func sameGroup(c, d Cursor, mixed bool) bool { return c == d || mixed && c.Major == d.Major }

// mayRepeat reports whether a row above the cursor may be among those sent of a group that was left half read.
func (p *Poller) mayRepeat(t *turn, c Cursor) bool {
	return !t.top.before(c) && sameGroup(c, t.top, p.config.MixesTies)
}

// highest returns the cursor of the last group among some rows.
func (p *Poller) highest(rows []sent) Cursor {
	highest := rows[len(rows)-1].Cursor
	if !p.config.MixesTies {
		return highest
	}
	for _, row := range rows {
		highest = later(highest, row.Cursor)
	}
	return highest
}
