package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// guarantee says what is promised for a table, given what its server has shown.
func (l *layout) guarantee(sight pool.Sight, ids numbering) string {
	text := l.pollGuarantee(sight)
	if l.mode == modeID && sight.Primary && l.Millis("late.lookback.ms") > 0 {
		text += ids.proviso()
	}
	if l.cut != sqltext.Uncut {
		text += "; this holds only for rows that the query's own LIMIT or OFFSET lets through"
	}
	if l.sweeps {
		text += "; whatever else differs is sent within one sweep"
	}
	if l.deletes && (l.sweeps || l.mode == modeBulk) {
		text += ", deletions included"
	}
	return text
}

func (l *layout) pollGuarantee(sight pool.Sight) string {
	lookback := l.Millis("late.lookback.ms")
	var text string
	switch {
	case l.atomic:
		return "every poll sends one snapshot of all rows, whole or not at all"
	case l.mode == modeBulk && !l.sendsAll():
		return "every poll sends the rows that differ from what was last sent"
	case l.mode == modeBulk:
		return "every row is sent at every poll"
	case lookback == 0:
		return "none for late rows: late.lookback.ms=0 loses those that become visible behind the cursor"
	case !sight.Primary && l.mode == modeID:
		text = "rows are delivered however late, while their gap is among the newest that are kept; the server is not known to be a primary, so gaps stay open"
	case !sight.Primary:
		text = fmt.Sprintf("rows up to %s late are delivered, however far the server lags; it is not known to be a primary, so the window closes only as newer rows arrive", lookback)
	default:
		text = fmt.Sprintf("rows up to %s late are delivered", lookback)
	}
	if sight.Blind {
		text += "; open transactions cannot be seen"
	} else if sight.Primary {
		text += ", and later ones while their transaction is open"
	}
	if l.comparesContent() {
		text += "; so are changes under the same timestamp"
	}
	return text
}

// advice returns what a user should know about how a table is read.
func (l *layout) advice(sight pool.Sight, ids numbering) (warnings []string) {
	if l.mode == modeBulk {
		return nil
	}
	if l.unlimited {
		warnings = append(warnings, "the query's closing LIMIT is left out, since it would end the feed after that many rows; to limit each poll, move it to query.suffix")
	}
	if l.cut == sqltext.Chooses {
		warnings = append(warnings, "the query has a LIMIT or OFFSET of its own, which applies before the cursor does, so a row that it holds back "+
			"may never be sent; to limit each poll, use query.suffix")
	}
	// The axis of a column that holds nothing yet is settled by its first row.
	provisional := len(l.times) == 1 && !l.axis.Plain && l.axis.Strays != nil
	if l.queryKey == "" && len(l.shape.Indexes) > 0 && !l.paged() && !provisional {
		cursor := slices.DeleteFunc(append(slices.Clone(l.times), l.id), func(name string) bool { return name == "" })
		advice := fmt.Sprintf("; add one on (%s)", strings.Join(cursor, ", "))
		if len(l.times) > 1 {
			advice = ", since the timestamp is the first of several columns"
		} else if l.usesTime() && !l.axis.Plain {
			advice = fmt.Sprintf(", since the values of %s are not all in one form that sorts as time does", l.times[0])
		}
		warnings = append(warnings, "no index gives the rows in the cursor's order, so a poll may read the whole table"+advice)
	}
	if l.sortsTies() {
		warnings = append(warnings, fmt.Sprintf("the index on %s lacks %s, so a poll may read every row of the newest timestamp; "+
			"if many rows can share one, as after a large UPDATE, add an index on (%[1]s, %[2]s)", l.times[0], l.id))
	}
	if len(l.times) > 0 && !l.sweeps && !slices.ContainsFunc(l.times, func(name string) bool { return !l.nullable(l.columns[columnIndex(l.columns, name)]) }) {
		warnings = append(warnings, fmt.Sprintf("rows whose %s is null are never sent, unless reconcile.interval.ms is set", strings.Join(l.times, " and ")))
	}
	if l.Millis("late.lookback.ms") == 0 {
		return warnings
	}
	coarse := l.usesTime() && l.axis.Tick >= time.Second
	switch {
	case l.usesTime() && l.Bool("late.changes") && !l.comparesContent():
		warnings = append(warnings, "late.changes has no effect without a key or an index; name the columns that tell rows apart in late.key")
	case coarse && !l.Bool("late.changes"):
		warnings = append(warnings, fmt.Sprintf("%s counts whole seconds, so a second change to a row within one second can go unseen; "+
			"set late.changes=true if it records updates, and leave it off if it records creation", l.times[0]))
	}
	if coarse && len(l.identity) == 0 {
		warnings = append(warnings, "rows of one timestamp are only counted, so a late one can hide behind one that left; name the columns that tell rows apart in late.key")
	}
	return slices.Concat(warnings, sight.Advice, ids.advice())
}

// cutShort returns the sentence for Progress.LeftOut if the query's own LIMIT ends its feed.
func (c *settings) cutShort() []string {
	if c.cut != sqltext.Ends {
		return nil
	}
	return []string{"a LIMIT within the query applies before the cursor does, so no row after its first ones is ever sent; " +
		"remove it, and to limit each poll put one in query.suffix"}
}

func omissions(record *field.Record) (warnings []string) {
	for _, c := range record.Omitted {
		warnings = append(warnings, fmt.Sprintf("column %s is left out, as Java leaves out the type %s; types=complete sends it", c.Name, c.TypeName))
	}
	return warnings
}

// survey returns the table's highest major value, and what is odd about it or the cursor.
func (a *access) survey(ctx context.Context, cursor int64) (highest int64, warnings []string, err error) {
	span := poll.Span{Above: poll.Lowest, Through: poll.Highest}
	if a.usesTime() {
		span.Through = afterYear9999
	}
	if highest, err = a.Highest(ctx, span); err != nil {
		return 0, nil, err
	}
	if pinned := a.usesTime() && (a.Has("timestamp.initial") || a.Has("timestamp.initial.ms")); cursor > highest && !pinned {
		warnings = append(warnings, fmt.Sprintf("the stored offset, %s, is beyond the table's highest value, so rows up to it will not be sent; "+
			"if the table was recreated or restored, or the query changed, reset the connector's offsets", a.show(cursor)))
	}
	if !a.usesTime() || highest == poll.Lowest {
		return highest, warnings, nil
	}
	now, _, err := a.Clock(ctx)
	ahead := time.Duration(min(highest-now, 1<<52))*time.Microsecond + min(a.Millis("timestamp.delay.interval.ms"), 0)
	if err == nil && ahead > clockSlack {
		warning := fmt.Sprintf("the newest row, %s, lies in the future, and is sent only when the database's clock reaches it", a.show(highest))
		if ahead > leastZoneGap {
			warning += a.likelyZone(highest)
		}
		warnings = append(warnings, warning)
	}
	return min(highest, now), warnings, err
}
