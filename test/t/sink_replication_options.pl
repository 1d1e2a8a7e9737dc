# Replicated sinks with the library preloaded: their options, rejections and refused rows.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReplicationTest qw(start_pair conninfo subscribe sql error await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair("shared_preload_libraries = 'etlantic'", 'etlantic.sink_naptime = 0');

sub columns
{
	my ($table) = @_;
	return sql($destination, qq{
		SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = '$table'::regclass AND attnum > 0 AND NOT attisdropped});
}

# Every kind of message has to be mapped, and a long value is not sent again while it is unchanged.
my $next = 100;

sub write_rows
{
	my ($table, $column) = @_;
	$next += 10;
	return sql($source, qq{
		INSERT INTO $table (id) SELECT generate_series($next, $next + 3);
		UPDATE $table SET $column = id % 50 WHERE id % 2 = 0; UPDATE $table SET id = -id WHERE id = $next;
		DELETE FROM $table WHERE id = $next + 1});
}

sql($source, q{
	CREATE TABLE t (card text DEFAULT '4111', id int PRIMARY KEY, a int DEFAULT 1, b int DEFAULT 2,
					long text, ssn text DEFAULT '078', tail text GENERATED ALWAYS AS (right(card, 2)) STORED,
					twice int GENERATED ALWAYS AS (a * 2) STORED);
	ALTER TABLE t ALTER long SET STORAGE EXTERNAL;
	INSERT INTO t (id, long) VALUES (2, repeat('x', 5000));
	CREATE TABLE u (id int PRIMARY KEY, ssn text DEFAULT '219', v int);
	CREATE TABLE by_card (card text PRIMARY KEY, n int); INSERT INTO by_card VALUES ('a', 1), ('b', 1), ('c', 2);
	SELECT etl_sink_publish('p', '{public.*}')});

like(subscribe('p', '{"tables": {"t": {}}}'), qr/cannot match any subject/, 'a table needs its schema');
like(subscribe('p', '{"tables": {"*": {"exclud": []}}}'), qr/exclud/, 'an unknown option is refused');
like(error($destination, sprintf q{BEGIN; SET LOCAL client_min_messages = warning;
	SELECT etl_sink_subscribe('p', '%s', '{"tables": {"public.u": {"exclude": ["card"]}}}'); ROLLBACK}, conninfo()),
	qr/public.u has a column "card"/, 'and an unknown column gets a warning');
is(error($destination, sprintf q{BEGIN; SELECT etl_sink_subscribe('p', '%s', '%s'); ROLLBACK},
		conninfo(), slurp_file('docs/replication.md') =~ /^```json\n(.*?)^```/ms), '', "the manual's options are valid");
my $mapping = '"exclude": ["card"], "tables": {"*.clash": {"rename": {"id": "other"}},
	"public.t": {"exclude": ["ssn"], "rename": {"id": "key", "a": "b", "b": "a"}}}';
is(subscribe('p', "{$mapping}"), '', 'subscribed');
equal('public.t', 'the backfill excludes and renames', 'id, a, b, long, twice', 'key, b, a, long, twice');
is(columns('t') . ', ' . columns('u'), 'key b a long twice, id ssn v', 'each table by its own options');
write_rows('t', 'a');
equal('public.t', 'and so does the stream', 'id, a, b, long, twice', 'key, b, a, long, twice');

sql($source, 'CREATE TABLE clash (id int PRIMARY KEY, other int)');
paused('public.clash', 'two columns the name', 'a name cannot be given twice');
sql($source, 'DROP TABLE clash');
sql($destination, q{SELECT etl_sink_remove('clash')});
paused('public.by_card', 'key is excluded', 'rows cannot be found without their key');
sql($source, 'ALTER TABLE by_card REPLICA IDENTITY FULL');
decide('resync', 'public.by_card');
equal('public.by_card', 'unless the source sends whole rows', 'n');
sql($source, q{DELETE FROM by_card WHERE card = 'b'; UPDATE by_card SET n = 3 WHERE card = 'c'});
equal('public.by_card', 'which are then found by the rest', 'n');

sql($source, q{
	ALTER TABLE t RENAME ssn TO tax; INSERT INTO t (id) VALUES (3);
	ALTER TABLE t ALTER tax DROP DEFAULT, ALTER tax TYPE int USING length(tax); INSERT INTO t (id, tax) VALUES (4, 4);
	ALTER TABLE t DROP card CASCADE; ALTER TABLE t ADD card float8 DEFAULT random()});
write_rows('t', 'b');
equal('public.t', 'changes to excluded columns stop nothing', 'id, a, b, long', 'key, b, a, long');
is(sql($destination, q{SELECT count(*) FROM etlantic.sink_proposals WHERE sink = 'public.t'}), 0, 'and make no proposal');

sql($source, 'BEGIN; INSERT INTO u VALUES (1); ALTER TABLE u RENAME v TO w; UPDATE u SET w = 7; COMMIT');
write_rows('u', 'w');
paused('public.u', 'field_renamed v', 'a rename pauses');
is(decide('reject', 'public.u'), '', 'and can be rejected');
equal('public.u', 'the held rows arrive under the old name', 'id, ssn, w', 'id, ssn, v');

is(subscribe('p', qq{{$mapping, "auto_apply": false}}), '', 'subscribing again changes the options');
sql($source, 'ALTER TABLE u ADD unwanted int DEFAULT 1; ALTER TABLE u ADD luck float8 DEFAULT random(); ALTER TABLE u ADD x int DEFAULT 5');
write_rows('u', 'x');
paused('public.u', 'auto_apply is off', 'without auto_apply a new column waits');
decide('reject', 'public.u');
paused('public.u', 'new column luck', 'also one that needs a resync');
like(decide('apply', 'public.u'), qr/cannot be applied/, 'which cannot be applied');
decide('reject', 'public.u');
paused('public.u', 'auto_apply is off', 'but rejected');
decide('apply', 'public.u');
equal('public.u', 'the sink has the column that was applied', 'id, w, x', 'id, v, x');
is(columns('u'), 'id ssn v x', 'and neither of the others');
one_stream('the streams merge');
$destination->restart;
write_rows('u', 'w');
equal('public.u', 'the mapping outlasts a restart', 'id, w, x', 'id, v, x');

subscribe('p', qq{{$mapping, "auto_resync": true}});
sql($source, 'ALTER TABLE u DROP CONSTRAINT u_pkey, ADD PRIMARY KEY (id, x)');
write_rows('u', 'w');
equal('public.u', 'auto_resync needs no person', 'id, w, x', 'id, v, x');
is(columns('u') . sql($destination, q{SELECT ' ' || status FROM etlantic.sink_proposals ORDER BY id DESC LIMIT 1}),
	'id ssn v x resynced', 'and keeps what was rejected out');
subscribe('p', "{$mapping}");

sql($destination, 'ALTER TABLE u ADD CONSTRAINT small CHECK (v < 1000)');
sql($source, 'BEGIN; INSERT INTO t (id) VALUES (5); INSERT INTO u (id, w) VALUES (5, 31337); COMMIT');
write_rows($_, $_ eq 't' ? 'a' : 'w') for 't', 'u';
paused('public.u', 'refused a row%constraint "small"', 'a refused row pauses its table');
equal('public.t', 'and no other', 'id, a, b', 'key, b, a');
like(sql($destination, q{SELECT detail FROM etl_status() WHERE item = 'sink public.u' AND NOT ok}),
	qr/^(?!.*31337).*"small"/, 'etl_status() gives the cause, and no value');
like(decide('apply', 'public.u'), qr/has no DDL/, 'there is nothing to apply');
sql($destination, 'ALTER TABLE u DROP CONSTRAINT small');
equal('public.u', 'the rows arrive once the cause is gone', 'id, w, x', 'id, v, x');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'and the sink is live');

sql($destination, 'INSERT INTO u (id, x) VALUES (6, 5)');
sql($source, 'INSERT INTO u (id, w) VALUES (6, 6)');
paused('public.u', 'refused a row', 'a conflict pauses too');
is(decide('resync', 'public.u'), '', 'and can be resynced');
equal('public.u', "which takes the source's row", 'id, w, x', 'id, v, x');

sql($source, q{
	SELECT etl_policy_set('wary', '{"rules": [{"kind": ["field_added", "constraint_added"], "action": "quarantine"}]}');
	SELECT etl_watch(profile => 'wary')});
for my $case (
	[ 'q int DEFAULT 3', 'COMMIT' ],
	[ 'CHECK (id <> 0)', 'COMMIT' ],
	[ 'CHECK (id <> 1000000)', q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'} ])
{
	my ($change, $commit) = @$case;
	my $before = sql($destination, 'SELECT u::text FROM u ORDER BY 1');

	sql($source, "BEGIN; UPDATE u SET w = w + 1; ALTER TABLE u ADD $change; $commit");
	paused('public.u', 'gate at the source is closed', "a quarantine at the source pauses the sink: $change");
	is(sql($destination, 'SELECT u::text FROM u ORDER BY 1'), $before, 'before that transaction');
	like(decide('apply', 'public.u'), qr/closed at the source/, 'whatever is decided here');
	sql($source, q{SELECT etl_schema_monitor(); SELECT etl_schema_acknowledge('u@latest')});
	equal('public.u', 'until the gate opens', 'id, w, q', 'id, v, q');
}

# The stream carries a commit that waits for a standby before any query at the source sees it.
sql($source, q{ALTER SYSTEM SET synchronous_commit = local; ALTER SYSTEM SET synchronous_standby_names = 'away'});
$source->reload;
my $stalled = $source->background_psql('postgres', on_error_stop => 0);
$source->poll_query_until('postgres', 'SHOW synchronous_standby_names', 'away') or die 'no reload';
$stalled->query_until(qr/sent/, "SET synchronous_commit = on;\n\\echo sent\nALTER TABLE u ADD CHECK (id <> 2000000);\n");
$source->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'})
  or die 'no stall';
paused('public.u', 'gate at the source is closed', 'its quarantine pauses the sink');
sql($source, q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
$stalled->quit;
paused('public.u', 'gate at the source is closed', 'which stays so');
sql($source, q{SELECT etl_schema_acknowledge('u@latest')});
equal('public.u', 'until the gate opens', 'id, w, q', 'id, v, q');
sql($source, q{SELECT etl_watch(profile => 'development')});

sql($destination, q{
	SELECT etl_policy_set('strict', '{"production": true, "rules": [{"kind": "field_added", "action": "require_approval"}]}');
	SELECT etl_watch(profile => 'strict')});
sql($source, 'ALTER TABLE u ADD y int DEFAULT 9');
write_rows('u', 'y');
equal('public.u', "the destination's policy refuses no replicated DDL", 'id, y');
is(sql($destination, q{SELECT kind, path FROM etlantic.drift WHERE subject = 'public.u' AND path = 'y'}),
	'field_added|y', 'it is recorded');
one_stream('all streams merge');
await($destination, 'SELECT DISTINCT status FROM etlantic.sinks', 'live', 'and flow');
like(error($destination, q{SELECT etl_schema_gate('public.u')}), qr/gate of public.u is closed/, 'but its gate is closed');

$destination->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$destination->restart;
paused('public.t', 'shared_preload_libraries', 'without the library a mapped sink says so');
unlike(slurp_file($destination->logfile), qr/terminated by signal|leak/, 'no process crashed');

done_testing();
