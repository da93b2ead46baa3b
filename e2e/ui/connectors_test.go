package ui

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// point is a place in a chart, whose y grows downwards.
type point struct{ X, Y float64 }

func (p *page) curve(chart string) []point {
	p.t.Helper()
	return evaluate[[]point](p, fmt.Sprintf("[...document.querySelectorAll('#%s polyline')].flatMap(line => [...line.points].map(p => ({X: p.x, Y: p.y})))", chart))
}

// awaitSample waits until the charts have a line, and a sample that was taken after the call.
func (p *page) awaitSample() {
	p.t.Helper()
	condition := fmt.Sprintf("overview.history.length > 1 && overview.history.at(-1).at > %d", time.Now().Unix())
	p.until("another sample", func() bool { return evaluate[bool](p, condition) })
}

func TestAPausedConnectorKeepsItsTablesAndAStoppedOneIsCalledSo(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	db.Exec(t, "CREATE TABLE orders (id BIGINT PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3)")
	worker, p := watch(t, byID(db))
	p.await("#headline", "The table is complete")
	running := p.completeThrough()

	worker.Call(t, http.StatusAccepted, "PUT", "/connectors/shop/pause", nil)
	worker.AwaitTasks(t, "shop", 1, "PAUSED")
	p.refresh()
	p.await("#rows", "shop 1 table paused", "tidemark resume shop", "public.orders", "paused")
	p.want("tr.table .records", "3")
	paused := p.completeThrough()
	p.awaitSample()
	p.await("#lag-now", " s")
	if later := p.completeThrough(); paused.Before(running) || !later.Equal(paused) {
		t.Errorf("it was complete through %s, then %s at the pause, and then %s", running, paused, later)
	}
	p.shoot("paused")
	tables := worker.Progress(t, "shop").Tables
	if len(tables) != 1 || tables[0].State != "PAUSED" || tables[0].Cursor != "3" || tables[0].Lag == nil || *tables[0].Lag < 1000 {
		t.Errorf("progress has %+v", tables)
	}
	wantStatus(t, worker, "1 connector (1 paused), 1 table: 1 paused", "public.orders: PAUSED", "complete through "+paused.UTC().Format(time.RFC3339))
	if refusal := worker.Call(t, http.StatusBadRequest, "POST", "/connectors/shop/resync", nil).Body; !strings.Contains(refusal, "must be running") {
		t.Errorf("a resync is answered with %s", refusal)
	}

	worker.Call(t, http.StatusNoContent, "PUT", "/connectors/shop/stop", nil)
	worker.AwaitTasks(t, "shop", 0, "")
	p.await("#answer", "1 connector is not complete", "1 stopped")
	p.want("tr.connector", "shop stopped")
	p.want("#lag-now", "")
	p.shoot("stopped")
	wantStatus(t, worker, "1 connector (1 stopped)", "shop: STOPPED tables not listed")

	// Its offsets are gone, so what it had reached no longer counts.
	worker.Call(t, http.StatusOK, "DELETE", "/connectors/shop/offsets", nil)
	lock := hold(t, db, "LOCK TABLE orders")
	worker.Call(t, http.StatusAccepted, "PUT", "/connectors/shop/resume", nil)
	p.await("tr.table", "public.orders")
	p.want("tr.table .through", "not known")
	check(t, lock.Rollback())
	p.await("tr.table .records", "6")
}

func TestCountsAndChartsStayTrueThroughARestartAndADeletion(t *testing.T) {
	t.Parallel()
	db := sqliteWith(t, "customers", "orders")
	worker, p := watch(t, byID(db))
	p.await("#headline", "All 2 tables are complete")
	spoil(t, db, "orders")
	p.await("#rows", "orders failed")
	p.awaitSample()

	worker.Call(t, http.StatusNoContent, "POST", "/connectors/shop/tasks/0/restart", nil)
	testrig.Eventually(t, "the new task to fail", func() bool {
		tables := worker.Progress(t, "shop").Tables
		return len(tables) == 2 && tables[1].State == "FAILED" && tables[1].Records == 0
	})
	p.awaitSample()
	p.want("#rows .records", "6\n3\n3")
	p.await("tr.table .lag", " s")
	if lag := p.curve("lag"); lag[len(lag)-1].Y >= lag[len(lag)-2].Y {
		t.Errorf("the greatest lag did not grow: %v", lag)
	}

	worker.Call(t, http.StatusNoContent, "DELETE", "/connectors/shop", nil)
	p.await("#headline", "No connectors")
	p.want("#charts figcaption b", "\n\n")
	before := p.curve("lag")
	p.until("the last sample to move into the past", func() bool {
		after := p.curve("lag")
		return after[len(after)-1].X < before[len(before)-1].X-10
	})
	if labels := p.texts("#lag text"); slices.Contains(labels, "now") {
		t.Errorf("the chart is labelled %q", labels)
	}
	p.shoot("deleted")

	worker.Create(t, "shop", byID(db).With("table.whitelist", "customers"))
	p.await("#headline", "The table is complete")
	p.want("tr.table .records", "0") // It goes on from the offsets of the other.
}
