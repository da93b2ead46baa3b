// Tidemark is a Kafka Connect worker for JDBC sources that loses no late row.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // db.timezone must work in an image that has no zone files.

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/base/version"
)

// Exit codes. Those of the worker are the Java worker's.
const (
	// exitFound is for a wrong command line, and for a report that found something wrong.
	exitFound    = 1
	exitSettings = 2
	exitFailed   = 3
)

// exitError is an error with an exit code. Without a cause, the command has already said all.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }

// withCode gives an error an exit code, unless it has one.
func withCode(code int, err error) error {
	if _, has := errors.AsType[exitError](err); has || err == nil {
		return err
	}
	return exitError{code, err}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	root := &cobra.Command{
		Use:   "tidemark",
		Short: "A Kafka Connect worker for JDBC sources that loses no late row",
		Long: `Tidemark copies database tables to Kafka. It replaces a Kafka Connect worker that runs the JDBC
source connector, and also delivers the rows that commit after the cursor has passed them.

Exit codes: 0 success; 1 a wrong command line, or a report that found something wrong; 2 wrong
settings, or a file could not be read; 3 the work could not be done. Each command's help has its own.`,
		Example: `  tidemark demo                                    # needs nothing installed
  tidemark init JDBC_URL > shop.json               # a connector that mirrors a database
  tidemark check orders.json                       # tries a connector on its database
  tidemark worker worker.properties orders.json
  tidemark apply shop.json                         # adds a connector to the running worker
  tidemark status`,
		Version:       version.Release,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(demoCommand(), initCommand(), devCommand(), workerCommand(), checkCommand(), migrateCommand(), auditCommand(),
		applyCommand(), pauseCommand(), resumeCommand(), restartCommand(), deleteCommand(),
		statusCommand(), resyncCommand(), tailCommand(), healthCommand(), versionCommand())
	addCompletion(root)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitFound, fmt.Errorf("%w\nSee '%s --help'", err, command.CommandPath())}
	}
	if exit.cause != nil {
		printFailure(command, exit)
	}
	os.Exit(exit.code)
}
