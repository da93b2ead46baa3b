package migrate

import (
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// carry says what becomes of the offsets' windows.
type carry struct {
	how carrying
	// lookback is how far a tidemark is made up behind an offset that has none, or 0.
	lookback time.Duration
}

type carrying uint8

const (
	// atCursor gives the target the cursors, and rewound the tidemarks in their place.
	atCursor carrying = iota
	rewound
	// withTidemarks gives it both. It then sends only what the topic lacks or, if it cannot tell, the whole window.
	withTidemarks
)

// lookbackIDs stands in for a lookback where the cursor is an id.
const lookbackIDs = 1000

func (c carry) of(o jdbcoffset.Offset) jdbcoffset.Offset {
	switch {
	case c.how == rewound:
		return o.Rewound()
	case c.how == atCursor:
		o.Tidemark = nil
	case o.Tidemark != nil || c.lookback == 0:
	case o.Millis != nil:
		o.Tidemark = new(o.Micros() - c.lookback.Microseconds())
	case o.ID != nil:
		o.Tidemark = new(max(*o.ID, math.MinInt64+lookbackIDs) - lookbackIDs)
	}
	return o
}

// chooseCarry comes before the connector stops. A window may open until then, so it asks even if none is open now.
func (m *Move) chooseCarry(source positions) (err error) {
	rewind := m.Rewind != nil && *m.Rewind
	switch {
	case !m.From.IsTidemark():
		if rewind && m.inherits {
			m.carry = carry{withTidemarks, m.needs.Lookback}
		}
		return nil
	case m.Rewind != nil:
	case m.inherits:
		m.carry.how = withTidemarks
		return nil
	case m.Ask != nil:
		open := slices.DeleteFunc(tables(source, source.carried(carry{how: rewound})), func(t Table) bool { return t.Cursor == t.Resume })
		rewind, err = m.Ask(open)
	default:
		rewind = m.To.IsTidemark()
	}
	if rewind {
		m.carry.how = rewound
	}
	return err
}

// windowNote says what becomes of the rows whose transactions are open, or returns "".
func (m *Move) windowNote(source positions) string {
	const fromTopic = "the target finds the rows that commit behind an offset by reading its topic's last records; without Read on that topic, " +
		"or under transforms that hide the id or choose each row's topic, "
	isOpen := !source.equal(source.carried(carry{how: rewound}))
	switch {
	case len(source) == 0, m.carry.how == rewound, m.needs.LosesLate:
	case m.carry.how == withTidemarks:
		return fromTopic + "the target sends the open window again"
	case m.inherits:
		return fromTopic + "those rows are lost, unless --rewind lets the target send the last lookback again"
	case isOpen:
		return "the target does not look behind the cursor, so rows of the open window that have yet to commit are lost; --rewind reads that window again"
	}
	return ""
}
