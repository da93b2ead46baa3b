package main

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/command/check"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/setup"
)

type checkFlags struct {
	worker, from, fromWorker string
	offline, asJSON          bool
	verbose, strict          bool
}

func checkCommand() *cobra.Command {
	var f checkFlags
	command := &cobra.Command{
		Use:   "check [CONNECTOR_FILE...]",
		Short: "Say what connectors would do, and what is wrong with them",
		Long: `Check connectors against their databases: keys, tables, SQL, schemas, indexes and rights, and the
guarantee that will hold. It tries each connection once, reads one row of each table, and writes
nothing.

It prints a line for each table, worst first, then each warning and error once, and last the SQL that
an administrator can run to mend them. A single table or query is shown in full.

By itself it needs no Kafka. With --worker it also says where each table would resume, how its schema
differs from the registry's, which fields would differ from those of the topic's last records, and
which topics and rights are missing. With --from it takes the offsets of a running cluster and, given
no files, checks all of that cluster's connectors.

Exit codes: 0 valid, perhaps with warnings; 1 not valid, as when any table would fail, or a warning
under --strict; 2 a file could not be read; 3 the cluster could not be asked.`,
		Example: `  tidemark check orders.json
  tidemark check shop.json --strict --verbose
  tidemark check orders.json --worker worker.properties --json
  tidemark check --worker worker.properties --from http://java-connect:8083`,
		RunE: func(command *cobra.Command, files []string) error {
			if len(files) == 0 && f.from == "" {
				return errors.New("name a connector file, or a cluster with --from")
			}
			result, err := f.run(command.Context(), files)
			if err != nil {
				return withCode(exitFailed, err)
			}
			text := func() string { return result.Text(f.verbose) }
			if err := report(command.OutOrStdout(), f.asJSON, result, text); err != nil {
				return err
			}
			switch {
			case !result.Valid:
				return exitError{code: exitFound}
			case f.strict && result.Warns():
				return exitError{exitFound, errors.New("there are warnings, and --strict allows none")}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.worker, "worker", "", "the properties of the worker that is to run the connectors")
	flags.BoolVar(&f.offline, "offline", false, "take that worker's converters and providers, but ask neither Kafka nor the registry")
	flags.StringVar(&f.from, "from", "", "the REST API of the cluster that runs them now, with user:password@ if it needs them")
	flags.StringVar(&f.fromWorker, "from-worker", "", "that cluster's worker properties, if it is too old to show its offsets")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each table's SQL, schemas and guarantee, and name every table of a finding")
	flags.BoolVar(&f.strict, "strict", false, "exit with 1 on a warning too")
	return command
}

func (f checkFlags) run(ctx context.Context, files []string) (result check.Result, err error) {
	settings, err := readWorkerOrUsual(f.worker)
	if err != nil {
		return result, err
	}
	checker := &check.Checker{Scope: f.scope(), Migrating: f.from != ""}
	checker.Worker, result.Worker = setup.NewWorker(settings, setup.Plugins(plugins.All(settings)))
	connectors, warnings := make([]config.Connector, len(files)), make([]config.Problems, len(files))
	for i, path := range files {
		if connectors[i], warnings[i], err = readConnector(path); err != nil {
			return result, err
		}
	}
	if f.from != "" {
		running, err := f.readCluster(ctx, checker)
		if err != nil {
			return result, err
		}
		if len(files) == 0 {
			connectors = running
		}
	}
	if checker.Scope == check.Everything {
		result.Worker.Add("", checker.Connect(ctx))
	}
	result.Valid, result.Worker, result.Connectors = result.Worker.Err() == nil, append(config.Problems{}, result.Worker...), []check.Report{}
	for i, c := range connectors {
		class := c.Settings["connector.class"]
		r := check.NewReport(c.Name)
		if _, ours := checker.Worker.Source(class); !ours && len(files) == 0 {
			r.Skipped = "Tidemark cannot run " + class
		} else if r = checker.Check(ctx, c.Settings); !r.Valid {
			result.Valid = false
		}
		if len(files) > 0 {
			r.Add(warnings[i])
		}
		result.Connectors = append(result.Connectors, r)
	}
	return result, nil
}

func (f checkFlags) scope() check.Scope {
	switch {
	case f.worker == "":
		return check.DatabaseOnly
	case f.offline:
		return check.Offline
	}
	return check.Everything
}

// readCluster returns the connectors of the --from cluster, and gives the checker their offsets.
func (f checkFlags) readCluster(ctx context.Context, checker *check.Checker) (connectors []config.Connector, err error) {
	from, err := openSide(ctx, "from", f.from, f.fromWorker)
	if err != nil {
		return nil, err
	}
	names, err := from.API.Names(ctx)
	if err != nil {
		return nil, err
	}
	checker.Offsets, checker.Running = map[string][]byte{}, map[string]bool{}
	for _, name := range names {
		c, err := from.API.Connector(ctx, name)
		if err != nil {
			return nil, err
		}
		connectors = append(connectors, config.Connector{Name: name, Settings: c.Config})
		if !checker.Worker.Runs(c.Config) {
			continue
		}
		stored, errOffsets := from.Offsets(ctx, c.Config)
		status, errStatus := from.API.Status(ctx, name)
		if err := cmp.Or(errOffsets, errStatus); err != nil {
			return nil, err
		}
		maps.Copy(checker.Offsets, stored)
		checker.Running[name] = status.Connector.State == "RUNNING" || status.Connector.State == "PAUSED"
	}
	return connectors, nil
}
