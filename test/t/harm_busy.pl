# Inspection never waits for a user's lock, and what is locked keeps no change from being judged.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Test::More;

my $node = start_node('main', 'max_prepared_transactions = 2', "statement_timeout = '60s'");

# Ways to make the server open the table "other" while it prints a check.
my @checks = (
	'NULL::other IS NULL', q{'(1)'::other IS NOT NULL},
	'((pair()).x).a IS NULL', '(ROW(id)::other).a > 0',
	q{'{(1)}'::other[] IS NOT NULL}, '(COALESCE(NULL::wrapped, NULL)).a IS NULL',
	q{'("(1)")'::nested IS NOT NULL});
my $db = watched_database(
	$node, 'busy', q{
	CREATE TABLE other (a int);
	CREATE TYPE nested AS (o other);
	CREATE DOMAIN wrapped AS other;
	CREATE FUNCTION pair(OUT x other, OUT y int) IMMUTABLE LANGUAGE sql AS 'SELECT NULL::public.other, 1';
	CREATE FUNCTION one() RETURNS int IMMUTABLE RETURN 1;
	CREATE TABLE defaulted (id int DEFAULT (ROW(1)::other).a, secret text);
	CREATE TABLE calls (id int CHECK ((ROW(one())::other).a > id));
	CREATE TABLE model (m int);
	CREATE VIEW joined AS SELECT a, m FROM other, model;}
	  . join q{},
	map { "CREATE TABLE t$_ (id int CHECK ($checks[$_]), secret text);" } 0 .. $#checks);

# A prepared transaction holds a lock for as long as we like.
sub while_locked
{
	my ($table, $code) = @_;

	$node->safe_psql($db, "BEGIN; LOCK $table; PREPARE TRANSACTION 'holder'");
	$code->();
	$node->safe_psql($db, q{ROLLBACK PREPARED 'holder'});
	return;
}

sub marked
{
	return $node->safe_psql($db, 'SELECT DISTINCT subject FROM etlantic.markers ORDER BY 1');
}

$node->safe_psql($db, q{SELECT etl_watch(profile => 'production')});
while_locked(
	'other',
	sub {
		for my $table ('defaulted', map { "t$_" } 0 .. $#checks)
		{
			like(error_of($node, $db, "ALTER TABLE $table DROP secret"),
				qr/field_removed secret/, "a drop from $table is judged");
			is(error_of($node, $db, "ALTER TABLE $table ADD more int; SELECT pg_sleep(0.01)"),
				'', 'an addition commits, and leaves no cancel behind');
		}
		is(marked(), '', 'recorded texts need no second look');

		my $rename = 'ALTER FUNCTION one RENAME TO uno';
		my ($approve) = error_of($node, $db, $rename) =~ /(SELECT etl_schema_approve[(].*?[)]);/;
		$node->safe_psql($db, $approve);
		is(error_of($node, $db, $rename), '', 'an approved rename commits');
		is(marked(), 'public.calls', 'what it may have reworded is marked');
	});
$node->safe_psql($db, 'SELECT etl_schema_monitor()');
is( $node->safe_psql(
		$db, q{
		SELECT kind, after ~ 'uno' FROM etlantic.changes WHERE subject = 'public.calls' AND version > 1}),
	'representation_changed|t',
	'the second look finds the new name');
is(problems($node, $db), '', 'nothing was missed');

# Starts a statement in a session, and returns once that waits for a lock.
sub start_waiting
{
	my ($session, $sql) = @_;

	$session->query_until(qr/started/, "\\echo started\n$sql;\n");
	$node->poll_query_until($db, 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or BAIL_OUT('no wait');
	return;
}

my ($committer, $rival) = map { $node->background_psql($db) } 1 .. 2;
$committer->query_safe('BEGIN; ALTER TABLE t2 ADD first int');
$rival->query_safe('BEGIN; LOCK other');
start_waiting($rival, 'LOCK t2');
is($committer->query_safe('COMMIT; SELECT 1'), '1', 'a commit does not deadlock with who waits for its table');
is($rival->query_safe('COMMIT; SELECT 1'), '1', 'nor does the other');

$committer->query_safe('BEGIN; CREATE VIEW fresh AS TABLE other');
start_waiting($rival, 'BEGIN; LOCK other');
$committer->query_safe('COMMIT');
is(marked(), '', 'a new view is printed ahead of those who wait for its table');
$rival->query_safe('COMMIT');

$committer->query_safe('SET client_min_messages = error; BEGIN; ALTER TABLE t3 ADD second int NOT NULL CHECK (second > 0)');
$rival->query_safe('BEGIN; LOCK pg_description');
start_waiting($committer, 'COMMIT');
$rival->query_safe('SELECT pg_sleep(0.1); COMMIT');
$committer->query_safe('SELECT 1');
is(problems($node, $db), '', 'a catalog is waited for');

$rival->query_safe('BEGIN; LOCK other');
start_waiting($committer, q{SELECT etl_schema_inspect('joined') IS NULL});
$rival->query_safe('COMMIT');
like($committer->query_safe('SELECT 1'), qr/1/, 'an inspection that was asked for may wait');
$_->quit for $committer, $rival;

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
while_locked(
	'other',
	sub {
		$node->wait_for_catchup($standby);
		is( $standby->safe_psql(
				$db, q{
				SELECT mode FROM pg_locks WHERE relation = 'other'::regclass;
				SELECT count(*) FROM etl_schema_monitor()}),
			"AccessExclusiveLock\n0",
			'the monitor on a standby does not wait');
	});

# After a rebuild in the same shape, the history has the ids of a view that is gone.
$node->safe_psql($db, 'BEGIN; DROP VIEW joined; CREATE VIEW joined AS SELECT a, m FROM other, model; COMMIT');
while_locked(
	'other',
	sub {
		is( error_of(
				$node, $db, q{
				BEGIN;
				CREATE TABLE model__dbt_tmp (m int);
				ALTER TABLE model RENAME TO model__dbt_backup;
				ALTER TABLE model__dbt_tmp RENAME TO model;
				COMMIT;
				DROP TABLE model__dbt_backup CASCADE}) =~ s/^.*NOTICE.*//gmr,
			'',
			'one table under a view is rebuilt while the other is locked');
	});

# These are in the baseline, so that dropping them is no undo.
$db = watched_database($node, 'scratch',
	'CREATE VIEW brief AS SELECT 1 AS a; CREATE MATERIALIZED VIEW kept AS TABLE brief');
$node->safe_psql($db, q{SELECT etl_watch(profile => 'production')});
like(
	error_of(
		$node, $db, q{
		CREATE TABLE x__dbt_tmp (a int);
		CREATE OR REPLACE VIEW brief AS TABLE x__dbt_tmp;
		DROP TABLE x__dbt_tmp CASCADE}),
	qr/ERROR.*public\.kept/s,
	'a scratch name is no way to drop a materialized view');

done_testing();
