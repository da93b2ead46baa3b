package jvm

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/test/leaktest"
)

// scratch holds the unruly driver.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "tidemark-unruly-"); err != nil {
		panic(err)
	}
	code := leaktest.Main(m)
	os.RemoveAll(scratch)
	os.Exit(code)
}

// compiled returns the bridge's jar, so that each test's machine need not make it, and puts the driver's in scratch.
var compiled = sync.OnceValues(func() ([]byte, error) {
	classes := filepath.Join(scratch, "classes")
	if output, err := exec.Command("javac", "-d", classes, "testdata/Unruly.java").CombinedOutput(); err != nil {
		return nil, errors.Join(err, errors.New(string(output)))
	}
	file, err := os.Create(filepath.Join(scratch, "unruly.jar"))
	if err != nil {
		return nil, err
	}
	jar := zip.NewWriter(file)
	if err := errors.Join(jar.AddFS(os.DirFS(classes)), jar.Close(), file.Close()); err != nil {
		return nil, err
	}
	java, err := findJava("")
	if err != nil {
		return nil, err
	}
	return compile(context.Background(), java)
})

// subject is a machine of a test's own.
type subject struct {
	*Machine
	t *testing.T
}

func newSubject(t *testing.T, patience time.Duration) subject {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Java, which -short leaves out")
	}
	t.Parallel()
	m := New(Options{HeapMB: 32, Patience: patience, System: map[string]string{"secret": "hunter2"}})
	var err error
	m.jar, err = compiled()
	check(t, err)
	t.Cleanup(m.Rest)
	return subject{m, t}
}

func login() Login {
	return Login{URL: "jdbc:unruly:", Properties: map[string]string{"user": "åsa"}, Classes: []string{"Absent", "Unruly"},
		Jars: [][]string{{filepath.Join(scratch, "unruly.jar")}}, Isolations: []int{2, 4096}}
}

func (s subject) connect() *Conn {
	s.t.Helper()
	c, err := s.Connect(s.t.Context(), login())
	check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func open(ctx context.Context, c *Conn, sql string) (*Rows, error) {
	if _, err := c.Query(ctx, Statement{SQL: sql}); err != nil {
		return nil, err
	}
	return c.Fetch(ctx, []Getter{GetString})
}

func try(ctx context.Context, c *Conn, sql string) (texts []string, err error) {
	rows, err := open(ctx, c, sql)
	for err == nil {
		var row []Value
		if row, err = rows.Next(); err == nil {
			texts = append(texts, string(row[0].B))
		}
	}
	if errors.Is(err, io.EOF) {
		return texts, nil
	}
	return texts, err
}

// ask returns the rows of a statement, with commas between them.
func (s subject) ask(c *Conn, sql string) string {
	s.t.Helper()
	texts, err := try(s.t.Context(), c, sql)
	check(s.t, err)
	return strings.Join(texts, ",")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRetriable(t *testing.T, err error, part string) {
	t.Helper()
	if !connector.IsRetriable(err) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, and want a retriable error with %q", err, part)
	}
}
