package ui

import (
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

func TestATableTurnsFailedUnderASelectionAndKeepsIt(t *testing.T) {
	t.Parallel()
	db := sqliteWith(t, "customers", "orders")
	_, p := watch(t, byID(db))
	p.await("#headline", "All 2 tables are complete")
	p.click("orders")
	selected := evaluate[string](p, "getSelection().selectAllChildren(document.querySelector('tr.detail dd')), getSelection().toString()")

	spoil(t, db, "orders")
	p.await("#rows", "orders failed", "row id=4", "Guarantee", "customers complete")
	if now := evaluate[string](p, "getSelection().toString()"); now != selected || now == "" {
		t.Errorf("the selection was %q, and is %q", selected, now)
	}
	if focused := p.focused(); focused != "BUTTON orders" {
		t.Errorf("the focus went to %s", focused)
	}
}

// timeToStale is measured in the page, so that a slow test does not count.
const timeToStale = `new Promise(resolve => {
	const began = performance.now();
	new MutationObserver(() => document.body.classList.contains('stale') && resolve(performance.now() - began)).observe(document.body, {attributes: true});
})`

func TestAFrozenWorkersPageIsStaleWithinThreeRefreshes(t *testing.T) {
	t.Parallel()
	worker, p := watch(t, byID(sqliteWith(t, "orders")))
	p.await("#headline", "The table is complete")

	worker.Signal(t, syscall.SIGSTOP)
	millis, err := chromedp.Run(p.ctx, chromedp.Evaluate[float64](timeToStale, chromedp.EvalAwaitPromise))
	check(t, err)
	if took := time.Duration(millis) * time.Millisecond; took > 15*time.Second {
		t.Errorf("the page stayed green for %s", took)
	}
	p.want("#answer.bad #headline", "Cannot tell: no answer from the worker")
	p.shoot("frozen")

	worker.Signal(t, syscall.SIGCONT)
	p.await("body:not(.stale) #headline", "The table is complete")
}
