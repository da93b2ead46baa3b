package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
)

const (
	// statedShare is the default of reconcile.max.load.percent.
	statedShare = 25
	// leastRest spans two of a small mirror's sweeps.
	leastRest = time.Minute
	// mirrorPatience bounds the first load of a mirror, or its first sweeps.
	mirrorPatience = time.Hour
)

func defineMirror(flags *flag.FlagSet) experiment {
	count := countFlag(flags, "mirror.tables", 1000, 10, "tables of the mirror")
	rows := countFlag(flags, "mirror.rows", 10_000_000, 100_000, "rows in all of them")
	rest := countFlag(flags, "mirror.rest", 600, int(leastRest.Seconds()), "seconds after which the rest ends, even if a table has not been swept again")
	tenth := flags.Bool("mirror.tenth", true, "first mirror a tenth of the tables and rows")
	onMySQL := flags.Bool("mirror.mysql", false, "mirror MySQL in place of PostgreSQL")
	return func(ctx context.Context, s *stand) error {
		if *rows < 100**count {
			return errors.New("-mirror.rows must be at least 100 times -mirror.tables")
		}
		var makeEstate estateMaker = postgresEstate
		if *onMySQL {
			makeEstate = s.mysqlEstate
		}
		divisors := []int{1}
		if *tenth {
			divisors = []int{10, 1}
		}
		for _, divisor := range divisors {
			tables := skewedTables(*count/divisor, *rows/divisor)
			err := makeEstate(ctx, tables, func(e estate) error {
				m := &mirrorRun{estate: e, tables: tables, rows: *rows / divisor, longestRest: time.Duration(*rest) * time.Second}
				return m.run(ctx, s)
			})
			if err = errors.Join(err, s.clear(ctx)); err != nil {
				return err
			}
		}
		return nil
	}
}

// mirrorRun follows one mirror through its first load, its first sweeps and a rest.
type mirrorRun struct {
	estate
	tables      []mirrored
	rows        int
	longestRest time.Duration
	worker      *worker
	// mark is the end of the last phase.
	mark mark
}

// mark is what the worker and the database had used by some moment.
type mark struct {
	at   time.Time
	used usage
	busy time.Duration
}

func (m *mirrorRun) run(ctx context.Context, s *stand) (err error) {
	cluster := s.cluster().With("ledger.cache.dir", filepath.Join(s.dir, "ledger"),
		"key.converter", "io.confluent.connect.avro.AvroConverter", "key.converter.schema.registry.url", s.registry.URL)
	if m.worker, err = s.startWorker(ctx, cluster); err != nil {
		return err
	}
	if m.mark, err = m.takeMark(ctx); err != nil {
		return err
	}
	prefix, began := harness.Unique("rows")+".", m.mark.at
	err = m.worker.create("mirror", harness.Settings{"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector",
		"connection.url": m.URL(), "connection.user": m.User, "connection.password": m.Password, "topic.prefix": prefix, "mode": "auto"})
	if err != nil {
		return err
	}
	fmt.Printf("\nmirror: %d tables of %s, with %d rows, and from %d to %d each; accepted after %.1f s\n",
		len(m.tables), m.product, m.rows, m.tables[len(m.tables)-1].rows, m.tables[0].rows, time.Since(began).Seconds())
	if err := m.measure(ctx); err != nil {
		return err
	}
	if _, err := m.worker.stop(ctx); err != nil {
		return err
	}
	return m.verify(ctx, s, prefix)
}

func (m *mirrorRun) measure(ctx context.Context) error {
	t := newTable("mirror: its phases, one after the other",
		fmt.Sprintf("phase|s|worker CPU s|peak MB so far|database, %% of a connection (at rest, at most %d)", statedShare))
	polls, sweeps := rhythm{}, rhythm{}
	defer printRhythms(polls, sweeps, m.tables)
	defer t.print()
	err := m.phase(ctx, t, "first load", time.Second, func(table mirrored, p progress.Table) bool { return p.Records >= int64(table.rows) })
	if err != nil {
		return err
	}
	err = m.phase(ctx, t, "first sweeps", 2*time.Second, func(table mirrored, p progress.Table) bool { return !lastSweep(table, p).IsZero() })
	if err != nil {
		return err
	}
	// Polls are more than two seconds apart, so none is missed.
	return m.phase(ctx, t, "rest", 2*time.Second, func(table mirrored, p progress.Table) bool {
		sweeps.note(table, lastSweep(table, p))
		if table.method == byTimestamp || table.method == byID {
			polls.note(table, p.LastPoll)
		}
		rested := time.Since(m.mark.at)
		return rested > m.longestRest || rested > leastRest && len(sweeps[table]) > 1
	})
}

// lastSweep returns when a table was last compared in full, or zero.
func lastSweep(table mirrored, p progress.Table) time.Time {
	switch {
	case table.method == byPasses:
		return p.LastPoll
	case p.Sweep == nil:
		return time.Time{}
	}
	return p.Sweep.Ended
}

// phase shows every table's progress to done at intervals, until it holds for all, and then adds a row of figures.
func (m *mirrorRun) phase(ctx context.Context, t table, name string, every time.Duration, done func(mirrored, progress.Table) bool) error {
	err := m.worker.await(ctx, "the "+name, every, mirrorPatience+m.longestRest, func() (bool, error) {
		shown, err := m.progress()
		all := true
		for _, table := range m.tables {
			all = done(table, shown[table]) && all
		}
		return all, err
	})
	if err != nil {
		return err
	}
	now, err := m.takeMark(ctx)
	took := now.at.Sub(m.mark.at).Seconds()
	t.row("%s|%.0f|%.1f|%.0f|%.1f", name, took, (now.used.cpu - m.mark.used.cpu).Seconds(), megabytes(now.used.peak), 100*(now.busy-m.mark.busy).Seconds()/took)
	m.mark = now
	return err
}

func (m *mirrorRun) takeMark(ctx context.Context) (mark, error) {
	at := time.Now()
	used, errUsage := m.worker.usage()
	busy, errBusy := m.busy(ctx)
	return mark{at, used, busy}, errors.Join(errUsage, errBusy)
}

// progress returns that of each table. One that has failed, or is read by another method than it should be, is an error.
func (m *mirrorRun) progress() (map[mirrored]progress.Table, error) {
	var p progress.Connector
	if err := m.worker.call(http.MethodGet, "/connectors/mirror/progress", nil, &p); err != nil {
		return nil, err
	}
	byName := map[string]progress.Table{}
	for _, t := range p.Tables {
		byName[t.Table] = t
	}
	shown := map[mirrored]progress.Table{}
	for _, table := range m.tables {
		t := byName[m.schema+"."+table.name]
		switch {
		case t.State == "FAILED":
			return nil, fmt.Errorf("%s has failed: %s", t.Table, t.Error)
		case t.Method != "" && !strings.HasPrefix(t.Method, string(table.method)):
			return nil, fmt.Errorf("%s is read by %s, want %s", t.Table, t.Method, table.method)
		}
		shown[table] = t
	}
	return shown, nil
}

// verify checks that each table's topic has all of its rows, and has the stand delete the topics.
func (m *mirrorRun) verify(ctx context.Context, s *stand, prefix string) error {
	tallies := map[string]*tally{}
	for _, table := range m.tables {
		topic := prefix + m.schema + "." + table.name
		tallies[topic] = newTally(table.rows)
		tallies[topic].optional = table.method == byPasses
		s.topics = append(s.topics, topic)
	}
	consumer, err := s.consume(ctx, tallies)
	if err != nil {
		return err
	}
	if err := consumer.finish(ctx); err != nil {
		return err
	}
	repeated := 0
	for topic, t := range tallies {
		if err := t.complete(topic); err != nil {
			return err
		}
		repeated += t.repeated
	}
	fmt.Printf("\nmirror: every row is in its topic, and %d were repeated\n", repeated)
	return nil
}

// rhythm holds the times at which something happened to each table.
type rhythm map[mirrored][]time.Time

func (r rhythm) note(table mirrored, at time.Time) {
	if times := r[table]; len(times) == 0 || at.After(times[len(times)-1]) {
		r[table] = append(times, at)
	}
}

// figures returns the cells for the tables of a method: of their mean intervals the median, the longest
// interval of all, and how many tables had none.
func (r rhythm) figures(of method) string {
	var means []float64
	var longest time.Duration
	without := 0
	for table, times := range r {
		switch {
		case table.method != of:
		case len(times) < 2:
			without++
		default:
			means = append(means, times[len(times)-1].Sub(times[0]).Seconds()/float64(len(times)-1))
			for i := 1; i < len(times); i++ {
				longest = max(longest, times[i].Sub(times[i-1]))
			}
		}
	}
	if len(means)+without == 0 {
		return "-|-|-"
	}
	return fmt.Sprintf("%.1f|%.1f|%d", quantile(means, 0.5), longest.Seconds(), without)
}

func printRhythms(polls, sweeps rhythm, tables []mirrored) {
	t := newTable("mirror: seconds between two polls, and between the ends of two sweeps, at rest",
		"method|tables|polls: median table|longest|tables with none|sweeps: median table|longest|tables with none")
	counts := map[method]int{}
	for _, table := range tables {
		counts[table.method]++
	}
	for _, of := range []method{byTimestamp, byID, bySweeps, byPasses} {
		t.row("%s|%d|%s|%s", of, counts[of], polls.figures(of), sweeps.figures(of))
	}
	t.print()
}
