package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const examples = harness.Checkout + "/examples/"

// examples/README.md names a package for each example. One of its tests must name the example's folder.
func TestEveryExampleIsListedAndRunByATest(t *testing.T) {
	folders, err := os.ReadDir(examples)
	check(t, err)
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		name := regexp.QuoteMeta(folder.Name())
		row := regexp.MustCompile(`(?m)^\| \[` + name + `\]\(` + name + "\\) \\|.*\\| `(e2e/\\w+)` \\|$").FindStringSubmatch(read(t, examples, "README.md"))
		if row == nil {
			t.Errorf("examples/README.md has no row for %s that names the package that runs it", folder.Name())
			continue
		}
		files, err := filepath.Glob(filepath.Join(harness.Checkout, row[1], "*_test.go"))
		check(t, err)
		uses := regexp.MustCompile(`(?s)examples.*["/]` + name + `["/]|"` + name + `".*/examples`)
		if !slices.ContainsFunc(files, func(file string) bool { return uses.MatchString(read(t, file)) }) {
			t.Errorf("no test in %s runs the example %s", row[1], folder.Name())
		}
	}
}

func TestTheCustomSourceFollowsAFileAcrossARestart(t *testing.T) {
	begin(t)
	kafka, listener, name := testrig.Kafka(t), freeAddress(t), harness.Unique("notes")
	dir := copyExample(t, examples+"custom-source", "localhost:9092", kafka, "localhost:8083", listener, `"notes"`, `"`+name+`"`)
	run(t, in(examples+"custom-source", "go", "build", "-ldflags=-w", "-o", filepath.Join(dir, "worker"), "."))
	api, topic := harness.API{URL: "http://" + listener}, harness.OpenTopic(t, kafka, name)
	launch := func() func() { return start(t, in(dir, "./worker", "worker.properties", "lines.json"), api, "/health") }
	awaitError := func(state, cause string) {
		t.Helper()
		testrig.Eventually(t, state+": "+cause, func() bool {
			tables := api.Progress(t, "lines").Tables
			return len(tables) == 1 && tables[0].State == state && strings.Contains(tables[0].Error, cause)
		})
	}

	stop := launch()
	awaitError("RETRYING", "notes.txt")
	run(t, shell(dir, `seq 2500 >notes.txt; printf 25 >>notes.txt`))
	topic.Await(t, 2500)
	stop()
	run(t, shell(dir, `echo 01 >>notes.txt`))
	stop = launch()
	api.AwaitPoll(t, "lines")
	records := topic.Records(t)
	if len(records) != 2501 {
		t.Errorf("%d records, want 2501", len(records))
	}
	for i, r := range records {
		if want := fmt.Sprintf(`{"number":%d,"text":"%[1]d"}`, i+1); string(r.Value) != want {
			t.Fatalf("got %s, want %s", r.Value, want)
		}
	}
	run(t, shell(dir, `: >notes.txt`))
	awaitError("FAILED", "shrunk")
	stop()
}
