package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

func applyCommand() *cobra.Command {
	var worker address
	command := &cobra.Command{
		Use:   "apply CONNECTOR_FILE...",
		Short: "Create connectors on a running worker, or update them",
		Long: `Create the connector of each file, or replace its configuration if it exists. A file is JSON or
properties. The worker validates each connector against its database before storing it. A connector
that is already as its file says is left alone, and a paused one stays paused.

If the worker refuses one file, the others are still applied. A standalone worker keeps connectors only
in memory, so also name their files when you next start it.

Exit codes: 0 all are stored; 1 the worker refused a connector; 2 a file could not be read, and
nothing was changed; 3 the worker could not be asked.`,
		Example: `  tidemark apply shop.json
  tidemark apply connectors/*.json --url http://connect:8083`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			api, err := worker.client()
			if err != nil {
				return err
			}
			connectors, err := readDistinct(command, files)
			if err != nil {
				return err
			}
			var refusals []error
			for i, c := range connectors {
				outcome, err := apply(command.Context(), api, c)
				if reason, refused := connectapi.WhyInvalid(err); refused {
					refusals = append(refusals, fmt.Errorf("%s was not applied: %s", files[i], reason))
					continue
				}
				if err == nil {
					err = printOutcome(command, c.Name, outcome)
				}
				if err != nil {
					return exitError{exitFailed, errors.Join(append(refusals, fmt.Errorf("%s: %w", files[i], err))...)}
				}
			}
			return withCode(exitFound, errors.Join(refusals...))
		},
	}
	worker.addFlag(command)
	return command
}

// readDistinct reads connectors, of which no two may have one name, since the second would replace the first.
func readDistinct(command *cobra.Command, files []string) ([]config.Connector, error) {
	connectors, err := readConnectors(files, func(message string, _ ...any) { command.PrintErrln("warning:", message) })
	if err != nil {
		return nil, err
	}
	for i, c := range connectors {
		first := slices.IndexFunc(connectors, func(other config.Connector) bool { return other.Name == c.Name })
		if first < i {
			return nil, withCode(exitSettings, fmt.Errorf("%s and %s both name the connector %s", files[first], files[i], terminal.Escape(c.Name)))
		}
	}
	return connectors, nil
}

func apply(ctx context.Context, api *connectapi.Client, c config.Connector) (outcome string, err error) {
	stored, err := api.Connector(ctx, c.Name)
	switch {
	case connectapi.IsNotFound(err):
		return "created", api.Create(ctx, c)
	case err != nil:
		return "", err
	}
	changed := changedKeys(stored.Config, c.Settings)
	if len(changed) == 0 {
		return "unchanged", nil
	}
	// Only the keys are shown, since a value may be a secret.
	return "updated " + terminal.Escape(strings.Join(changed, ", ")), api.Replace(ctx, c)
}

func changedKeys(before, after map[string]string) []string {
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool {
		old, had := before[key]
		now, has := after[key]
		return had == has && old == now
	})
}
