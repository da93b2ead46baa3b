#!/usr/bin/env bash
# Packs a binary with the manual and the licences, and writes SHA256SUMS beside the archive. The same
# files give the same bytes, whoever packs them and whenever.
#
#   scripts/dist.sh BINARY FOLDER
set -euo pipefail
export LC_ALL=C

(($# == 2)) || { echo "usage: scripts/dist.sh BINARY FOLDER" >&2; exit 1; }
binary=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/.."

release=$(sed -n 's/^const Release = "\(.*\)"$/\1/p' internal/base/version/version.go)
name=tidemark-$release-$(go env GOOS)-$(go env GOARCH)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name

install -D "$binary" "$root/tidemark"
cp -R README.md CONTRIBUTING.md LICENSE NOTICE docs examples scripts/licenses "$root"
chmod -R u+w "$root"

# Only the modules that were linked, as the binary itself lists them.
go version -m "$binary" | awk '$1 == "dep" { print $2, $3 }' >"$root/licenses/modules.txt"
mapfile -t modules < <(cut -d' ' -f1 "$root/licenses/modules.txt")
go list -m -f '{{.Path}} {{.Dir}}' "${modules[@]}" | while read -r module dir; do
	mapfile -t texts < <(find "$dir" -type f -regextype posix-extended -not -path '*/testdata/*' \
		-iregex '.*/((un)?licen[cs]es?|copying|notice|patents)([-_][a-z0-9-]+)?(\.txt|\.md)?' -printf '%P\n')
	((${#texts[@]} > 0)) || { echo "dist: $module has no licence file" >&2; exit 1; }
	for text in "${texts[@]}"; do
		install -D -m 644 "$dir/$text" "$root/licenses/$module/$text"
	done
done

tar -C "$stage" --format=gnu --sort=name --mtime='2000-01-01 00:00Z' --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX,a-s -c "$name" |
	gzip -n >"$stage/$name.tar.gz"
mv "$stage/$name.tar.gz" "$out"
(cd "$out" && sha256sum "$name.tar.gz" >SHA256SUMS)
echo "$2/$name.tar.gz"
