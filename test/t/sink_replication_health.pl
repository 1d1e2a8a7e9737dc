# What a destination says of its replicated sinks: their lag, and tables of one name from two sources.
use strict;
use warnings;

use EtlanticRelease qw(eventually);
use ReplicationTest qw(start_pair conninfo subscribe sql error await equal paused);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');
my $problems = 'SELECT item FROM etl_status() WHERE NOT ok ORDER BY 1';

# Unlike await(), it runs no sync.
sub becomes
{
	my ($query, $expected, $name) = @_;
	return eventually($destination, 'postgres', $query, $expected, $name);
}

sql($source, q{
	CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1);
	SELECT etl_sink_publish('p', '{public.*}')});

sql($destination, 'CREATE DATABASE plain');
$destination->safe_psql('plain', sprintf q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_sink_subscribe('plain', '%s', '{"publication": "p"}');
	CALL etl_sink_sync()}, conninfo());
$destination->command_ok([qw(etlantic status -d plain)], 'a destination that is set up as the manual says is healthy');
$destination->safe_psql('plain', q{SELECT etl_sink_unsubscribe('plain')});

like(subscribe('p', qq{{"max_lag": "$_"}}), qr/max_lag must be a time/, "max_lag cannot be $_") for qw(soon 0 1000d);
subscribe('p', '{"max_lag": "1s"}');
equal('public.a', 'the rows are copied');
becomes(q{SELECT DISTINCT status, lag, applied_at > now() - interval '1s' FROM etlantic.sinks}, 'live|00:00:00|t',
	'a stream that has caught up has no lag');
sql($destination, 'SELECT pg_sleep(1.2)');
is(sql($destination, "SELECT DISTINCT status, lag FROM etlantic.sinks; $problems"), 'live|00:00:00',
	'nor after it has been idle for longer than max_lag');

my $reader = $destination->background_psql('postgres');
$reader->query_safe('BEGIN; SELECT count(*) AS long_report FROM a');
sql($source, 'TRUNCATE a; INSERT INTO b VALUES (1)');
becomes(q{SELECT sink, status, lag > '1s', applied_at < now() - interval '1s',
	reason ~ 'waits for table public.a, which process \d+ holds for .*long_report' FROM etlantic.sinks},
	"public.a|behind|t|t|t\npublic.b|behind|t|t|t", 'a query that holds up the stream makes all its sinks behind');
like(error($destination, q{SELECT etl_schema_gate('b')}), qr/is behind.*long_report/s, 'their gates are closed');
like(sql($destination, $problems), qr/^sink public.a\nsink public.b$/, 'and etl_status() says so');
like(sql($destination, q{CREATE ROLE watcher; SELECT etl_grant('watcher', 'read', '*');
	SET ROLE watcher; SELECT DISTINCT reason ~ 'holds$' FROM etlantic.sinks}),
	qr/t$/, "another role's query is not shown");
$reader->quit;
becomes('SELECT DISTINCT status FROM etlantic.sinks; TABLE b', "live\n1", 'they are live once it ends');

my $sender = sql($source, 'SELECT active_pid FROM pg_replication_slots');
kill 'STOP', $sender;
sql($source, 'INSERT INTO b VALUES (2)');
my $stalled = eval {
	await($destination, q{SELECT DISTINCT status, reason ~ 'has not caught up' FROM etlantic.sinks}, 'behind|t',
		'rows that the source has not sent count too');
};
kill 'CONT', $sender;
die "the stall was not seen\n" if !$stalled;
becomes('SELECT DISTINCT status FROM etlantic.sinks; SELECT count(*) FROM b', "live\n2", 'until they arrive');

$source->stop;
becomes(q{SELECT DISTINCT status, reason ~ 'no apply worker' FROM etlantic.sinks}, 'behind|t',
	'a source that is gone is noticed with no sync');
$source->start;
becomes('SELECT DISTINCT status FROM etlantic.sinks', 'live', 'and so is its return');

my $slot = sql($destination, 'SELECT DISTINCT slot FROM etlantic.sinks');
sql($destination, "ALTER SUBSCRIPTION $slot DISABLE");
becomes('SELECT DISTINCT status FROM etlantic.sinks', 'behind', 'as is a worker that is gone');
sql($destination, "ALTER SUBSCRIPTION $slot ENABLE");

sql($source, 'CREATE DATABASE europe');
$source->safe_psql('europe', q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(); CREATE TYPE mood AS ENUM ('ok');
	CREATE TABLE b (id int PRIMARY KEY, feel mood); INSERT INTO b VALUES (7, 'ok');
	SELECT etl_sink_publish('eu', '{public.*}')});
my $subscribe = sprintf q{SELECT etl_sink_subscribe('eu', '%s dbname=europe', '%%s')}, conninfo();
sql($destination, sprintf $subscribe, '{}');
await($destination, q{SELECT item, detail ~ 'leaves out public.b.*"schemas"' FROM etl_status() WHERE NOT ok},
	'subscription eu|t', "a second source's table of the same name is reported for as long as it is left out");
like(error($destination, sprintf $subscribe, qq{{"schemas": {"public": "$_"}}}), qr/schema/, "no sink goes into \"$_\"")
  for '', 'pg_catalog', 'etlantic';
sql($destination, sprintf $subscribe, '{"schemas": {"public": "The EU"}}');
await($destination, qq{SELECT subject, status FROM etlantic.sinks WHERE sink = '"The EU".b'; $problems},
	'public.b|live', 'the option "schemas" gives it a place');
$source->safe_psql('europe', q{ALTER TABLE b ADD n int DEFAULT 3; INSERT INTO b VALUES (8, 'ok', 4); DELETE FROM b WHERE id = 7});
sql($source, 'INSERT INTO b VALUES (3)');
becomes('TABLE "The EU".b; SELECT sum(id) FROM b', "8|ok|4\n6", "each table gets its own source's rows and columns");
$source->safe_psql('europe', 'ALTER TABLE b DROP n; TRUNCATE b');
paused('"The EU".b', 'field_removed n', 'and pauses by itself');
sql($destination, 'SELECT etl_sink_resync(proposal) FROM etlantic.sinks WHERE proposal IS NOT NULL');
await($destination, 'SELECT count(*) FROM "The EU".b; SELECT sum(id) FROM b; SELECT DISTINCT status FROM etlantic.sinks',
	"0\n6\nlive", 'until it is resynced');

done_testing();
