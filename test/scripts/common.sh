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

# The folder in which "build" compiles for the server that PG_CONFIG names.
build_folder() {
	local checksum
	read -r checksum _ < <("$PG_CONFIG" | cksum)
	echo "$checkout/build/${ETLANTIC_BUILD:-server}-$checksum"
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
