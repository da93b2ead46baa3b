package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/command/terminal"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

// proposal is the result of the init command.
type proposal struct {
	Valid     bool `json:"valid"`
	Connector struct {
		Name   string          `json:"name"`
		Config orderedSettings `json:"config"`
	} `json:"connector"`
	// Variables names those that the connector refers to.
	Variables []string        `json:"variables"`
	Tables    []plannedTable  `json:"tables"`
	Problems  config.Problems `json:"problems"`
	SQL       terminal.Script `json:"sql"`
}

type plannedTable struct {
	Table string `json:"table"`
	Topic string `json:"topic"`
	// Rows is absent if the database has no estimate.
	Rows   *int64       `json:"estimated_rows,omitempty"`
	Error  string       `json:"error,omitempty"`
	Method string       `json:"method,omitempty"`
	Reason string       `json:"reason,omitempty"`
	Delay  delaySeconds `json:"delay_seconds,omitzero"`
}

type delaySeconds struct {
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
}

// orderedSettings is a JSON object that keeps the order in which a person would write it.
type orderedSettings []survey.Setting

func (settings orderedSettings) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, s := range settings {
		var member bytes.Buffer
		if err := report(&member, true, map[string]string{s.Key: s.Value}, nil); err != nil {
			return nil, err
		}
		members = append(members, bytes.Trim(member.Bytes(), "{}\n"))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func initCommand() *cobra.Command {
	var f mirrorFlags
	var asJSON, onlySQL bool
	command := &cobra.Command{
		Use:   "init JDBC_URL",
		Short: "Look at a database, and print the connector that mirrors it",
		Long: `Print a connector that mirrors every table of a database. Standard output has only that, so it can
go into a file. Standard error has each table's method and expected delay, and the grants and
indexes that would help. It asks the catalog, needs no Kafka, and writes nothing.

No password is printed. The connector refers to the variable ` + passwordVariable + ` instead.

Exit codes: 0 printed, though some tables may be unreadable; 1 printed, but a worker would refuse the
connector as things stand; 2 a wrong URL; 3 the database could not be asked.`,
		Example: `  export DB_PASSWORD=...
  tidemark init jdbc:postgresql://db/shop --user reader > shop.json
  tidemark init jdbc:postgresql://db/shop --user reader --sql > for-the-dba.sql`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			m, err := f.survey(command.Context(), args[0])
			if err != nil {
				return err
			}
			p, out := propose(m), command.OutOrStdout()
			switch {
			case asJSON:
				err = report(out, true, p, nil)
			case onlySQL:
				err = report(out, false, p, p.SQL.Exact)
			default:
				err = report(out, true, p.Connector, nil)
				command.PrintErr(p.text())
			}
			if err != nil || p.Valid {
				return err
			}
			return exitError{exitFound, m.Problems.Err()}
		},
	}
	f.add(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the connector, the tables and the SQL as one JSON object")
	command.Flags().BoolVar(&onlySQL, "sql", false, "print only the SQL")
	command.MarkFlagsMutuallyExclusive("json", "sql")
	return command
}

func propose(m mirror) proposal {
	settings, variables := m.withReferences(variablePrefix)
	p := proposal{Valid: m.Problems.Err() == nil, Problems: append(config.Problems{}, m.Problems...), Tables: []plannedTable{}}
	p.Connector.Name, p.Connector.Config = m.name, settings
	p.Variables = slices.AppendSeq([]string{}, maps.Keys(variables))
	slices.Sort(p.Variables)
	p.SQL = m.Script
	seconds := func(d time.Duration) int64 { return int64(d.Round(time.Second).Seconds()) }
	for _, t := range m.Tables {
		planned := plannedTable{Table: t.Name, Topic: t.Topic, Method: t.Method, Reason: t.Reason}
		planned.Delay = delaySeconds{seconds(t.Inserts), seconds(t.Updates), seconds(t.Deletes)}
		if t.Rows != survey.UnknownRows {
			planned.Rows = &t.Rows
		}
		if t.Err != nil {
			planned.Error = t.Err.Error()
		}
		p.Tables = append(p.Tables, planned)
	}
	return p
}

// text is all but the connector and the errors, which end the command.
func (p proposal) text() string {
	var s section
	if len(p.Tables) > 0 {
		s.WriteString("\n")
		s.plan(p.Tables)
	}
	for _, problem := range p.Problems {
		if problem.Warning {
			fmt.Fprintf(&s, "warning: %s\n", terminal.Escape(problem.String()))
		}
	}
	if len(p.Variables) > 0 {
		fmt.Fprintf(&s, "\nThe connector holds no password. Set %s wherever it is checked or run. A worker's properties also need:\n", strings.Join(p.Variables, " and "))
		fmt.Fprintf(&s, "  config.providers=env\n  config.providers.env.class=%s\n", usualProviders()["config.providers.env.class"])
	}
	if len(p.SQL) == 0 {
		s.WriteString("\nNo grant or index would help.\n")
	} else {
		s.WriteString("\nAn administrator can run this, outside a transaction. --sql prints it alone.\n\n" + p.SQL.Printable())
	}
	return s.String()
}

func (s *section) plan(tables []plannedTable) {
	columns := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	// It writes to memory, which cannot fail.
	line := func(cells ...string) { _, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) }
	line("TABLE", "ROWS", "INSERTS", "UPDATES", "DELETES", "METHOD")
	for _, t := range tables {
		rows := "?"
		if t.Rows != nil {
			rows = strconv.FormatInt(*t.Rows, 10)
		}
		if t.Error != "" {
			line(terminal.Escape(t.Table), rows, "-", "-", "-", terminal.Escape("cannot be read: "+t.Error))
			continue
		}
		line(terminal.Escape(t.Table), rows, roughly(t.Delay.Inserts), roughly(t.Delay.Updates), roughly(t.Delay.Deletes), terminal.Escape(t.Method+", because "+t.Reason))
	}
	_ = columns.Flush()
	s.WriteString("\nThe delays are rough, and hold after the first load and sweep. They follow from the catalog's row estimates, and take a\n" +
		"table without one (?) for small. Wide rows or a busy server can make the long ones several times longer. Raising\n" +
		"reconcile.max.load.percent or tasks.max shortens them. With --follow-log, a table that can follow the log has none over a second.\n")
}

// roughly writes a delay with no more digits than an estimate deserves.
func roughly(seconds int64) string {
	switch {
	case seconds < 100:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 100*60:
		return fmt.Sprintf("%d min", (seconds+30)/60)
	}
	return fmt.Sprintf("%d h", (seconds+1800)/3600)
}
