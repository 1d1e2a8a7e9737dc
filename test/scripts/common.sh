# shellcheck shell=bash
# What every script here starts with.
set -euo pipefail
shopt -s nullglob

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scripts=$checkout/test/scripts
export checkout scripts PG_CONFIG=${PG_CONFIG:-pg_config}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# usage: print_totals PASSED FAILED [SKIPPED]
# Prints the line that ends a run of checks, and succeeds if none failed.
print_totals() {
	local totals="$1 passed, $2 failed"
	((${3:-0} == 0)) || totals+=", $3 skipped"
	echo "$totals"
	(($2 == 0))
}

# The folder in which "build" compiles for the server that PG_CONFIG names.
build_folder() {
	local checksum
	read -r checksum _ < <("$PG_CONFIG" | cksum)
	echo "$checkout/build/${ETLANTIC_BUILD:-server}-$checksum"
}

# The folder that keeps other servers between runs.
cache_folder() {
	# The unprivileged user who runs the servers cannot enter root's home.
	if ((EUID == 0)); then
		echo "${ETLANTIC_CACHE:-/var/cache/etlantic}"
	else
		echo "${ETLANTIC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/etlantic}"
	fi
}

# The Debian package of the server that PG_CONFIG names, as NAME=VERSION.
server_package() {
	local package
	package=postgresql-$("$PG_CONFIG" --version | grep -oE '[0-9]+' | head -n 1)
	dpkg-query --show --showformat='${source:Package}=${source:Version}' "$package" ||
		die "the server's source comes from Debian's $package, which is not installed"
}

# usage: fetch_server_source NAME[=VERSION] FOLDER
# Unpacks the source of a package under FOLDER, and prints where. Debian's patches are left
# out, because they make "make install" write to the system's folders whatever the prefix.
fetch_server_source() {
	local package=$1 folder=$2 list apt_options

	# Private lists, so that the machine's apt settings stay as they are.
	mkdir -p "$folder/"{sources,lists/partial}
	for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
		[[ ! -f $list ]] || sed -E 's/^(Types: )?deb( |$)/\1deb-src\2/' "$list" >"$folder/sources/${list##*/}"
	done
	apt_options=(-qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$folder/sources"
		-o Dir::State::Lists="$folder/lists" -o Dir::Cache="$folder")
	(
		# A repository of another vendor may have no sources, which matters only if ours is missing.
		cd "$folder" && { apt-get "${apt_options[@]}" update || true; } &&
			apt-get "${apt_options[@]}" source --download-only "$package" &&
			dpkg-source --skip-patches --extract ./*.dsc postgresql
	) >"$folder/apt.log" 2>&1 || die "cannot fetch the source: $(tail -n 5 "$folder/apt.log")"
	echo "$folder/postgresql"
}

# The folder that holds the server's pg_regress and isolation tester.
test_drivers() {
	echo "$(dirname "$("$PG_CONFIG" --pgxs)")/../test"
}

# usage: clang_runtime NAME SUFFIX
clang_runtime() {
	clang --print-file-name="libclang_rt.$1-$(uname -m)$2"
}

# conda-forge's builds lack the TAP modules. Debian's can drive any version.
tap_modules() {
	local folder
	for folder in "$(test_drivers)/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
		[[ -f $folder/PostgreSQL/Test/Cluster.pm ]] && echo "$folder" && return
	done
	return 1
}
