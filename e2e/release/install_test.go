package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// shop is the MySQL example, in a folder outside the checkout and on the test's servers.
type shop struct {
	harness.API
	db                                    *testrig.Database
	dir, password, kafka, registry, topic string
}

func openShop(t *testing.T, examples string) shop {
	db, listener, cluster := testrig.MySQL(t), freeAddress(t), harness.Unique("shop")
	s := shop{API: harness.API{URL: "http://" + listener}, password: "SHOP_PASSWORD=" + db.Password, kafka: testrig.Kafka(t), registry: harness.Registry(t), topic: cluster + "-orders"}
	s.dir = copyExample(t, filepath.Join(examples, "mysql-avro"), "localhost:9092", s.kafka, "http://localhost:8081", s.registry, "localhost:8083", listener,
		"jdbc:mysql://localhost:3306/shop", db.URL(), `"reader"`, `"`+db.User+`"`, "shop-", cluster+"-")
	s.db = db
	db.Exec(t, read(t, s.dir, "schema.sql"))
	return s
}

func (s shop) wantCopied(t *testing.T) {
	t.Helper()
	if ids := harness.NewAvro(s.registry).Ints(t, harness.OpenTopic(t, s.kafka, s.topic).Await(t, 3), "id"); !slices.Equal(ids, []int64{1, 2, 3}) {
		t.Errorf("the topic has the ids %v", ids)
	}
}

// try has a binary run the demo, and copy a MySQL table by the example in the given folder.
func try(t *testing.T, binary, examples string) {
	s := openShop(t, examples)
	contains(t, run(t, in(s.dir, binary, "demo")), "The table has 200 rows.", " 0 lost")
	worker := in(s.dir, binary, "worker", "worker.properties", "orders.json")
	worker.Env = append(worker.Env, s.password)
	stop := start(t, worker, s.API, "/health")
	s.wantCopied(t)
	contains(t, s.Call(t, 200, "GET", "/ui/", nil).Body, "<title>Tidemark</title>")
	stop()
}

func TestTheArchiveIsReproducibleAndRunsOutsideTheCheckout(t *testing.T) {
	begin(t)
	dist, again, home := t.TempDir(), t.TempDir(), t.TempDir()
	check(t, harness.Make("dist", "DIST="+dist))
	archive, checked := strings.CutSuffix(run(t, in(dist, "sha256sum", "--check", "--strict", "SHA256SUMS")), ".tar.gz: OK\n")
	if !checked || !strings.HasPrefix(archive, "tidemark-"+version.Release+"-linux-") {
		t.Fatalf("sha256sum says %q", archive)
	}
	run(t, in(home, "tar", "-xzf", filepath.Join(dist, archive+".tar.gz")))
	root := filepath.Join(home, archive)
	binary := filepath.Join(root, "tidemark")

	run(t, shell(harness.Checkout, `umask 077; scripts/dist.sh "$BINARY" "$DIST"`, "BINARY="+binary, "DIST="+again, "TZ=Asia/Tokyo"))
	if first, second := read(t, dist, "SHA256SUMS"), read(t, again, "SHA256SUMS"); first != second {
		t.Errorf("packed twice, the archive differs:\n%s%s", first, second)
	}
	contains(t, read(t, root, "LICENSE"), "Apache License", "Version 2.0")
	contains(t, read(t, root, "NOTICE"), "licenses/")
	contains(t, read(t, root, "licenses/github.com/go-sql-driver/mysql/LICENSE"), "Mozilla Public License")
	contains(t, read(t, root, "licenses/github.com/confluentinc/confluent-kafka-go/v2/kafka/librdkafka_vendor/LICENSES.txt"), "librdkafka")
	for _, link := range regexp.MustCompile(`\]\(([^:)#]+)[)#]`).FindAllStringSubmatch(read(t, root, "README.md"), -1) {
		_, inCheckout := os.Stat(filepath.Join(harness.Checkout, link[1]))
		if _, err := os.Stat(filepath.Join(root, link[1])); err != nil && inCheckout == nil {
			t.Errorf("a link of the README works in the checkout, but not in the archive: %v", err)
		}
	}
	try(t, binary, filepath.Join(root, "examples"))
}

func TestGoInstallFromACloneRunsOutsideIt(t *testing.T) {
	begin(t)
	// The origin is the working tree as it would be committed, so the test sees uncommitted changes.
	origin, home := t.TempDir(), t.TempDir()
	run(t, shell(harness.Checkout, `git init --quiet --bare "$ORIGIN" && export GIT_DIR=$ORIGIN GIT_WORK_TREE=. && git add --all &&
		git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet --no-verify --message=snapshot`, "ORIGIN="+origin))
	run(t, in(home, "git", "clone", "--quiet", "file://"+origin, "clone"))
	clone, binary := filepath.Join(home, "clone"), filepath.Join(home, "bin", "tidemark")
	run(t, shell(clone, "go install ./cmd/tidemark", "GOBIN="+filepath.Dir(binary), "GOFLAGS=-buildvcs=auto"))
	contains(t, run(t, in(home, binary, "version")), strings.TrimSpace(run(t, in(clone, "git", "rev-parse", "HEAD"))))
	check(t, os.Rename(filepath.Join(clone, "examples"), filepath.Join(home, "examples")))
	check(t, os.RemoveAll(clone))
	try(t, binary, filepath.Join(home, "examples"))
}
