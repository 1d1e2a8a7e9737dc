# What replicated sinks take from their source, and how a stream stops.
use strict;
use warnings;

use EtlanticRelease qw(eventually);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReplicationTest qw(start_pair subscribe sql error await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');
my @tables = map { "t$_" } 1 .. 12;
my $slots = 'SELECT count(*) FROM pg_replication_slots';

sub for_all
{
	my ($statement) = @_;
	return join '', map { $statement =~ s/%/$_/gr . ';' } @tables;
}

sub reconfigure
{
	my ($node, @settings) = @_;

	$node->append_conf('postgresql.conf', $_) for @settings;
	return $node->restart;
}

sql($source, for_all('CREATE TABLE % (id int PRIMARY KEY, old int, n int)') . q{
	CREATE TABLE other (id int PRIMARY KEY, a int, b int)});
reconfigure($source, 'max_slot_wal_keep_size = -1', 'max_replication_slots = 10');
like(error($source, q{SELECT etl_sink_publish('p', '{public.*}')}), qr/after a restart.*shared_preload_libraries/s,
	'a source that could not bound its WAL does not publish');
reconfigure($source, "shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');
is(error($source, q{SELECT etl_sink_publish('p', '{public.*}')}), '', 'one that preloads the library does');
subscribe('p', '{"tables": {"public.other": {"rename": {"a": "b", "b": "a"}}}}');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'all tables are live');

my $log_start = -s $destination->logfile;
sql($source, 'BEGIN;'
	  . for_all('INSERT INTO % VALUES (1); ALTER TABLE % DROP old; ALTER TABLE % ADD new int; INSERT INTO other VALUES (1);'
		  . 'TRUNCATE %, other; INSERT INTO % VALUES (2, 2, 2)')
	  . 'INSERT INTO other VALUES (1); COMMIT');
eventually($destination, 'postgres', 'SELECT id FROM other', 1, 'an untouched table flows past twelve that pause');
is(sql($destination, q{SELECT count(*), count(DISTINCT slot) FROM etlantic.sinks WHERE status = 'paused'}) . sql($source, $slots),
	'12|12', 'they share one slot');
is(scalar(() = slurp_file($destination->logfile, $log_start) =~ /the stream stops/g), 1, 'and stop the stream once');
decide('apply', 'public.t1');
equal('public.t1', 'one of them can go ahead');
is(sql($destination, 'SELECT count(*) FROM t2'), 0, 'while the rest stay held');
sql($destination, 'SELECT etl_sink_apply(proposal) FROM etlantic.sinks WHERE proposal IS NOT NULL');
equal("public.$_", "$_ gets its rows") for 't2', 't12';
one_stream('all rejoin');

sql($destination, q{SELECT etl_sink_recopy('t1')});
sql($source, 'ALTER TABLE t1 ADD later int; TRUNCATE t1; INSERT INTO t1 VALUES (1); UPDATE other SET a = 5');
eventually($destination, 'postgres', 'SELECT b FROM other', 5, 'a table that awaits its recopy stalls no other');
equal('public.t1', 'and gets its rows by that');
one_stream('before it rejoins');

reconfigure($destination, 'log_min_messages = log');
sql($destination, 'ALTER TABLE t1 ADD CONSTRAINT small CHECK (id < 10)');
sql($source, 'BEGIN; INSERT INTO t1 VALUES (10); INSERT INTO other VALUES (2); COMMIT');
eventually($destination, 'postgres', 'SELECT count(*) FROM other', 2, 'a refused row stalls no other table, whatever is logged');
paused('public.t1', 'refused a row%"small"', 'its own pauses');
sql($destination, 'ALTER TABLE t1 DROP CONSTRAINT small');
equal('public.t1', 'until the row fits');
one_stream('it rejoins');

sql($source, for_all('ALTER TABLE % DROP n; INSERT INTO % VALUES (3)') . 'INSERT INTO other VALUES (3)');
await($destination, q{SELECT count(*) FROM other; SELECT count(*) FROM etlantic.sinks WHERE status = 'paused'},
	"3\n12", 'twelve tables pause one after the other');
cmp_ok(sql($source, $slots), '<=', 8, 'and leave two slots free');
sql($destination, q{SELECT CASE WHEN needs_resync THEN etl_sink_resync(id) ELSE etl_sink_apply(id)::text END
	FROM etlantic.sink_proposals WHERE status = 'pending'});
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'all come back');
equal("public.$_", "$_ has its rows") for @tables;
one_stream('in one stream');

$log_start = -s $destination->logfile;
reconfigure($destination, "shared_preload_libraries = ''", 'log_min_messages = warning');
sql($source, 'INSERT INTO other VALUES (4, 1, 2)');
$destination->wait_for_log(qr/_preload" does not exist/, $log_start);
is(sql($destination, 'SELECT count(*) FROM other'), 3, 'a worker that could not rename columns applies nothing');
reconfigure($destination, "shared_preload_libraries = 'etlantic'");
equal('public.other', 'and one that can loses nothing', 'id, a, b', 'id, b, a');

$destination->stop;
sql($source, q{SELECT etl_sink_publish('p', '{public.*}', '{"max_wal": "4MB"}')});
$source->restart;
ok($source->poll_query_until('template1', qq{
	SELECT ($slots) = 0 WHERE pg_logical_emit_message(true, 'filler', repeat('x', 500000)) IS NOT NULL}),
	'after a restart, a slot is bounded although nobody uses its database');

done_testing();
