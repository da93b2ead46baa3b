// Command rig starts the servers that tests share, runs a command with variables that name them, and
// stops them. To keep them for many runs of go test, make the command a shell.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: rig COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(os.Args[1], os.Args[2:])
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "rig:", err)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		os.Exit(exit.ExitCode())
	}
	os.Exit(1)
}

func run(program string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	began := time.Now()
	servers, err := testrig.LaunchShared()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "rig: Kafka, Apicurio, MySQL, MariaDB and PostgreSQL started in %.1fs\n", time.Since(began).Seconds())

	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), servers.Environ()...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = 5 * time.Second
	return errors.Join(cmd.Run(), servers.Close())
}
