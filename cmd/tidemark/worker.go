package main

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime"
)

func workerCommand() *cobra.Command {
	var force bool
	var format logFormat
	command := &cobra.Command{
		Use:   "worker [WORKER.properties] [CONNECTOR_FILE...]",
		Short: "Run the production worker",
		Long: `Run a worker until it is sent SIGTERM, which flushes its records and stores their offsets.

CONNECT_* variables override the file, and those of Debezium's image are read too. With group.id and
the storage topics the worker is distributed, and keeps everything in Kafka; otherwise it is
standalone. Connector files are JSON or properties; each is created, or brought up to date, at start.

Exit codes: 0 stopped cleanly; 2 wrong settings, or a file could not be read; 3 could not start.`,
		Example: `  tidemark worker worker.properties orders.json
  tidemark worker worker.properties --log-format json
  CONNECT_BOOTSTRAP_SERVERS=kafka:9092 CONNECT_GROUP_ID=connect ... tidemark worker`,
		RunE: func(command *cobra.Command, files []string) error {
			var workerFile string
			if len(files) > 0 && !isConnectorFile(files[0]) {
				workerFile, files = files[0], files[1:]
			}
			settings, warnings, err := readWorkerWarning(workerFile)
			o := runtime.Options{Settings: settings, Logger: format.logger(command, settings)}
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				o.Logger.Warn(warning.String())
			}
			if force {
				o.Settings[setup.UnknownKey] = "ignore"
			}
			if o.Connectors, err = readConnectors(files, o.Logger.Warn); err != nil {
				return err
			}
			return runWorker(command.Context(), o)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "start even if the topics hold sinks or other connectors that Tidemark cannot run")
	format.addFlag(command)
	return command
}

func runWorker(ctx context.Context, o runtime.Options) error {
	var collector sync.WaitGroup
	defer collector.Wait()
	collecting, stop := context.WithCancel(ctx)
	defer stop()
	collector.Go(func() { boundGarbage(collecting) })

	o.Plugins = plugins.All(o.Settings)
	err := runtime.Run(ctx, o)
	if errors.Is(err, runtime.ErrSettings) {
		return withCode(exitSettings, err)
	}
	return withCode(exitFailed, err)
}
