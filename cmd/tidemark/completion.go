package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/base/logging"
)

// addCompletion adds the completion command, and teaches the others what their arguments are.
func addCompletion(root *cobra.Command) {
	for _, command := range root.Commands() {
		switch command.Name() {
		case "worker", "dev", "check", "audit", "apply":
			command.ValidArgsFunction = files("json", "properties")
		case "health":
			command.ValidArgsFunction = files("properties")
		case "status", "pause", "resume", "restart", "delete":
			command.ValidArgsFunction = connectorNames("url")
		case "resync":
			command.ValidArgsFunction = firstOnly(connectorNames("url"))
		case "migrate":
			command.ValidArgsFunction = firstOnly(connectorNames("from"))
		default:
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "bool" {
				_ = command.RegisterFlagCompletionFunc(flag.Name, flagValues(flag.Name)) // It exists, and has none yet.
			}
		})
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a script that completes commands, files and connector names"
	completion.Long = `Print a script for a shell. The help of each shell's command says where to keep it.

Exit codes: 0 printed; 1 no such shell.`
	completion.Example = `  source <(tidemark completion bash)
  tidemark completion zsh > "${fpath[1]}/_tidemark"`
	// Left alone, it would print its help and succeed, and the shell would run that.
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
}

func flagValues(flag string) cobra.CompletionFunc {
	switch {
	case strings.HasSuffix(flag, "worker"):
		return files("properties")
	case flag == "data":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case flag == logFormatFlag:
		return cobra.FixedCompletions([]string{logging.Text, logging.JSON}, cobra.ShellCompDirectiveNoFileComp)
	}
	return cobra.NoFileCompletions
}

func files(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, given, prefix)
	}
}

// connectorNames asks the worker that a flag names. If it does not answer soon, nothing is offered.
func connectorNames(flag string) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 3*time.Second)
		defer cancel()
		if api, err := connectapi.New(command.Flag(flag).Value.String()); err == nil {
			names, _ = api.Names(ctx)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(given, name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
