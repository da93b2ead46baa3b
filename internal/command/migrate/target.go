package migrate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/connectapi"
)

// prepareTarget leaves the target with no task that holds offsets of its own: the connector is there
// and stopped or, where a connector cannot be created stopped, not there.
func (m *Move) prepareTarget(ctx context.Context) (err error) {
	if m.target.exists {
		if err := m.To.halt(ctx, m.Name); err != nil {
			return err
		}
	}
	switch api := m.To.API; {
	case !m.To.TakesOffsets() && !m.target.exists:
		return nil
	case !m.To.TakesOffsets():
		if err = api.Call(ctx, http.MethodDelete, connectapi.Path(m.Name, ""), nil, nil); err == nil {
			m.Say(fmt.Sprintf("deleted the halted %s at %s, to create it again once it has its offsets", m.Name, api))
		}
		return err
	case !m.target.exists:
		err = m.create(ctx, "STOPPED")
	case !maps.Equal(m.target.Config, m.settings):
		err = api.Call(ctx, http.MethodPut, connectapi.Path(m.Name, "/config"), m.settings, nil)
	}
	if err == nil {
		m.Say(fmt.Sprintf("%s has %s, stopped", m.To.API, m.Name))
	}
	return err
}

func (m *Move) create(ctx context.Context, state string) error {
	return m.To.API.Call(ctx, http.MethodPost, "/connectors", struct {
		Name   string            `json:"name"`
		Config map[string]string `json:"config"`
		State  string            `json:"initial_state,omitempty"`
	}{m.Name, m.settings, state}, nil)
}

func (m *Move) targetOffsets(ctx context.Context) (stored map[string][]byte, target positions, err error) {
	if m.To.TakesOffsets() {
		stored, err = m.To.API.Offsets(ctx, m.Name)
	} else {
		stored, err = m.To.offsetsInTopic(ctx, m.settings)
	}
	if err == nil {
		target, err = decode(stored)
	}
	return stored, target, err
}

// replaceable returns the target's offsets, unless they have come further than the source's. The
// connector then last ran at the target, and copying would send all since then again.
func (m *Move) replaceable(ctx context.Context, source positions) (map[string][]byte, error) {
	stored, target, err := m.targetOffsets(ctx)
	if ahead := target.aheadOf(source); len(ahead) > 0 && !m.Force {
		return nil, fmt.Errorf("%s is further ahead at %s: %s; if it belongs there, resume it there; --force overwrites those offsets",
			m.Name, m.To.API, strings.Join(ahead[:min(len(ahead), 5)], "; "))
	}
	return stored, err
}

// copyOffsets gives the target exactly the wanted offsets, and reads them back.
func (m *Move) copyOffsets(ctx context.Context, source, wanted positions) error {
	stored, err := m.replaceable(ctx, source)
	if err != nil {
		return err
	}
	// Requests are limited in size.
	for entries := range slices.Chunk(wanted.entries(stored), 1000) {
		if m.To.TakesOffsets() {
			err = m.To.API.AlterOffsets(ctx, m.Name, entries)
		} else {
			err = m.To.connector(m.settings).WriteOffsets(ctx, entries)
		}
		if err != nil {
			return fmt.Errorf("cannot copy the offsets: %w", err)
		}
	}
	_, copied, err := m.targetOffsets(ctx)
	if err != nil {
		return err
	}
	if !copied.equal(wanted) {
		return fmt.Errorf("the offsets at %s are not those that were written", m.To.API)
	}
	m.Say(fmt.Sprintf("copied and verified %d offset(s)", len(wanted)))
	return nil
}

// awaitRunning waits for the tasks to start, so that a failure is seen at once.
func (m *Move) awaitRunning(ctx context.Context) error {
	err := await(ctx, fmt.Sprintf("the tasks of %s to run at %s", m.Name, m.To.API), func() (bool, error) {
		status, err := m.To.API.Status(ctx, m.Name)
		running := len(status.Tasks) > 0
		for _, u := range append(status.Tasks, status.Connector) {
			if running = running && u.State == "RUNNING"; u.State == "FAILED" {
				cause, _, _ := strings.Cut(u.Trace, "\n\tat ")
				return false, fmt.Errorf("%s has failed at %s: %s", m.Name, m.To.API, config.Redactor(m.settings)(cause))
			}
		}
		return running, err
	})
	if err != nil {
		return fmt.Errorf("%w\nIt has been moved, with its offsets. Fix it there, or move it back by swapping --from and --to", err)
	}
	m.Say(fmt.Sprintf("%s is running at %s", m.Name, m.To.API))
	return nil
}
