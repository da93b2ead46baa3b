package lifecycle

import (
	"fmt"
	"strings"
)

func schemaKinds() []kind {
	// A view would have to be dropped for these, and a policy made again after a swap.
	alterable := func(d *drawer) bool { return d.source != fromView }
	swappable := func(d *drawer) bool { return alterable(d) && !d.standingPolicy }
	hasSpare := func(d *drawer) bool { return alterable(d) && d.spareColumn().name != "" }
	return []kind{
		{"add a column", schemaChanges, 2, alterable, (*drawer).addColumn},
		{"drop a column", schemaChanges, 2, hasSpare, (*drawer).dropColumn},
		{"rename a column", schemaChanges, 2, hasSpare, func(d *drawer) event { return d.rename(d.spareColumn()) }},
		{secretRenamed, operations, 3, func(d *drawer) bool { return alterable(d) && d.concealed && d.present.secret != "" }, (*drawer).renameSecret},
		{"widen the measure", schemaChanges, 2, canWiden(amountColumn), func(d *drawer) event { return d.widen(amountColumn) }},
		{"change the key's type", schemaChanges, 6, canWiden(keyColumn), func(d *drawer) event { return d.widen(keyColumn) }},
		{"rewrite", schemaChanges, 2, func(d *drawer) bool { return alterable(d) && d.engine != sqlite }, (*drawer).rewrite},
		{"swap", schemaChanges, 3, swappable, func(d *drawer) event { return d.swap(d.present) }},
	}
}

// spareColumn returns a column that no setting names, if there is one.
func (d *drawer) spareColumn() column {
	for _, c := range d.present.others {
		if strings.HasPrefix(c.name, "c") {
			return c
		}
	}
	return column{}
}

func (d *drawer) newColumnName(prefix string) string {
	d.nextColumn++
	return fmt.Sprintf("%s_%d", prefix, d.nextColumn)
}

func (d *drawer) alter(after shape, change string) event {
	d.present = after
	return d.write("ALTER TABLE " + after.name + " " + change)
}

func (d *drawer) addColumn() event {
	added := column{d.newColumnName("c"), drawType(d.Rand)}
	change := "ADD COLUMN " + added.name + " " + added.kind.declaration(d.engine)
	if added.kind != document && d.IntN(2) == 0 {
		change += " DEFAULT " + added.kind.literal(d.engine, 20)
	}
	return d.alter(d.present.plus(added), change)
}

func (d *drawer) dropColumn() event {
	name := d.spareColumn().name
	return d.alter(d.present.without(name), "DROP COLUMN "+name)
}

func (d *drawer) rename(c column) event {
	renamed := column{d.newColumnName(c.name[:1]), c.kind}
	return d.alter(d.present.with(c.name, renamed), fmt.Sprintf("RENAME COLUMN %s TO %s", c.name, renamed.name))
}

// renameSecret begins with a judgement, since a connector that has never read the column cannot miss it.
func (d *drawer) renameSecret() event {
	rename := d.rename(column{d.present.secret, varchar})
	// A standalone worker does not start with a pattern that matches no column.
	if d.IntN(3) == 0 && (!d.listed || d.deployment != standalone) {
		rename = sequence(stopWorker(), rename, startWorker())
	}
	return sequence(judgement(), rename, d.insert(), judgement())
}

// widerTypes returns what a column's type can be changed to without a change of its values.
func widerTypes(name string, kind columnType) []columnType {
	if name == keyColumn {
		return map[columnType][]columnType{integer: {bigint, bigint, digits}, bigint: {digits}}[kind]
	}
	return map[columnType][]columnType{integer: {bigint, decimal}, decimal: {finer}}[kind]
}

func canWiden(name string) func(*drawer) bool {
	return func(d *drawer) bool {
		return d.source != fromView && len(widerTypes(name, d.present.kindOf(name))) > 0
	}
}

func (d *drawer) widen(name string) event {
	return d.retype(name, oneOf(d.Rand, widerTypes(name, d.present.kindOf(name))...))
}

func (d *drawer) retype(name string, kind columnType) event {
	after := d.present.with(name, column{name, kind})
	switch d.engine {
	case sqlite:
		return d.swap(after)
	case postgres:
		return d.alter(after, fmt.Sprintf("ALTER COLUMN %s TYPE %s", name, kind.declaration(d.engine)))
	}
	return d.alter(after, fmt.Sprintf("MODIFY %s %s", name, kind.declaration(d.engine)))
}

// rewrite has the server write the table anew, with the same rows.
func (d *drawer) rewrite() event {
	if d.engine != postgres {
		return d.write("ALTER TABLE " + tableName + " FORCE")
	}
	return d.hold(fmt.Sprintf("ALTER TABLE %s ALTER COLUMN grp TYPE %s USING grp || ''", tableName, varchar.declaration(postgres)))
}

// swap puts a copy in the table's place at one stroke, as tools for online schema changes do.
func (d *drawer) swap(after shape) event {
	columns := names(after.columns())
	copied := d.write(append(after.named("copied").create(d.engine), fmt.Sprintf("INSERT INTO copied (%s) SELECT %[1]s FROM %s", columns, tableName))...)
	d.present = after
	if d.engine == mysql || d.engine == mariadb {
		return sequence(copied, d.write(fmt.Sprintf("RENAME TABLE %s TO replaced, copied TO %[1]s", tableName), "DROP TABLE replaced"))
	}
	return sequence(copied, d.hold("DROP TABLE "+tableName, "ALTER TABLE copied RENAME TO "+tableName))
}
