#!/usr/bin/env bash
# Runs the tests of some packages under the race detector. It needs the rig's servers, so use make test.
#
#   scripts/test.sh PACKAGE... -- GO_TEST_FLAG...
set -euo pipefail
cd "$(dirname "$0")/.."
patterns=()
while [[ $1 != -- ]]; do
	patterns+=("$1")
	shift
done
flags=("${@:2}")

# Most packages under e2e only drive the binary. The detector is needed in that, and would merely slow them down.
drivers=() others=()
packages=$(go list "${patterns[@]}")
for package in $packages; do
	case $package in
	*/e2e/reference) others+=("$package") ;; # It runs the worker in its own process.
	*/e2e/*) drivers+=("$package") ;;
	*) others+=("$package") ;;
	esac
done

if [[ -z ${TIDEMARK_TEST_BINARY:-} ]]; then
	export TIDEMARK_TEST_BINARY=$PWD/bin/test/race
	go build -race -ldflags=-w -o "$TIDEMARK_TEST_BINARY" ./cmd/tidemark
fi

status=0
((${#others[@]} == 0)) || go test -race "${flags[@]}" "${others[@]}" || status=1
((${#drivers[@]} == 0)) || go test "${flags[@]}" "${drivers[@]}" || status=1
exit $status
