# shellcheck shell=bash
# A private, temporary PostgreSQL installation that has the extension, and a user to run it.
#
# The server finds its libraries and extensions relative to its own executable. So a copy of that
# executable, among links to everything else, is an installation that we may write to.
# shellcheck source=test/scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The server refuses to run as root.
test_user=nobody

as_test_user() {
	if ((EUID == 0)); then
		setpriv --reuid="$test_user" --regid="$(id -g "$test_user")" --clear-groups \
			env --chdir="$work" HOME="$work" TMPDIR="$work" USER="$test_user" \
			LOGNAME="$test_user" "$@"
	else
		env --chdir="$work" HOME="$work" TMPDIR="$work" "$@"
	fi
}

give_to_test_user() {
	((EUID != 0)) || chown -R "$test_user:" "$@"
}

# Links the entries of a system folder into the stage. Those that the stage has are left out, and
# so is any etlantic that the system has.
link_missing() {
	local folder=$1 entry missing=()
	for entry in "$folder"/*; do
		[[ -e $stage$entry || ${entry##*/} == etlantic* ]] || missing+=("$entry")
	done
	((${#missing[@]} == 0)) || ln -s -t "$stage$folder" "${missing[@]}"
}

# conda-forge's programs are not relocatable. Its installer writes their folders into long fields,
# padded with zeros, so do the same to our copies.
# usage: rewrite_folder FOLDER PROGRAM...
rewrite_folder() {
	STAGE=$stage FOLDER=$1 perl -0777 -pi -e '
		my $padding = "\0" x length $ENV{STAGE};
		s/\Q$ENV{FOLDER}\E\0$padding/$ENV{STAGE}$ENV{FOLDER}\0/g' "${@:2}"
}

# The sanitizers' runtime has to be in the server from its start.
preload_sanitizers() {
	clang -shared -fPIC -Wl,-z,initfirst -o "$stage/early.so" "$checkout/test/fuzz/early.c"
	mv "$1" "$1.real"
	cat >"$1" <<-SCRIPT
		#!/bin/bash
		LD_PRELOAD=$(clang_runtime asan .so):$stage/early.so exec -a "$1" "$1.real" "\$@"
	SCRIPT
	chmod 755 "$1"

	# Neither the server nor the command frees what it still has at exit.
	export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0
	export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
}

# Adds the server to $stage. Install the extension first: once there are links, a write could go
# through one.
stage_server() {
	local bindir pkglibdir sharedir program
	bindir=$("$PG_CONFIG" --bindir)
	pkglibdir=$("$PG_CONFIG" --pkglibdir)
	sharedir=$("$PG_CONFIG" --sharedir)
	mkdir -p "$stage$bindir"
	cp "$bindir"/{postgres,initdb,pg_ctl,pg_config,pg_upgrade} "$stage$bindir"
	if [[ $("$stage$bindir/pg_config" --sharedir) == "$sharedir" ]]; then
		rewrite_folder "$sharedir" "$stage$bindir"/{postgres,pg_config}
		rewrite_folder "$pkglibdir" "$stage$bindir"/{postgres,pg_config}
	fi
	[[ $("$stage$bindir/pg_config" --sharedir) != "$sharedir" ]] ||
		die "cannot relocate the installation in $bindir"
	for program in "$bindir"/{psql,pg*,*db,*user}; do
		[[ -e $stage$program ]] || ln -s "$program" "$stage$program"
	done
	[[ -z ${ETLANTIC_BUILD:-} ]] || preload_sanitizers "$stage$bindir/postgres"
	link_missing "$pkglibdir"
	link_missing "$sharedir/extension"
	link_missing "$sharedir"
}

stage_installation() {
	local bindir
	bindir=$("$PG_CONFIG" --bindir)
	as_test_user test -x "$bindir/postgres" ||
		die "$bindir/postgres is missing, or an unprivileged user cannot run it"

	"$scripts/build" install DESTDIR="$stage" >&2
	stage_server
	export PATH=$stage$bindir:$PATH
}

# Prepares what test/perl/EtlanticRelease.pm needs, if one of these test files uses it. The folder
# $ETLANTIC_RELEASES gets a folder for each release and "current" for the checkout. Each has the
# files of "make install" in installed/, or the reason that it has none in the file "unavailable".
# usage: stage_releases [TEST_FILE...]
stage_releases() {
	local version built folder status
	(($#)) && (cd "$checkout" && grep -q '^use EtlanticRelease' "$@") || return 0

	export ETLANTIC_RELEASES=$stage/releases
	mkdir "$ETLANTIC_RELEASES"
	ln -s "$(realpath --no-symlinks "$(command -v "$PG_CONFIG")")" "$ETLANTIC_RELEASES/pg_config"
	"$scripts/build" install DESTDIR="$ETLANTIC_RELEASES/current/installed" >&2
	while read -r version _; do
		folder=$ETLANTIC_RELEASES/$version status=0
		mkdir "$folder"
		built=$("$scripts/build-release" "$version" </dev/null) || status=$?
		case $status in
		0) cp -R "$built"/{installed,source/{README.md,docs}} "$folder" ;;
		3) echo "$built" >"$folder/unavailable" ;;
		*) die "cannot build release $version" ;;
		esac
	done < <(grep '^[0-9]' "$scripts/releases.txt")
}

# The test user may be unable to read the checkout, and must not write to it.
stage_checkout() {
	mkdir "$work"
	tar -C "$checkout" --anchored --exclude=./.git --exclude=./build --exclude=./results \
		--exclude=./etlantic.so -c . | tar -C "$work" -x
	chmod 700 "$work"
	give_to_test_user "$work"
}

stage_shared_files() {
	local shared=${ETLANTIC_SHARED:-$checkout/../shared}
	unset ETLANTIC_SHARED
	[[ -d $shared ]] || return 0
	shared=$(realpath "$shared")
	if ! as_test_user find "$shared" ! -readable -exec false {} + 2>/dev/null; then
		cp -RL "$shared" "$stage/shared"
		shared=$stage/shared
		give_to_test_user "$shared"
	fi
	export ETLANTIC_SHARED=$shared
}

# Stops every server that still runs from this stage.
stop_servers() {
	local pid_file
	while read -r pid_file; do
		as_test_user pg_ctl stop --silent --mode=immediate -D "${pid_file%/*}" || true
	done < <(find "$work" -name postmaster.pid)
}

remove_stage() {
	for work in "$stage"/work*; do
		stop_servers
	done
	chmod -R u+w "$stage"
	rm -rf "$stage"
}

# Sets $stage, and $work: a copy of the checkout, where the test user's commands run. A caller that
# will run tests names their files in the array $tests.
create_stage() {
	local name
	# Nothing in the caller's environment may lead a client to another server.
	for name in "${!PG@}"; do
		[[ $name == PG_* ]] || unset "$name"
	done
	export PSQLRC=/dev/null
	umask 022

	# Not TMPDIR: it can be closed to the test user, or too long for a socket's name.
	stage=$(mktemp -d "${ETLANTIC_TMPDIR:-/tmp}/etlantic.XXXXXX")
	work=$stage/work
	trap remove_stage EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP
	chmod 755 "$stage"

	stage_checkout
	# shellcheck disable=SC2154
	stage_releases "${tests[@]}"
	stage_installation
	stage_shared_files
}

# Starts a new server and points the PG* variables at it. Its log is $PGHOST/server.log.
start_server() {
	export PGHOST=$work/server PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	export PGDATA=$PGHOST/data
	rm -rf "$PGHOST"
	as_test_user test/scripts/start-server "$PGHOST"
}

# Succeeds, and shows the evidence, if a process of that server crashed.
report_crash() {
	local signs='was terminated by (signal|exception)|PANIC:|^TRAP:'
	grep -Eq "$signs" "$PGHOST/server.log" || return 1
	echo "The server crashed. From its log:"
	grep -E -m1 -B20 -A10 "$signs" "$PGHOST/server.log"
}
