#!/usr/bin/env bash
# Fetches the servers and tools that the tests need into a cache, and installs nothing elsewhere.
#
#   scripts/fetch.sh [PART...]
#
# With no argument it fetches everything but the linters and the benchmark's Debezium.
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${TIDEMARK_CACHE:=$HOME/.cache/tidemark}"
cache=$(cd "$TIDEMARK_CACHE" && pwd)

mysql_package='mysql-server=8.4'
compose_package='docker-compose=5.5.1'
kubernetes_package='kubernetes-validate==1.37.0'
lint_package='golangci-lint=2.12.2'
apidiff_package='golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5'
apicurio_artifact='io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all'

die() {
	echo "fetch: $*" >&2
	exit 1
}

# need PROGRAM REMEDY
need() {
	command -v "$1" >/dev/null || die "$1 is not on PATH; $2"
}

need_java() { need java "install a JDK, version 17 or later"; }

# fetch NAME VERSION COMMAND... runs COMMAND with the folder to fill as its last argument. Conda and
# Python environments cannot be moved into place, so a stamp written last is what marks a folder as
# whole; without one, or with another version's, the folder is made again.
fetch() {
	local name=$1 version=$2 dir=$cache/$1
	shift 2
	[[ -f $dir/.fetched && $(<"$dir/.fetched") == "$version" ]] && return
	echo "fetch: $name" >&2
	rm -f "$dir/.fetched"
	rm -rf "$dir"
	"$@" "$dir"
	echo "$version" >"$dir/.fetched"
}

maven() {
	need mvn "install Apache Maven"
	mvn --batch-mode --quiet "$@"
}

# jars POM FOLDER
jars() {
	maven -f "$1" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$2"
}

apicurio_app() {
	maven dependency:copy -Dartifact="$apicurio_artifact" -DoutputDirectory="$1"
	tar -xzf "$1"/*.tar.gz -C "$1"
	rm "$1"/*.tar.gz
	mv "$1"/*-runner.jar "$1/runner.jar"
}

conda_package() {
	need micromamba "install it to fetch $1 from conda-forge"
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$2" "$1"
}

# Root runs PostgreSQL as another user, who cannot read root's cache, and these builds cannot be moved.
readable_conda_package() {
	local outside
	outside=$(mktemp -d "${TMPDIR:-/tmp}/tidemark-conda-XXXXXX")
	chmod 755 "$outside"
	conda_package "$1" "$outside/prefix"
	micromamba install --yes --quiet --override-channels --channel conda-forge --prefix "$outside/prefix" tzdata # Not all ask for it.
	ln -s "$outside/prefix" "$2"
}

# Unpacking, unlike installing, needs no root and starts no service.
debian_package() {
	need apt-get "install $1 with this system's package manager"
	local wanted
	if ! apt-get install --simulate "$1" >/dev/null 2>&1 || ! download_debs "$@"; then
		((EUID == 0)) || die "cannot download $1; run 'sudo apt-get update' and try again"
		apt-get update -qq
		download_debs "$@"
	fi
	for wanted in "$2"/*.deb; do
		dpkg-deb --extract "$wanted" "$2"
		rm "$wanted"
	done
}

# download_debs PACKAGE FOLDER downloads a package and those of its dependencies that are not installed.
download_debs() {
	local packages
	mapfile -t packages < <(apt-get install --simulate --reinstall --no-install-recommends "$1" | awk '$1 == "Inst" { print $2 }')
	mkdir -p "$2"
	((${#packages[@]} > 0)) && (cd "$2" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${packages[@]}")
}

# python_environment REQUIREMENT FOLDER
python_environment() {
	need python3 "install Python 3 with its venv module"
	python3 -m venv "$2"
	"$2/bin/pip" install --quiet --disable-pip-version-check "$1"
}

# go_program PACKAGE FOLDER
go_program() {
	GOBIN=$2 go install "$1"
}

# release COMMIT FOLDER leaves an earlier release's source in FOLDER/source, and its binary beside that.
release() {
	need git "install it to take release $1 from the history"
	git -C "$scripts/.." cat-file -e "$1^{commit}" ||
		die "release $1 is not in this checkout's history; run 'git fetch --unshallow', or work in a clone"
	mkdir -p "$2/source"
	git -C "$scripts/.." archive "$1" | tar -x -C "$2/source"
	go -C "$2/source" build -buildvcs=false -ldflags=-w -o "$2/tidemark" ./cmd/tidemark
}

# Two runs at once would empty each other's folders.
if command -v flock >/dev/null; then
	exec 9>"$cache/.lock"
	flock 9
fi

parts=(kafka old-connect drivers mysql mariadb postgres pgbouncer firebird jdbc-servers jdbc-drivers apicurio python umoci skopeo compose kubernetes chromium prometheus curl apidiff releases)
(($# > 0)) || set -- "${parts[@]}"
for part; do
	case $part in
	kafka | old-connect | drivers | jdbc-servers | jdbc-drivers | checkstyle | debezium)
		need_java
		fetch "$part" "$(cksum <"$scripts/$part-pom.xml")" jars "$scripts/$part-pom.xml"
		;;
	apicurio)
		need_java
		fetch apicurio "$apicurio_artifact" apicurio_app
		;;
	mysql) fetch mysql "$mysql_package" conda_package "$mysql_package" ;;
	mysql-[0-9]*) fetch "$part" conda conda_package "$([[ $part == mysql-5* ]] && echo mysql || echo mysql-server)=${part#*-}" ;;
	postgres-[0-9]*) fetch "$part" conda readable_conda_package "postgresql=${part#*-}" ;;
	lint) fetch lint "$lint_package" conda_package "$lint_package" ;;
	python) fetch python "$(cksum <"$scripts/requirements.txt")" python_environment "--requirement=$scripts/requirements.txt" ;;
	kubernetes) fetch kubernetes "$kubernetes_package" python_environment "$kubernetes_package" ;;
	compose) fetch compose "$compose_package" conda_package "$compose_package" ;;
	umoci | skopeo | prometheus | pgbouncer) fetch "$part" debian debian_package "$part" ;;
	firebird) fetch firebird debian debian_package firebird3.0-server ;;
	chromium) fetch chromium debian debian_package chromium-headless-shell ;;
	apidiff) fetch apidiff "$apidiff_package" go_program "$apidiff_package" ;;
	releases)
		mapfile -t commits <"$scripts/releases.txt"
		for commit in "${commits[@]}"; do
			fetch "release-$commit" "$commit" release "$commit"
		done
		;;
	curl) command -v curl >/dev/null || fetch curl debian debian_package curl ;;
	mariadb) [[ -x /usr/sbin/mariadbd ]] || fetch mariadb debian debian_package mariadb-server-core ;;
	postgres) compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || fetch postgres debian debian_package postgresql ;;
	*) die "unknown part '$part'; use lint, checkstyle, debezium, mysql-VERSION, postgres-VERSION, or any of: ${parts[*]}" ;;
	esac
done
