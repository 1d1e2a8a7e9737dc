# Sinks that logical replication loads: each kind of change, and each decision.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReplicationTest qw(start_pair conninfo subscribe sql error await equal paused decide one_stream);
use Test::More;

my ($source, $destination) = start_pair();

sql($source, q{
	CREATE SCHEMA app; CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (x int, y text);
	CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 2;
	CREATE TABLE app.a (id int PRIMARY KEY, gone text NOT NULL DEFAULT 'g', n numeric(8,3), feel mood,
						p pair DEFAULT '(1,one)', next int GENERATED ALWAYS AS (id + 1) STORED);
	CREATE TABLE app.b (id int PRIMARY KEY, v int NOT NULL);
	CREATE TABLE app.keyless (v int, own int GENERATED ALWAYS AS (twice(v)) STORED);
	CREATE TABLE app.private (id int PRIMARY KEY);
	INSERT INTO app.a (id, n) SELECT i, i / 7.0 FROM generate_series(1, 100) i;
	INSERT INTO app.b VALUES (1, 1);
	CREATE ROLE copier LOGIN REPLICATION; GRANT USAGE ON SCHEMA app TO copier;
	GRANT SELECT ON ALL TABLES IN SCHEMA app TO copier;
	ALTER DEFAULT PRIVILEGES IN SCHEMA app GRANT SELECT ON TABLES TO copier;
	SELECT etl_sink_publish('shop', '{app.*}', '{"exclude_tables": ["app.private"]}')});

my $conninfo = conninfo() . ' user=copier password=sesame';
like(error($destination, "DO \$\$ BEGIN EXECUTE \$q\$ SELECT etl_sink_subscribe('shpo', '$conninfo') \$q\$; END \$\$"),
	qr/publishes nothing as "shpo"/, 'a wrong name is refused');
like(error($destination, q{SELECT etl_sink_subscribe('shop', 'postgresql://copier:sesame%@/')}),
	qr/invalid connection string/, 'as is a wrong connection string');
like(subscribe('shop', '{"exclude": ["gone"]}'), qr/shared_preload_libraries/, 'and exclude, without preloading');
sql($destination, "SELECT etl_watch(profile => 'production'); SELECT etl_sink_subscribe('shop', '$conninfo')");
await($destination, 'SELECT sink, status FROM etlantic.sinks',
	"app.a|live\napp.b|live\napp.keyless|paused", 'tables are created and go live');
equal('app.a', 'with their rows');

sql($source, 'INSERT INTO app.keyless VALUES (1); UPDATE app.keyless SET v = 2');
sql($source, 'ALTER TABLE app.keyless ADD PRIMARY KEY (v)');
await($destination, q{TABLE app.keyless; SELECT options FROM etlantic.sinks WHERE sink = 'app.keyless'},
	qq{2\n{"uncomputed": ["own"]}}, 'a table joins once it has a key, without what cannot be computed');
one_stream('and joins the shared stream');

my $lsn = sql($source, 'SELECT pg_current_wal_lsn()');
sql($source, q{
	ALTER TYPE mood ADD VALUE 'glad';
	BEGIN;
	INSERT INTO app.a (id) VALUES (101);
	ALTER TABLE app.a ADD c int NOT NULL DEFAULT 7, ADD at timestamptz DEFAULT now();
	ALTER TABLE app.a ALTER c SET DEFAULT 8;
	INSERT INTO app.a (id, feel) VALUES (102, 'glad');
	ALTER TABLE app.a ALTER c TYPE bigint USING c::text::bigint;
	INSERT INTO app.a (id, c) VALUES (103, 1e12);
	SAVEPOINT s; ALTER TABLE app.a DROP n; ROLLBACK TO s;
	COMMIT});
ok($destination->poll_query_until('postgres', 'SELECT count(*) = 103 FROM app.a'),
	'additive DDL lands between the rows of one transaction, with no sync');
equal('app.a', 'and old rows get the old default');
is(sql($destination, 'SELECT DISTINCT status FROM etlantic.sink_proposals'), 'auto_applied', 'by itself');
my $position = sql($destination, q{SELECT position FROM etlantic.sinks WHERE sink = 'app.a'});
is(sql($source, "SELECT '$position'::pg_lsn BETWEEN '$lsn' AND pg_current_wal_lsn()"), 't', 'at its position in the stream');

sql($source, q{
	BEGIN;
	INSERT INTO app.a (id) VALUES (104); INSERT INTO app.b VALUES (2, 2);
	ALTER TABLE app.a DROP gone;
	INSERT INTO app.a (id) VALUES (105);
	ALTER TABLE app.a RENAME c TO d;
	INSERT INTO app.a (id) VALUES (106);
	COMMIT;
	DELETE FROM app.a WHERE id < 10; INSERT INTO app.b VALUES (3, 3)});
ok($destination->poll_query_until('postgres', 'SELECT count(*) = 3 FROM app.b'),
	'the other tables flow past a breaking change, with no sync');
paused('app.a', 'field_removed gone', 'that table pauses');
is(sql($destination, q{SELECT count(*), count(gone) FROM app.a;
	SELECT retained_wal > 0, wal_left > 0 FROM etlantic.sinks WHERE sink = 'app.a'}),
	"103|103\nt|t", 'untouched, and shows what its hold keeps');
like(error($destination, q{SELECT etl_schema_gate('app.a')}), qr/is paused/, 'its gate is closed');
is(sql($destination, q{SELECT DISTINCT event FROM etlantic.notifications WHERE message ~ '^sink app.a' ORDER BY 1}),
	"schema_auto_applied\nschema_pending_review", 'both kinds of proposal notify');
like(decide('reject', 'app.b'), qr/must not be null/, 'nothing is pending for the others');
decide('apply', 'app.a');
paused('app.a', 'field_renamed c', 'the next change of that transaction needs a decision too');
like(decide('reject', 'app.a'), qr/shared_preload_libraries/, 'a rename cannot be rejected without preloading');
decide('apply', 'app.a');
equal('app.a', 'resuming delivers the held rows');
is(sql($destination, 'SELECT count(gone) FROM app.a'), 95, 'the dropped column is kept');
one_stream('the table rejoins the shared stream');
ok($source->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_replication_slots'), 'and its slot is dropped');
is(sql($destination, q{SELECT etl_schema_gate('app.a')}), '', 'production let the decided DDL pass');

sql($source, 'ALTER TABLE app.a ALTER d TYPE int USING least(d, 9); ALTER TABLE app.a ALTER n TYPE numeric(6,1)');
paused('app.a', 'column d were rewritten', 'rewritten values pause');
like(decide('apply', 'app.a'), qr/can only be resynced/, 'and need a resync');
sql($destination, 'CREATE ROLE reader; GRANT SELECT ON app.a TO reader; CREATE VIEW ids AS SELECT id FROM app.a');
sql($source, 'INSERT INTO app.a (id) VALUES (107)');
decide('resync', 'app.a');
equal('app.a', 'which copies the table again');
is(sql($destination, q{SELECT has_table_privilege('reader', 'app.a', 'SELECT'), max(id) FROM ids;
	SELECT status FROM etlantic.sink_proposals ORDER BY id DESC LIMIT 1}),
	"t|107\nresynced", 'and keeps grants and views');

sql($source, 'ALTER TABLE app.a ALTER n TYPE numeric(6,1) USING n::int');
paused('app.a', 'column n were rewritten', 'a cast can rewrite values too');
decide('resync', 'app.a');
equal('app.a', 'and the resync has them');

sql($source, 'ALTER TABLE app.a ALTER d TYPE smallint; INSERT INTO app.a (id) VALUES (108)');
paused('app.a', 'type_narrowed d', 'a narrower type pauses');
is(decide('reject', 'app.a'), '', 'and can be rejected');
equal('app.a', 'the sink carries on');
is(sql($destination, 'SELECT pg_typeof(min(d)) FROM app.a'), 'integer', 'in its old shape');

sql($source, q{ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'; ALTER TABLE app.a DROP at});
paused('app.a', 'enum_changed', 'a renamed label pauses');
decide('apply', 'app.a');
paused('app.a', 'field_removed at', 'as does the next change');
decide('apply', 'app.a', ', true');
await($destination, q{SELECT count(*) FROM pg_attribute WHERE attrelid = 'app.a'::regclass AND attname = 'at'},
	0, 'drop_columns drops');
equal('app.a', 'and the label follows');

sql($source, 'ALTER TABLE app.b ADD luck float8 DEFAULT random()');
equal('app.b', 'a volatile default is backfilled without a person');
sql($source, q{
	CREATE DOMAIN app.positive AS int DEFAULT 3 CHECK (VALUE > 0);
	BEGIN; COMMENT ON TABLE app.b IS 'b'; COMMENT ON TABLE app.a IS 'a'; COMMENT ON TABLE app.b IS NULL;
	SELECT etl_watch(); ALTER TABLE app.b ADD level app.positive; COMMIT});
equal('app.b', "as is a domain's, even in a transaction that calls etl_watch()");
sql($source, 'ALTER TABLE app.b DROP CONSTRAINT b_pkey, ADD PRIMARY KEY (v); UPDATE app.b SET id = 0');
paused('app.b', 'primary key changed', 'a new key pauses');
decide('resync', 'app.b');
equal('app.b', 'until a resync');
sql($source, q{
	CREATE TABLE fresh (LIKE app.b INCLUDING ALL); INSERT INTO fresh VALUES (9, 9); GRANT SELECT ON fresh TO copier;
	BEGIN; DROP TABLE app.b; ALTER TABLE fresh RENAME TO b; ALTER TABLE b SET SCHEMA app; COMMIT});
paused('app.b', 'publishes it again, but as another table', 'a swapped table pauses, and is not said to be gone');
decide('resync', 'app.b');
equal('app.b', 'until a resync');

sql($destination, 'CREATE FUNCTION in_the_way() RETURNS bigint RETURN (SELECT max(id) FROM app.b)');
sql($source, 'ALTER TABLE app.b ALTER id TYPE bigint; INSERT INTO app.b VALUES (1e12, 10); INSERT INTO app.a (id) VALUES (109)');
paused('app.b', 'in_the_way', 'DDL that fails pauses that sink, and says why');
equal('app.a', 'alone');
sql($destination, q{SELECT etl_watch(profile => 'development'); DROP FUNCTION in_the_way});
equal('app.b', 'and is tried again');

sql($source, q{
	ALTER EVENT TRIGGER etlantic_end DISABLE; ALTER TABLE app.b ADD unseen int; ALTER EVENT TRIGGER etlantic_end ENABLE ALWAYS;
	INSERT INTO app.b VALUES (11, 11, 0, 11); INSERT INTO app.a (id) VALUES (110)});
paused('app.b', 'nothing announced it', 'a change that nothing announced is found');
equal('app.a', 'and does not stall the others');
decide('resync', 'app.b');
equal('app.b', 'a resync mends it');

sql($source, 'BEGIN; CREATE TABLE app.closed (id int PRIMARY KEY); REVOKE ALL ON app.closed FROM copier; COMMIT');
paused('app.closed', 'may not read', 'a table that the role cannot read says so');
sql($source, 'INSERT INTO app.closed VALUES (1); GRANT SELECT ON app.closed TO copier');
equal('app.closed', 'and is copied once it can, with no decision');

sql($destination, 'CREATE TABLE app.mine (id int); INSERT INTO app.mine VALUES (5)');
sql($source, 'CREATE TABLE app.mine (id int PRIMARY KEY, w text); INSERT INTO app.mine VALUES (6)');
paused('app.mine', 'has rows', 'rows that are here already are not replaced without a decision');
decide('resync', 'app.mine');
equal('app.mine', 'but with one');
one_stream('all streams merge');

sql($source, q{
	SELECT pg_create_physical_replication_slot('filler' || n)
	FROM generate_series(1 + (SELECT count(*) FROM pg_replication_slots), 20) n;
	ALTER TABLE app.mine DROP w; INSERT INTO app.a (id) VALUES (0)});
paused('app.mine', 'no slot', 'a pause without a free slot turns into a required resync');
equal('app.a', 'and the others go on');
is(sql($source, 'SELECT item FROM etl_status() WHERE NOT ok AND item ~ $$slot$$'), 'replication_slots', 'etl_status() says so');
sql($source, q{SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_type = 'physical';
	INSERT INTO app.mine SELECT generate_series(7, 1000)});

sql($destination, q{
	CREATE FUNCTION progress() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		RAISE LOG 'progress: %', (SELECT status || ' ' || rows_copied FROM etlantic.sinks WHERE sink = 'app.mine');
		RETURN NEW;
	END $$;
	CREATE TRIGGER progress BEFORE INSERT ON app.mine FOR EACH ROW WHEN (NEW.id = 506) EXECUTE FUNCTION progress();
	ALTER TABLE app.mine ENABLE ALWAYS TRIGGER progress});
decide('resync', 'app.mine');
equal('app.mine', 'the resync works once there is one');
like(slurp_file($destination->logfile), qr/progress: resyncing 500/, 'and shows its progress');
one_stream('it merges');

my $slot = sql($source, 'SELECT slot_name FROM pg_replication_slots');
sql($source, "SELECT pg_copy_logical_replication_slot('$slot', left('$slot', -10) || '0000000000')");
sql($destination, 'CALL etl_sink_sync()');
ok($source->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_replication_slots'), 'an orphaned slot is dropped');
like(sql($destination, q{SELECT ok, detail FROM etl_status() WHERE item = 'sink_worker'}), qr/^t\|None runs/,
	'etl_status() accepts regular syncs in place of the worker');

my $dump = $destination->basedir . '/dump.sql';
$destination->run_log([ 'pg_dump', '--no-subscriptions', '--file', $dump, 'postgres' ]);
unlike(slurp_file($_), qr/sesame/, 'no secret is written') for $dump, $destination->logfile, $source->logfile;
my $everything = q{
	SELECT query_to_xml('TABLE ' || oid::regclass, true, false, '') FROM pg_class
	WHERE relnamespace = 'etlantic'::regnamespace AND relkind = 'v';
	SELECT * FROM etl_status()};
is_deeply([ map { [ sql($_, $everything) =~ /(sesame|wal_level|sink_worker)/g ] } $source, $destination ],
	[ ['wal_level'], ['sink_worker'] ], 'or shown');
is(sql($destination, 'SELECT count(*) FROM etl_history_verify()'), 0, 'the evidence verifies');

like(error($source, q{SELECT etl_sink_unpublish('shop')}), qr/is reading/, 'a publication in use stays');
sql($destination, q{SELECT etl_sink_unsubscribe('shop')});
is(sql($destination, 'SELECT count(*) FROM pg_subscription; SELECT count(*) FROM etlantic.sinks; SELECT max(id) FROM app.a'),
	"0\n0\n110", 'unsubscribing leaves the tables');
is(sql($source, 'SELECT count(*) FROM pg_replication_slots'), 0, 'and no slot');
like(error($source, q{
	SET client_min_messages = warning; BEGIN; CREATE PUBLICATION everything FOR ALL TABLES;
	SELECT etl_sink_publish('shop', '{app.*}'); ROLLBACK}),
	qr/"everything" is FOR ALL TABLES/, 'publishing warns of subscribers that will get announcements');
sql($source, q{SELECT etl_sink_unpublish('shop')});
is(sql($source, 'SELECT count(*) FROM pg_publication'), 0, 'unpublishing leaves no publication');

done_testing();
