package connectapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// MustHave fails unless the cluster has all of some connectors.
func (c *Client) MustHave(ctx context.Context, names ...string) error {
	known, err := c.Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s has no connector named %q; it has %s", c, name, listNames(known))
		}
	}
	return nil
}

func listNames(names []string) string {
	const shown = 10
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		return fmt.Sprintf("%d, which tidemark status lists", len(names))
	}
	return strings.Join(names, ", ")
}

// Command returns the line that applies one of tidemark's commands to a connector, quoted for a shell.
func Command(verb, name string, flags ...string) string {
	words := append([]string{"tidemark", verb, name}, flags...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w.:/-]+$`)

// WhyInvalid returns the cluster's reason, if it has refused a request for its content.
func WhyInvalid(err error) (reason string, invalid bool) {
	r, ok := errors.AsType[*Refusal](err)
	if !ok || r.Status != http.StatusBadRequest {
		return "", false
	}
	return r.Message, true
}

// Create stores a connector that does not exist yet.
func (c *Client) Create(ctx context.Context, connector config.Connector) error {
	body := struct {
		Name         string            `json:"name"`
		Config       map[string]string `json:"config"`
		InitialState string            `json:"initial_state,omitempty"`
	}{connector.Name, connector.Settings, connector.InitialState}
	return c.Call(ctx, http.MethodPost, "/connectors", body, nil)
}

// Replace stores a connector's new settings.
func (c *Client) Replace(ctx context.Context, connector config.Connector) error {
	return c.Call(ctx, http.MethodPut, Path(connector.Name, "/config"), connector.Settings, nil)
}

// Pause returns once the request is stored.
func (c *Client) Pause(ctx context.Context, name string) error {
	return c.Call(ctx, http.MethodPut, Path(name, "/pause"), nil, nil)
}

// Resume returns once the request is stored.
func (c *Client) Resume(ctx context.Context, name string) error {
	return c.Call(ctx, http.MethodPut, Path(name, "/resume"), nil, nil)
}

// Restart asks for that of a connector and its tasks, and returns once the request is stored.
func (c *Client) Restart(ctx context.Context, name string, onlyFailed bool) error {
	return c.Call(ctx, http.MethodPost, Path(name, fmt.Sprint("/restart?includeTasks=true&onlyFailed=", onlyFailed)), nil, nil)
}

// Delete removes a connector. A cluster that has no route for Ledger ignores withLedger.
// left describes what the worker could not remove from its database server.
func (c *Client) Delete(ctx context.Context, name string, withLedger bool) (left string, err error) {
	var answer struct{ Left string }
	err = c.Call(ctx, http.MethodDelete, Path(name, fmt.Sprint("?report=true&ledger=", withLedger)), nil, &answer)
	return answer.Left, err
}

// Progress returns that of a connector's tables.
func (c *Client) Progress(ctx context.Context, name string) (p progress.Connector, err error) {
	err = c.Call(ctx, http.MethodGet, Path(name, "/progress"), nil, &p)
	return p, err
}

// Topics returns those that a connector has written to, sorted.
func (c *Client) Topics(ctx context.Context, name string) ([]string, error) {
	var answer map[string]struct{ Topics []string }
	err := c.Call(ctx, http.MethodGet, Path(name, "/topics"), nil, &answer)
	return slices.Sorted(slices.Values(answer[name].Topics)), err
}

// Ledger returns the topic of a connector's ledger, or "" if there is none.
func (c *Client) Ledger(ctx context.Context, name string) (string, error) {
	var answer struct{ Topic string }
	err := c.Call(ctx, http.MethodGet, Path(name, "/ledger"), nil, &answer)
	return answer.Topic, err
}
