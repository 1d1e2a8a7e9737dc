# The scratch server: files need no database, SQL is a schema, and nothing is left behind.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file check_sarif);
use File::Temp qw(tempdir);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep);

my $temporary = tempdir('/tmp/etlantic-XXXXXX', CLEANUP => 1);
my $cache = tempdir(CLEANUP => 1);
local @ENV{qw(TMPDIR XDG_CACHE_HOME PGHOST PGSSLMODE)} = ($temporary, $cache, "$cache/none", 'require');

sub leftovers
{
	my @processes = grep { (readlink("$_/cwd") // '') =~ /^\Q$temporary/ } glob '/proc/[0-9]*';

	return join ' ', glob("$temporary/*"), @processes;
}

sub eventually
{
	my ($condition) = @_;

	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return 1 if $condition->();
		sleep 0.1;
	}
	return 0;
}

sub kinds
{
	my @arguments = @_;

	return join ', ', map { "$_->{subject} $_->{kind}" } @{ etlantic_json('diff', @arguments) };
}

my @avro = map {
	write_file("$_.avsc", qq({"type": "record", "name": "r", "fields": [{"name": "$_", "type": "int"}]}))
} qw(a b);
my ($status, $out, $err) = etlantic('diff', @avro);
is("$status $err", '1 ', 'two Avro files need no database');
like($out, qr/field_removed/, 'and their changes are found');
is(leftovers(), '', 'nothing is left when the command returns');

my @entries = glob "$cache/etlantic/scratch/*";
is(scalar @entries, 1, 'the cache has the empty server');
is((stat "$cache/etlantic/scratch")[2] & oct(77), 0, 'for its user alone');
truncate $entries[0], 100_000 or die $!;
is((etlantic('diff', @avro))[0], 1, 'a damaged cache is made again');
cmp_ok(-s $entries[0], '>', 100_000, 'whole');

my $old = write_file('old.sql', <<'SQL');
CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2));
CREATE TABLE legacy (id int);
SQL
my $new = write_file('new.sql', "\xef\xbb\xbf" . <<'SQL' =~ s/\n/\r\n/gr);
CREATE TABLE people (id int);
CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2));
SQL
my $changes = 'public.legacy subject_removed, public.orders type_narrowed, public.people subject_added';
is(kinds($old, $new), $changes, 'files of SQL are compared whole');
is(kinds("$old#orders", "$new#public.orders"), 'public.orders type_narrowed', 'or by one object');
like((etlantic('inspect', $old))[2], qr/makes 2 objects; pick one/, 'inspect needs one');
my ($narrowing) = grep { $_->{ruleId} eq 'type_narrowed' }
  @{ decode_json((etlantic('diff', $old, $new, '--format=sarif'))[1])->{runs}[0]{results} };
is($narrowing->{locations}[0]{physicalLocation}{region}{startLine}, 2, 'SARIF has the line');

my $dump = write_file('dump.sql', <<'SQL');
\restrict abc
SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA "Tools";
CREATE EXTENSION IF NOT EXISTS dblink WITH SCHEMA "Tools";
COMMENT ON EXTENSION dblink IS 'connects';
CREATE TABLE public.orders (id int);
ALTER TABLE public.orders OWNER TO postgres;
GRANT SELECT ON public.orders TO "Web", reports;
CREATE POLICY own ON public.orders TO tenant USING (true);
SQL
is(join(' ', (etlantic('diff', $dump, $dump))[ 0, 2 ]), '0 ', 'roles and extensions are made for a dump');

for my $case (
	[ "CREATE EXTENSION no_such;", qr/extension "no_such" is not available/ ],
	[ "SELECT 1;\nCREATE TABLE t (a\n nothing);", qr/bad\.sql:3: type "nothing"/ ],
	[ "DROP SCHEMA public CASCADE", qr/drops the schema "public"/ ],
	[ "BEGIN; CREATE TABLE t ()", qr/ends inside a transaction/ ],
	[ "\\! true\n", qr/bad\.sql:1: psql's command \\! is not run/ ],
	[ "\\set a `true`\n", qr/is not run/ ],
	[ "\\connect template1\n", qr/is not run/ ],
	[ "COPY (SELECT) TO PROGRAM 'true'", qr/42501/ ],
	[ "CREATE ROLE boss SUPERUSER; SET ROLE boss; COPY (SELECT) TO PROGRAM 'true'", qr/42501/ ],
	[ "CREATE TABLE t (); ALTER TABLE t OWNER TO etlantic_scratch", qr/may not act as/ ],
	[ "CREATE EXTENSION dblink; SELECT dblink_connect('host=$cache password=x')", qr/connects to no other/ ])
{
	($status, undef, $err) = etlantic('diff', $old, write_file('bad.sql', $case->[0]));
	like("$status $err", qr/^2 .*$case->[1]/s, 'an error: ' . $case->[0] =~ s/\n/ /gr);
}
is(leftovers(), '', 'errors leave nothing');

my $slow = write_file('slow.sql', 'SELECT pg_sleep(600)');
for my $signal (qw(INT KILL))
{
	my $run = IPC::Run::start([ 'etlantic', 'diff', $slow, $slow ], \undef, '>&', \my $ignored);

	ok(eventually(sub { my @databases = glob "$temporary/*/data/base/*"; @databases > 2 }), 'the server runs');
	is((split /\n/, slurp_file((glob "$temporary/*/data/postmaster.pid")[0]))[5], '', 'without TCP');
	$run->signal($signal);
	$run->finish;
	ok(eventually(sub { leftovers() eq '' }), "SIG$signal leaves nothing");
}

delete $ENV{PGSSLMODE};
my $node = watched_node('');
my $scratch = '--scratch=' . $node->connstr('postgres');
my $inventory = 'SELECT (SELECT count(*) FROM pg_database), (SELECT count(*) FROM pg_roles)';
my $before = sql($inventory);
is(kinds($old, $new, $scratch), $changes, '--scratch uses the given server');
is(sql($inventory), $before, 'and leaves it as it was');
my $run = IPC::Run::start([ 'etlantic', 'diff', $slow, $slow, $scratch ], \undef, '>&', \my $ignored);
$node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$run->signal('KILL');
$run->finish;
ok($node->poll_query_until('postgres', $inventory, $before), 'also after SIGKILL');

check_sarif();
done_testing();
