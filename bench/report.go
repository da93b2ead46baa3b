package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// table prints aligned columns, whose cells are parted by "|".
type table struct {
	w *tabwriter.Writer
	// title is printed with the rows, unless that has been done.
	title string
}

func newTable(title, header string) table {
	fmt.Printf("\n%s\n", title)
	return titledLater("", header)
}

// titledLater returns one of several tables that are filled side by side.
func titledLater(title, header string) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0), title}
	t.row("%s", header)
	return t
}

func (t table) row(format string, args ...any) {
	fmt.Fprintln(t.w, "  "+strings.ReplaceAll(fmt.Sprintf(format, args...), "|", "\t"))
}

func (t table) print() {
	if t.title != "" {
		fmt.Printf("\n%s\n", t.title)
	}
	_ = t.w.Flush()
}

// quantile sorts values, and returns the one that a fraction q of them lie below, or zero for none.
func quantile[T cmp.Ordered](values []T, q float64) (value T) {
	if len(values) == 0 {
		return value
	}
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}

// median returns the median of one figure of some runs.
func median[R any](runs []R, figure func(R) float64) float64 {
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = figure(r)
	}
	upper := quantile(values, 0.5)
	return (values[(len(values)-1)/2] + upper) / 2
}

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
