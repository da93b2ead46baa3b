package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
)

type statuses struct {
	Connectors []progress.Connector `json:"connectors"`
	// reach holds the flags with which a suggested command gets to the same worker.
	reach []string
}

func statusCommand() *cobra.Command {
	var worker address
	var tables []string
	var asJSON, verbose bool
	command := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show how far each table has come, and what holds it back",
		Long: `Show a summary and a line for each table, worst first, for some connectors or all. Then show what is
wrong, each thing once. --verbose and --table add each table's guarantee, cursor, late rows and sweeps.

Exit codes: 0 all is well; 1 something has failed, is missing, is being retried or has waited for over
ten seconds, or rows are left out, or deletes are held; 3 the worker could not be asked, or has no such
connector or table.`,
		Example: `  tidemark status
  tidemark status shop --table orders
  tidemark status orders --url http://connect:8083 --json`,
		RunE: func(command *cobra.Command, names []string) error {
			api, err := worker.client()
			if err != nil {
				return err
			}
			result, err := fetchStatuses(command.Context(), api, names)
			if err == nil && len(tables) > 0 {
				err = result.keepOnly(tables)
			}
			if err != nil {
				return withCode(exitFailed, err)
			}
			if command.Flags().Changed("url") {
				result.reach = []string{"--url", api.String()}
			}
			text := func() string { return result.text(verbose || len(tables) > 0) }
			if err := report(command.OutOrStdout(), asJSON, result, text); err != nil || !slices.ContainsFunc(result.Connectors, troubled) {
				return err
			}
			return exitError{code: exitFound}
		},
	}
	worker.addFlag(command)
	command.Flags().StringArrayVar(&tables, "table", nil, "show only this table, in full; may be repeated")
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "show every table in full")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// fetchStatuses returns those of some connectors or, given none, of all.
func fetchStatuses(ctx context.Context, api *connectapi.Client, names []string) (all statuses, err error) {
	if len(names) == 0 {
		if names, err = api.Names(ctx); err != nil {
			return all, err
		}
	}
	all.Connectors = make([]progress.Connector, len(names))
	for i, name := range names {
		if all.Connectors[i], err = api.Progress(ctx, name); err != nil {
			return all, err
		}
	}
	return all, nil
}

// keepOnly drops all but some tables, which may be named without their schema, and the connectors that have none of them.
func (all *statuses) keepOnly(names []string) error {
	found := map[string]bool{}
	isUnwanted := func(t progress.Table) bool {
		unwanted := true
		for _, name := range names {
			if t.Table == name || strings.HasSuffix(t.Table, "."+name) {
				found[name], unwanted = true, false
			}
		}
		return unwanted
	}
	for i, c := range all.Connectors {
		all.Connectors[i].Tables = slices.DeleteFunc(c.Tables, isUnwanted)
	}
	all.Connectors = slices.DeleteFunc(all.Connectors, func(c progress.Connector) bool { return len(c.Tables) == 0 })
	for _, name := range names {
		if !found[name] {
			return fmt.Errorf("no connector shows a table named %q; without --table, all are listed", name)
		}
	}
	return nil
}

func troubled(c progress.Connector) bool {
	return len(c.Errors) > 0 || slices.ContainsFunc(c.Tables, progress.Table.Troubled)
}
