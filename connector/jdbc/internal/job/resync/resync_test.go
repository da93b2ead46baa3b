package resync

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func start(b *jobtest.Bench) *job { return b.Join(Join).Chores[0].(*job) }

func accept(t *testing.T, job *job, request progress.ResyncRequest) connector.Resync {
	t.Helper()
	accepted, err := job.accept(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return accepted
}

// finish does the oldest resync, and returns the first values of the rows that it sends.
func finish(t *testing.T, b *jobtest.Bench, job *job) (ids []string) {
	t.Helper()
	if now, _ := job.Claim(false); !now {
		t.Fatal("no resync is due")
	}
	for _, row := range b.Finish(job) {
		ids = append(ids, strings.Fields(row)[0])
	}
	return ids
}

func span(from, to int) (ids []string) {
	for id := from; id <= to; id++ {
		ids = append(ids, strconv.Itoa(id))
	}
	return ids
}

func TestARangeOfKeysIsSentOnceEvenAfterARestart(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(300), "mode", "incrementing", "incrementing.column.name", "id")
	job, request := start(b), progress.ResyncRequest{From: progress.Key{"10"}, To: progress.Key{"200"}}
	if first, again := accept(t, job, request), accept(t, job, request); first != again || first.Range != "from 10 to 200" {
		t.Errorf("the same request gave %+v and %+v", first, again)
	}
	job = start(b)
	if got := finish(t, b, job); !slices.Equal(got, span(10, 200)) {
		t.Errorf("sent %v", got)
	}
	job = start(b)
	if now, _ := job.Claim(false); now || b.Report(job).Resyncs[0].Rows != 191 {
		t.Errorf("afterwards: %+v", b.Report(job).Resyncs)
	}
	if err := b.Out.Checkpoint(t.Context()); err != nil {
		t.Fatal(err)
	}
	if state := b.Stream.Checkpoint.State; !bytes.Contains(state, []byte(`"from":["10"],"to":["200"]`)) {
		t.Errorf("once read and stored again, the state is %q", state)
	}
}

func TestARangeOfTimesIncludesItsStartAndNotItsEnd(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(300)+`ALTER TABLE t ADD at TIMESTAMP NOT NULL DEFAULT ''; CREATE INDEX by_time ON t (at);
		UPDATE t SET at = datetime(1700000000 + id, 'unixepoch')`, "mode", "timestamp", "timestamp.column.name", "at")
	job := start(b)
	accept(t, job, progress.ResyncRequest{Since: time.Unix(1_700_000_010, 0), Until: time.Unix(1_700_000_200, 0)})
	if got := finish(t, b, job); !slices.Equal(got, span(10, 199)) {
		t.Errorf("sent %v", got)
	}
}

func TestAWrongRequestIsRefusedAndACancelledOneNotSent(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(3), "mode", "bulk")
	job := start(b)
	for want, request := range map[string]progress.ResyncRequest{
		"takes a whole number":    {From: progress.Key{"x"}},
		"a bound has 2 value(s)":  {To: progress.Key{"1", "2"}},
		"has no timestamp column": {Since: time.Now()},
	} {
		if _, err := job.accept(t.Context(), request); !errors.Is(err, outlet.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	accept(t, job, progress.ResyncRequest{})
	accept(t, job, progress.ResyncRequest{Cancel: true})
	if now, _ := start(b).Claim(false); now {
		t.Error("a resync is due")
	}
}

func TestEveryVersionOfTheOrdersIsStillRead(t *testing.T) {
	since := time.Unix(1_700_000_000, 0).UTC()
	versions := map[string][]*order{
		"v1": {{ID: "r", Request: progress.ResyncRequest{From: progress.Key{"1"}, Since: since}, Above: new(int64(3)), Rows: 2}},
		"v2": {{ID: "r", After: []byte("1"), Spelling: 9, Rows: 2, Done: true}},
	}
	written := map[string][]byte{}
	for name, orders := range versions {
		written[name], _ = json.Marshal(orders)
	}
	for name, text := range fixture.Pinned(t, "orders.txt", written) {
		var got []*order
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, versions[name]) {
			t.Errorf("%s reads as %+v, %v", name, got, err)
		}
	}
}
