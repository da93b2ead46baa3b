package lifecycle

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// sum is what some deltas add up to.
type sum struct {
	count  int64
	amount string
}

// sumOf returns what a row should add up to. Null adds nothing.
func sumOf(row harness.Fields) sum { return sum{1, cmp.Or(row[amountColumn], "0")} }

func (s sum) plus(delta harness.Fields) sum {
	total := new(big.Rat)
	for _, text := range []string{s.amount, delta[amountColumn]} {
		if part, ok := new(big.Rat).SetString(text); ok {
			total.Add(total, part)
		}
	}
	return sum{s.count + number(delta["_count"]), harness.DecimalText(total)}
}

func (s sum) isZero() bool { return s == sum{0, "0"} }

// wrongDelta checks that each row's deltas, at every moment, add up to a state that the row has had.
func (o *oracle) wrongDelta(records []record) error {
	if o.beheaded {
		return nil // Deltas that were on their way cannot be held back. The status must show it.
	}
	byRow := map[rowID][]record{}
	for _, r := range records {
		if r.Value == nil || o.rowOf(r) == "" {
			return fmt.Errorf("a record is no delta of any row: %v", r)
		}
		byRow[o.rowOf(r)] = append(byRow[o.rowOf(r)], r)
	}
	for id, deltas := range byRow {
		total, state := sum{}, 0
		for i, r := range deltas {
			total = total.plus(r.value)
			if i+1 < len(deltas) && deltas[i+1].order.Equal(r.order) {
				continue // These may have come in either order.
			}
			if total.isZero() {
				if !o.mayRetract(state, id, r) {
					return fmt.Errorf("a live row was retracted: %v", r)
				}
				continue
			}
			state = o.find(state, r, func(s snapshot) bool { return s.rows[id] != nil && sumOf(s.rows[id]) == total })
			if state < 0 {
				return fmt.Errorf("a wrong sum: row %s adds up to %+v with %v", id, total, r)
			}
		}
	}
	return nil
}

// mayRetract reports whether more has happened to a row since a snapshot than that a policy hid it.
func (o *oracle) mayRetract(state int, id rowID, r record) bool {
	return o.find(state, r, func(s snapshot) bool {
		hiddenButLive := s.rows[id] == nil && s.isLive(id)
		return !hiddenButLive && s.differsFrom(o.timeline[state], id)
	}) >= 0
}

// differingSums compares the sums by every column that is no measure and no cursor. Any coarser
// grouping then agrees too.
func (o *oracle) differingSums(records []record) (differences []string) {
	s := o.present()
	dimensions := slices.DeleteFunc(s.shape.content(), func(c column) bool {
		return c.name == amountColumn || c.name == stampColumn && s.promise.byTime || c.name == idColumn && s.promise.byID
	})
	groupOf := func(id rowID, fields harness.Fields) string {
		parts := []string{string(id)}
		for _, c := range dimensions {
			if text, ok := fields[c.name]; ok && c.kind.isTime() {
				parts = append(parts, c.name+"="+inMillis(text))
			} else if ok {
				parts = append(parts, c.name+"="+text)
			}
		}
		return strings.Join(parts, " ")
	}
	sums := map[string]sum{}
	for _, r := range records {
		if id := o.rowOf(r); s.rows[id] != nil || !s.isLive(id) {
			group := groupOf(id, r.value)
			sums[group] = sums[group].plus(r.value)
		}
	}
	for id, row := range s.rows {
		group := groupOf(id, row)
		if sums[group] != sumOf(row) {
			differences = append(differences, fmt.Sprintf("%.300s adds up to %+v, and should to %+v", group, sums[group], sumOf(row)))
		}
		delete(sums, group)
	}
	for group, total := range sums {
		if !total.isZero() {
			differences = append(differences, fmt.Sprintf("%.300s adds up to %+v, and is not in the table", group, total))
		}
	}
	return differences
}
