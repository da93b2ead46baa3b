package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

func resyncCommand() *cobra.Command {
	var request progress.ResyncRequest
	var worker address
	var since, until string
	var noWait, asJSON bool
	command := &cobra.Command{
		Use:   "resync NAME",
		Short: "Send a table, a range of keys or a range of time again",
		Long: `Have a running connector send rows again, while its polling goes on. Without a range it sends whole
tables. The request is stored, and survives a restart of the worker; so does interrupting this command.

--from and --to are values of the key, and are included. Repeat them for a key of several columns.
Binary values are hexadecimal. --since is included, and --until is not.

Exit codes: 0 sent, or with --no-wait accepted; 3 refused, stalled, or the worker could not be asked.`,
		Example: `  tidemark resync orders --table orders --from 1000 --to 1999
  tidemark resync orders --since 2026-06-01 --until 2026-07-01T00:00:00+02:00
  tidemark resync orders --cancel`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			api, err := worker.client()
			if err != nil {
				return err
			}
			if err := errors.Join(parseTime("since", since, &request.Since), parseTime("until", until, &request.Until)); err != nil {
				return err
			}
			var result progress.Resyncs
			err = api.Call(command.Context(), http.MethodPost, connectapi.Path(args[0], "/resync"), request, &result)
			if err == nil && !noWait {
				err = awaitResyncs(command, api, args[0], result.Tables)
			}
			if err != nil {
				return withCode(exitFailed, err)
			}
			return report(command.OutOrStdout(), asJSON, result, func() (text string) {
				for _, t := range result.Tables {
					text += fmt.Sprintf("%s: %s\n", terminal.Escape(t.Table), terminal.Escape(describeResync(t.Resync)))
				}
				return text
			})
		},
	}
	worker.addFlag(command)
	flags := command.Flags()
	flags.StringVar(&request.Table, "table", "", "the table (default: all of the connector's)")
	flags.StringArrayVar((*[]string)(&request.From), "from", nil, "the first key")
	flags.StringArrayVar((*[]string)(&request.To), "to", nil, "the last key")
	flags.StringVar(&since, "since", "", "the earliest timestamp, as a date in UTC or an RFC 3339 time")
	flags.StringVar(&until, "until", "", "the timestamp to stop before")
	flags.BoolVar(&request.Cancel, "cancel", false, "drop the unfinished resyncs instead")
	flags.BoolVar(&noWait, "no-wait", false, "return once the request is stored")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func parseTime(flag, text string, into *time.Time) (err error) {
	if text == "" {
		return nil
	}
	if *into, err = time.Parse(time.DateOnly, text); err != nil {
		*into, err = time.Parse(time.RFC3339, text)
	}
	if err != nil {
		return fmt.Errorf("--%s %q is neither a date such as 2026-06-01 nor a time such as 2026-06-01T12:00:00Z", flag, text)
	}
	return nil
}

func describeResync(r connector.Resync) string {
	if r.ID == "" {
		return r.Range
	}
	return strings.TrimSuffix(fmt.Sprintf("%s, %s, %d rows sent: %s", r.Range, r.State, r.Rows, r.Error), ": ")
}

// awaitResyncs keeps tables up to date until all are done.
func awaitResyncs(command *cobra.Command, api *connectapi.Client, name string, tables []progress.TableResync) error {
	shown := isTerminal(os.Stderr)
	if shown {
		defer command.PrintErr("\r\x1b[K")
	}
	for slices.ContainsFunc(tables, func(t progress.TableResync) bool { return t.State != "DONE" }) {
		var now progress.Connector
		err := backoff.Sleep(command.Context(), 200*time.Millisecond)
		if err == nil {
			now, err = api.Progress(command.Context(), name)
		}
		if err != nil {
			return fmt.Errorf("%w; the resync goes on, and tidemark status shows it", err)
		}
		var rows int64
		for i := range tables {
			if err := updateResync(&tables[i], now); err != nil {
				return err
			}
			rows += tables[i].Rows
		}
		if shown {
			command.PrintErrf("\r%d rows sent", rows)
		}
	}
	return nil
}

func updateResync(wanted *progress.TableResync, now progress.Connector) error {
	if now.State != "RUNNING" && now.State != "UNASSIGNED" && now.State != "RESTARTING" {
		return fmt.Errorf("the connector is %s; the resync goes on when it runs again", now.State)
	}
	i := slices.IndexFunc(now.Tables, func(t progress.Table) bool { return t.Table == wanted.Table })
	if i < 0 || wanted.State == "DONE" {
		return nil // Its task is moving.
	}
	table := now.Tables[i]
	if j := slices.IndexFunc(table.Resyncs, func(r connector.Resync) bool { return r.ID == wanted.ID }); j >= 0 {
		wanted.Resync = table.Resyncs[j]
	} else if table.State == "POLLING" {
		return fmt.Errorf("%s no longer has the resync: it was cancelled, or the task started again without a state topic", table.Table)
	}
	if table.State == "FAILED" || wanted.State == "STALLED" {
		return fmt.Errorf("%s: %s; the resync goes on once that is mended", table.Table, cmp.Or(wanted.Error, table.Error))
	}
	return nil
}
