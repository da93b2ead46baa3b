package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/control"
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
	var h *herd.Herd
	clusterID, err := awaitKafka(ctx, worker, log)
	if err == nil {
		h, err = herd.Open(ctx, worker, server.URL.String(), log, levels)
	}
	if err != nil {
		server.Close()
		return err
	}
	defer h.Stores.Close()
	defer server.Close() // First, since requests use the stores.

	connectors := control.NewConnectors(worker, h.Stores, h.Cluster, log)
	if err := connectors.CheckClasses(); err != nil {
		return err
	}
	changed, err := connectors.Changed(ctx, o.Connectors)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.Run(ctx) })
	group.Go(func() error {
		if err := connectors.Admit(ctx, changed); err != nil {
			return err
		}
		server.Serve(&rest.Worker{Settings: worker, Levels: levels, Stores: h.Stores, Herd: h, Connectors: connectors, ClusterID: clusterID})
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

// awaitKafka returns the id of the Kafka cluster, once that answers.
func awaitKafka(ctx context.Context, worker *setup.Worker, log *slog.Logger) (string, error) {
	servers, patience := worker.String("bootstrap.servers"), time.Duration(worker.Int("cub.kafka.timeout"))*time.Second
	id, err := kafka.Await(ctx, worker.Client(), patience, func(err error) {
		log.Warn("waiting for Kafka", "bootstrap.servers", servers, "error", err)
	})
	if err != nil {
		return "", fmt.Errorf("bootstrap.servers %s: %w", servers, err)
	}
	return id, nil
}
