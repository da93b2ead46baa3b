package jdbc

import (
	"fmt"

	"github.com/tidemark/tidemark/connector"
)

// describeLedger adds the sweep to a report.
func (r *reader) describeLedger(p *connector.Progress) {
	if s := r.sweeper; s != nil {
		if p.Sweep = s.progress(max(r.report.loaded, r.buffer.out.book.Seeded)); s.keyless > 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%d deleted rows got no tombstone, because they were last sent without a key", s.keyless))
		}
	}
}
