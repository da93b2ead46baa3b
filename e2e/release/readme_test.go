package release

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// The README's commands run in order. Those of go and make run in the checkout, but build into the
// test's folder. The others run there, beside the files of the MySQL example. Each is pointed at the
// test's own servers.
func TestTheREADMEsCommandsRun(t *testing.T) {
	begin(t)
	s, readme := openShop(t, filepath.Join(harness.Checkout, "examples")), read(t, harness.Checkout, "README.md")
	bin := filepath.Join(s.dir, "bin")
	// No test server or fetched tool is to be found, since the README says that these commands need none.
	const bare = `unset "${!TIDEMARK_@}"; export TIDEMARK_CACHE=/nonexistent PATH=$GOBIN:$PATH; `
	variables := []string{s.password, "DB_PASSWORD=" + s.db.Password, "GOBIN=" + bin, "BINARY=" + bin + "/tidemark", "DIST=" + s.dir, "IMAGE=" + s.dir + "/image.tar"}
	ownServers := map[string]string{"status": " --url " + s.URL, "resync": " --url " + s.URL,
		"tail": " --exit --bootstrap-server " + s.kafka + " --registry " + s.registry, "dev": " --port " + s.URL[strings.LastIndex(s.URL, ":")+1:] + " --kafka-port 0 --registry-port 0"}
	paths := strings.NewReplacer(" bin/", " "+bin+"/", "http://localhost:8083", s.URL, "shop-orders", s.topic,
		"jdbc:mysql://localhost/shop --user reader", s.db.URL()+" --user "+s.db.User)

	var printed strings.Builder
	ran, stop := map[string]bool{}, func() {}
	for _, line := range commandsIn(readme) {
		if line == "make test" { // It is running.
			continue
		}
		dir, verb := s.dir, ""
		if strings.HasPrefix(line, "go ") || strings.HasPrefix(line, "make ") {
			dir = harness.Checkout
		}
		if match := regexp.MustCompile(`^(?:go run (?:-tags \S+ )?)?\S*tidemark (\w+)`).FindStringSubmatch(line); match != nil {
			verb = match[1]
		}
		line, ran[verb] = paths.Replace(line)+ownServers[verb], true
		t.Log(line)
		if verb != "worker" && verb != "dev" {
			printed.WriteString(run(t, shell(dir, bare+line, variables...)))
			continue
		}
		stop()
		stop = start(t, shell(dir, bare+"exec "+line, variables...), s.API, "/health")
		if verb == "dev" {
			s.AwaitPoll(t, s.db.Name)
			continue
		}
		s.AwaitPoll(t, "orders")
		s.wantCopied(t)
	}
	stop()
	if !ran["demo"] || !ran["init"] || !ran["worker"] {
		t.Errorf("of the README's commands, only these were found: %v", ran)
	}
	// What it shows as output was printed, apart from what it leaves out.
	for _, block := range regexp.MustCompile("(?ms)^```console\n(.*?)^```").FindAllStringSubmatch(readme, -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			if pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*"); !strings.HasPrefix(line, "$ ") && !regexp.MustCompile(pattern).MatchString(printed.String()) {
				t.Errorf("the README shows %q, which is not in:\n%s", line, &printed)
			}
		}
	}
}
