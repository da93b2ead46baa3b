package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// step is something that a page has its reader type, and what it shows of the output.
type step struct {
	script string
	shown  []string
}

// stepsIn returns each sh block of some Markdown as one step, and each command of a console block as another.
func stepsIn(markdown string) (steps []step) {
	for _, block := range regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)\n^```").FindAllStringSubmatch(markdown, -1) {
		if block[1] == "sh" {
			steps = append(steps, step{script: block[2]})
			continue
		}
		for line := range strings.SplitSeq(block[2], "\n") {
			if command, prompted := strings.CutPrefix(line, "$ "); prompted {
				steps = append(steps, step{script: command})
			} else {
				last := &steps[len(steps)-1]
				last.shown = append(last.shown, line)
			}
		}
	}
	return steps
}

// missing returns the first line that is shown and was not printed. The spacing may differ, and … stands for any text.
func (s step) missing(printed string) string {
	for _, line := range s.shown {
		words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		pattern := strings.NewReplacer(" ", `[ \t]+`, "…", ".*").Replace(words)
		if !regexp.MustCompile(`(?m)^\s*` + pattern + `$`).MatchString(printed) {
			return line
		}
	}
	return ""
}

// terminal runs a page's steps in one folder, and keeps what they export.
type terminal struct {
	t         *testing.T
	dir       string
	variables []string
	// prelude comes before each step.
	prelude string
}

func (m *terminal) try(script string) (printed string, err error) {
	out, err := shell(m.dir, m.prelude+script, m.variables...).CombinedOutput()
	return string(out), err
}

// follow runs a step once, unless it only looks. A reader is slower than a test, and would look again.
func (m *terminal) follow(s step) {
	m.t.Helper()
	m.t.Log(s.script)
	onlyLooks := regexp.MustCompile(`^tidemark (status|tail) `).MatchString(s.script + " ")
	showsFailure := strings.Contains(strings.Join(s.shown, "\n"), "1 failed")
	var problem string
	defer func() {
		if problem != "" {
			m.t.Fatal(problem)
		}
	}()
	testrig.Eventually(m.t, s.script, func() bool {
		printed, err := m.try(s.script)
		problem = ""
		if line := s.missing(printed); line != "" || (err != nil) != showsFailure {
			problem = fmt.Sprintf("it ended with %v, and the first line that is shown but not printed is %q:\n%s", err, line, printed)
		}
		return problem == "" || !onlyLooks
	})
	for _, export := range regexp.MustCompile(`(?m)^export .*`).FindAllString(s.script, -1) {
		m.prelude += export + "\n"
	}
}

// The page runs as it is written, but for the addresses of the test's servers, and a name that no other test has.
func TestGettingStartedLeadsToAMirrorAndRecoversAFailedTable(t *testing.T) {
	begin(t)
	database, kafka, registry := testrig.StartPostgres(t), testrig.Kafka(t), harness.Registry(t)
	api, name := harness.API{URL: "http://" + freeAddress(t)}, strings.ReplaceAll(harness.Unique("shop"), "-", "")
	psql, libraries := testrig.Psql(t)
	m := &terminal{t: t, dir: t.TempDir(), prelude: "set -e\n", variables: []string{libraries, "PATH=" + psql + ":" + os.Getenv("PATH"), "XDG_CACHE_HOME=" + t.TempDir()}}

	devKafka, devRegistry := testrig.FreePort(t), testrig.FreePort(t)
	page := strings.NewReplacer(
		"localhost:5432", fmt.Sprint("127.0.0.1:", database.Port), "PGHOST=localhost PGPORT=5432", fmt.Sprint("PGHOST=127.0.0.1 PGPORT=", database.Port),
		"localhost:9092", kafka, "http://localhost:8081", registry, "http://localhost:8083", api.URL, "shop", name,
	).Replace(read(t, harness.Checkout, "docs/getting-started.md"))
	// These commands take the usual addresses unless they are given others.
	for pattern, flags := range map[string]string{
		`(?m)^\$ tidemark (apply|status|audit|restart|delete)\b.*`: " --url " + api.URL,
		`(?m)^tidemark dev .*`:             fmt.Sprintf(" --port %s --kafka-port %d --registry-port %d", api.URL[strings.LastIndex(api.URL, ":")+1:], devKafka, devRegistry),
		`(?m)^\$ tidemark tail \S+ --exit`: fmt.Sprintf(" -b 127.0.0.1:%d -r http://127.0.0.1:%d", devKafka, devRegistry),
	} {
		page = regexp.MustCompile(pattern).ReplaceAllString(page, "${0}"+flags)
	}

	steps, stop := stepsIn(page), func() {}
	build, exports, _ := strings.Cut(steps[0].script, "\n")
	run(t, shell(harness.Checkout, strings.Replace(build, " bin/", " "+filepath.Join(m.dir, "bin")+"/", 1)))
	m.follow(step{script: exports})
	for _, s := range steps[1:] {
		if !strings.HasPrefix(s.script, "tidemark dev ") && !strings.HasPrefix(s.script, "tidemark worker ") {
			m.follow(s)
			continue
		}
		stop()
		stop = start(t, shell(m.dir, m.prelude+"exec "+s.script, m.variables...), api, "/health")
	}
	stop()

	orders := harness.OpenTopic(t, kafka, name+".public.orders").Records(t)
	if ids := harness.NewAvro(registry).Ints(t, orders, "id"); fmt.Sprint(ids) != "[1 2 3]" {
		t.Errorf("the topic of orders has the ids %v", ids)
	}
}
