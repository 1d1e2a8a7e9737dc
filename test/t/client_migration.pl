# check --in-place --migration: it reports what a file would do, and never commits.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file check_sarif @FORMATS);
use IPC::Run ();
use JSON::PP qw(decode_json);
use Test::More;

my $node = watched_node(<<'SQL');
CREATE TABLE orders (id serial PRIMARY KEY, total numeric(10,2), note text);
CREATE VIEW notes AS SELECT note FROM orders;
CREATE TABLE players (id int PRIMARY KEY, mate int REFERENCES players DEFERRABLE INITIALLY DEFERRED);
CREATE TYPE mood AS ENUM ('ok');
CREATE TABLE people (mood mood);
CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN CREATE TABLE leak (); COMMIT; END $$
SQL
sql(q{SELECT etl_watch(profile => 'production')});

sub migration { my ($text) = @_; return (qw(schema check --in-place --migration), write_file('m.sql', $text)) }

sub state_of_server
{
	return sql(q{SELECT (SELECT count(*) FROM pg_attribute), (SELECT count(*) FROM orders),
		(SELECT count(*) FROM pg_prepared_xacts), (SELECT count(*) FROM etlantic.history),
		(SELECT count(*) FROM etlantic.refusals), (SELECT last_value FROM orders_id_seq),
		(SELECT count(*) FROM pg_file_settings), (SELECT count(*) FROM pg_database)});
}

my $before = state_of_server();
my $breaking = <<'SQL';
-- a comment; with a semicolon
BEGIN;
CREATE FUNCTION f() RETURNS text LANGUAGE sql BEGIN ATOMIC SELECT ';'; SELECT $x$ COMMIT; $x$; END;
/* and /* another; */
   one */ ALTER TABLE orders
	ALTER total TYPE numeric(8,2);
ALTER TABLE orders ADD extra int; ALTER TABLE orders DROP note CASCADE;
COMMIT;
SQL
my $result = etlantic_json(migration($breaking));
is_deeply(
	{ map { ("$_->{subject} $_->{kind}" => delete $_->{line}) } @{ $result->{changes} } },
	{
		'public.f() subject_added' => 3,
		'public.orders type_narrowed' => 5,
		'public.orders field_added' => 7,
		'public.orders field_removed' => 7,
		'public.notes subject_removed' => 7
	},
	'each change has the line of its statement');
delete @$_{qw(file transaction approved)} for @{ $result->{changes} };
is_deeply(
	$result->{changes},
	decode_json(
		sql($breaking =~ s/COMMIT;\n\z/SELECT json_agg(p) FROM etl_schema_pending() p; ROLLBACK/r)),
	'the changes are those of etl_schema_pending()');

my $request = $result->{request};
for my $format (@FORMATS)
{
	my ($status, $out) = etlantic(migration($breaking), '--format', $format, '--fail-on=never');
	is($status, 1, "$format: a refusal fails");
	like($out, qr/$request/, "$format: it has the request");
}
my (undef, $log) = etlantic(migration($breaking), '--format=sarif');
my ($removal) = grep { $_->{ruleId} eq 'field_removed' } @{ decode_json($log)->{runs}[0]{results} };
is($removal->{locations}[0]{physicalLocation}{region}{startLine}, 7, 'SARIF has the line');
is($removal->{relatedLocations}[0]{logicalLocations}[0]{fullyQualifiedName},
	'public.notes', 'and the consumer');
is(etlantic_json(migration("\xef\xbb\xbf" . $breaking =~ s/\n/\r\n/gr))->{request},
	$request, 'a byte order mark and CRLF change nothing');

my $leak = 'CREATE TABLE leak (a int)';
for my $case (
	[ 0, "$leak; COMMIT; CREATE TABLE more ()" ],
	[ 0, "BEGIN; $leak; /* c */ eNd /* c */ work; commit and chain; COMMIT" ],
	[ 0, "ROLLBACK; $leak; ABORT; INSERT INTO orders VALUES (1)" ],
	[ 0, "BEGIN; $leak; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';" ],
	[ 0, "BEGIN ISOLATION LEVEL SERIALIZABLE; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; $leak" ],
	[ 0, "$leak; SAVEPOINT s; DROP TABLE orders CASCADE; ROLLBACK TO s; RELEASE s" ],
	[ 0, "BEGIN; DROP TABLE orders CASCADE; ROLLBACK; $leak" ],
	[ 0, "ALTER SYSTEM SET work_mem = '9MB'; CREATE DATABASE d; VACUUM;" ],
	[ 0, "SELECT pg_catalog.setval('orders_id_seq', 99); COPY orders TO STDOUT" ],
	[ 0, "COPY orders (id, note) FROM stdin;\n1\tit's; COMMIT\n\\.\n$leak" ],
	[ 0, "SET search_path = ''; SET standard_conforming_strings = off;\nSELECT 'a\\'; b';" ],
	[ 0, "\\set ON_ERROR_STOP on\n$leak;\n" ],
	[ 0, '' ],
	[ 0, "BEGIN; INSERT INTO players VALUES (1, 1); COMMIT; ALTER TABLE players ADD a int;
		INSERT INTO players VALUES (2, 2); ALTER TABLE players ADD b int;
		BEGIN; INSERT INTO players VALUES (3, 4); INSERT INTO players VALUES (4, 3); COMMIT" ],
	[ 0, 'CREATE UNIQUE INDEX CONCURRENTLY i ON players (mate); ALTER TABLE players ADD UNIQUE USING INDEX i' ],
	[ 0, 'CREATE INDEX CONCURRENTLY i ON players (mate); DROP INDEX CONCURRENTLY i' ],
	[ 2, q{DO $$ BEGIN PERFORM setval('orders_id_seq', 99); END $$}, qr/--allow-untried/ ],
	[ 0, "SELECT 1;\n\xef\xbb\xbf$leak" ],
	[ 0, "\\echo 'a\\nb'\n$leak" ],
	[ 0, qq{COPY "orders" (id) FROM /* c */ STDIN;\r\n1\r\n\\.\r\n$leak} ],
	[ 0, "COPY (SELECT * FROM stdin) TO '/no/such/folder'; COPY orders FROM 'from stdin'" ],
	[ 0, qq{GRANT USAGE ON SCHEMA "Ext" TO pg_monitor;
		BEGIN; SET LOCAL search_path = ''; SET LOCAL ROLE pg_monitor; COMMIT; $leak} ],
	[ 2, "BEGIN; SET LOCAL search_path = a; SET search_path = b; COMMIT; $leak", qr/no schema has been/ ],
	[ 2, "\\echo hi \\\\ DROP TABLE people;\n", qr/--allow-untried/ ],
	[ 2, "\\set a 1 \\i other.sql\n", qr/--allow-untried/ ],
	[ 2, "SELECT 1; \\i other.sql \\echo done\n", qr/--allow-untried/ ],
	[ 2, "$leak\\; COMMIT;", qr/multiple commands/ ],
	[ 2, 'CALL commits()', qr/--allow-untried/ ],
	[ 2, "DO \$\$ BEGIN $leak; COMMIT; END \$\$", qr/--allow-untried/ ],
	[ 2, "\\i other.sql\n", qr/--allow-untried/ ],
	[ 2, "$leak; /* never closed", qr/unterminated/ ],
	[ 2, "$leak;\nSELECT 1,\n nothing", qr/m\.sql:3: column "nothing"/ ],
	[ 2, "$leak; DROP EXTENSION etlantic; COMMIT", qr/etlantic/ ],
	[ 2, "$leak;\0", qr/zero byte/ ])
{
	my ($expected, $text, $message) = @$case;
	my ($status, undef, $err) = etlantic(migration($text));

	is($status, $expected, "status of: $text" =~ s/[\n\0]/ /gr) or diag $err;
	like($err, $message, 'with its reason') if $message;
}
is(state_of_server(), $before, 'none of them left a trace');

for my $end ('COMMIT', q{PREPARE TRANSACTION 'p'})
{
	my (undef, undef, $err) =
	  $node->psql('postgres', "BEGIN; SELECT etlantic.forbid_commit(); $leak; RESET ALL; $end");
	like($err, qr/a dry run cannot commit/, "the server itself refuses $end");
}

my @untried = (migration("CALL commits();\nCREATE INDEX CONCURRENTLY ON orders (total);\n"),
	'--allow-untried');
is_deeply(
	[ map { "$_->{line} $_->{statement}" } @{ etlantic_json(@untried)->{untried} } ],
	[ '1 CALL COMMITS', '2 CREATE INDEX CONCURRENTLY' ],
	'statements that cannot be tried are named');
is((etlantic(@untried, '--format=sarif'))[0], 0, 'and can be allowed');

like((etlantic(migration("BEGIN; $leak; COMMIT; BEGIN; DROP TABLE leak; COMMIT")))[1],
	qr/has 2 transactions/, 'several transactions are pointed out');

my @widening = migration("SELECT 1;\nALTER TYPE mood ADD VALUE 'sad';\nSELECT 2;");
is(etlantic_json(@widening)->{changes}[0]{line}, 2, 'a change through a type has its line');
is((etlantic(@widening))[0], 0, 'a conditional change passes');
is((etlantic(@widening, '--fail-on=conditionally_compatible'))[0], 1, 'unless --fail-on says so');

my $holder =
  IPC::Run::start([ 'psql', '-Xqc', 'LOCK orders; SELECT pg_sleep(60)' ], \undef, '>&', \my $ignored);
$node->poll_query_until('postgres',
	q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
my (undef, undef, $err) =
  etlantic(migration('SET lock_timeout = 0; ALTER TABLE orders ADD c int'), '--lock-timeout=50ms');
like($err, qr/lock timeout/, 'the lock timeout outlasts the file\'s own');
sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$holder->finish;

is((etlantic('schema', 'approve', $request, '--risks=direct_rename'))[0], 0, 'a partial approval');
is((etlantic(migration($breaking)))[0], 1, 'is not enough');
etlantic('approve', $request);
is((etlantic(migration($breaking)))[0], 0, 'an approved migration passes');
sql($breaking);
is(sql(q{SELECT DISTINCT request FROM etlantic.decisions WHERE approval IS NOT NULL}),
	$request, 'and commits under the request that the dry run gave');

check_sarif();
done_testing();
