// Package settings defines the source's keys, and parses them once into typed values. No other package
// looks a setting up by its name.
package settings

import (
	"crypto/rand"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
)

// Mode is how new rows are found.
type Mode string

// The modes.
const (
	Bulk        Mode = "bulk"
	ByID        Mode = "incrementing"
	ByTime      Mode = "timestamp"
	ByTimeAndID Mode = "timestamp+incrementing"
	// Auto is a connector's only. Each of its tables has one of the others.
	Auto Mode = "auto"
)

// UsesID reports whether the cursor has an incrementing column.
func (m Mode) UsesID() bool { return m == ByID || m == ByTimeAndID }

// UsesTime reports whether the cursor has a timestamp.
func (m Mode) UsesTime() bool { return m == ByTime || m == ByTimeAndID }

// Connector is a connector's checked configuration. It does not change once it has been parsed.
type Connector struct {
	// Mode is empty if that setting is wrong.
	Mode Mode
	// Auto is set for a mirror, and Method in the settings that Under gives one of its tables.
	Auto     bool
	Method   Method
	Location *time.Location
	Fields   field.Options
	Lists    conceal.Lists
	Connection
	Tables Tables
	Query  Query
	Cursor Cursor
	Pace   Pace
	Load   Load
	Output
	Late    Late
	Repair  Repair
	Capture Capture
	Windows Windows
	Java    Java
}

// Pace says how often and how patiently tables are read.
type Pace struct {
	// Poll is the time between a table's polls, Catalog that between two looks at its keys and indexes, and
	// Listing that between two looks at what tables there are.
	Poll, Catalog, Listing time.Duration
	// Timeout is how long a statement may be silent, and Backoff the longest pause after a fault.
	Timeout, Backoff time.Duration
	// Attempts, if it is positive, is how many faults in a row stop a table.
	Attempts  int
	BatchRows int
}

// Worker is what a worker decides for all of its connectors.
type Worker struct {
	// Connections is the cap for each server.
	Connections int
	// Aiven is set for that connector's class.
	Aiven bool
	// defaults holds the late.* settings, and blocked the driver properties that no connector may set.
	defaults  map[string]string
	blocked   []string
	databases db.Set
	// trial is set if slots are temporary, and differs between any two workers.
	trial string
}

// NewWorker reads a worker's settings and environment.
func NewWorker(raw map[string]string) Worker {
	values, _ := WorkerKeys().Parse(raw) // The worker reports these problems.
	w := Worker{Connections: values.Int(connectionsKey), defaults: map[string]string{}, databases: db.New(raw)}
	for _, k := range lateKeys() {
		w.defaults[k.Name] = values.String(k.Name)
	}
	if values.Bool(temporaryKey) {
		w.trial = rand.Text()
	}
	w.blocked = strings.FieldsFunc(os.Getenv(blockedVariable), func(r rune) bool { return r == ',' || r == ' ' })
	return w
}

// parser fills a Connector in. raw also has the keys that belong to the runtime.
type parser struct {
	config.Values
	config.Problems
	raw map[string]string
	c   *Connector
	// trial is the worker's.
	trial string
}

func (w Worker) parser(raw map[string]string) *parser {
	merged := map[string]string{}
	maps.Copy(merged, w.defaults)
	maps.Copy(merged, raw)
	p := &parser{raw: raw, trial: w.trial}
	auto := p.written("mode", string(Auto))
	if auto {
		maps.Copy(merged, p.autoDefaults())
	}
	p.Values, p.Problems = Keys().Parse(merged)
	p.c = &Connector{Mode: Mode(p.String("mode")), Auto: auto}
	return p
}

// Parse checks a connector's settings without touching the network. With problems, the result is only
// good for finding more.
func (w Worker) Parse(raw map[string]string) (*Connector, config.Problems) {
	p := w.parser(raw)
	c := p.c
	c.Location, _ = zone.Load(p.String("db.timezone")) // Its key has checked it.
	c.Fields = field.Options{
		NumericMapping: p.String("numeric.mapping"), Granularity: p.String("timestamp.granularity"),
		Complete: p.String("types") == "complete", Julian: p.String("date.calendar.system") == "LEGACY", Aiven: w.Aiven,
		Optional: p.String("schema.nullability") == "optional",
	}
	if !p.Has("numeric.mapping") && p.Bool("numeric.precision.mapping") {
		c.Fields.NumericMapping = "precision_only"
	}
	c.Pace = Pace{
		Poll: p.Millis("poll.interval.ms"), Catalog: p.Millis("table.poll.interval.ms"),
		Timeout: p.Millis("query.timeout.ms"), Backoff: p.Millis("connection.backoff.ms"),
		Attempts: p.Int("query.retry.attempts"), BatchRows: p.Int("batch.max.rows"),
	}
	p.connection(w.databases, w.blocked)
	p.query()
	p.tables()
	p.cursor()
	p.load()
	p.limits()
	p.columnLists()
	p.features()
	p.auto()
	p.java()
	return c, p.Problems
}

// Error is an error that a setting is to blame for.
type Error struct {
	Setting string
	Err     error
}

// Blame returns an Error.
func Blame(key string, err error) error { return Error{key, err} }

func (e Error) Error() string { return config.Problem{Key: e.Setting, Message: e.Err.Error()}.String() }
func (e Error) Unwrap() error { return e.Err }
