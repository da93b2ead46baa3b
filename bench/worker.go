package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
)

const (
	// lookback is the default of late.lookback.ms.
	lookback = time.Minute
	// patience bounds the wait for what should take a moment.
	patience = 2 * time.Minute
)

// worker is a `tidemark worker` process, or one that it is compared with.
type worker struct {
	// address is also its id in the cluster.
	address string
	log     string
	command *exec.Cmd
	exited  chan struct{}
}

// startWorker starts a worker on a new port, and waits until it takes requests.
func (s *stand) startWorker(ctx context.Context, settings harness.Settings) (*worker, error) {
	return s.startConnect(ctx, settings, s.binary, "worker")
}

// startConnect starts any program that takes a worker's properties file as its last argument.
func (s *stand) startConnect(ctx context.Context, settings harness.Settings, argv ...string) (*worker, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address, file := free.Addr().String(), filepath.Join(s.dir, harness.Unique("worker")+".properties")
	if err := errors.Join(free.Close(), os.WriteFile(file, []byte(settings.With("listeners", "http://"+address).Properties()), 0o600)); err != nil {
		return nil, err
	}
	w, err := s.spawn(append(argv, file)...)
	if err != nil {
		return nil, err
	}
	w.address = address
	return w, w.await(ctx, "the worker to start", 5*time.Millisecond, patience, func() (bool, error) {
		return w.call(http.MethodGet, "/health", nil, nil) == nil, nil
	})
}

// spawn starts a process, which clear kills if nothing else has ended it.
func (s *stand) spawn(argv ...string) (*worker, error) {
	w := &worker{log: filepath.Join(s.dir, harness.Unique("worker")+".log"), command: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	log, err := os.Create(w.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	w.command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONNECT_") })
	w.command.Stdout, w.command.Stderr = log, log
	if err := w.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(w.exited)
		_ = w.command.Wait() // stop reports the exit code.
	}()
	s.workers = append(s.workers, w)
	return w, nil
}

// await is like the function, but gives up if the worker ends, and adds its log to an error.
func (w *worker) await(ctx context.Context, what string, every, limit time.Duration, done func() (bool, error)) error {
	return w.explain(await(ctx, what, every, limit, func() (bool, error) {
		select {
		case <-w.exited:
			return false, fmt.Errorf("the worker ended with %s", w.command.ProcessState)
		default:
			return done()
		}
	}))
}

func (w *worker) explain(err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(w.log) // The first error matters more.
	return fmt.Errorf("%w\nthe end of the worker's log:\n%s", err, log[max(0, len(log)-2000):])
}

func (w *worker) usage() (usage, error) { return readUsage(w.command.Process.Pid) }

// stop ends the worker cleanly, and returns what it had used until it was told to.
func (w *worker) stop(ctx context.Context) (usage, error) {
	used, err := w.usage()
	if err = errors.Join(err, w.command.Process.Signal(syscall.SIGTERM)); err != nil {
		return used, w.explain(err)
	}
	select {
	case <-w.exited:
		if !w.command.ProcessState.Success() {
			err = fmt.Errorf("the worker ended with %s", w.command.ProcessState)
		}
	case <-time.After(patience):
		err = errors.New("the worker does not stop")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return used, w.explain(err)
}

func (w *worker) kill() {
	_ = w.command.Process.Kill() // It may have ended.
	<-w.exited
}

// call makes a request, and decodes the answer into result unless that is nil.
func (w *worker) call(method, path string, body, result any) error {
	answer, err := harness.API{URL: "http://" + w.address}.Try(method, path, body)
	switch {
	case err != nil:
		return err
	case answer.Code >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %d %s", method, path, answer.Code, answer.Body)
	case result == nil:
		return nil
	}
	return json.Unmarshal([]byte(answer.Body), result)
}

func (w *worker) create(name string, settings harness.Settings) error {
	return w.call(http.MethodPost, "/connectors", map[string]any{"name": name, "config": settings}, nil)
}

// progress returns that of a connector's only table, which is zero before it has any. A failed table
// is an error.
func (w *worker) progress(name string) (progress.Table, error) {
	var p progress.Connector
	if err := w.call(http.MethodGet, "/connectors/"+name+"/progress", nil, &p); err != nil || len(p.Tables) == 0 {
		return progress.Table{}, err
	}
	if p.Tables[0].State == "FAILED" {
		return progress.Table{}, fmt.Errorf("%s has failed: %s", name, p.Tables[0].Error)
	}
	return p.Tables[0], nil
}

// awaitCaughtUp waits until a connector has delivered all that its table showed at some moment since.
func (w *worker) awaitCaughtUp(ctx context.Context, name string, since time.Time) error {
	return w.await(ctx, name+" to catch up", 100*time.Millisecond, patience, func() (bool, error) {
		elapsed := time.Since(since).Milliseconds()
		table, err := w.progress(name)
		return table.Lag != nil && *table.Lag <= elapsed, err
	})
}
