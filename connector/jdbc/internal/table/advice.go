package table

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// Guarantee says what is promised for a table, given what its server has shown.
func (t *Table) Guarantee(sight pool.Sight, ids dialect.Numbering) string {
	s, text := t.Settings, t.pollGuarantee(sight)
	if s.Mode == settings.ByID && sight.Primary && s.Late.Lookback > 0 {
		text += proviso(ids)
	}
	if s.Query.Cut != sqltext.Uncut {
		text += "; this holds only for rows that the query's own LIMIT or OFFSET lets through"
	}
	switch {
	case s.Capture.Log:
		text += "; whatever else changes is sent as it appears in the log, or else within one sweep"
	case s.Repair.Sweeps:
		text += "; whatever else differs is sent within one sweep"
	}
	if s.Deletes && (s.Repair.Sweeps || s.Mode == settings.Bulk) {
		text += ", deletions included"
	}
	return text
}

func (t *Table) pollGuarantee(sight pool.Sight) string {
	s, lookback := t.Settings, t.Settings.Late.Lookback
	var text string
	switch {
	case s.Atomic:
		return "every poll sends one snapshot of all rows, whole or not at all"
	case s.Method.Keyless:
		return "whenever any row has changed, all rows are sent again, followed by a marker"
	case s.Mode == settings.Bulk && !s.SendsAll:
		return "every poll sends the rows that differ from what was last sent"
	case s.Mode == settings.Bulk:
		return "every row is sent at every poll"
	case lookback == 0:
		return "none for late rows: late.lookback.ms=0 loses those that become visible behind the cursor"
	case !sight.Primary && s.Mode == settings.ByID:
		text = "rows are delivered however late, as long as their gap in the ids is still remembered (only the newest gaps are); the server is not known to be a primary, so gaps stay open"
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
	if t.ComparesContent {
		text += "; so are changes under the same timestamp"
	}
	return text
}

// Advice returns what a user should know about how a table is read.
func (t *Table) Advice(sight pool.Sight, ids dialect.Numbering) (warnings []string) {
	s, c := t.Settings, t.Cursor
	warnings = t.invisibleAdvice()
	if t.Declaration.Partial && s.Lists.Given() {
		warnings = append(warnings, "the account has rights on single columns, so a new column is not seen or sent until it is granted too")
	}
	if s.Mode == settings.Bulk {
		return warnings
	}
	if why := t.whyNotByKey(); s.Load.ByKey && s.Load.OrderGiven && why != "" {
		warnings = append(warnings, "load.order=key has no effect, because "+why)
	}
	if s.Query.Unlimited {
		warnings = append(warnings, "the query's closing LIMIT is left out, since it would stop the connector from reading after that many rows; to limit each poll, move it to query.suffix")
	}
	if s.Query.Cut == sqltext.Chooses {
		warnings = append(warnings, "the query has a LIMIT or OFFSET of its own, which applies before the cursor does, so a row that it holds back "+
			"may never be sent; to limit each poll, use query.suffix")
	}
	if t.scans() {
		advice := fmt.Sprintf("; add one on (%s)", strings.Join(t.MissingIndex(), ", "))
		if len(c.Times) > 1 {
			advice = ", since the timestamp is the first non-null value of several columns"
		} else if s.Mode.UsesTime() && !c.Axis.Plain {
			advice = fmt.Sprintf(", since the values of %s are not all in one form that sorts in time order", c.Times[0])
		}
		warnings = append(warnings, "no index gives the rows in the cursor's order, so a poll may read the whole table"+advice)
	}
	if t.SortsTies {
		warnings = append(warnings, fmt.Sprintf("the index on %s lacks %s, so a poll may read every row of the newest timestamp; "+
			"if many rows can share one, as after a large UPDATE, add an index on (%[1]s, %[2]s)", c.Times[0], c.ID))
	}
	if len(c.Times) > 0 && !s.Repair.Sweeps && !slices.ContainsFunc(c.Times, func(name string) bool { return !t.Nullable(t.Column(name)) }) {
		warnings = append(warnings, fmt.Sprintf("rows whose %s is null are never sent, unless reconcile.interval.ms is set", strings.Join(c.Times, " and ")))
	}
	if c.Axis.Tick > time.Second {
		warnings = append(warnings, fmt.Sprintf("%s counts whole days, so a day's rows are sent when it has ended", c.Times[0]))
	}
	if s.Late.Lookback == 0 {
		return warnings
	}
	coarse := s.Mode.UsesTime() && c.Axis.Tick >= time.Second
	switch {
	case s.Mode.UsesTime() && s.Late.Changes && !t.ComparesContent:
		warnings = append(warnings, "late.changes has no effect without a key or an index; name the columns that tell rows apart in late.key")
	case c.Axis.Tick == time.Second && !s.Late.Changes && !s.Auto && !s.Capture.Log:
		warnings = append(warnings, fmt.Sprintf("%s counts whole seconds, so a second change to a row within one second can go unseen; "+
			"set late.changes=true if it records updates, and leave it off if it records creation", c.Times[0]))
	}
	if coarse && len(t.Key.Names) == 0 {
		warnings = append(warnings, "rows with the same timestamp are only counted, so a late row can be missed if another row with that timestamp is updated or deleted; name the columns that tell rows apart in late.key")
	}
	warnings = append(warnings, sight.Advice...)
	if ids.Advice != "" {
		warnings = append(warnings, ids.Advice)
	}
	return warnings
}

// scans reports whether a table has indexes, and none that its polls can use.
func (t *Table) scans() bool {
	c := t.Cursor
	// The axis of a column that holds nothing yet is settled by its first row.
	provisional := len(c.Times) == 1 && !c.Axis.Plain && c.Axis.Strays != nil
	return len(t.Shape.Indexes) > 0 && !t.Paged && !provisional
}

// MissingIndex returns the columns of the index that Advice asks for, or nil.
func (t *Table) MissingIndex() []string {
	mode, c := t.Settings.Mode, t.Cursor
	indexable := mode == settings.ByID || mode.UsesTime() && len(c.Times) == 1 && c.Axis.Plain
	if wanted := t.scans() && indexable || t.SortsTies; !wanted {
		return nil
	}
	return slices.DeleteFunc(c.names(), func(name string) bool { return name == "" })
}

// proviso qualifies the guarantee on a primary, where gaps otherwise close after the lookback.
func proviso(n dialect.Numbering) string {
	switch {
	case n.Blocks != "":
		return fmt.Sprintf("; gaps stay open, up to the newest %d, since %s", poll.DefaultLimits().Gaps, n.Blocks)
	case n.Rising || n.Counter != "":
		return ""
	}
	return "; this assumes that ids are taken in rising order, since their counter cannot be seen"
}

// CutShort returns the sentence for Progress.LeftOut if the query's own LIMIT ends its feed.
func (t *Table) CutShort() []string {
	if t.Settings.Query.Cut != sqltext.Ends {
		return nil
	}
	return []string{"a LIMIT within the query applies before the cursor does, so no row after its first ones is ever sent; " +
		"remove it; to limit each poll, put a LIMIT in query.suffix"}
}

// Omissions has a warning for each column that records lack.
func Omissions(record *field.Record) (warnings []string) {
	remedy := "types=complete sends it"
	if record.IsComplete() {
		remedy = "to send it, cast it in a query or a view"
	}
	for _, c := range record.Omitted {
		warnings = append(warnings, fmt.Sprintf("column %s is left out, as Java leaves out the type %s; %s", c.Name, c.TypeName, remedy))
	}
	return warnings
}

// Surprises has a warning for each decimal that is sent as Java sends it, but hardly as its user expects.
func (t *Table) Surprises() (warnings []string) {
	o := t.Settings.Fields
	isMapped := o.NumericMapping != "none" && o.NumericMapping != ""
	for _, c := range t.Columns {
		switch {
		case c.Kind == dialect.Decimal && isMapped && c.TypeName == "DECIMAL":
			warnings = append(warnings, fmt.Sprintf("numeric.mapping does not apply to column %s, as in Java it applies to no DECIMAL; "+
				"for numbers in JSON, set value.converter.decimal.format=NUMERIC", c.Name))
		case c.Kind == dialect.Numeric && c.Precision == 0 && c.TypeName == "numeric" && !isMapped && !o.Aiven:
			warnings = append(warnings, fmt.Sprintf("column %s has no precision, so as in Java its schema has precision 0 and scale 127, "+
				"which some Avro readers refuse; types=complete sends it as text", c.Name))
		}
	}
	return warnings
}

// KeySetting returns the setting that names the table's key, where that is not its primary key.
func (t *Table) KeySetting() string {
	if t.Settings.KeyMapping.Mapped(t.Listed) != nil {
		return "message.key.mapping"
	}
	return "late.key"
}

// SweepRemedy says how to turn sweeps on, which need a key.
func (t *Table) SweepRemedy() string {
	if len(t.Key.Names) == 0 {
		return "name a key in late.key and set reconcile.interval.ms"
	}
	return "set reconcile.interval.ms"
}

// ResyncRemedy says how to have rows sent that polls have passed.
func (t *Table) ResyncRemedy() string {
	if t.Settings.Repair.Sweeps {
		return "run tidemark resync of the whole table, or wait for the next sweep"
	}
	return "run tidemark resync of the whole table, or " + t.SweepRemedy()
}
