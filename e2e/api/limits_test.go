package api

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// sendRaw sends the start of a request, and returns a function that reads until the worker hangs up.
func sendRaw(t *testing.T, w *harness.Worker, text string) (rest func() string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.URL, "http://"))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	_, err = io.WriteString(conn, text)
	check(t, err)
	return func() string {
		answer, err := io.ReadAll(conn)
		check(t, err)
		return string(answer)
	}
}

func TestBodiesAreLimitedAndSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	const (
		limit = 1 << 20
		post  = "POST /connectors HTTP/1.1\r\nHost: worker\r\nContent-Type: application/json\r\n"
	)
	w := harness.StartWorker(t, standalone(t))
	slowHeaders, slowBody := sendRaw(t, w, post), sendRaw(t, w, post+"Content-Length: 100\r\n\r\n{")

	const level = `{"level":"INFO"}`
	w.Call(t, 200, "PUT", "/admin/loggers/a", level+strings.Repeat(" ", limit-len(level)))
	for name, request := range map[string]string{
		"announced, and never sent": fmt.Sprintf("%sContent-Length: %d\r\n\r\n", post, limit+1),
		"in chunks":                 fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", post, limit+1, strings.Repeat(" ", limit+1)),
	} {
		if answer := sendRaw(t, w, request)(); !strings.HasPrefix(answer, "HTTP/1.1 413") || !strings.Contains(answer, "1048576 bytes") {
			t.Errorf("a body that is too large, %s, got %q", name, answer)
		}
	}
	for depth, tooDeep := range map[int]bool{8: false, 9: true, 100_000: true} {
		answer := w.Call(t, 400, "POST", "/connectors", strings.Repeat("[", depth)+strings.Repeat("]", depth))
		if strings.Contains(answer.Body, "more than 8 levels") != tooDeep {
			t.Errorf("a body %d levels deep got %s", depth, answer.Body)
		}
	}
	w.Call(t, 200, "PUT", "/admin/loggers/a", `{"level":"INFO","note":"[[[[[[[[[[[["}`)

	if answer := slowHeaders(); answer != "" {
		t.Errorf("headers without an end got %q", answer)
	}
	if answer := slowBody(); !strings.HasPrefix(answer, "HTTP/1.1 408") {
		t.Errorf("a body without an end got %q", answer)
	}
}

func TestASilentDatabaseBlocksNoOtherRequest(t *testing.T) {
	t.Parallel()
	w := harness.StartWorker(t, newCluster(t))
	_, healthy := newTable(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	// Connections queue up in the kernel, which to a client is a server that never greets.
	defer silent.Close()
	stuck := healthy.With("name", "stuck", "connection.user", "reader", "connection.url", "jdbc:mysql://"+silent.Addr().String()+"/db?connectTimeout=80000")

	requests := []step{send(200, "PUT "+validatePath, stuck), send(400, "PUT /connectors/stuck/config", stuck)}
	answered := make(chan string, len(requests))
	var waiting sync.WaitGroup
	for _, s := range requests {
		waiting.Go(func() {
			method, path, _ := strings.Cut(s.request, " ")
			if answer, err := w.Try(method, path, s.body); err != nil || answer.Code != s.code || !strings.Contains(answer.Body, silent.Addr().String()) {
				t.Errorf("%s: got %d %.300s %v, want %d and the database's address", s.request, answer.Code, answer.Body, err, s.code)
			}
			answered <- s.request
		})
	}
	var held []net.Conn
	release := sync.OnceFunc(func() {
		silent.Close()
		for _, conn := range held {
			conn.Close()
		}
		waiting.Wait()
	})
	defer release()
	testrig.Eventually(t, "both requests to reach the database", func() bool {
		check(t, silent.(*net.TCPListener).SetDeadline(time.Now().Add(100*time.Millisecond)))
		if conn, err := silent.Accept(); err == nil {
			held = append(held, conn)
		}
		return len(held) == len(requests)
	})

	w.Call(t, 200, "GET", "/health", nil)
	w.Call(t, 200, "PUT", validatePath, healthy.With("name", "healthy"))
	w.Create(t, "healthy", healthy)
	w.Call(t, 202, "PUT", "/connectors/healthy/pause", nil)
	w.Call(t, 200, "GET", "/connectors?expand=status", nil)
	w.Call(t, 204, "DELETE", "/connectors/healthy", nil)
	if len(answered) > 0 {
		t.Errorf("the other requests finished only after %s", <-answered)
	}
	release()
	w.Call(t, 404, "GET", "/connectors/stuck", nil)
}
