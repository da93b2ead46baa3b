TIDEMARK_CACHE ?= $(HOME)/.cache/tidemark
export TIDEMARK_CACHE

PKGS       ?= ./...
TESTFLAGS  ?= -count=1 -p 2 -timeout 30m
BENCHFLAGS ?=
SOAKFLAGS  ?=
IMAGEFLAGS ?=
BINARY     ?= bin/tidemark
IMAGE      ?= dist/tidemark-image.tar
IMAGE_JVM  ?= dist/tidemark-image-jvm.tar
DIST       ?= dist

.PHONY: build image image-jvm dist test test-versions test-jdbc soak soak-histories soak-cluster soak-log fuzz lint lint-java docs bench fetch

# The linker warns about getaddrinfo in a static binary. From glibc 2.34 on, look-ups in /etc/hosts and
# DNS are built in, and load no library. GOFLAGS=-trimpath makes the binary independent of the folder
# it is built in; it is not the default because it compiles everything again, SQLite included.
# pebblegozstd leaves out Pebble's C zstd, which is slow to compile. The ledger's cache uses Snappy.
build:
	CGO_ENABLED=1 go build -tags netgo,osusergo,pebblegozstd -ldflags '-s -w -linkmode external -extldflags -static' -o "$(BINARY)" ./cmd/tidemark

image: build
	go run ./internal/tool/image -binary "$(BINARY)" -o "$(IMAGE)" $(IMAGEFLAGS)

image-jvm: build
	go run ./internal/tool/image -jvm -binary "$(BINARY)" -o "$(IMAGE_JVM)" $(IMAGEFLAGS)

dist: build
	scripts/dist.sh "$(BINARY)" "$(DIST)"

# Two packages at a time keep two cores full, since each often waits for its servers.
test: fetch
	go run ./internal/test/testrig/rig scripts/test.sh $(PKGS) -- $(TESTFLAGS)

# The conformance suite on other servers: a pair of MySQL and PostgreSQL at a time, and then behind PgBouncer.
VERSIONS ?= 5.7/9.6 8.0/11 9.6/18
CONFORM   = go run ./internal/test/testrig/rig go test -race $(TESTFLAGS) ./connector/jdbc/internal/conformance
test-versions: fetch
	set -e; for pair in $(VERSIONS); do \
		scripts/fetch.sh "mysql-$${pair%/*}" "postgres-$${pair#*/}"; \
		TIDEMARK_TEST_MYSQL_VERSION="$${pair%/*}" TIDEMARK_TEST_POSTGRES_VERSION="$${pair#*/}" $(CONFORM); \
	done
	$(CONFORM) -pooled

# The bridge's suites alone. With TIDEMARK_TEST_JDBC_URL set, they run on that server: see docs/bridge.md.
test-jdbc: fetch
	go run ./internal/test/testrig/rig sh -c 'go test -race $(TESTFLAGS) -run Bridge ./connector/jdbc/internal/conformance && go test -race $(TESTFLAGS) ./e2e/bridge'

FUZZTIME ?= 20s
fuzz:
	go test ./connector/jdbc/internal/db/bridge/jvm -run '^$$' -fuzz FuzzReplies -fuzztime $(FUZZTIME)

soak: soak-histories soak-cluster soak-log

# SOAKFLAGS='-seed N -histories 1' repeats one history.
soak-histories: fetch
	go run ./internal/test/testrig/rig go test ./e2e/lifecycle -run TestHistories -v -count=1 -timeout 3h -histories 500 -lanes 8 $(SOAKFLAGS)

# SOAKFLAGS='-seed N' repeats a run's faults.
soak-cluster: fetch
	go run ./internal/test/testrig/rig go test ./e2e/cluster -run TestFaults -v -count=1 -timeout 3h -faults 200 $(SOAKFLAGS)

soak-log: fetch
	go run ./internal/test/testrig/rig go test ./e2e/log -run TestALargeTransaction -v -count=1 -timeout 3h -parallel 1 -rows 5000000 $(SOAKFLAGS)

# Each checkout has its own lint cache. An entry holds its file's path, so one made in a checkout that
# has since been removed is reported here without its exclusions.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.lint-cache
lint: lint-java
	scripts/fetch.sh lint
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	go vet $(PKGS)
	"$(TIDEMARK_CACHE)/lint/bin/golangci-lint" run --allow-parallel-runners $(PKGS)

# The bridge's Java must compile on the oldest JDK that the manual names.
JAVA = connector/jdbc/internal/db/bridge/jvm/java
lint-java:
	scripts/fetch.sh checkstyle
	javac --release 11 -Xlint:all -Werror -d "$(CURDIR)/.lint-cache/java" $(JAVA)/*.java
	java -cp "$(TIDEMARK_CACHE)/checkstyle/*" com.puppycrawl.tools.checkstyle.Main -c scripts/checkstyle.xml $(JAVA)

docs:
	go run ./internal/tool/refdoc > docs/configuration.md.new || { rm docs/configuration.md.new; exit 1; }
	mv docs/configuration.md.new docs/configuration.md

bench: build
	scripts/fetch.sh kafka mysql postgres debezium jdbc-drivers releases
	GOFLAGS="$(GOFLAGS) -buildvcs=false" $(MAKE) -C "$(TIDEMARK_CACHE)/release-$$(tail -n 1 scripts/releases.txt)/source" build BINARY="$(CURDIR)/bin/tidemark-release"
	go run ./bench $(BENCHFLAGS)

fetch:
	scripts/fetch.sh
