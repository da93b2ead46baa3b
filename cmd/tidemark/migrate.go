package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/command/migrate"
	"github.com/tidemark/tidemark/internal/command/terminal"
	"github.com/tidemark/tidemark/internal/setup"
)

func migrateCommand() *cobra.Command {
	m := migrate.Move{Source: jdbc.Plugins(config.FromEnvironment(os.Environ()))[0].Source}
	var from, to, fromWorker, toWorker string
	var rewind, asJSON bool
	command := &cobra.Command{
		Use:   "migrate NAME --from URL --to URL",
		Short: "Move a connector and its offsets to another Connect cluster, or back",
		Long: `Stop a JDBC source connector in one cluster, create it stopped in another, copy and verify its
offsets, and resume it there. It stays, stopped, where it was; swap --from and --to to move it back.
It never runs in both places. If the command is interrupted, run it again.

A Tidemark target reads the last records of each topic, and so neither loses nor repeats the rows
whose transactions are open during the move. If it may not read them, give --rewind.

Java can go on from the cursor or from the tidemark. From the cursor, nothing is repeated, but rows
of the open window that have yet to commit are lost. On a terminal the command asks. Otherwise it
rewinds only with --rewind.

Exit codes: 0 it runs at the target, or would; 2 a file could not be read; 3 refused, or not finished.`,
		Example: `  tidemark migrate orders --from http://java:8083 --to http://tidemark:8083 --dry-run
  tidemark migrate orders --from http://tidemark:8083 --to http://java:8083 --rewind
  tidemark migrate orders --from http://old:8083 --from-worker old.properties --to http://tidemark:8083`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			if m.From, err = openSide(ctx, "from", from, fromWorker); err != nil {
				return err
			}
			if m.To, err = openSide(ctx, "to", to, toWorker); err != nil {
				return err
			}
			m.Name, m.Say = args[0], func(step string) { command.PrintErrln(terminal.EscapeLines(step)) }
			if command.Flags().Changed("rewind") {
				m.Rewind = &rewind
			}
			if !m.DryRun && isTerminal(os.Stdin) && isTerminal(os.Stderr) {
				m.Ask = func(open []migrate.Table) (bool, error) { return offerRewind(command, open) }
			}
			result, err := m.Run(ctx)
			if err != nil {
				return withCode(exitFailed, err)
			}
			return report(command.OutOrStdout(), asJSON, result, func() string { return migrationText(result) })
		},
	}
	flags := command.Flags()
	flags.StringVar(&from, "from", "", "the REST API of the cluster that has the connector, with user:password@ if it needs them")
	flags.StringVar(&to, "to", "", "the REST API of the cluster that is to run it")
	flags.StringVar(&fromWorker, "from-worker", "", "the source's worker properties, if it is older than Kafka 3.5")
	flags.StringVar(&toWorker, "to-worker", "", "the target's worker properties, if it is older than Kafka 3.7")
	flags.BoolVar(&m.DryRun, "dry-run", false, "check both clusters and show the offsets, but change nothing")
	flags.BoolVar(&rewind, "rewind", false, "rather repeat the open window than lose its late rows; --rewind=false goes on from the cursor")
	flags.BoolVar(&m.Force, "force", false, "move it even if an offset is beyond its table, has come further at the target, or the target cannot run it")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	_ = errors.Join(command.MarkFlagRequired("from"), command.MarkFlagRequired("to")) // They exist.
	return command
}

// openSide asks a cluster what it is. The CONNECT_* variables are not that cluster's, so they do not apply.
func openSide(ctx context.Context, flag, address, workerFile string) (side migrate.Side, err error) {
	if side.API, err = connectapi.New(address); err != nil {
		return side, exitError{exitFound, fmt.Errorf("--%s %w", flag, err)}
	}
	if side.Flag = flag; workerFile != "" {
		settings, err := readProperties(workerFile)
		if err != nil {
			return side, err
		}
		// Only its connection matters, and that fails by itself.
		side.Worker, _ = setup.NewWorker(settings, setup.Plugins{})
	}
	side.Cluster, err = side.API.Cluster(ctx)
	return side, withCode(exitFailed, err)
}

func offerRewind(command *cobra.Command, open []migrate.Table) (bool, error) {
	for _, t := range open {
		command.PrintErrf("%s has been sent up to %s, and is complete through %s\n", terminal.Escape(t.Table), t.Cursor, t.Resume)
	}
	command.PrintErr("Rewind to the tidemark? The open window is then sent again, and its late rows are not lost. [Y/n] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n') // The end of input leaves it empty.
		answers <- line
	}()
	select {
	case <-command.Context().Done():
	case line := <-answers:
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case line == "":
		case answer == "", answer == "y", answer == "yes":
			return true, nil
		case answer == "n", answer == "no":
			return false, nil
		}
	}
	return false, errors.New("the answer was neither yes nor no")
}

func migrationText(r migrate.Result) string {
	var s section
	fmt.Fprintf(&s, "%s: %s\n", terminal.Escape(r.Name), r.Outcome)
	for _, t := range r.Tables {
		if t.Resume == t.Cursor {
			s.line(t.Table, "goes on after "+t.Resume)
		} else {
			s.line(t.Table, fmt.Sprintf("goes on after %s, rewound from %s", t.Resume, t.Cursor))
		}
	}
	for _, note := range r.Notes {
		s.line("note", note)
	}
	return s.String()
}
