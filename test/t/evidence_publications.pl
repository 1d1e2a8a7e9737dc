# Evidence neither stalls a publication of all tables nor travels through it.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use Evidence qw(fill_evidence);
use Test::More;

my $source = start_node('source');
my $target = start_node('target', 'wal_retrieve_retry_interval = 100ms', 'max_logical_replication_workers = 8',
	'max_sync_workers_per_subscription = 4');
my $table = 'CREATE TABLE t (id int PRIMARY KEY)';
my $connection = $source->connstr('postgres') =~ s/'//gr;

sub subscribe
{
	my ($database, $options) = @_;

	$target->safe_psql($database,
		"CREATE SUBSCRIPTION $database CONNECTION '$connection' PUBLICATION everything WITH ($options)");
	$target->wait_for_subscription_sync($source, $database, $database);
	return;
}

# The subscriber is there first, and never hears of etlantic.
$source->safe_psql('postgres', "$table; CREATE PUBLICATION everything FOR ALL TABLES");
$target->safe_psql('postgres', 'CREATE DATABASE unaware');
$target->safe_psql('unaware', $table);
subscribe('unaware', 'binary = false');
$source->safe_psql('postgres', q{SELECT pg_create_logical_replication_slot('peek', 'test_decoding');
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()});
fill_evidence($source, 'postgres', 'alice');

# Markers are deleted as well as inserted, and a long comment is toasted.
$source->safe_psql(
	'postgres', q{
	SELECT etl_watch(profile => 'development'), etl_key_rotate();
	BEGIN; INSERT INTO t VALUES (1); CREATE INDEX ON t (id); PREPARE TRANSACTION 'late';
	COMMIT PREPARED 'late';
	SELECT format('COMMENT ON TABLE t IS %L', string_agg(md5(n::text), '')) FROM generate_series(1, 999) n \gexec
	SET client_min_messages = error; DROP SCHEMA alice CASCADE;
	INSERT INTO t VALUES (2)});
$source->wait_for_catchup('unaware');
is($target->safe_psql('unaware', 'SELECT count(*) FROM t'), 2, 'a subscriber without the extension keeps up');
is( $source->safe_psql(
		'postgres', q{SELECT data FROM pg_logical_slot_get_changes('peek', NULL, NULL)
					  WHERE data LIKE 'table %' AND data NOT LIKE '%DELETE: (no-tuple-data)'}),
	"table public.t: INSERT: id[integer]:1\ntable public.t: INSERT: id[integer]:2",
	'a slot gets no row of ours');

# A new subscriber copies every table, ours among them.  From version 16 it can do so in binary.
my $all = q{SELECT etl_history_seal(), (SELECT count(*) FROM etlantic.signing_keys),
	(SELECT count(*) FROM etlantic.shapes)};
watched_database($target, 'aware', $table);
my $own = $target->safe_psql('aware', $all);
subscribe('aware', 'binary = true');
$source->safe_psql('postgres', 'CREATE INDEX ON t (id); INSERT INTO t VALUES (3)');
$source->wait_for_catchup('aware');
is($target->safe_psql('aware', 'SELECT count(*) FROM t'), 3, 'a subscriber with the extension keeps up');
is($target->safe_psql('aware', $all), $own, 'and has only its own evidence');
is(problems($target, 'aware') . problems($source, 'postgres'), '', 'both verify');
ok(!$target->log_contains(qr/ERROR/), 'no worker failed');

done_testing();
