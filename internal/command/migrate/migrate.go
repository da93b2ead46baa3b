// Package migrate moves a JDBC source connector and its offsets from one Connect cluster to another.
//
// It keeps no state. Every step can be repeated, and what is left to do is read from the two clusters,
// so a run that was interrupted is finished by running it again. The connector starts at the target
// only while it is halted at the source.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Move is one migration.
type Move struct {
	// Source is asked what the connector's settings mean.
	Source   connector.Source
	Name     string
	From, To Side
	// DryRun changes nothing. Force goes past obstacles, and overwrites offsets that have come further at the target.
	DryRun, Force bool
	// Rewind is the user's choice, or nil. Without one, Ask is asked before anything changes, if the target cannot
	// take open windows over. It is nil where there is nobody to ask.
	Rewind *bool
	Ask    func(open []Table) (rewind bool, err error)
	// Say is told of each step as it ends.
	Say func(step string)

	settings map[string]string
	needs    outlet.Needs
	target   presence
	result   Result
	carry    carry
	// inherits is set if the target takes the windows of offsets from their topics. doubts holds what --force has
	// gone past, and what could not be checked.
	inherits bool
	doubts   []string
}

// Result is what a migration did, or would do.
type Result struct {
	Name string `json:"name"`
	// Outcome is "moved", "already moved" or "would move".
	Outcome string   `json:"outcome"`
	Rewound bool     `json:"rewound"`
	Tables  []Table  `json:"tables"`
	Notes   []string `json:"notes"`
}

// Table is where one table stood at the source, and where it goes on at the target.
type Table struct {
	Table  string `json:"table"`
	Cursor string `json:"cursor"`
	Resume string `json:"resume"`
}

// Run carries out the migration.
func (m *Move) Run(ctx context.Context) (Result, error) {
	m.result = Result{Name: m.Name, Outcome: "already moved", Tables: []Table{}, Notes: []string{}}
	if done, err := m.survey(ctx); err != nil || done {
		return m.result, err
	}
	if err := m.rehearse(ctx); err != nil {
		return m.result, fmt.Errorf("%w\nNothing was changed", err)
	}
	if m.result.Outcome = "would move"; m.DryRun {
		return m.result, nil
	}
	if err := m.move(ctx); err != nil {
		return m.result, fmt.Errorf("%w\n%s may now be running nowhere. Run the same command again to finish; or, if it is absent or halted at %s, resume it at %s",
			err, m.Name, m.To.API, m.From.API)
	}
	m.result.Outcome = "moved"
	return m.result, m.awaitRunning(ctx)
}

// survey finds out how far things have come.
func (m *Move) survey(ctx context.Context) (done bool, err error) {
	source, err := m.From.look(ctx, m.Name)
	if err != nil {
		return false, err
	}
	if m.target, err = m.To.look(ctx, m.Name); err != nil {
		return false, err
	}
	m.settings, m.needs = source.Config, outlet.NeedsOf(m.Source, source.Config)
	left, arrived := !source.exists || source.state == m.From.halted(), m.target.exists && m.target.state != m.To.halted()
	switch class := source.Config["connector.class"]; {
	case m.From.API.String() == m.To.API.String():
		return false, errors.New("--from and --to are the same cluster")
	case left && arrived:
		return true, nil
	case !source.exists:
		names, _ := m.From.API.Names(ctx) // They only give a hint.
		return false, fmt.Errorf("%s has no connector %s%s", m.From.API, m.Name, nearest.Hint(m.Name, names))
	case !config.NamesClass(strings.TrimSpace(class), "io.confluent.connect.jdbc.JdbcSourceConnector", "Connector") && strings.TrimSpace(class) != "io.aiven.connect.jdbc.JdbcSourceConnector":
		return false, fmt.Errorf("%s is a %s, and only JDBC source connectors can be moved", m.Name, class)
	case m.needs.BuildsOnLedger != "":
		return false, fmt.Errorf("%s sets %s, and its records depend on a ledger that would stay behind", m.Name, m.needs.BuildsOnLedger)
	case arrived:
		return false, fmt.Errorf("%s is %s at %s and %s at %s; stop or delete the one that is not wanted", m.Name, source.state, m.From.API, m.target.state, m.To.API)
	case source.state == "PAUSED" && !left:
		return false, fmt.Errorf("%s is paused at %s, and would end up running; if that is wanted, stop or resume it first", m.Name, m.From.API)
	}
	return false, nil
}

// rehearse does all that can fail and changes nothing, so that a connector is not stopped in vain.
func (m *Move) rehearse(ctx context.Context) error {
	problems, err := m.To.API.Validate(ctx, m.settings)
	if err = errors.Join(err, problems.Err()); err != nil {
		return fmt.Errorf("%s would not take %s:\n%s", m.To.API, m.Name, config.Redactor(m.settings)(err.Error()))
	}
	m.Say(fmt.Sprintf("%s accepts the configuration", m.To.API))
	stored, err := m.From.Offsets(ctx, m.settings)
	if err != nil {
		return err
	}
	source, err := decode(stored)
	if err != nil {
		return err
	}
	if !m.To.TakesOffsets() || m.target.exists {
		if _, err := m.replaceable(ctx, source); err != nil {
			return err
		}
	}
	if err := m.checkObstacles(ctx, source); err != nil {
		return err
	}
	if err := m.chooseCarry(source); err != nil {
		return err
	}
	m.describe(source)
	return nil
}

func (m *Move) move(ctx context.Context) error {
	if err := m.From.halt(ctx, m.Name); err != nil {
		return err
	}
	stored, err := m.From.finalOffsets(ctx, m.settings)
	if err != nil {
		return err
	}
	m.Say(fmt.Sprintf("halted %s at %s", m.Name, m.From.API))
	source, err := decode(stored)
	if err != nil {
		return err
	}
	m.describe(source)
	if err := m.prepareTarget(ctx); err != nil {
		return err
	}
	wanted := source.carried(m.carry)
	if err := m.copyOffsets(ctx, source, wanted); err != nil {
		return err
	}
	if err := m.confirmHalted(ctx, source, wanted); err != nil {
		return err
	}
	if m.To.TakesOffsets() {
		return m.To.API.Call(ctx, http.MethodPut, connectapi.Path(m.Name, "/resume"), nil, nil)
	}
	return m.create(ctx, "")
}

// confirmHalted makes sure that nobody has resumed the connector at the source meanwhile.
func (m *Move) confirmHalted(ctx context.Context, source, wanted positions) error {
	stored, err := m.From.Offsets(ctx, m.settings)
	if err != nil {
		return err
	}
	now, err := decode(stored)
	if err != nil {
		return err
	}
	there, err := m.From.look(ctx, m.Name)
	// If the two clusters share an offsets topic, the copy shows at the source too.
	if err == nil && (there.exists && there.state != m.From.halted() || !now.equal(source) && !now.equal(wanted)) {
		err = fmt.Errorf("%s has run again at %s since it was halted", m.Name, m.From.API)
	}
	return err
}

// describe puts the positions, and what the user should know, in the result.
func (m *Move) describe(source positions) {
	r := &m.result
	r.Tables, r.Notes = tables(source, source.carried(m.carry)), append([]string{}, m.doubts...)
	r.Rewound = m.carry.how == rewound
	note := func(text string) { r.Notes = append(r.Notes, text) }
	if len(source) == 0 && !m.needs.Offsetless {
		note("the source has stored no offsets, so reading starts as it does for a new connector")
	}
	if text := m.windowNote(source); text != "" {
		note(text)
	}
	if !m.To.IsTidemark() && m.needs.BeyondJava {
		note("Java ignores the keys that are Tidemark's own, so the records, their keys or their schemas may change")
	}
	if !m.To.IsTidemark() && m.needs.FollowsLog {
		note("Java does not follow the log; on PostgreSQL, delete the source's connector afterwards, which drops its replication slot")
	}
	if m.settings["value.converter"] == "" {
		note("the connector takes its converters from the worker, so the two clusters must have the same")
	}
	if m.From.Kafka != m.To.Kafka {
		note("the two clusters use different Kafka clusters")
	}
}

func tables(source, carried positions) []Table {
	list := []Table{}
	for _, key := range slices.Sorted(maps.Keys(source)) {
		list = append(list, Table{tableOf(key), source[key].String(), carried[key].String()})
	}
	return list
}
