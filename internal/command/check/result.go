package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/config"
)

// Result is what was found of a worker and its connectors.
type Result struct {
	Valid bool `json:"valid"`
	// Worker holds the problems of the worker itself.
	Worker     config.Problems `json:"worker"`
	Connectors []Report        `json:"connectors"`
}

// Warns reports whether there is any warning.
func (r Result) Warns() bool {
	return slices.ContainsFunc(r.Worker, func(p config.Problem) bool { return p.Warning }) ||
		slices.ContainsFunc(r.Connectors, func(c Report) bool { return c.Warns() })
}

// Text returns the result for people. verbose adds the details of every table.
func (r Result) Text(verbose bool) string {
	var out strings.Builder
	for _, warnings := range []bool{true, false} {
		for _, p := range r.Worker {
			if p.Warning == warnings {
				printf(&out, "%s: worker: %s\n", severity(p), p)
			}
		}
	}
	if len(r.Connectors) == 0 {
		out.WriteString("no connectors\n")
	}
	for i, c := range r.Connectors {
		if i > 0 || len(r.Worker) > 0 {
			out.WriteString("\n")
		}
		newPage(&out, c, verbose).write()
	}
	if r.Worker.Err() != nil {
		out.WriteString("the worker is not valid\n")
	}
	out.WriteString(r.script())
	return out.String()
}

// script returns the SQL of all connectors. They may read different databases, so each part names its own.
func (r Result) script() string {
	var scripts []string
	names := map[string][]string{}
	for _, c := range r.Connectors {
		sql := c.SQL.Printable()
		if sql != "" && names[sql] == nil {
			scripts = append(scripts, sql)
		}
		names[sql] = append(names[sql], strconv.Quote(c.Name)) // A line break in a name would end the comment.
	}
	var out strings.Builder
	for _, sql := range scripts {
		fmt.Fprintf(&out, "\n-- SQL for an administrator to run on the database of %s\n%s", strings.Join(names[sql], " and "), sql)
	}
	return out.String()
}

func severity(p config.Problem) string {
	if p.Warning {
		return "warning"
	}
	return "error"
}
