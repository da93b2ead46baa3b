package jvm

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

const long = time.Minute

func TestAConnectionIsReadOnlyAndEachStatementIsRolledBack(t *testing.T) {
	s := newSubject(t, long)
	c := s.connect()
	if want := (Facts{User: "åsa", HasSchemas: true}); c.Facts != want {
		t.Errorf("of a driver that knows little, the facts are %+v", c.Facts)
	}
	if got := s.ask(c, "property"); got != "hunter2" {
		t.Errorf("the system property is %q", got)
	}
	_, err := try(t.Context(), c, "nonsense")
	if f, ok := errors.AsType[*Fault](err); !ok || *f != (Fault{State: "42000", Code: 17, Message: "no such statement"}) {
		t.Errorf("got %#v", err)
	}
	const want = "setReadOnly true,setTransactionIsolation 4096,setAutoCommit false,rollback,rollback,rollback"
	if got := s.ask(c, "calls"); got != want {
		t.Errorf("the driver had the calls %s, want %s", got, want)
	}
}

func TestConnectionsShareAProcessAndKeepTheirRowsApart(t *testing.T) {
	s := newSubject(t, long)
	pid := s.ask(s.connect(), "pid")
	var readers sync.WaitGroup
	for range 4 {
		c := s.connect()
		if other := s.ask(c, "pid"); other != pid {
			t.Errorf("the processes %s and %s are running", pid, other)
		}
		readers.Go(func() {
			texts, err := try(t.Context(), c, "count")
			for i, text := range texts {
				if text != strconv.Itoa(i) {
					t.Errorf("row %d is %s", i, text)
					return
				}
			}
			if len(texts) != 100_000 || err != nil {
				t.Errorf("got %d rows and %v", len(texts), err)
			}
		})
	}
	readers.Wait()
}

func TestAResultThatIsNotReadIsFetchedOnlyTwoChunksAhead(t *testing.T) {
	s := newSubject(t, long)
	c, other := s.connect(), s.connect()
	rows, err := open(t.Context(), c, "endless")
	check(t, err)
	const threeChunks = 21
	fetched := func() int { return strings.Count(s.ask(other, "calls"), "row") }
	s.ask(other, "count")
	if got := fetched(); got == 0 || got > threeChunks {
		t.Errorf("%d rows were fetched", got)
	}
	rows.Close()
	c.Close()
	if calls := s.ask(other, "calls"); !strings.Contains(calls, "abort") || !strings.Contains(calls, "close") || fetched() > threeChunks {
		t.Errorf("to close the result, the driver had the calls %s", calls)
	}
}

func TestOnlyAValuesOwnFaultMakesItUnreadable(t *testing.T) {
	s := newSubject(t, long)
	rows, err := open(t.Context(), s.connect(), "bad value")
	check(t, err)
	if row, err := rows.Next(); err != nil || row[0].Tag != Unreadable || string(row[0].B) != "out of range" {
		t.Errorf("got %+v, %v", row, err)
	}
	_, err = try(t.Context(), s.connect(), "lost")
	if f, ok := errors.AsType[*Fault](err); !ok || f.Kind != Passing || f.Message != "cannot read: reset" {
		t.Errorf("a lost connection gave %#v", err)
	}
}

func TestADriverCannotUpsetTheProcessByPrintingReadingOrThrowing(t *testing.T) {
	s := newSubject(t, long)
	c := s.connect()
	if got := s.ask(c, "print"); got != "-1" {
		t.Errorf("the driver read %s from standard input", got)
	}
	if _, err := try(t.Context(), c, "overflow"); err == nil || !strings.Contains(err.Error(), "StackOverflowError") {
		t.Errorf("got %v", err)
	}
	s.ask(c, "pid")
}

// interrupt runs a statement on so many connections, and cancels it once the driver has begun them all.
func (s subject) interrupt(watcher *Conn, sql string, count int) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Hour)
	begun := func() int { return strings.Count(s.ask(watcher, "calls"), sql) }
	before := begun()
	var callers sync.WaitGroup
	for range count {
		c := s.connect()
		callers.Go(func() {
			if _, err := try(ctx, c, sql); !errors.Is(err, context.Canceled) {
				s.t.Errorf("the statement ended with %v", err)
			}
			c.Close()
		})
	}
	testrig.Eventually(s.t, "the statements to run", func() bool { return begun() == before+count })
	cancel()
	callers.Wait()
}

func TestDeadlinesAndCancellationReachTheStatement(t *testing.T) {
	s := newSubject(t, long)
	watcher := s.connect()
	s.interrupt(watcher, "wait", 1)
	calls := s.ask(watcher, "calls")
	for _, want := range []string{"setQueryTimeout", "cancel", "close"} {
		if !strings.Contains(calls, want) || strings.Contains(calls, "abort") {
			t.Errorf("the driver had the calls %s; want %s and no abort", calls, want)
		}
	}
}

func TestOneStuckStatementIsLeftAloneAndManyEndTheProcess(t *testing.T) {
	s := newSubject(t, long)
	watcher := s.connect()
	s.interrupt(watcher, "hang", 1)
	if calls := s.ask(watcher, "calls"); !strings.Contains(calls, "abort") {
		t.Errorf("the driver had the calls %s", calls)
	}
	s.interrupt(watcher, "hang", 40)
	var err error
	testrig.Eventually(t, "the process to end", func() bool {
		_, err = try(t.Context(), watcher, "pid")
		return err != nil
	})
	wantRetriable(t, err, "would not close its connections")
}

func TestAProcessThatFailsIsReplaced(t *testing.T) {
	for sql, reason := range map[string]string{"exit": "exit status 7", "leak": "raise the worker's jdbc.bridge.heap.mb", "print natively": "not an answer"} {
		t.Run(sql, func(t *testing.T) {
			s := newSubject(t, long)
			c, idle := s.connect(), s.connect()
			_, err := try(t.Context(), c, sql)
			wantRetriable(t, err, reason)
			_, err = try(t.Context(), idle, "pid")
			wantRetriable(t, err, reason)
			s.ask(s.connect(), "pid")
		})
	}
}

func TestAProcessThatHangsIsReplaced(t *testing.T) {
	s := newSubject(t, 8*time.Second)
	c := s.connect()
	pid, err := strconv.Atoi(s.ask(c, "pid"))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	testrig.Eventually(t, "the process to be given up", func() bool {
		_, err = try(t.Context(), c, strings.Repeat("more than a pipe holds ", 10_000))
		_, answered := errors.AsType[*Fault](err)
		return !answered
	})
	wantRetriable(t, err, "did not answer")
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
	s.ask(s.connect(), "pid")
}

func TestAURLWithoutADriverSaysSo(t *testing.T) {
	s := newSubject(t, long)
	damaged, other := filepath.Join(t.TempDir(), "damaged.jar"), login()
	check(t, os.WriteFile(damaged, []byte("<html>"), 0o600))
	other.URL, other.Jars = "jdbc:other:", append(other.Jars, []string{damaged})
	_, err := s.Connect(t.Context(), other)
	if f, ok := errors.AsType[*Fault](err); !ok || f.Kind != NoDriver {
		t.Errorf("got %#v", err)
	}
}

func TestWhatIsWrongWithJavaIsNamed(t *testing.T) {
	runtime := filepath.Join(t.TempDir(), "java")
	check(t, os.WriteFile(runtime, []byte("#!/bin/sh\necho Module jdk.compiler not found; exit 1\n"), 0o700))
	for java, part := range map[string]string{runtime + "-absent": "was not found", runtime: "jdk.compiler not found"} {
		_, err := New(Options{Java: java}).Connect(t.Context(), login())
		wantRetriable(t, err, part)
		wantRetriable(t, err, "install a JDK of version 11 or later")
	}
}

func TestTheJarIsCompiledOnceUnlessItsCopyIsDamaged(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Java, which -short leaves out")
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	java, err := findJava("")
	check(t, err)
	path, err := cachePath(java)
	check(t, err)
	check(t, store(path, []byte("PK")))
	jar, err := build(t.Context(), java)
	check(t, err)
	noTime, cancel := context.WithCancel(t.Context())
	cancel()
	if again, err := build(noTime, java); err != nil || len(jar) < 1000 || !bytes.Equal(again, jar) {
		t.Errorf("a jar of %d bytes came back as %d, %v", len(jar), len(again), err)
	}
}
