package jdbc

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/ledger"
)

func (a *access) preview(ctx context.Context, stored func(connector.Partition) json.RawMessage) (p connector.Preview, err error) {
	p = connector.Preview{Name: a.name, Statement: a.exampleStatement(), Warnings: omissions(a.record)}
	var ids numbering
	if a.mode == modeID {
		if ids, err = a.readNumbering(ctx); err != nil {
			return p, err
		}
	}
	if a.mode != modeBulk {
		if _, err := a.Horizon(ctx); err != nil {
			return p, err
		}
		cursor, err := a.previewStart(&p, stored)
		if err != nil {
			return p, err
		}
		_, oddities, err := a.survey(ctx, cursor)
		if err != nil {
			return p, err
		}
		p.Warnings = slices.Concat(p.Warnings, a.cutShort(), a.advice(*a.sight, ids), a.zoneAdvice(), oddities)
	}
	p.Guarantee = a.guarantee(*a.sight, ids)
	sample := "SELECT * FROM " + a.from
	if a.mode != modeBulk {
		sample += " WHERE " + a.within([]poll.Span{{Above: poll.Lowest, Through: poll.Highest}})
	}
	if err := a.run(ctx, sample+" LIMIT 1", false, a.buffer, poll.Row.Keep); err != nil {
		return p, fmt.Errorf("%s: %w", a.name, err)
	}
	p.Sample, err = ledger.Preview(a.ledgerShape(), a.buffer.batch(0, a.buffer.values.Len()))
	return p, err
}

// exampleStatement returns the statement of a first poll.
func (a *access) exampleStatement() string {
	if a.queryKey == "query.masked" {
		return config.Hidden
	}
	c, s := a.pollConfig(), poll.Selection{Suffix: true}
	if a.mode != modeBulk {
		s.Spans = []poll.Span{{Above: poll.Lowest, Through: poll.Highest}}
	}
	if a.usesTime() {
		s.Spans[0].Through = a.onAxis(c.Now().Add(-c.Delay).UnixMicro())
	}
	if s.ByKey = a.mode == modeBulk && c.Keyed; s.ByKey || a.mode != modeBulk && c.Paged && !c.Suffixed {
		s.Limit = c.Limits.FirstPage
	}
	return a.selectRows(s)
}

// orderWarning warns if records may share a key, since a late row then overtakes no earlier record.
func (a *access) orderWarning(raw map[string]string) string {
	key := a.messageKey
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if alias, ok := strings.CutSuffix(name, ".type"); ok && strings.HasSuffix(strings.TrimSpace(raw[name]), "ValueToKey") {
			key = strings.Split(strings.ReplaceAll(raw[alias+".fields"], " ", ""), ",")
		}
	}
	covered := len(a.identity) > 0 && !slices.ContainsFunc(a.identity, func(name string) bool { return !slices.Contains(key, name) })
	if len(key) == 0 || covered && (a.unique || len(a.messageKey) == 0) || a.mode == modeBulk || a.Millis("late.lookback.ms") == 0 {
		return ""
	}
	return fmt.Sprintf("the record key (%s) is not known to be unique per row, and a late row arrives after newer ones: "+
		"a consumer that keeps the last record of each key may keep an older row; late.policy=route keeps late rows apart", strings.Join(key, ", "))
}

// previewStart says where the table would be read from, and returns that major value.
func (a *access) previewStart(p *connector.Preview, stored func(connector.Partition) json.RawMessage) (int64, error) {
	p.Partitions, p.Offset = a.partitions, storedOffset(a.partitions, stored)
	o, origin := a.initialOffset(), "the configured start"
	if p.Offset != nil {
		var err error
		if o, err = jdbcoffset.Decode(p.Offset); err != nil {
			return 0, fmt.Errorf("%s: %w", a.name, err)
		}
		origin = "the stored offset"
	} else if a.usesTime() && a.Int64("timestamp.initial") == -1 {
		p.Start = "the database's present time, so the rows before it are never sent"
		return poll.Lowest, nil
	}
	cursor := a.start(o).Cursor
	if cursor.Major != poll.Lowest {
		p.Start = "after " + origin + ", " + a.showCursor(cursor)
	} else if p.Offset != nil {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the stored offset %s gives no position in %s mode", p.Offset, a.mode))
	}
	return cursor.Major, nil
}
