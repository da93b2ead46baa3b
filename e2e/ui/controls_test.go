package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemark/tidemark/internal/test/harness"
)

func TestTheFilterMatchesNamesKeepsRowsOpenAndOutlivesAReload(t *testing.T) {
	t.Parallel()
	worker, p := watch(t, byID(sqliteWith(t, "orders", "shard_127")))
	p.await("#headline", "All 2 tables are complete")
	p.click("shard_127")

	p.filter("127") // As in the worker's address.
	p.want("tr.table button", "shard_127")
	if len(p.texts("tr.detail")) != 1 {
		t.Error("typing closed the open row")
	}

	p.click("2 complete")
	p.do(chromedp.Reload())
	p.await("#headline", "All 2 tables are complete")
	p.want("tr.table button", "shard_127")
	p.want("[aria-pressed=true]", "2 complete")
	if filter := evaluate[string](p, "document.getElementById('filter').value"); filter != "127" || len(p.texts("tr.detail")) != 1 {
		t.Errorf("after a reload, the filter is %q and the details are %q", filter, p.texts("tr.detail"))
	}

	p.filter("worker:" + strings.TrimPrefix(worker.URL, "http://"))
	p.want("tr.table button", "orders\nshard_127")
	p.filter("worker:elsewhere")
	p.want("#rows", "Nothing matches.")
}

func TestShowMoreHandsTheFocusToTheFirstNewRow(t *testing.T) {
	t.Parallel()
	var tables []string
	for i := range 12 {
		tables = append(tables, fmt.Sprintf("t%02d", i))
	}
	_, p := watch(t, byID(sqliteWith(t, tables...)))
	p.await("#headline", "All 12 tables are complete")
	p.do(chromedp.Focus(chromedp.CSS("tr.more button")))
	p.refresh()
	p.do(chromedp.KeyEvent(kb.Enter))
	p.await("#rows", "t11")
	p.refresh()
	if focused := p.focused(); focused != "BUTTON t10" {
		t.Errorf("the focus is on %s", focused)
	}
}

func TestTheEmptyPageShowsHowToStart(t *testing.T) {
	t.Parallel()
	worker := harness.StartWorker(t, standalone(t))
	p := open(t, worker.URL+"/ui/")
	p.await("main", "No connectors", "tidemark init JDBC_URL --user NAME > shop.json", "tidemark apply shop.json")
	p.shoot("empty")

	worker.Create(t, "shop", byID(sqliteWith(t, "orders")))
	p.await("main", "The table is complete", "orders")
	if text := p.text("main"); strings.Contains(text, "tidemark init") {
		t.Errorf("the example is still there: %s", text)
	}
}
