package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/connectapi"
	"github.com/tidemark/tidemark/internal/command/audit"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/command/terminal"
	"github.com/tidemark/tidemark/internal/setup"
)

// exitUndecided is for every failure of an audit, so that 1 always means a difference.
const exitUndecided = 2

// shownDays bounds the breakdown in text. JSON has all.
const shownDays = 14

func auditCommand() *cobra.Command {
	var (
		worker  string
		running address
		asJSON  bool
		options audit.Options
	)
	misused := func(command *cobra.Command, err error) error {
		return exitError{exitUndecided, fmt.Errorf("%w\nSee '%s --help'", err, command.CommandPath())}
	}
	command := &cobra.Command{
		Use:   "audit {NAME | CONNECTOR_FILE} --worker WORKER.properties",
		Short: "Compare a connector's tables with their topics",
		Long: `Compare each of a connector's tables with the latest record of each key in its topic, and report the
rows that are missing or stale, the keys that have no row, and duplicates. Rows in flight are not
blamed. It reads the whole of each table and topic, and writes to neither. It also works on topics
that the Java connector wrote.

Give the connector's file, or its name on the worker at --url. If a file of that name exists, the file
is used, unless --url is given. Either way the audit connects to the database and to Kafka by itself,
so it needs the worker's properties, and any variables or files that hold passwords.

It audits the tables that the account can see, and MySQL hides one on which the account has no grant.
A table that is not found is reported if it has a list entry of its own, or, given a connector's name,
if the running connector still has it.

Exit codes: 0 equal; 1 different; 2 could not tell, or failed.`,
		Example: `  tidemark audit orders.json --worker worker.properties
  tidemark audit orders --worker worker.properties --url http://connect:8083
  tidemark audit shop.json --worker worker.properties --table orders --json`,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return misused(command, errors.New("name one connector file, or one running connector"))
			case options.Wait < 0:
				return misused(command, errors.New("--wait must not be negative"))
			}
			result, err := runAudit(command, args[0], &running, worker, options)
			if err == nil {
				err = report(command.OutOrStdout(), asJSON, result, func() string { return auditText(result) })
			}
			switch {
			case err != nil:
				return exitError{exitUndecided, err}
			case result.Verdict == audit.Different:
				return exitError{code: exitFound}
			case result.Verdict == audit.Undecided:
				return exitError{code: exitUndecided}
			}
			return nil
		},
	}
	command.SetFlagErrorFunc(misused)
	running.addFlag(command)
	flags := command.Flags()
	flags.StringVar(&worker, "worker", "", "the properties of the worker that runs the connector; CONNECT_* variables override them")
	flags.StringSliceVar(&options.Tables, "table", nil, "audit only these tables")
	flags.DurationVar(&options.Wait, "wait", 2*time.Minute, "the longest to wait for a table's rows in flight")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

// auditSubject is the connector to audit.
type auditSubject struct {
	settings map[string]string
	warnings config.Problems
	// runningTables is empty for a file, and for a Java worker, which has no progress to show.
	runningTables []string
}

// findSubject returns the connector in a file, or the one of that name on a running worker.
func findSubject(command *cobra.Command, argument string, running *address) (auditSubject, error) {
	if namesFile(command, argument) {
		c, warnings, err := readConnector(argument)
		return auditSubject{settings: c.Settings, warnings: warnings}, err
	}
	ctx := command.Context()
	api, err := running.client()
	if err == nil {
		err = api.MustHave(ctx, argument)
	}
	if err != nil {
		return auditSubject{}, fmt.Errorf("%s was taken for the name of a running connector: %w", terminal.Escape(argument), err)
	}
	stored, err := api.Connector(ctx, argument)
	if err != nil {
		return auditSubject{}, err
	}
	tables, err := runningTables(ctx, api, argument)
	return auditSubject{settings: stored.Config, runningTables: tables}, err
}

func runningTables(ctx context.Context, api *connectapi.Client, connector string) (names []string, err error) {
	p, err := api.Progress(ctx, connector)
	if connectapi.IsNotFound(err) {
		return nil, nil
	}
	for _, t := range p.Tables {
		names = append(names, t.Table)
	}
	return names, err
}

func runAudit(command *cobra.Command, connector string, running *address, workerFile string, options audit.Options) (result audit.Report, err error) {
	settings, err := readWorker(workerFile)
	if err != nil {
		return result, err
	}
	if workerFile == "" && settings["bootstrap.servers"] == "" {
		return result, errors.New("give the worker's properties with --worker, or in CONNECT_* variables")
	}
	subject, err := findSubject(command, connector, running)
	if err != nil {
		return result, err
	}
	options.Running = subject.runningTables
	worker, problems := setup.NewWorker(settings, setup.Plugins(plugins.All(settings)))
	if err := problems.Err(); err != nil {
		return result, fmt.Errorf("the worker is not valid: %w", err)
	}
	c, problems := worker.Connector(subject.settings, slog.New(slog.DiscardHandler))
	if err := problems.Err(); err != nil {
		return result, fmt.Errorf("%s: %w", connector, err)
	}
	if isTerminal(os.Stderr) {
		bars := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(30))
		defer bars.Wait()
		options.Watch = func(table string, progress *audit.Progress) { showProgress(bars, table, progress) }
	}
	if result, err = audit.Run(command.Context(), c, options); err != nil {
		return result, errors.New(c.Redact(err.Error()))
	}
	for _, w := range subject.warnings {
		result.Notes = append(result.Notes, w.String())
	}
	return result, nil
}

// showProgress keeps a bar up until the table is done. It takes the table to be as long as the topic.
func showProgress(bars *mpb.Progress, table string, p *audit.Progress) {
	const steps = 1000
	bar := bars.AddBar(steps+1, mpb.PrependDecorators(decor.Name(terminal.Escape(table)+" ")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			return fmt.Sprintf("%d rows, %d records: %s", p.Rows.Load(), p.Records.Load(), p.Phase())
		})))
	go func() {
		for ; p.Phase() != audit.Done; time.Sleep(100 * time.Millisecond) {
			if total := p.Total.Load(); p.Phase() > audit.Reading {
				bar.SetCurrent(steps)
			} else if total > 0 {
				bar.SetCurrent(steps * (min(p.Records.Load(), total) + min(p.Rows.Load(), total)) / (2 * total))
			}
		}
		bar.Abort(true)
	}()
}

func auditText(result audit.Report) string {
	words := map[audit.Verdict]string{audit.Equal: "equal", audit.Different: "different", audit.Undecided: "could not tell"}
	var s section
	tables := map[audit.Verdict]int{}
	for _, t := range result.Tables {
		tables[t.Verdict]++
		fmt.Fprintf(&s, "%s -> %s: %s\n", terminal.Escape(t.Table), terminal.Escape(t.Topic), words[t.Verdict])
		if s.line("error", terminal.Escape(t.Error)); t.Error == "" {
			s.audited(t)
		}
		s.WriteString("\n")
	}
	for _, note := range result.Notes {
		fmt.Fprintf(&s, "note: %s\n", terminal.Escape(note))
	}
	fmt.Fprintf(&s, "%s: %d table(s) equal, %d different, %d undecided\n", words[result.Verdict],
		tables[audit.Equal], tables[audit.Different], tables[audit.Undecided])
	return s.String()
}

func (s *section) audited(t audit.Table) {
	key := terminal.Escape(strings.Join(t.Key, ","))
	count := func(label string, n int64, samples []string) {
		text := fmt.Sprint(n)
		if len(samples) > 0 {
			text += fmt.Sprintf(" (%s: %s", key, strings.Join(samples, "  ")) + map[bool]string{true: "  ...)", false: ")"}[n > int64(len(samples))]
		}
		if n > 0 {
			s.line(label, text)
		}
	}
	s.line("compared", fmt.Sprintf("%d rows with %d records, by %s", t.Rows, t.Records, cmp.Or(key, "content")))
	count("missing", t.Missing, t.Samples.Missing)
	count("stale", t.Stale, t.Samples.Stale)
	count("extra", t.Extra, t.Samples.Extra)
	count("duplicates", t.Duplicates, nil)
	count("in flight", t.InFlight, nil)
	count("out of scope", t.OutOfScope, nil)
	count("unknown", t.Unknown, nil)
	var days []string
	earlier := max(0, len(t.Days)-shownDays)
	if earlier > 0 {
		days = append(days, fmt.Sprintf("(--json has %d earlier)", earlier))
	}
	for _, d := range t.Days[earlier:] {
		days = append(days, fmt.Sprintf("%-10s  %d missing, %d stale, %d extra", cmp.Or(d.Day, "no time"), d.Missing, d.Stale, d.Extra))
	}
	s.line("by day", strings.Join(days, "\n"))
	for _, note := range t.Notes {
		s.line("note", terminal.Escape(note))
	}
}
