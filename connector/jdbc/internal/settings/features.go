package settings

import (
	"maps"
	"math/big"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Output says what rows become.
type Output struct {
	// KeyByPrimary or MessageKey gives records a key.
	KeyByPrimary bool
	MessageKey   []string
	// KeyMapping takes their place for the tables that it matches.
	KeyMapping Columns
	// Headers is set if each record names its table and its job.
	Headers  bool
	Format   changes.Format
	Measures []string
	// Ledger is set if the connector keeps one, and Deletes if it sends what is gone.
	Ledger, Deletes bool
	// SendsAll is set if a bulk pass sends even the rows that have not changed, and Atomic if it is one transaction.
	SendsAll, Atomic bool
	// Halts is set if any change of columns stops a table. AcceptedChanges holds the tokens of those to go on with.
	Halts           bool
	AcceptedChanges []string
	// Transformed is set if it has transforms, and Tolerant if it skips the rows that cannot be sent.
	Transformed, Tolerant bool
	// Salt changes with any setting that may change what a row is sent as.
	Salt uint64
	// transforms holds their settings, without the prefix.
	transforms map[string]string
}

// LatePolicy is what becomes of late rows.
type LatePolicy string

// The policies.
const (
	Emit  LatePolicy = "emit"
	Route LatePolicy = "route"
	Drop  LatePolicy = "drop"
)

// Late says how rows are found that become visible behind the cursor.
type Late struct {
	Lookback time.Duration
	// ChangesIfCoarse is Changes for the tables whose timestamp counts whole seconds.
	Changes, ChangesIfCoarse bool
	Policy                   LatePolicy
	// Key names the columns that tell rows apart where there is no primary key.
	Key []string
}

// Repair says how tables are swept.
type Repair struct {
	// Sweeps is set if they are, beside their polls: with a pause of Interval unless that is 0, and to pay the log's debts.
	Sweeps   bool
	Interval time.Duration
	// SweepShare bounds the part of a connection's time that a task's sweeps take, and PollShare, unless it is 0,
	// that of its polls.
	SweepShare, PollShare float64
	// DeletePercent bounds what a sweep deletes, unless that is Accepted.
	DeletePercent int
	Accepted      []string
}

// Compares reports whether tables are compared with their ledger: by sweeps, or by each bulk pass.
func (c *Connector) Compares() bool { return c.Repair.Sweeps || c.Mode == Bulk && c.Ledger }

// Windows describes the windows that get markers. There are none if Width is 0.
type Windows struct {
	Width   time.Duration
	MinRows int64
	// MinSum is nil if there is none.
	MinSum          *big.Rat
	Summed, Grouped string
}

func (p *parser) features() {
	c := p.c
	p.output()
	c.Late = Late{Lookback: p.Millis("late.lookback.ms"), Changes: p.Bool("late.changes"), Policy: LatePolicy(p.String("late.policy")), Key: p.List("late.key")}
	c.Repair = Repair{Interval: p.Millis("reconcile.interval.ms"), SweepShare: float64(p.Int("reconcile.max.load.percent")) / 100,
		DeletePercent: p.Int("deletes.max.percent"), Accepted: p.List("deletes.accept")}
	p.capture()
	c.Repair.Sweeps = c.Mode != Bulk && (c.Repair.Interval > 0 || c.Capture.Log)
	c.Windows = Windows{Width: p.Millis("windows.ms"), MinRows: p.Int64("windows.min.rows"), Summed: p.String("windows.sum.column"), Grouped: p.String("windows.group.by")}
	c.Windows.MinSum, _ = new(big.Rat).SetString(p.String("windows.min.sum"))
	if c.Mode != "" {
		p.checkRepair()
		p.checkFormat()
		p.checkWindows()
		p.checkDelivery()
		p.checkCapture()
	}
}

func (p *parser) output() {
	o := Output{
		Format: changes.Format(p.String("changes.format")), Measures: p.List("changes.measures"), Ledger: p.needsLedger(), Atomic: p.isAtomic(),
		Halts: p.String("schema.change.policy") == "halt", AcceptedChanges: p.List("schema.change.accept"),
		Transformed: !p.written("transforms", ""), Tolerant: p.written("errors.tolerance", "all"), transforms: config.Under(p.raw, "transforms."),
	}
	o.KeyMapping, o.Headers = Columns{mappings: p.mappings("message.key.mapping")}, p.Bool("record.headers")
	switch names := p.List("message.key"); {
	case slices.Equal(names, []string{"primary"}):
		o.KeyByPrimary = true
	case !slices.Equal(names, []string{"none"}):
		o.MessageKey = names
	}
	deletesByDefault := o.Format != changes.Row && !p.c.Query.Given()
	o.Deletes = p.String("deletes") == "tombstone" || !p.Has("deletes") && deletesByDefault
	o.SendsAll = p.c.Mode == Bulk && p.String("bulk.emit") == "all" && o.Format == changes.Row
	for key, value := range p.raw {
		if mayShapeRecords(key) {
			o.Salt += xxh3.HashString(key + "=" + value)
		}
	}
	if mark := p.c.Lists.SaltMark(); mark != "" {
		o.Salt += xxh3.HashString(mark)
	}
	p.c.Output = o
}

func (o Output) sendsChanges() bool { return o.Format != changes.Row }

func mayShapeRecords(key string) bool {
	family, _, _ := strings.Cut(key, ".")
	onlyPaces := slices.Contains([]string{"reconcile", "poll", "batch", "load", "tasks", "table", "tables", "deletes"}, family)
	return !onlyPaces && !config.IsSecret(key)
}

// ListedByTransforms returns the first setting that lists each column.
func (o Output) ListedByTransforms() map[string]string {
	settings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(o.transforms)) {
		if !slices.Contains([]string{".fields", ".exclude", ".blacklist"}, path.Ext(key)) {
			continue
		}
		for item := range strings.SplitSeq(o.transforms[key], ",") {
			if column := strings.TrimSpace(item); column != "" && settings[column] == "" {
				settings[column] = "transforms." + key
			}
		}
	}
	return settings
}

// RecordKey returns the columns that ValueToKey makes the records' keys of, or nil.
func (o Output) RecordKey() (columns []string) {
	for _, name := range slices.Sorted(maps.Keys(o.transforms)) {
		if alias, ok := strings.CutSuffix(name, ".type"); ok && strings.HasSuffix(strings.TrimSpace(o.transforms[name]), "ValueToKey") {
			columns = strings.Split(strings.ReplaceAll(o.transforms[alias+".fields"], " ", ""), ",")
		}
	}
	return columns
}
