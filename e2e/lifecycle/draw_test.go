package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// history is all that a seed decides. Only its timing differs from run to run.
type history struct {
	setup setup
	// prepare makes and fills the table, before the connector exists.
	prepare event
	events  []event
}

func (h history) String() string {
	lines := []string{h.setup.String()}
	for i, e := range h.events {
		lines = append(lines, fmt.Sprintf("%2d. %s", i+1, e))
	}
	return strings.Join(lines, "\n")
}

// drawer draws a history. It follows the table as far as it must to write statements that succeed.
type drawer struct {
	*rand.Rand
	setup
	// present is the table's shape after the events drawn so far, and live its rows.
	present    shape
	live       []drawnRow
	deleted    []int // Keys that rows once had.
	nextKey    int
	nextID     int
	nextColumn int
	// concealed is set once the secret column is kept out, and listed if that is by a column list.
	concealed, listed bool
}

// drawnRow is the number of a row's key, and its id.
type drawnRow struct{ key, id int }

func draw(seed uint64) history {
	random := rand.New(rand.NewPCG(seed, 0))
	engines := []engine{mysql, mariadb, postgres, sqlite, postgres}
	s := drawSetup(random, engines[seed%uint64(len(engines))])
	if seed%4 == 1 {
		s = s.asMirror(random)
	}
	s = drawOptions(random, s, lists()[seed%3])
	s.capture = drawCapture(seed, s)
	d := newDrawer(random, s)
	h := history{setup: d.setup, prepare: d.prepare()}
	if d.mirrors() && d.avro && d.IntN(3) > 0 {
		h.events = append(h.events, d.named("enforce compatibility"))
	}
	for range 6 + d.IntN(6) {
		h.events = append(h.events, d.event(writes, schemaChanges, topicChanges, operations, restarts, faults))
	}
	return h
}

func newDrawer(random *rand.Rand, s setup) *drawer {
	return &drawer{Rand: random, setup: s, present: s.table, nextID: 1, concealed: s.concealment != unconcealed, listed: s.concealment.isList()}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func drawSetup(r *rand.Rand, e engine) setup {
	percent := func(chance int) bool { return r.IntN(100) < chance }
	s := setup{
		engine:      e,
		deployment:  oneOf(r, standalone, atLeastOnce, exactlyOnce, exactlyOnce),
		source:      oneOf(r, fromTable, fromTable, fromTable, fromTable, fromQuery, fromView),
		mode:        oneOf(r, "timestamp", "timestamp", "timestamp+incrementing", "incrementing", "bulk"),
		format:      oneOf(r, rowFormat, rowFormat, rowFormat, versioned),
		concealment: oneOf(r, unconcealed, unconcealed, masked, maskedByTopic, excludedByField),
		isolation:   oneOf(r, "DEFAULT", "DEFAULT", "READ_UNCOMMITTED", "READ_COMMITTED", "REPEATABLE_READ", "REPEATABLE_READ", "SERIALIZABLE"),
		partitions:  oneOf(r, 1, 3),
		rows:        8 + r.IntN(30),
		avro:        percent(60),
		routed:      percent(15),
		micros:      percent(15),
		halt:        percent(12),
		walJournal:  percent(70) && e == sqlite,
		seesServer:  percent(60) && e != sqlite,
	}
	if s.deployment == exactlyOnce && percent(45) {
		s.format = delta
	}
	s.sweeps = s.format != rowFormat || percent(65)
	s.deletes = s.format != rowFormat || s.sweeps && percent(80) || s.bulk() && percent(50)
	s.keyed = s.deletes && s.format == rowFormat || percent(75)
	s.keyByTransform = s.keyed && percent(15)
	s.shortLookback = !s.bulk() && percent(40)
	s.lateChanges = s.shortLookback && s.usesTime() && percent(40)
	s.skipsRows = s.format == rowFormat && percent(15)
	s.standingPolicy = e == postgres && s.source != fromView && percent(12)
	if s.sweeps && percent(12) {
		// A sweep has several ranges, and deletes.max.percent applies.
		s.rows = 1100 + r.IntN(200)
		s.limitsDeletes = s.deletes && percent(70)
	}
	s.table = drawShape(r)
	s.table.nullsAt = s.usesTime() && percent(25)
	return s
}

// drawOptions adds what any mode can have, and perhaps a column list.
func drawOptions(r *rand.Rand, s setup, list concealment) setup {
	percent := func(chance int) bool { return r.IntN(100) < chance }
	if percent(27) {
		s.concealment, s.hashesKey = list, percent(35)
	}
	if s.hashesKey && percent(40) {
		s.table = s.table.with(keyColumn, column{keyColumn, secretText})
	}
	s.templated = s.source != fromQuery && percent(15)
	s.mapsKey = s.source == fromTable && s.keyed && !s.keyByTransform && percent(20)
	if s.mapsKey && s.table.method == passes {
		s.table.method = sweepsAlone
	}
	s.optional = !s.mirrors() && percent(15)
	s.headers = !s.mirrors() && percent(15)
	return s
}

func drawShape(r *rand.Rand) shape {
	key := []column{{keyColumn, oneOf(r, integer, integer, integer, bigint, bigint, varchar, varchar, decimal, uuid, binary, date, timestamp, closeTimes)}}
	if key[0].kind.isTime() || r.IntN(4) == 0 {
		key = slices.Insert(key, 0, column{"g", oneOf(r, smallint, varchar)})
	}
	s := newShape(key, oneOf(r, integer, integer, bigint, decimal, double))
	for i := range r.IntN(3) {
		s = s.plus(column{fmt.Sprint("c", i), drawType(r)})
	}
	return s
}

func newShape(key []column, amount columnType) shape {
	return shape{name: tableName, key: key, secret: secretColumn, others: []column{
		{idColumn, bigint}, {stampColumn, timestamp}, {"grp", varchar}, {amountColumn, amount},
		{secretColumn, varchar}, {"note", longText}, {"wide", wide},
	}}
}

func drawType(r *rand.Rand) columnType {
	return oneOf(r, smallint, integer, bigint, decimal, double, boolean, varchar, document, uuid, binary, date, timestamp)
}

func (d *drawer) prepare() event {
	statements := d.publication()
	if d.walJournal {
		statements = append(statements, "PRAGMA journal_mode=WAL")
	}
	if d.seesServer {
		statements = append(statements, d.engine.monitoringGrant())
	}
	statements = append(statements, d.present.create(d.engine)...)
	if d.source == fromView {
		statements = append(statements, fmt.Sprintf("CREATE VIEW %s AS SELECT * FROM %s", viewName, tableName))
	}
	if d.standingPolicy {
		statements = append(statements, enablePolicy()...)
	}
	rows := make([]string, d.rows)
	for i := range rows {
		// Some rows share a timestamp.
		rows[i] = d.values(d.newRow(), quoteTime(time.Date(2020, 1, 1, 0, 0, i/3, 0, time.UTC)))
	}
	statements = append(statements, d.insertion(rows...))
	return act("prepare", func(s *site) {
		for _, statement := range statements {
			s.db.Exec(s.t, s.expand(statement))
		}
	})
}

// event draws one event of the given families that can happen in this setup.
func (d *drawer) event(families ...family) event {
	var possible []kind
	for _, k := range kinds() {
		if slices.Contains(families, k.family) && k.possible(d) {
			possible = append(possible, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	e := d.eventOf(oneOf(d.Rand, possible...))
	// Without a pause the next event races with this one. With a long one, a poll and a sweep come between.
	e.pause = oneOf[time.Duration](d.Rand, 0, 0, 50, 200, 500) * time.Millisecond
	return e
}

// named draws an event of one kind.
func (d *drawer) named(name string) event {
	all := kinds()
	return d.eventOf(all[slices.IndexFunc(all, func(k kind) bool { return k.name == name })])
}

func (d *drawer) eventOf(k kind) event {
	return k.draw(d).as(k.name)
}

// some draws up to two events, for the time that a fault lasts.
func (d *drawer) some(families ...family) event {
	var events []event
	for range d.IntN(3) {
		events = append(events, d.event(families...))
	}
	return sequence(events...)
}
