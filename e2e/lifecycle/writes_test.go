package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func writeKinds() []kind {
	hasRows := func(d *drawer) bool { return len(d.live) > 0 }
	return []kind{
		{"insert", writes, 6, always, (*drawer).insert},
		{"insert late", writes, 3, always, (*drawer).insertLate},
		{"insert back-dated", writes, 2, always, func(d *drawer) event { return d.insertAt("'2019-05-05 05:05:05.000000'") }},
		{"insert just ahead", writes, 1, always, func(d *drawer) event { return d.insertAt(justAhead) }},
		{"insert a deleted key", writes, 3, func(d *drawer) bool { return len(d.deleted) > 0 }, (*drawer).insertAgain},
		{"update", writes, 5, hasRows, func(d *drawer) event { return d.update(", " + d.stamping()) }},
		{"update silently", writes, 4, hasRows, func(d *drawer) event { return d.update("") }},
		{"update a key", writes, 2, hasRows, (*drawer).updateKey},
		{"delete", writes, 5, hasRows, (*drawer).delete},
		{"delete most", writes, 1, hasRows, (*drawer).deleteMost},
		{"roll back a delete", writes, 2, always, (*drawer).rollBack},
		{"reload", writes, 3, always, (*drawer).reload},
		{"truncate", schemaChanges, 1, always, func(d *drawer) event { return sequence(d.truncate(), d.insert()) }},
		{"truncate and restart ids", operations, 2, func(d *drawer) bool { return d.usesID() || d.present.method == risingID }, (*drawer).restartIDs},
	}
}

// These stand in SQL for times that count from the start of the event.
const (
	now       = "{now}"
	justPast  = "{just past}"
	justAhead = "{just ahead}"
)

// transaction is some statements that commit together.
type transaction struct {
	statements []string
	// held is how long it stays open after its first statement, so that the connector runs into it.
	held       time.Duration
	rolledBack bool
	// after is the table's shape once it has ended.
	after shape
}

func (t transaction) event() event {
	return act(strings.Join(t.statements, "; "), func(s *site) { s.write(t) })
}

// write returns the event of a transaction that leaves the table in its present shape.
func (d *drawer) write(statements ...string) event {
	return transaction{statements: statements, after: d.present}.event()
}

// hold is write for a transaction that takes its time.
func (d *drawer) hold(statements ...string) event {
	return transaction{statements: statements, held: 600 * time.Millisecond, after: d.present}.event()
}

func (d *drawer) newRow() drawnRow {
	d.nextKey++
	return d.addRow(d.nextKey - 1)
}

func (d *drawer) addRow(key int) drawnRow {
	row := drawnRow{key: key, id: d.nextID}
	d.nextID++
	d.live = append(d.live, row)
	return row
}

// takeRow removes a random row from those that are live.
func (d *drawer) takeRow() drawnRow {
	i := d.IntN(len(d.live))
	row := d.live[i]
	d.live = slices.Delete(d.live, i, i+1)
	d.deleted = append(d.deleted, row.key)
	return row
}

func (d *drawer) values(row drawnRow, stamp string) string {
	return d.valuesWith(row, map[string]string{stampColumn: stamp})
}

// valuesWith returns a row as SQL, with random values in the columns for which none is given.
func (d *drawer) valuesWith(row drawnRow, given map[string]string) string {
	var values []string
	for _, c := range d.present.columns() {
		switch c.name {
		case keyColumn:
			values = append(values, c.kind.literal(d.engine, row.key))
		case "g":
			values = append(values, c.kind.literal(d.engine, row.key%2))
		case idColumn:
			values = append(values, fmt.Sprint(row.id))
		case d.present.cursor:
			values = append(values, map[columnType]string{timestamp: given[stampColumn], bigint: fmt.Sprint(row.id)}[c.kind])
		default:
			values = append(values, cmp.Or(given[c.name], d.value(c)))
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

func (d *drawer) value(c column) string {
	switch {
	case c.name == d.present.secret:
		return fmt.Sprintf("'%s %d'", secretMark, d.IntN(1000))
	case d.IntN(8) == 0:
		return "NULL"
	case c.name == "grp":
		return c.kind.literal(d.engine, d.IntN(3))
	}
	return c.kind.literal(d.engine, d.IntN(1000))
}

func (d *drawer) insertion(rows ...string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", d.present.name, names(d.present.columns()), strings.Join(rows, ", "))
}

func (d *drawer) insert() event { return d.insertAt(now) }

// insertAt adds two or three rows, so that a policy on the id's parity cannot hide all of them.
func (d *drawer) insertAt(stamp string) event {
	rows := make([]string, 2+d.IntN(2))
	for i := range rows {
		rows[i] = d.values(d.newRow(), stamp)
	}
	return d.write(d.insertion(rows...))
}

// insertLate commits a row after one with a higher id and timestamp.
func (d *drawer) insertLate() event {
	late, early := d.newRow(), d.newRow()
	return sequence(d.write(d.insertion(d.values(early, now))), wait(300*time.Millisecond), d.write(d.insertion(d.values(late, justPast))))
}

func (d *drawer) insertAgain() event {
	key := d.deleted[len(d.deleted)-1]
	d.deleted = d.deleted[:len(d.deleted)-1]
	return d.write(d.insertion(d.values(d.addRow(key), now)))
}

// stamping is the assignments with which an application stamps a row.
func (d *drawer) stamping() string {
	if d.present.method == namedTime {
		return fmt.Sprintf("at = %s, %s = %[1]s", now, d.present.cursor)
	}
	return "at = " + now
}

// update changes the measure or another column, of one row or many.
func (d *drawer) update(alsoSet string) event {
	name := oneOf(d.Rand, amountColumn, amountColumn, "grp", cmp.Or(d.present.secret, "grp"), d.present.others[len(d.present.others)-1].name)
	// The latest rows are the ones in the open window.
	id := oneOf(d.Rand, oneOf(d.Rand, d.live...), d.live[len(d.live)-1]).id
	where := oneOf(d.Rand, fmt.Sprint("n = ", id), fmt.Sprint("n % 5 = ", id%5))
	value := d.value(column{name, d.present.kindOf(name)})
	return d.write(fmt.Sprintf("UPDATE %s SET %s = %s%s WHERE %s", d.present.name, name, value, alsoSet, where))
}

func (d *drawer) updateKey() event {
	old := d.takeRow()
	kind := d.present.kindOf(keyColumn)
	if kind == varchar && d.IntN(2) == 0 {
		// MySQL's collation takes this for the same key, and Kafka for another.
		d.deleted = d.deleted[:len(d.deleted)-1]
		return d.write(fmt.Sprintf("UPDATE %s SET k = UPPER(k), n = %d, %s WHERE n = %d", d.present.name, d.addRow(old.key).id, d.stamping(), old.id))
	}
	row := d.newRow()
	return d.write(fmt.Sprintf("UPDATE %s SET k = %s, n = %d, %s WHERE n = %d", d.present.name, kind.literal(d.engine, row.key), row.id, d.stamping(), old.id))
}

func (d *drawer) delete() event {
	return d.write(fmt.Sprintf("DELETE FROM %s WHERE n = %d", d.present.name, d.takeRow().id))
}

func (d *drawer) deleteMost() event {
	d.live = slices.DeleteFunc(d.live, func(row drawnRow) bool { return row.id%5 != 0 })
	return d.write(fmt.Sprintf("DELETE FROM %s WHERE n %% 5 <> 0", d.present.name))
}

func (d *drawer) rollBack() event {
	statements := []string{"DELETE FROM " + d.present.name}
	return transaction{statements: statements, held: 600 * time.Millisecond, rolledBack: true, after: d.present}.event()
}

// reload empties the table and puts its rows back, in one transaction. MySQL's TRUNCATE would commit.
func (d *drawer) reload() event {
	empty := spelling{"DELETE FROM ", "TRUNCATE ", "DELETE FROM "}.on(d.engine) + d.present.name
	return sequence(
		d.write("CREATE TABLE copied AS SELECT * FROM "+d.present.name),
		d.hold(empty, "INSERT INTO "+d.present.name+" SELECT * FROM copied"),
		d.write("DROP TABLE copied"))
}

func (d *drawer) truncate() event {
	for len(d.live) > 0 {
		d.takeRow()
	}
	return d.write(spelling{"TRUNCATE ", "TRUNCATE ", "DELETE FROM "}.on(d.engine) + d.present.name)
}

// restartIDs is judged at once: when the new ids have passed the old ones, no poll can tell what happened.
func (d *drawer) restartIDs() event {
	passed := d.insert()
	emptied := d.truncate()
	d.nextID = 1
	return sequence(passed, judgement(), emptied, d.insert(), judgement())
}
