package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

// address is the --url flag of a command that calls a running worker.
type address string

func (a *address) addFlag(command *cobra.Command) {
	command.Flags().StringVar((*string)(a), "url", "http://localhost:8083", "a worker's REST API, with user:password@ if it needs them")
}

func (a *address) client() (*connectapi.Client, error) {
	api, err := connectapi.New(string(*a))
	if err != nil {
		return nil, fmt.Errorf("--url %w", err)
	}
	return api, nil
}

// forEach returns what a command runs to act on the connectors that it names. It acts on none unless all exist.
func (a *address) forEach(act func(command *cobra.Command, api *connectapi.Client, name string) (outcome string, err error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, names []string) error {
		api, err := a.client()
		if err != nil {
			return err
		}
		if err := api.MustHave(command.Context(), names...); err != nil {
			return withCode(exitFailed, err)
		}
		var verdict error
		for _, name := range names {
			outcome, err := act(command, api, name)
			if trouble, isSetback := errors.AsType[setback](err); isSetback {
				outcome += ", but " + string(trouble)
				verdict = exitError{code: exitFound}
			} else if err != nil {
				return withCode(exitFailed, fmt.Errorf("%s: %w", terminal.Escape(name), err))
			}
			if err := printOutcome(command, name, outcome); err != nil {
				return err
			}
		}
		return verdict
	}
}

// setback is what is wrong with a connector on which a command has been carried out.
type setback string

func (s setback) Error() string { return string(s) }

func printOutcome(command *cobra.Command, name, outcome string) error {
	_, err := fmt.Fprintf(command.OutOrStdout(), "%s: %s\n", terminal.Escape(name), terminal.EscapeLines(outcome))
	return withCode(exitFailed, err)
}
