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
