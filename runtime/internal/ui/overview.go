package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/api/verdict"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// Overview is all that the page shows. Only the page of the same release reads it.
type Overview struct {
	Version string `json:"version"`
	// Now is by the worker's clock, as are all other moments. The browser's may be wrong.
	Now Moment `json:"now"`
	// Errors says why the rest may not be the whole truth.
	Errors     []string    `json:"errors"`
	Workers    []Worker    `json:"workers"`
	Connectors []Connector `json:"connectors"`
	History    []Sample    `json:"history"`
}

// Worker is a member of the cluster.
type Worker struct {
	ID     string `json:"id"`
	Leader bool   `json:"leader"`
	Silent bool   `json:"silent"`
	Tables int    `json:"tables"`
}

// Connector is a connector with its tables, the most troubled first.
type Connector struct {
	Name     string `json:"name"`
	Lookback int64  `json:"lookback_ms"`
	// Finding is set if something is wrong with the connector or a task as a whole.
	Finding *Finding `json:"finding,omitempty"`
	// Worst is the worst verdict on it or any of its tables.
	Worst  verdict.Verdict `json:"worst"`
	Tables []Table         `json:"tables"`
}

// Table is a table's progress, and what to make of it.
type Table struct {
	progress.Table
	Finding Finding `json:"finding"`
	Figures Figures `json:"figures"`
}

// Facts is what is known of a connector.
type Facts struct {
	progress.Connector
	terms.Terms
	// Figures is by table.
	Figures map[string]Figures
	// Tasks is how many it should have. TaskFailed is set if one has failed, and no table says why.
	Tasks          int
	TaskFailed     bool
	TaskUnassigned bool
}

// Add judges a connector, and puts it in its place: the most troubled first, and then by name.
func (o *Overview) Add(p Facts) {
	c := Connector{Name: p.Name, Lookback: p.Lookback.Milliseconds(), Finding: judgeConnector(p), Worst: verdict.Complete, Tables: []Table{}}
	if c.Finding != nil {
		c.Worst = c.Finding.Verdict
	}
	for _, table := range p.Tables {
		finding := judgeTable(p, table)
		c.Tables = append(c.Tables, Table{table, finding, p.Figures[table.Table]})
		c.Worst = min(c.Worst, finding.Verdict)
	}
	slices.SortStableFunc(c.Tables, func(a, b Table) int { return cmp.Compare(a.Finding.Verdict, b.Finding.Verdict) })
	i, _ := slices.BinarySearchFunc(o.Connectors, c, func(a, b Connector) int {
		return cmp.Or(cmp.Compare(a.Worst, b.Worst), strings.Compare(a.Name, b.Name))
	})
	o.Connectors = slices.Insert(o.Connectors, i, c)
}
