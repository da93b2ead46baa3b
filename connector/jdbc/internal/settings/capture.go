package settings

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// FallbackInterval is the pause between the sweeps of a table that the log does not serve, unless
// reconcile.interval.ms gives one.
const FallbackInterval = 30 * time.Second

// Capture says whether tables follow the database's log beside their polls.
type Capture struct {
	// Log is set if they do. In the settings of a table that cannot, Unfit says why, as a clause.
	Log   bool
	Unfit string
	// Names is zero unless the connector follows a log that has such. MostRetained bounds what its slot keeps.
	Names        dialect.LogNames
	MostRetained int64
	// ownsLedger is set if nothing else needs the ledger.
	ownsLedger bool
}

var (
	// The prefix keeps the connector from ever dropping another program's slot.
	slotName  = regexp.MustCompile(`^tidemark_[a-z0-9_]{0,54}$`)
	notInSlot = regexp.MustCompile(`[^a-z0-9_]`)
)

func captureKeys() config.Keys {
	return config.Keys{
		{Name: "capture", Type: config.String, Default: "poll", Choices: []string{"poll", "log"},
			Doc: "`log` also follows the binary log or logical replication, so that deletes and updates that leave the timestamp unchanged are sent at once. See [Following the log](log.md)."},
		{Name: "capture.slot", Type: config.String, Doc: "PostgreSQL's replication slot, which the connector creates and drops. The name must begin with `tidemark_`. The default is `tidemark_` followed by the connector's name.",
			Check: func(name string) error {
				if !slotName.MatchString(name) {
					return errors.New("must begin with tidemark_, and be at most 63 lower-case letters, digits and underscores")
				}
				return nil
			}},
		{Name: "capture.publication", Type: config.String, Default: "tidemark", Doc: "The PostgreSQL publication to read under `capture=log`. It must exist already."},
		{Name: "capture.slot.max.bytes", Type: config.Long, Default: "4294967296", Check: config.AtLeast(1),
			Doc: "The replication slot is dropped if it retains more bytes of the log than this. Sweeps then send the rows that differ."},
	}
}

func (p *parser) followsLog() bool { return !p.written("capture", "", "poll") }

// holding tells apart the slots of two sets of settings, as far as their text does.
func (p *parser) holding() string {
	if !p.followsLog() {
		return ""
	}
	database, _, _ := strings.Cut(p.raw["connection.url"], "?")
	return database + " " + cmp.Or(p.raw["capture.slot"], defaultSlot(p.raw["name"]))
}

func (p *parser) capture() {
	c := p.c
	_, slotted := c.Database.(dialect.Slotted)
	c.Capture = Capture{Log: p.String("capture") == "log", ownsLedger: !p.needsLedgerToPoll()}
	hasSlot := c.Capture.Log && slotted
	for _, key := range []string{"capture.slot", "capture.publication", "capture.slot.max.bytes"} {
		if p.Has(key) && c.Database != nil && !hasSlot {
			p.Warnf(key, "has no effect without capture=log on PostgreSQL")
		}
	}
	if !hasSlot {
		return
	}
	names := dialect.LogNames{Slot: p.slot(), Publication: p.String("capture.publication"), Temporary: p.trial != ""}
	if names.Temporary {
		names.Slot = fmt.Sprintf("tidemark_temporary_%016x", xxh3.HashString(p.trial+names.Slot))
	}
	c.Capture.Names, c.Capture.MostRetained = names, p.Int64("capture.slot.max.bytes")
}

func (p *parser) slot() string { return cmp.Or(p.String("capture.slot"), defaultSlot(p.raw["name"])) }

// defaultSlot keeps apart the connectors whose names differ only in what a slot's name cannot hold.
func defaultSlot(connector string) string {
	name := "tidemark_" + connector
	if slotName.MatchString(name) {
		return name
	}
	const room = 54
	name = notInSlot.ReplaceAllString(strings.ToLower(name), "_")
	return fmt.Sprintf("%s_%08x", name[:min(len(name), room)], uint32(xxh3.HashString(connector)))
}

func (p *parser) checkCapture() {
	c := p.c
	if !c.Capture.Log {
		return
	}
	if _, logs := c.Database.(dialect.Logging); !logs && c.Database != nil {
		p.Errorf("capture", "this kind of database has no log to follow; set reconcile.interval.ms instead")
	}
	if c.SendsAll {
		p.Errorf("capture", "log needs bulk.emit=changes in bulk mode, where every poll otherwise sends every row")
	}
	if c.Late.Policy != Emit {
		p.Errorf("late.policy", "must be emit while capture=log, because every change in the log is sent, wherever the cursor is")
	}
	if c.Windows.Width > 0 {
		p.Errorf("windows.ms", "cannot be set while capture=log, because rows from the log are not counted in windows")
	}
	if !p.written("tasks.max", "", "1") {
		p.Warnf("tasks.max", "has no effect while capture=log, because one task reads the log for all tables")
	}
}

// Unfollowed returns the settings of a table that the log cannot serve. It is swept if it is to send deletes.
func (c *Connector) Unfollowed(why string) *Connector {
	u := *c
	u.Capture.Log, u.Capture.Unfit = false, why
	if c.Deletes && c.Repair.Interval == 0 {
		u.Repair.Interval = FallbackInterval
	}
	u.Repair.Sweeps = c.Mode != Bulk && u.Repair.Interval > 0
	u.Ledger = !c.Capture.ownsLedger || c.Deletes
	return &u
}
