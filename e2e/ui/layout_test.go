package ui

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

// offScreen lists the texts that reach beyond the window, or beyond the cell that they are in.
const offScreen = `(() => {
	const found = [], texts = document.createTreeWalker(document.querySelector('body'), NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) {
		const range = new Range(), cell = texts.currentNode.parentElement.closest('td, th') ?? document.body;
		range.selectNode(texts.currentNode);
		const text = range.getBoundingClientRect();
		if (text.width && (text.left < 0 || text.right > Math.min(innerWidth, cell.getBoundingClientRect().right + 1))) found.push(texts.currentNode.data);
	}
	return found;
})()`

// smallestLabel is the height of the charts' smallest text, as it is drawn.
const smallestLabel = `Math.min(...[...document.querySelectorAll('svg text')].map(e => e.getBoundingClientRect().height))`

func TestNamesAndErrorsAreReadableAtEveryWidth(t *testing.T) {
	t.Parallel()
	const long = "order_line_adjustments_by_warehouse_and_fiscal_quarter_archive_2019"
	db := sqliteWith(t, "customer_addresses", long)
	_, p := watch(t, byID(db).With("message.key", "primary", "reconcile.interval.ms", "3600000"))
	p.await("#headline", "All 2 tables are complete")
	spoil(t, db, long)
	p.await("#rows", long, "failed", "row id=4")
	p.click(long)
	p.awaitSample()
	for _, width := range []int64{390, 768, 960, 1280} {
		p.do(chromedp.EmulateViewport(width, 600))
		p.refresh()
		if narrowest := evaluate[float64](p, "Math.min(...[...document.querySelectorAll('tr.table > :first-child')].map(e => e.offsetWidth))"); narrowest < 200 {
			t.Errorf("at %d px, a name has %.0f px", width, narrowest)
		}
		if texts := evaluate[[]string](p, offScreen); len(texts) > 0 {
			t.Errorf("at %d px, these do not fit: %q", width, texts)
		}
		if evaluate[bool](p, "document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("at %d px, the page scrolls sideways", width)
		}
		if height := evaluate[float64](p, smallestLabel); height < 11 {
			t.Errorf("at %d px, a chart's label is %.0f px high", width, height)
		}
		if top := evaluate[float64](p, "document.getElementById('list').offsetTop"); top > 500 {
			t.Errorf("at %d px, the list begins %.0f px down", width, top)
		}
		p.await("#rows", "customer_addresses", "complete", "3", "last sweep")
		p.shoot(fmt.Sprint("width-", width))
	}
}
