package runtime_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestWhatKeepsAStreamFromBeingCompleteIsShownEverywhereWithoutSecrets(t *testing.T) {
	const secret = "open-sesame"
	cases := map[string]struct {
		progress                     connector.Progress
		json, verdict, trace, metric string
	}{
		"waiting": {connector.Progress{Waiting: "a lock of " + secret, WaitingSince: time.Now().Add(-time.Hour)},
			`"waiting":"a lock of [hidden]"`, "waiting", "s: waiting for a lock", `tidemark_table_waiting_seconds{connector="waiting",table="s"} 3`},
		"lacking": {connector.Progress{LeftOut: []string{"3 rows of " + secret}},
			`"left_out":["3 rows of [hidden]"]`, "rows left out", "s: rows are left out", `tidemark_table_left_out{connector="lacking",table="s"} 1`},
		"held": {connector.Progress{Sweep: &connector.Sweep{State: "HELD", Error: "accept " + secret, Held: 7, MassDeletions: 2}},
			`"held":7,"mass_deletions":2`, "deletes held", "s: deletes are held: accept [hidden]", `tidemark_sweep_held_rows{connector="held",table="s"} 7`},
	}
	source := scripts{}
	for name, c := range cases {
		source[name] = func(ctx context.Context, task connector.Task) error {
			c.progress.LastPoll, c.progress.Position.CaughtUp = time.Now(), time.Now().Add(time.Hour)
			task.Open("s", partition()).Report(c.progress)
			<-ctx.Done()
			return ctx.Err()
		}
	}
	w := startScripts(t, source)
	get := func(path string) string {
		body := w.Call(t, http.StatusOK, "GET", path, nil).Body
		if strings.Contains(body, secret) {
			t.Errorf("%s shows the secret: %s", path, body)
		}
		return body
	}
	for name := range cases {
		w.run(t, name, "some.password", secret)
	}
	for name, c := range cases {
		testrig.Eventually(t, "the trace of "+name, func() bool {
			tasks := w.Status(t, name).Tasks
			return len(tasks) == 1 && tasks[0].State == "RUNNING" && strings.Contains(tasks[0].Trace, c.trace)
		})
		if status := get("/connectors/" + name + "/status"); strings.Contains(status, "retrying") {
			t.Errorf("nothing is being retried, but the status is %s", status)
		}
		mentions(t, get("/connectors/"+name+"/progress"), c.json)
		mentions(t, get("/ui/overview"), `"worst":"`+c.verdict+`"`)
		mentions(t, get("/metrics"), c.metric)
		if p := w.Progress(t, name); !p.Tables[0].Troubled() || len(p.Errors) > 0 {
			t.Errorf("%s: want the trouble on the table alone, got %+v", name, p)
		}
	}
	mentions(t, get("/metrics"), `tidemark_sweep_stalled{connector="held",table="s"} 0`)
	mentions(t, get("/metrics"), `tidemark_sweep_mass_deletions_total{connector="held",table="s"} 2`)
}
