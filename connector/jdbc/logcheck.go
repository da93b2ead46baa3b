package jdbc

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/following"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// logCheck finds out whether some tables could follow the log.
type logCheck struct {
	candidates []dialect.Table
	// unfit says why, by name, for those that could only be polled.
	unfit map[string]string
	// needs is what the server was found to lack.
	needs []dialect.LogNeed
}

// add takes a table that has been described.
func (l *logCheck) add(c *query.Conn) {
	if l.unfit == nil {
		l.unfit = map[string]string{}
	}
	if why := following.Unfit(c); why != "" {
		l.unfit[c.Table.Name] = why
	} else if c.Table.Settings.Capture.Log {
		l.candidates = append(l.candidates, c.Table.Listed)
	}
}

// ask returns what the server lacks, and completes unfit.
func (l *logCheck) ask(ctx context.Context, c *settings.Connector) ([]dialect.LogNeed, error) {
	database, logs := c.Database.(dialect.Logging)
	if !logs || len(l.candidates) == 0 {
		return nil, nil
	}
	report, err := database.CheckLog(ctx, c.Capture.Names, l.candidates)
	for t, why := range report.Unfit {
		l.unfit[t.String()] = why
	}
	return report.Needs, err
}

// problems returns what was found, with the SQL that mends it.
func (l *logCheck) problems(ctx context.Context, c *settings.Connector) (problems config.Problems) {
	var err error
	if l.needs, err = l.ask(ctx, c); err != nil {
		problems.Warnf("capture", "the log could not be checked: %v", err)
	}
	for _, need := range l.needs {
		problems = append(problems, config.Problem{Key: "capture", Message: need.Error(), Warning: need.Advisory})
	}
	return append(problems, l.warnings()...)
}

// warnings has one for each reason, so that a hundred views make one line.
func (l *logCheck) warnings() (warnings config.Problems) {
	byReason := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(l.unfit)) {
		byReason[l.unfit[name]] = append(byReason[l.unfit[name]], name)
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		warnings.Warnf("capture", "%s cannot follow the log, and will be polled: %s", strings.Join(byReason[why], ", "), why)
	}
	return warnings
}
