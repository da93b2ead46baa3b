// Package connectapi is a client of a Connect cluster's REST API, whether Java's or ours.
package connectapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
)

// patience is how long a request is repeated while the cluster says that it is rebalancing.
const patience = time.Minute

// Client calls one cluster.
type Client struct{ base *url.URL }

// New returns a client for an address, which may hold user:password@.
func New(address string) (*Client, error) {
	base, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("is not a URL such as http://localhost:8083") // The cause would quote a password.
	}
	return &Client{base}, nil
}

// String returns the address without its credentials.
func (c *Client) String() string { return c.base.Scheme + "://" + c.base.Host + c.base.Path }

// Refusal is an answer whose status is not a success.
type Refusal struct {
	Status  int
	Message string

	from string
}

func (r *Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", r.from, r.Status, http.StatusText(r.Status), r.Message), ": ")
}

// IsNotFound reports whether the answer was 404.
func IsNotFound(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Status == http.StatusNotFound
}

// passing reports whether the cluster did nothing, and asks to be asked again. Java says so with 409
// or, for reads, with 500.
func (r *Refusal) passing() bool {
	text := strings.ToLower(r.Message)
	return r.Status == http.StatusConflict && !strings.Contains(text, "already exists") ||
		r.Status == http.StatusInternalServerError && strings.Contains(text, "rebalanc")
}

// Path returns the path of a connector, or of a route beneath it.
func Path(name, route string) string { return "/connectors/" + url.PathEscape(name) + route }

// Call sends body as JSON and reads the answer into result. Either may be nil.
func (c *Client) Call(ctx context.Context, method, path string, body, result any) error {
	var data []byte
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	for attempt, began := 1, time.Now(); ; attempt++ {
		err := c.try(ctx, method, path, data, result)
		if r, ok := errors.AsType[*Refusal](err); !ok || !r.passing() || time.Since(began) > patience {
			return err
		}
		if backoff.Sleep(ctx, backoff.Delay(attempt, 100*time.Millisecond, 2*time.Second)) != nil {
			return err
		}
	}
}

func (c *Client) try(ctx context.Context, method, path string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Second) // Workers give up after 90.
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.String()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if password, _ := c.base.User.Password(); c.base.User != nil {
		request.SetBasicAuth(c.base.User.Username(), password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the worker: %w", err)
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, 256<<20))
	if response.StatusCode/100 != 2 {
		var refusal struct{ Message string }
		_ = answer.Decode(&refusal) // The status says enough.
		return &Refusal{response.StatusCode, refusal.Message, c.String()}
	}
	if result != nil && response.StatusCode != http.StatusNoContent && answer.Decode(result) != nil {
		return fmt.Errorf("%s%s does not answer like Kafka Connect", c, path)
	}
	return nil
}
