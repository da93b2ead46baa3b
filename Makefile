TIDEMARK_CACHE ?= $(HOME)/.cache/tidemark
export TIDEMARK_CACHE

PKGS       ?= ./...
TESTFLAGS  ?= -race -count=1
BENCHFLAGS ?=

.PHONY: build test lint docs bench fetch

build:
	CGO_ENABLED=1 go build -trimpath -tags netgo,osusergo -ldflags '-linkmode external -extldflags -static' -o bin/tidemark ./cmd/tidemark

test: fetch
	go run ./internal/testrig/rig go test $(TESTFLAGS) $(PKGS)

lint:
	scripts/fetch.sh lint
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	go vet $(PKGS)
	"$(TIDEMARK_CACHE)/lint/bin/golangci-lint" run --allow-parallel-runners $(PKGS)

docs:
	go run ./internal/refdoc > docs/configuration.md.new || { rm docs/configuration.md.new; exit 1; }
	mv docs/configuration.md.new docs/configuration.md

bench: fetch build
	go run ./bench $(BENCHFLAGS)

fetch:
	scripts/fetch.sh
