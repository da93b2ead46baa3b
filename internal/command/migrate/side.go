package migrate

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
)

const (
	// patience bounds each wait for a cluster to do what it has accepted.
	patience  = 2 * time.Minute
	lookEvery = 100 * time.Millisecond
)

// Side is one of the two clusters.
type Side struct {
	API *connectapi.Client
	connectapi.Cluster
	// Worker leads to the cluster's offsets topic, which stands in for routes that it is too old to have.
	Worker *setup.Worker
	// Flag is what the user calls this side: "from" or "to".
	Flag string
}

func (s Side) needsWorker() error {
	if s.Worker != nil && s.Worker.Distributed() {
		return nil
	}
	return fmt.Errorf("%s is Kafka Connect %s, whose offsets can be reached only in its offsets topic; "+
		"give the properties of one of its distributed workers with --%s-worker", s.API, s.Version, s.Flag)
}

// connector ignores the problems of settings, since plugins that we lack have no bearing on offsets.
func (s Side) connector(settings map[string]string) *setup.Connector {
	c, _ := s.Worker.Connector(settings, slog.New(slog.DiscardHandler))
	return c
}

// Offsets returns those of a connector that exists on this side, by their keys.
func (s Side) Offsets(ctx context.Context, settings map[string]string) (map[string][]byte, error) {
	if s.ShowsOffsets() {
		return s.API.Offsets(ctx, settings["name"])
	}
	return s.offsetsInTopic(ctx, settings)
}

func (s Side) offsetsInTopic(ctx context.Context, settings map[string]string) (map[string][]byte, error) {
	if err := s.needsWorker(); err != nil {
		return nil, err
	}
	stored, err := s.Worker.ReadOffsets(ctx)
	if err == nil && len(stored) == 0 {
		err = s.checkTopic(ctx)
	}
	if err != nil {
		return nil, err
	}
	own, err := s.connector(settings).ReadOwnOffsets(ctx)
	maps.Copy(stored, own)
	maps.DeleteFunc(stored, func(key string, _ []byte) bool { return !strings.HasPrefix(key, offsets.Prefix(settings["name"])) })
	return stored, err
}

// checkTopic keeps a misspelt offsets topic from reading as a connector that has no offsets.
func (s Side) checkTopic(ctx context.Context) error {
	admin, err := kafka.NewProducer(s.Worker.Client())
	if err != nil {
		return err
	}
	defer admin.Close()
	name := s.Worker.Topic("offset").Name
	facts, err := admin.Facts(ctx, name)
	if err == nil && !facts.Exists {
		err = fmt.Errorf("--%s-worker names the offsets topic %q, which does not exist", s.Flag, name)
	}
	return err
}

// presence is a connector as one side has it.
type presence struct {
	exists bool
	connectapi.Connector
	state string
}

// look waits until the connector is absent, or in a state that says what it was told to do.
func (s Side) look(ctx context.Context, name string) (p presence, err error) {
	err = await(ctx, fmt.Sprintf("%s to have a status at %s", name, s.API), func() (bool, error) {
		c, err := s.API.Connector(ctx, name)
		if connectapi.IsNotFound(err) {
			p = presence{}
			return true, nil
		} else if err != nil {
			return false, err
		}
		status, err := s.API.Status(ctx, name)
		p = presence{true, c, status.Connector.State}
		return p.state != "" && p.state != "UNASSIGNED" && p.state != "RESTARTING", err
	})
	return p, err
}

// halted is the state of a connector that has been told to send nothing and let go of its offsets.
func (s Side) halted() string {
	if s.ShowsOffsets() {
		return "STOPPED"
	}
	return "PAUSED"
}

// halt returns once no task of the connector can send a record, and all have stored their offsets.
func (s Side) halt(ctx context.Context, name string) error {
	route := "/stop"
	if !s.ShowsOffsets() {
		route = "/pause"
	}
	if err := s.API.Call(ctx, http.MethodPut, connectapi.Path(name, route), nil, nil); err != nil {
		return err
	}
	var status connectapi.Status
	var restarted time.Time
	settle := func() (_ bool, err error) {
		if status, err = s.API.Status(ctx, name); err != nil {
			return false, err
		}
		// Java leaves a failed connector in that state until it is restarted.
		if status.Connector.State == "FAILED" && time.Since(restarted) > 5*time.Second {
			restarted = time.Now()
			return false, s.API.Call(ctx, http.MethodPost, connectapi.Path(name, "/restart"), nil, nil)
		}
		return status.Connector.State == s.halted() && !slices.ContainsFunc(status.Tasks, func(u connectapi.Unit) bool {
			return s.ShowsOffsets() || u.State != "PAUSED" && u.State != "FAILED"
		}), nil
	}
	what := fmt.Sprintf("%s and its tasks to be %s at %s", name, s.halted(), s.API)
	if err := await(ctx, what, settle); err != nil {
		return err
	}
	// A paused task stores its offsets only when the interval comes round, or when it ends.
	for _, task := range status.Tasks {
		if err := s.API.Call(ctx, http.MethodPost, connectapi.Path(name, fmt.Sprintf("/tasks/%d/restart", task.ID)), nil, nil); err != nil {
			return err
		}
	}
	return await(ctx, what, settle)
}

// finalOffsets returns a halted connector's offsets once two readings agree, since Java may remove a
// task's status a moment before its last write.
func (s Side) finalOffsets(ctx context.Context, settings map[string]string) (last map[string][]byte, err error) {
	err = await(ctx, fmt.Sprintf("the offsets at %s to stand still", s.API), func() (bool, error) {
		before := last
		var err error
		if last, err = s.Offsets(ctx, settings); err != nil || before != nil && maps.EqualFunc(before, last, bytes.Equal) {
			return true, err
		}
		return false, backoff.Sleep(ctx, 500*time.Millisecond)
	})
	return last, err
}

func await(ctx context.Context, what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}
