// Package runtime is a Kafka Connect worker for source connectors. It knows no SQL: the connector,
// converter and transform classes are handed to it.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/rest"
	"github.com/tidemark/tidemark/transform"
)

// Plugins lists the classes that configurations can name.
type Plugins struct {
	Connectors []connector.Plugin
	Converters []converter.Plugin
	Transforms []transform.Plugin
	Predicates []transform.PredicatePlugin
}

// Options describes a worker.
type Options struct {
	// Settings holds the worker's properties.
	Settings map[string]string
	Plugins  Plugins
	// Connectors are created, or brought up to date, at start. If one is invalid, none is.
	Connectors []config.Connector
	// Logger defaults to standard error if log.format is set, and otherwise to slog.Default(). The
	// worker's settings decide its level.
	Logger *slog.Logger
	// Ready, if set, is called with the URL of the REST API once the worker takes requests.
	Ready func(url string)
}

// ErrSettings is wrapped by the error for settings that are wrong in themselves.
var ErrSettings = errors.New("the worker's settings are not valid")

// WorkerKeys defines the settings of a worker.
func WorkerKeys() config.Keys { return setup.WorkerKeys() }

// ConnectorKeys defines the settings that every connector has.
func ConnectorKeys() config.Keys { return setup.ConnectorKeys() }

// Run runs a worker until ctx ends. It then waits for the records under way, stores their offsets,
// and returns nil.
func Run(ctx context.Context, o Options) error {
	worker, problems := setup.NewWorker(o.Settings, setup.Plugins(o.Plugins))
	problems.Add("", worker.CheckMode())
	if o.Logger == nil && worker.Has(logging.FormatKey) {
		o.Logger = logging.New(os.Stderr, worker.String(logging.FormatKey))
	} else if o.Logger == nil {
		o.Logger = slog.Default()
	}
	levels := logging.NewLevels(worker.String("log4j.root.loglevel"))
	log := logging.Redact(levels.Apply(o.Logger), config.Redactor(worker.Settings))
	for _, p := range problems {
		if p.Warning {
			log.Warn(p.String())
		}
	}
	if err := problems.Err(); err != nil {
		return fmt.Errorf("%w:\n%w", ErrSettings, err)
	}
	if err := serve(ctx, worker, log, levels, o); err != nil && ctx.Err() == nil {
		return err
	}
	return nil
}

func serve(ctx context.Context, worker *setup.Worker, log *slog.Logger, levels *logging.Levels, o Options) error {
	server, err := rest.Listen(worker, log)
	if err != nil {
		return err
	}
	h, err := herd.Open(ctx, worker, server.URL.String(), log, levels)
	if err != nil {
		server.Close()
		return err
	}
	defer h.Close()
	defer server.Close()

	changed, err := checkAll(ctx, h, o.Connectors)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.Run(ctx) })
	group.Go(func() error {
		if err := h.Admit(ctx, changed); err != nil {
			return err
		}
		server.Serve(h)
		log.Info("worker ready", "url", server.URL.String())
		if o.Ready != nil {
			o.Ready(server.URL.String())
		}
		<-ctx.Done()
		log.Info("stopping")
		return nil
	})
	return group.Wait()
}

// checkAll validates and returns the connectors that differ from what is stored. The others need no
// check, so a worker can restart while their database is away.
func checkAll(ctx context.Context, h *herd.Herd, connectors []config.Connector) (changed []config.Connector, err error) {
	seen := map[string]bool{}
	for _, c := range connectors {
		if seen[c.Name] {
			return nil, fmt.Errorf("two connectors are named %s", c.Name)
		}
		seen[c.Name] = true
		named := map[string]string{}
		maps.Copy(named, c.Settings)
		named["name"] = c.Name
		if stored, _ := h.Connector(c.Name); maps.Equal(stored.Settings, named) {
			continue
		}
		if c.Settings, err = h.Check(ctx, c.Name, named); err != nil {
			return nil, fmt.Errorf("connector %s: %w", c.Name, err)
		}
		changed = append(changed, c)
	}
	return changed, nil
}
