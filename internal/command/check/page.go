package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tidemark/tidemark/internal/command/terminal"
)

// page writes one connector's report.
type page struct {
	out      *strings.Builder
	report   Report
	verbose  bool
	findings []finding
	// rows has one for each table, worst first.
	rows []row
}

// row is a table, which has only its name if it could not be described.
type row struct {
	Table
	grade grade
	// refers holds the numbers of its findings, less the warnings that all tables share.
	refers []string
}

// grade orders tables, worst first.
type grade uint8

const (
	fails grade = iota
	warns
	passes
)

func (g grade) String() string { return [...]string{"FAILS", "warning", "ok"}[g] }

func newPage(out *strings.Builder, report Report, verbose bool) *page {
	p := &page{out: out, report: report, verbose: verbose, findings: findingsOf(report.notes, report.quoted)}
	tables := slices.Clone(report.Tables)
	for _, name := range report.Failing {
		if !slices.ContainsFunc(report.Tables, func(t Table) bool { return t.Table == name }) {
			tables = append(tables, Table{Table: name})
		}
	}
	for _, t := range tables {
		p.rows = append(p.rows, p.rowOf(t))
	}
	slices.SortStableFunc(p.rows, func(a, b row) int { return cmp.Compare(a.grade, b.grade) })
	return p
}

func (p *page) rowOf(t Table) row {
	r := row{Table: t, grade: passes}
	for i, f := range p.findings {
		shared := !f.isError() && len(f) > 1 && len(f) == len(p.report.Tables)
		if !shared && f.has(t.Table) {
			r.grade, r.refers = warns, append(r.refers, label(i))
		}
	}
	if slices.Contains(p.report.Failing, t.Table) {
		r.grade = fails
	}
	return r
}

func label(finding int) string { return fmt.Sprintf("[%d]", finding+1) }

// printf writes its arguments as escaped text.
func printf(out *strings.Builder, format string, args ...any) {
	for i, arg := range args {
		args[i] = terminal.Escape(fmt.Sprint(arg))
	}
	fmt.Fprintf(out, format, args...)
}

func (p *page) write() {
	if r := p.report; r.Skipped != "" {
		printf(p.out, "%s stays where it is: %s\n", r.Name, r.Skipped)
		return
	}
	if p.verbose || len(p.rows) == 1 {
		for _, t := range p.report.Tables {
			p.writeDetails(t)
		}
	}
	if len(p.rows) > 1 {
		p.writeRows()
	}
	if len(p.rows) > 1 && !p.verbose {
		p.writeGuarantees()
	}
	for i, f := range p.findings {
		p.writeFinding(i, f)
	}
	p.writeVerdict()
}

func (p *page) writeDetails(t Table) {
	printf(p.out, "%s -> %s\n", t.Table, t.Topic)
	line := func(label, text string) { p.out.WriteString(terminal.Labelled(label, text)) }
	line("resumes", t.describeResume())
	line("reads", t.Statement)
	line("key", t.Key)
	line("key schema", t.KeySchema)
	line("value", t.Value)
	line("value schema", t.ValueSchema)
	line("registry", strings.Join(t.Subjects, "\n"))
	line("topic", t.TopicState)
	line("records", t.Records)
	line("method", t.Method)
	line("guarantee", t.Guarantee)
	p.out.WriteString("\n")
}

func (p *page) writeRows() {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for _, r := range p.rows {
		topic := r.Topic
		if topic != "" {
			topic = "-> " + topic
		}
		cells := []string{r.grade.String(), r.Table.Table, topic, r.methodName, r.describeResume(), strings.Join(r.refers, " ")}
		for i, cell := range cells {
			cells[i] = terminal.Escape(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\v"))
	}
	_ = w.Flush() // A Builder cannot fail.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(p.out, strings.TrimRight(line, " \n"))
	}
	p.out.WriteString("\n")
}

func (p *page) writeGuarantees() {
	var guarantees []string
	tables := map[string][]string{}
	for _, r := range p.rows {
		if r.grade == fails || r.Guarantee == "" {
			continue
		}
		if tables[r.Guarantee] == nil {
			guarantees = append(guarantees, r.Guarantee)
		}
		tables[r.Guarantee] = append(tables[r.Guarantee], r.Table.Table)
	}
	for _, guarantee := range guarantees {
		printf(p.out, "guarantee: %s (%s)\n", guarantee, p.list(tables[guarantee]))
	}
}

func (p *page) writeFinding(i int, f finding) {
	first, tables := f[0], f.tables()
	if len(p.rows) <= 1 {
		problem := first.Problem
		if first.by == byCheck {
			problem = first.named()
		}
		printf(p.out, "%s: %s\n", severity(problem), problem)
		return
	}
	lead := label(i) + " " + severity(first.Problem)
	switch {
	case len(f) == 1:
		printf(p.out, "%s: %s\n", lead, first.named())
	case f.isUniform():
		printf(p.out, "%s: %s (%s)\n", lead, first.Problem, p.list(tables))
	case p.verbose:
		for _, n := range f {
			printf(p.out, "%s: %s\n", lead, n.named())
		}
	default:
		printf(p.out, "%s: %s\n    and likewise for %s\n", lead, first.named(), p.list(f[1:].tables()))
	}
}

// list names some tables, briefly unless details are wanted.
func (p *page) list(tables []string) string {
	switch {
	case len(tables) == len(p.rows):
		return fmt.Sprintf("all %d tables", len(tables))
	case p.verbose:
		return strings.Join(tables, ", ")
	}
	return terminal.Few(tables)
}

func (p *page) writeVerdict() {
	r := p.report
	verdict := "valid"
	if !r.Valid {
		verdict = "not valid"
	}
	tables := fmt.Sprintf("%d table(s)", len(p.rows))
	if len(r.Failing) > 0 {
		tables += fmt.Sprintf(", of which %d will fail", len(r.Failing))
	}
	errs := 0
	for _, f := range p.findings {
		if f.isError() {
			errs++
		}
	}
	fmt.Fprintf(p.out, "%s is %s: %s, %d error(s), %d warning(s)", terminal.Escape(r.Name), verdict, tables, errs, len(p.findings)-errs)
	switch r.scope {
	case DatabaseOnly:
		p.out.WriteString("; the worker's converters and Kafka were not checked, as --worker would")
	case Offline:
		p.out.WriteString("; Kafka and the registry were not checked")
	}
	if len(p.rows) > 1 && !p.verbose {
		p.out.WriteString("; --verbose shows each table's SQL and schema")
	}
	p.out.WriteString("\n")
}
