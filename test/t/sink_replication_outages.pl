# Replicated sinks with nothing preloaded, when a server restarts, is lost or is restored.
use strict;
use warnings;

use File::Path qw(rmtree);
use ReplicationTest qw(start_pair conninfo subscribe sql await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair();

# It loads no library at the source.
sub write_wal_until_slots
{
	my ($count, $name) = @_;

	return ok($source->poll_query_until('postgres', qq{
		SELECT count(*) = $count FROM pg_replication_slots
		HAVING pg_logical_emit_message(true, 'filler', repeat('x', 500000)) IS NOT NULL}), $name);
}

sub hold
{
	my ($column) = @_;

	sql($source, "ALTER TABLE held DROP $column; INSERT INTO held SELECT max(id) + 1 FROM held");
	return await($destination, 'SELECT state, active FROM etlantic.sink_streams ORDER BY 1',
		"flowing|t\nheld|f", 'a hold has a slot beside the shared one');
}

sub resync_all
{
	sql($destination, 'SELECT etl_sink_resync(proposal) FROM etlantic.sinks WHERE proposal IS NOT NULL');
	equal("public.$_", "$_ is resynced") for 'held', 'other';
	return one_stream('into one stream');
}

sql($source, q{
	CREATE TABLE held (id int PRIMARY KEY, a int, b int, c int); INSERT INTO held VALUES (1);
	CREATE TABLE other (id int PRIMARY KEY);
	SELECT etl_sink_publish('p', '{public.*}')});
subscribe('p');
equal('public.held', 'live');

sql($destination, 'ALTER TABLE other ADD CONSTRAINT small CHECK (id < 10)');
sql($source, 'INSERT INTO other VALUES (10)');
await($destination, q{
	SELECT DISTINCT status, reason ~ 'worker fails' FROM etlantic.sinks;
	SELECT ok, detail ~ 'refused' FROM etl_status() WHERE item ~ '^apply_worker'},
	"behind|t\nf|t", 'a refused row is reported');
sql($destination, 'ALTER TABLE other DROP CONSTRAINT small');
await($destination, 'TABLE other; SELECT DISTINCT status FROM etlantic.sinks', "10\nlive", 'until it is taken');

sql($destination, 'CREATE DATABASE restored');
my $dump = $destination->basedir . '/dump.sql';
$destination->run_log([ 'pg_dump', '--file', $dump, 'postgres' ]);
$destination->safe_psql('restored', "\\i $dump");
my $slot = sql($source, 'SELECT slot_name FROM pg_replication_slots');
like($destination->safe_psql('restored', q{CALL etl_sink_sync(); SELECT detail FROM etl_status() WHERE NOT ok}),
	qr/is a copy/, 'a restored destination says what it is');
sql($source, 'INSERT INTO held VALUES (2)');
$destination->safe_psql('restored', sprintf q{
	SELECT etl_sink_unsubscribe('p'); SELECT etl_sink_subscribe('p', '%s'); CALL etl_sink_sync();
	SELECT etl_sink_resync(proposal) FROM etlantic.sinks; CALL etl_sink_sync()}, conninfo());
sql($source, 'INSERT INTO held VALUES (3)');
ok($destination->poll_query_until('restored', 'SELECT sum(id) = 6 FROM held'), 'it can subscribe again');
$destination->safe_psql('restored', q{SELECT etl_sink_unsubscribe('p')});
equal('public.held', 'the original goes on');
is(sql($source, 'SELECT slot_name FROM pg_replication_slots'), $slot, 'with its slot');

$destination->stop;
$destination->backup_fs_cold('early');
$destination->start;
sql($source, 'INSERT INTO held VALUES (4)');
equal('public.held', 'a row arrives after a backup');
sql($destination, 'CALL etl_sink_sync(); CALL etl_sink_sync()');
$destination->stop;
rmtree($destination->data_dir);
rename $destination->backup_dir . '/early', $destination->data_dir or die "rename: $!";
chmod 0700, $destination->data_dir or die "chmod: $!";
$destination->start;
paused('public.held', 'restored to an earlier time', 'going back to that backup is noticed');
resync_all();

sql($source, q{
	SELECT etl_sink_publish('p', '{public.*}', '{"max_wal": "4MB"}');
	BEGIN; INSERT INTO other VALUES (12); PREPARE TRANSACTION 'long'});
$source->poll_query_until('postgres', q{
	SELECT pg_current_wal_lsn() - restart_lsn > 5e6 AND pg_current_wal_lsn() - confirmed_flush_lsn < 1e6
	FROM pg_replication_slots
	WHERE pg_current_wal_lsn() - restart_lsn > 5e6
	   OR pg_logical_emit_message(true, 'filler', repeat('x', 1000000)) IS NULL});
hold('a');
is(sql($destination, 'SELECT DISTINCT retained_wal > 5e6, wal_left > 0 FROM etlantic.sinks'),
	't|t', 'an open transaction at the source costs no stream its slot');
sql($source, q{COMMIT PREPARED 'long'});
$_->restart for $source, $destination;
$source->poll_query_until('postgres', 'SELECT bool_or(active) FROM pg_replication_slots');
like(sql($source, q{SELECT ok, detail FROM etl_status() WHERE item = 'wal_guard'}), qr/^f\|A restart would leave/,
	'etl_status() starts the guard, and says that nothing else did');
write_wal_until_slots(1, 'after both restart, the source alone drops a hold that keeps too much');
sql($source, q{SELECT etl_sink_publish('p', '{public.*}')});
paused('public.held', 'more WAL than allowed', 'which turns into a required resync');
like(decide('apply', 'public.held'), qr/can only be resynced/, 'and nothing less');
is(sql($destination, q{SELECT proposal FROM etlantic.sinks WHERE sink = 'public.other'}), '', 'for that table only');
resync_all();

hold('b');
$destination->stop('immediate');
sql($source, q{SELECT etl_sink_publish('p', '{public.*}', '{"max_wal": "4MB"}')});
$source->append_conf('postgresql.conf', 'restart_after_crash = on');
$source->restart;
sql($source, 'CREATE TEMP TABLE any_ddl ()');
my $guards = q{FROM pg_stat_activity WHERE backend_type = 'etlantic WAL guard'};
ok($source->poll_query_until('postgres', "SELECT count(*) = 1 $guards"), 'after a restart, any DDL starts the guard');
my $guard = sql($source, "SELECT min(pid) $guards");
kill 'KILL', $guard;
ok($source->poll_query_until('postgres', "SELECT min(pid) <> $guard $guards"), 'it comes back after a crash');
write_wal_until_slots(0, 'and drops the slots of a destination that is lost');
ok($source->poll_query_until('postgres', "SELECT count(*) = 0 $guards"), 'it ends with the last slot');
sql($source, q{SELECT etl_sink_publish('p', '{public.*}'); INSERT INTO other VALUES (11)});
$destination->start;
paused('public.other', 'slot at the source is gone', 'a destination that returns is told');
resync_all();

done_testing();
