package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/plugins"
	"github.com/tidemark/tidemark/runtime"
)

type checked struct {
	Name  string `json:"name"`
	Valid bool   `json:"valid"`
	runtime.Report
}

func checkCommand() *cobra.Command {
	var workerFile string
	var asJSON bool
	command := &cobra.Command{
		Use:   "check CONNECTOR_FILE",
		Short: "Say what a connector would do, and what is wrong with it",
		Long: `Check a connector against its database: its keys, tables, SQL, schemas, indexes and rights, and
the guarantee that will hold. It needs no Kafka, tries the connection once, reads one row of each
table, and writes nothing.

Exit codes: 0 valid, perhaps with warnings; 1 not valid; 2 a file could not be read.`,
		Example: `  tidemark check orders.json
  tidemark check orders.json --worker worker.properties --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			worker, err := readWorker(workerFile)
			if err != nil {
				return err
			}
			if workerFile == "" {
				given := worker
				worker = usualProviders()
				worker["value.converter"] = "org.apache.kafka.connect.json.JsonConverter"
				maps.Copy(worker, given)
			}
			c, problems, err := readConnector(args[0])
			if err != nil {
				return err
			}
			result := checked{Name: c.Name, Report: runtime.Check(command.Context(), worker, plugins.All(worker), c.Settings)}
			result.Problems = append(result.Problems, problems...)
			result.Valid = result.Problems.Err() == nil
			if err := report(command.OutOrStdout(), asJSON, result, result.text); err != nil || result.Valid {
				return err
			}
			return exitError{code: exitFound}
		},
	}
	command.Flags().StringVar(&workerFile, "worker", "", "the worker's properties, for its converters, providers and defaults")
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

// report prints a command's result, for programs or for people.
func report[T any](out io.Writer, asJSON bool, result T, text func() string) error {
	if !asJSON {
		_, err := io.WriteString(out, text())
		return withCode(exitFailed, err)
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return withCode(exitFailed, encoder.Encode(result))
}

// section is a heading followed by labelled lines.
type section struct{ strings.Builder }

func (s *section) line(label, text string) {
	if text != "" {
		fmt.Fprintf(s, "  %-17s %s\n", label, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 20)))
	}
}

func (c checked) text() string {
	var s section
	warnings := 0
	for _, t := range c.Tables {
		fmt.Fprintf(&s, "%s -> %s\n", t.Table, t.Topic)
		s.line("reads", t.Statement)
		s.line("key", t.Key)
		s.line("key schema", t.KeySchema)
		s.line("value", t.Value)
		s.line("value schema", t.ValueSchema)
		s.line("guarantee", t.Guarantee)
		for _, w := range t.Warnings {
			s.line("warning", w)
		}
		warnings += len(t.Warnings)
		s.WriteString("\n")
	}
	errs := slices.DeleteFunc(slices.Clone(c.Problems), func(p config.Problem) bool { return p.Warning })
	for _, p := range c.Problems {
		if p.Warning {
			warnings++
			fmt.Fprintf(&s, "warning: %s\n", p)
		}
	}
	for _, p := range errs {
		fmt.Fprintf(&s, "error: %s\n", p)
	}
	verdict := "valid"
	if !c.Valid {
		verdict = "not valid"
	}
	fmt.Fprintf(&s, "%s is %s: %d table(s), %d error(s), %d warning(s)\n", c.Name, verdict, len(c.Tables), len(errs), warnings)
	return s.String()
}
