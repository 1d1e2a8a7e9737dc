# Changes that no stream carries: to a replicated sink by hand, and to what its source can publish.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(run_command);
use ReplicationTest qw(start_pair conninfo sql await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');
my $status = q{SELECT status, reason FROM etlantic.sinks WHERE sink = 'public.t'};
my $differs = q{behind|its rows differ from the source's:};

sub subscribe
{
	my ($options) = @_;
	return sql($destination, sprintf q{SELECT etl_sink_subscribe('p', '%s user=copier', '%s')}, conninfo(), $options);
}

sub command
{
	my @words = @_;
	return run_command([ qw(etlantic sink), @words, '-d', $destination->connstr('postgres') ]);
}

sql($source, q{
	CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3), (4, 5, 6);
	ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE copier LOGIN REPLICATION;
	SELECT etl_sink_publish('p', '{public.*}')});
sql($destination, 'SELECT etl_unwatch()');
subscribe('{}');
paused('public.t', 'may not read', 'a backfill waits for its grant');
sql($source, 'GRANT SELECT ON t TO copier');
paused('public.t', 'BYPASSRLS', 'and for the right to see all rows');
sql($source, 'ALTER ROLE copier BYPASSRLS');
is(sql($destination, 'CALL etl_sink_sync(); SELECT count(*) FROM t'), 2, 'and runs at the first sync after that');
await($destination, $status, 'live|', 'with no decision');

for (
	[ 'SET session_replication_role = replica; DELETE FROM t WHERE id = 1', '1 missing' ],
	[ 'ALTER TABLE t DISABLE TRIGGER ALL; DELETE FROM t; ALTER TABLE t ENABLE TRIGGER ALL', '2 missing' ],
	[ 'SET session_replication_role = replica; UPDATE t SET a = 0 WHERE id = 1', '1 changed' ],
	[ 'ALTER TABLE t ALTER a TYPE int USING a + 1', '2 changed' ],
	[ 'ALTER TABLE t DROP b; ALTER TABLE t ADD b int', '2 changed' ],
	[ 'ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b', '2 changed' ])
{
	my ($statement, $finding) = @$_;

	like(sql($destination, "$statement; $status"), qr/^behind\|it was changed here/, "noticed: $statement");
	await($destination, $status, "$differs $finding", 'a sync finds the difference');
	like((command(qw(repair t)))[0], qr/t is live/, 'and a repair mends it');
}
equal('public.t', 'the rows are right');
$destination->command_like([qw(etlantic sink verify t -d postgres)], qr/has the rows of its source/, 'as the command says');

is(sql($destination, "ALTER TABLE t ADD own int, ALTER a SET STATISTICS 5; ALTER TABLE t DROP own; $status"),
	'live|', 'DDL that changes none of its values leaves a sink live');
sql($source, 'ALTER TABLE t ALTER a TYPE bigint; TRUNCATE t; INSERT INTO t VALUES (1, 2, 3), (7, 8, 9)');
$destination->poll_query_until('postgres', 'SELECT max(id) = 7 FROM t');
is(sql($destination, $status), 'live|', "and so do the stream's own DDL and TRUNCATE");
is(sql($destination, "BEGIN; ALTER TABLE t DROP b; $status; ROLLBACK"), 'paused|public.t has no column b',
	'a sink that lacks a column says so before any row fails');

sql($destination, 'INSERT INTO t VALUES (100)');
$destination->command_checks_all([qw(etlantic sink verify t -d postgres)], 1, [qr/extra.*100/], [qr/^$/],
	'the command fails for a difference');
sql($source, 'ALTER TABLE t ADD luck float8 DEFAULT random()');
paused('public.t', 'would lose what was written to the sink here', 'no resync takes such a row by itself');
like((command(qw(recopy t)))[0], qr/t is resyncing/, 'but a person can');
equal('public.t', 'and then it is gone');
await($destination, $status, 'live|', 'with the finding');

subscribe('{"auto_resync": true}');
sql($destination, 'INSERT INTO t VALUES (100)');
await($destination, $status, "$differs 1 extra", 'nor does auto_resync take it');
like((command(qw(repair t)))[0], qr/is behind.*1 extra/s, 'nor a repair');
like((command(qw(repair t --delete-extra)))[0], qr/is live/, 'unless it is told to');
subscribe('{}');

sql($source, 'ALTER TABLE t DROP CONSTRAINT t_pkey');
paused('public.t', 'cannot publish it: it needs a primary key', 'a table that loses its key pauses');
sql($source, 'ALTER TABLE t ADD PRIMARY KEY (id)');
paused('public.t', 'publishes it again', 'a key that is back is not asked for');
sql($source, 'CREATE SCHEMA aside; ALTER TABLE t SET SCHEMA aside');
paused('public.t', 'it is gone', 'the reason keeps up with the source');
sql($source, 'ALTER TABLE aside.t SET SCHEMA public');
decide('resync', 'public.t');
await($destination, $status, 'live|', 'a resync ends it');
one_stream('in one stream');

like(sql($destination, "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL); $status"),
	qr/^behind\|another table/, 'a table that takes the name here is not live');
paused('public.t', 'no longer has its table', 'and waits for a resync');

done_testing();
