package jdbc

import (
	"fmt"

	"github.com/tidemark/tidemark/connector"
)

// describeLedger adds to a report the sweep, and what else the table's output knows.
func (r *reader) describeLedger(p *connector.Progress) {
	r.buffer.out.describeLeftOut(p)
	p.Warnings = append(p.Warnings, r.buffer.out.keptOut.warnings...)
	if warning := r.layout.visibilityWarning(); warning != "" {
		p.Warnings = append(p.Warnings, warning)
	}
	if s := r.sweeper; s != nil {
		p.LeftOut = append(p.LeftOut, s.lineage.leftOut()...)
		if p.Sweep = s.progress(max(r.report.loaded, r.buffer.out.book.Seeded)); s.keyless > 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%d deleted rows got no tombstone, because they were last sent without a key", s.keyless))
		}
	}
}
