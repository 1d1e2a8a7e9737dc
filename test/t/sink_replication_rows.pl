# Verifying a replicated sink's rows, repairing them, and copying them again.
use strict;
use warnings;

use EtlanticRelease qw(eventually);
use IPC::Run qw(start);
use ReplicationTest qw(start_pair conninfo subscribe sql error await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');

sub verify { my ($sink) = @_; return sql($destination, "SELECT * FROM etl_sink_verify('$sink') ORDER BY 1, 2") }
sub status { my ($table) = @_; return "SELECT status, reason FROM etlantic.sinks WHERE sink = 'public.$table';" }
sub damage { my ($statements) = @_; return sql($destination, $statements) }

sql($source, q{
	CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a bool, b text);
	CREATE DOMAIN code AS varchar(9) CHECK (VALUE <> '');
	CREATE TABLE big (id int PRIMARY KEY, n int, secret text); CREATE TABLE loose (a int, b text);
	ALTER TABLE loose REPLICA IDENTITY FULL;
	CREATE TABLE "Odd one" (m mood, "the key" code, p pair, at timestamptz, f float8, span interval, j json, b bytea,
		c char(4), amount numeric(8, 3), twice float8 GENERATED ALWAYS AS (f * 2) STORED, PRIMARY KEY (m, "the key"));
	CREATE TABLE words (w text COLLATE "C" PRIMARY KEY); CREATE TABLE listed (k int[] PRIMARY KEY, n int);
	CREATE TABLE events (day int PRIMARY KEY) PARTITION BY RANGE (day);
	CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (3); CREATE TABLE late PARTITION OF events DEFAULT;
	INSERT INTO big SELECT i, i, 's' FROM generate_series(1, 25000) i;
	INSERT INTO loose VALUES (1, 'x'), (1, 'x'), (NULL, ''), (NULL, NULL);
	INSERT INTO "Odd one" VALUES ('ok', E'it''s "\\\\{}', '(t,)', now(), 0.1, '1 day 2s', '{"a":  1}', '\x00', 'c', 1.5),
		('sad', 'NULL', '(,)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
	INSERT INTO words SELECT CASE i % 2 WHEN 0 THEN 'B' ELSE 'a' END || i FROM generate_series(1, 12000) i;
	INSERT INTO listed VALUES ('{1,2}', 1), ('{}', 2); INSERT INTO events SELECT generate_series(1, 5);
	ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE postgres SET bytea_output = escape;
	SELECT etl_sink_publish('p', '{public.*}')});

# A server may be built without ICU.
my $collation = sql($destination, q{SELECT coalesce(to_regcollation('"und-x-icu"'), '"POSIX"')});
sql($destination, "CREATE TABLE words (w text COLLATE $collation PRIMARY KEY)");
subscribe('p', '{"tables": {"public.big": {"exclude": ["secret"], "rename": {"id": "number"}}}}');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'all tables are live');
is(sql($destination, q{SET DateStyle = German; SELECT * FROM etlantic.sinks, etl_sink_verify(sink)}), '',
	'equal tables have no differences, whatever their types, names, collations and settings');

damage(q{DELETE FROM big WHERE number IN (1, 25000) OR number BETWEEN 9998 AND 10003;
	UPDATE big SET n = NULL WHERE number IN (10004, 20001); INSERT INTO big VALUES (-2), (-1), (30000)});
is(verify('big'), <<~'ROWS' =~ s/\n$//r, 'ranges are exact, across chunks and at both ends');
	changed|{10004}|{10004}|1
	changed|{20001}|{20001}|1
	extra|{-2}|{-1}|2
	extra|{30000}|{30000}|1
	missing|{1}|{1}|1
	missing|{25000}|{25000}|1
	missing|{9998}|{10003}|6
	ROWS
is(sql($destination, status('big')), q{behind|its rows differ from the source's: 8 missing, 2 changed, 3 extra},
	'and the sink is no longer live');
sql($destination, q{ALTER TABLE big ADD own text; UPDATE big SET own = 'mine' WHERE number = 20001});
is(sql($destination, q{SELECT etl_sink_repair('big'); SELECT n, own FROM big WHERE number = 20001;} . status('big')),
	"10\n20001|mine\nbehind|its rows differ from the source's: 3 extra", 'a repair keeps what only the sink has');
is(sql($destination, q{SELECT etl_sink_repair('big', delete_extra => true);} . status('big')), "3\nlive|",
	'unless it is told otherwise');
equal('public.big', 'the rows are equal again', 'id, n', 'number, n');

is(sql($destination, q{UPDATE big SET own = 'x' WHERE number = 5; BEGIN; DELETE FROM big; ROLLBACK;} . status('big')),
	'live|', "writing the owner's columns, or rolling back, leaves a sink live");
sql($destination, 'DELETE FROM big WHERE number = 7');
like(error($destination, q{SELECT etl_schema_gate('big')}), qr/is behind.*changed here/s,
	'a row that is deleted here closes the gate at once');
await($destination, status('big') . 'SELECT item FROM etl_status() WHERE NOT ok',
	"behind|its rows differ from the source's: 1 missing\nsink public.big", 'the next sync finds out what differs');
sql($destination, 'INSERT INTO big VALUES (7, 7)');
await($destination, status('big'), 'live|', 'and that nothing does any more');
sql($destination, 'TRUNCATE big');
is(verify('big'), 'missing|{1}|{25000}|25000', 'an empty table is one range');
like(error($destination, q{SELECT etl_sink_repair('big')}), qr/too many.*etl_sink_recopy/s, 'which is too much to repair');
sql($destination, q{SELECT etl_sink_recopy('big')});
like(error($destination, q{SELECT etl_sink_verify('big')}), qr/being copied/, 'a sink that does not flow is not verified');
await($destination, status('big') . 'SELECT count(*) FROM big', "live|\n25000", 'a recopy brings all back');
is(sql($destination, q{SELECT status, reason, decided_by IS NOT NULL FROM etlantic.sink_proposals;
	UPDATE big SET n = 0 WHERE false; SELECT status FROM etlantic.sinks WHERE sink = 'public.big'}),
	"resynced|a recopy was asked for|t\nbehind", 'it is recorded, and writes to the new table are noticed');
one_stream('the table rejoins');

damage(q{DELETE FROM "Odd one" WHERE m = 'ok'; UPDATE "Odd one" SET p = NULL; UPDATE listed SET n = 0 WHERE n = 2;
	DELETE FROM words WHERE w IN ('a1', 'B12000'); INSERT INTO words VALUES ('b');
	DELETE FROM loose WHERE ctid = '(0,1)'; UPDATE loose SET b = NULL WHERE b = ''});
is(verify('words'), "extra|{b}|{b}|1\nmissing|{B12000}|{B12000}|1\nmissing|{a1}|{a1}|1", 'the two ends may sort differently');
is(sql($destination, q{SELECT difference, first_key[1] FROM etl_sink_verify('loose') ORDER BY 1, 2}),
	qq{changed|(,)\nchanged|(1,x)\nmissing|(,"")}, 'rows without a key are counted');
like(error($destination, q{SELECT etl_sink_repair('loose')}), qr/has no key/, 'and cannot be repaired');
is(sql($destination, q{SELECT etl_sink_repair('"Odd one"'), etl_sink_repair('listed'), etl_sink_repair('words', true)}),
	'2|1|3', 'any keys and values can');
sql($destination, q{SELECT etl_sink_recopy('loose')});
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'all are live again');
is(sql($destination, 'SELECT * FROM etlantic.sinks, etl_sink_verify(sink)'), '', 'and equal');

sql($source, q{ALTER TABLE big ALTER id TYPE smallint; ALTER TABLE "Odd one" ALTER amount TYPE numeric(7, 2)});
for my $table ('public.big', 'public."Odd one"')
{
	paused($table, 'narrowed', "a narrower type pauses $table");
	decide('reject', $table);
}
sql($source, 'DROP TABLE early');
paused('public.events', 'partition', 'as does a dropped partition');
decide('reject', 'public.events');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'the sinks keep their types and rows');
one_stream('in one stream');
damage('INSERT INTO big VALUES (100000)');
is(verify('"Odd one"') . verify('big'), 'extra|{100000}|{100000}|1', "values are compared in the sink's types");
is(verify('events') . sql($destination, status('events')), 'extra|{1}|{2}|2live|', 'kept rows are listed, and are no fault');

my $script = PostgreSQL::Test::Utils::tempdir() . '/writes.sql';
PostgreSQL::Test::Utils::append_to_file($script, <<~'SQL');
	\set id random(1, 20)
	UPDATE big SET n = n + 1 WHERE id = :id + 15000;
	DELETE FROM big WHERE id = :id;
	INSERT INTO big VALUES (21 - :id, :id) ON CONFLICT DO NOTHING;
	SQL
my $writer = start([ qw(pgbench -n -T 600 -R 200 -f), $script, $source->connstr('postgres') ], '>', \my $output, '2>&1');
$destination->poll_query_until('postgres', 'SELECT n > 15001 FROM big WHERE number = 15001');
damage('DELETE FROM big WHERE number IN (50, 15050)');
is(verify('big'), "extra|{100000}|{100000}|1\nmissing|{15050}|{15050}|1\nmissing|{50}|{50}|1",
	'rows that are on their way are no differences');
is(sql($destination, q{SELECT etl_sink_repair('big', true)}) . verify('big'), '3', 'and a repair works among them');
$writer->kill_kill;
equal('public.big', 'with nothing lost', 'id, n', 'number, n');

sql($destination, q{CREATE ROLE checker; SELECT etl_grant('checker', 'review', '*')});
like(error($destination, q{SET ROLE checker; SELECT etl_sink_verify('big')}), qr/permission denied for table big/,
	'keys are shown only to a role that may read the table');
like(error($destination, q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT etl_sink_verify('big')}), qr/READ COMMITTED/,
	'an old snapshot is refused');

sql($destination, q{CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0});
sql($source, q{SELECT etl_sink_publish('few', '{public.loose}'); INSERT INTO loose VALUES (2, convert_from('\xc3a9', 'UTF8'))});
$destination->safe_psql('latin', sprintf q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_sink_subscribe('few', '%s', '{"auto_resync": true}');
	CALL etl_sink_sync()}, conninfo());
is($destination->safe_psql('latin', q{SELECT * FROM etl_sink_verify('loose'); DELETE FROM loose}), '',
	'the two ends may have different encodings');
eventually($destination, 'latin', 'CALL etl_sink_sync(); SELECT status, (SELECT count(*) FROM loose) FROM etlantic.sinks',
	'live|5', 'with auto_resync, deleted rows come back by themselves');
is($destination->safe_psql('latin', q{SELECT FROM etl_sink_unsubscribe('few');
	SELECT count(*) FROM pg_trigger WHERE tgrelid = 'loose'::regclass}) =~ s/\s//gr, 0, 'the trigger goes with the sink');

sql($destination, q{CREATE TABLE own (id int PRIMARY KEY); SELECT etl_sink_add('own', 'public.job')});
like(error($destination, q{SELECT etl_sink_verify('job')}), qr/not loaded by replication/, "a job's sink is not verified");
is(sql($destination, q{SELECT etl_sink_recopy('job'); SELECT FROM etl_sink_swap('job');} . status('job')) =~ s/\n+/ /r,
	'public.job__etl_shadow live|', 'but it can be rebuilt');

done_testing();
