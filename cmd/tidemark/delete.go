package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/api/connectapi"
)

func deleteCommand() *cobra.Command {
	var worker address
	var withLedger bool
	command := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete connectors, and say what they leave behind",
		Long: `Delete connectors. Their topics, offsets and ledgers stay, so a new connector of the same name goes on
where the old one ended. The command lists what is left.

--ledger also deletes the ledger's topic. A new connector of the same name then builds its ledger again
from the data topics. That is not possible under changes.format=delta or versioned, so there
--ledger is refused.

Exit codes: 0 deleted; 1 deleted, but its replication slot may be left; 3 no such connector, the ledger could
not be deleted, or the worker could not be asked.`,
		Example: `  tidemark delete shop
  tidemark delete shop --ledger`,
		Args: cobra.MinimumNArgs(1),
		RunE: worker.forEach(func(command *cobra.Command, api *connectapi.Client, name string) (string, error) {
			return deleteConnector(command.Context(), api, name, withLedger)
		}),
	}
	worker.addFlag(command)
	command.Flags().BoolVar(&withLedger, "ledger", false, "also delete the topic of the connector's ledger")
	return command
}

func deleteConnector(ctx context.Context, api *connectapi.Client, name string, withLedger bool) (outcome string, err error) {
	// Neither can be asked afterwards. A connector whose Kafka is away must still be deletable.
	topics, topicsErr := api.Topics(ctx, name)
	ledger, ledgerErr := api.Ledger(ctx, name)
	if withLedger && connectapi.IsNotFound(ledgerErr) {
		return "", errors.New("this worker cannot delete ledgers, so nothing was deleted; leave out --ledger")
	}
	onServer, err := api.Delete(ctx, name, withLedger)
	if err != nil {
		return "", err
	}
	outcome = "deleted"
	if withLedger && ledger != "" {
		outcome += ", with its ledger topic " + ledger
	}
	var s section
	s.WriteString(". It leaves behind:\n")
	s.line("database", onServer)
	switch {
	case topicsErr != nil:
		s.line("topics", "any that it wrote to; the worker does not say which")
	case len(topics) > 0:
		s.line("topics", strings.Join(topics, "\n"))
	}
	s.line("offsets", "a new connector of this name goes on from them; to send everything again, use another name and topic.prefix")
	switch {
	case withLedger, connectapi.IsNotFound(ledgerErr):
	case ledgerErr != nil:
		s.line("ledger", "its topic, if it has one; "+ledgerErr.Error())
	case ledger != "":
		s.line("ledger", "the topic "+ledger+"; if it holds nothing else and the connector will not come back, delete it with Kafka's tools")
	}
	remains := strings.TrimSuffix(s.String(), "\n")
	if onServer != "" {
		return outcome, setback("it may have left something on its database server" + remains)
	}
	return outcome + remains, nil
}
