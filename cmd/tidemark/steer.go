package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

const (
	// settleTime is how long a command waits for a connector's tasks to obey.
	settleTime = time.Minute
	// firstPollTime is how long it then waits to see whether the tables can be read.
	firstPollTime = 10 * time.Second
)

func pauseCommand() *cobra.Command {
	var worker address
	command := &cobra.Command{
		Use:   "pause NAME...",
		Short: "Pause connectors",
		Long: `Pause connectors, and wait until their tasks have stored their offsets and stopped reading. In a cluster a
connector stays paused when workers restart.

Exit codes: 0 paused; 3 no such connector, a task has not paused within a minute, or the worker could
not be asked.`,
		Example: "  tidemark pause shop",
		Args:    cobra.MinimumNArgs(1),
		RunE: worker.forEach(func(command *cobra.Command, api *connectapi.Client, name string) (string, error) {
			if err := api.Pause(command.Context(), name); err != nil {
				return "", err
			}
			return "paused", awaitNone(command.Context(), api, name, "RUNNING", "FAILED", "RESTARTING", "STOPPED")
		}),
	}
	worker.addFlag(command)
	return command
}

func resumeCommand() *cobra.Command {
	var worker address
	command := &cobra.Command{
		Use:   "resume NAME...",
		Short: "Resume paused or stopped connectors",
		Long: `Resume connectors that are paused or stopped. Each table goes on from its offset. The command waits
up to ten seconds to see whether the tables can be read.

Exit codes: 0 resumed; 1 resumed, but a table or task has an error; 3 no such connector, a task is
still paused after a minute, or the worker could not be asked.`,
		Example: "  tidemark resume shop",
		Args:    cobra.MinimumNArgs(1),
		RunE: worker.forEach(func(command *cobra.Command, api *connectapi.Client, name string) (string, error) {
			if err := api.Resume(command.Context(), name); err != nil {
				return "", err
			}
			if err := awaitNone(command.Context(), api, name, "PAUSED", "STOPPED"); err != nil {
				return "", err
			}
			return "resumed", awaitFirstPolls(command.Context(), api, name)
		}),
	}
	worker.addFlag(command)
	return command
}

func restartCommand() *cobra.Command {
	var worker address
	var onlyFailed bool
	command := &cobra.Command{
		Use:   "restart NAME...",
		Short: "Restart connectors and their tasks",
		Long: `Restart connectors and their tasks. A failed table is tried again only after this, or after a change
of the configuration. Each table goes on from its offset. The command waits up to ten seconds to see
whether the tables can be read.

Exit codes: 0 restarted, or with --failed nothing had failed; 1 restarted, but a table or task has an
error; 3 no such connector, it is paused or stopped, a task has not restarted within a minute, or the
worker could not be asked.`,
		Example: `  tidemark restart shop
  tidemark restart shop --failed`,
		Args: cobra.MinimumNArgs(1),
		RunE: worker.forEach(func(command *cobra.Command, api *connectapi.Client, name string) (string, error) {
			return restart(command.Context(), api, name, onlyFailed)
		}),
	}
	worker.addFlag(command)
	command.Flags().BoolVar(&onlyFailed, "failed", false, "restart only what has failed")
	return command
}

func restart(ctx context.Context, api *connectapi.Client, name string, onlyFailed bool) (outcome string, err error) {
	before, err := api.Status(ctx, name)
	if err != nil {
		return "", err
	}
	if state := before.Connector.State; state == "PAUSED" || state == "STOPPED" {
		return "", fmt.Errorf("the connector is %s, so nothing would start; use tidemark resume", state)
	}
	if onlyFailed && !before.Has("FAILED") {
		return "nothing has failed", nil
	}
	if err := api.Restart(ctx, name, onlyFailed); err != nil {
		return "", err
	}
	// The status may not show the restart yet, and a quick one may never be seen.
	backoff.Until(ctx, time.Second, func() bool {
		now, err := api.Status(ctx, name)
		return err != nil || now.Has("RESTARTING")
	})
	if err := awaitNone(ctx, api, name, "RESTARTING"); err != nil {
		return "", err
	}
	return "restarted", awaitFirstPolls(ctx, api, name)
}

// awaitFirstPolls returns a setback if a connector that has just started has an error by the time that each table has
// been tried. Tables that take longer than firstPollTime are given the benefit of the doubt.
func awaitFirstPolls(ctx context.Context, api *connectapi.Client, name string) error {
	isUntried := func(t progress.Table) bool { return t.State == "STARTING" || t.State == "LOADING" }
	deadline := time.Now().Add(firstPollTime)
	for {
		p, err := api.Progress(ctx, name)
		if err != nil {
			return err
		}
		isLate := time.Now().After(deadline)
		allTried := len(p.Tables) > 0 && !slices.ContainsFunc(p.Tables, isUntried)
		if err := setbackOf(p.Tables); err != nil && (allTried || isLate) {
			return err
		}
		// A task that has just been planned is without a worker for a moment.
		if len(p.Errors) > 0 && isLate {
			return setback(p.Errors[0])
		}
		if isLate || len(p.Errors) == 0 && allTried {
			return nil
		}
		if err := backoff.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

// setbackOf gives the worst table's error, and names the other tables that have one.
func setbackOf(tables []progress.Table) error {
	troubled := slices.DeleteFunc(worstFirst(tables, verdictOf), func(t progress.Table) bool { return t.Error == "" })
	if len(troubled) == 0 {
		return nil
	}
	text := terminal.Escape(troubled[0].Table) + ": " + troubled[0].Error
	var others []string
	for _, t := range troubled[1:] {
		others = append(others, t.Table)
	}
	if len(others) > 0 {
		text += "\ntidemark status also has errors for " + terminal.Few(others)
	}
	return setback(text)
}

// awaitNone waits until neither a connector nor any of its tasks is in one of some states.
func awaitNone(ctx context.Context, api *connectapi.Client, name string, states ...string) error {
	deadline := time.Now().Add(settleTime)
	for {
		status, err := api.Status(ctx, name)
		i := slices.IndexFunc(states, status.Has)
		if err != nil || i < 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the request is stored, but after %s the connector or one of its tasks is still %s; see tidemark status", settleTime, states[i])
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
