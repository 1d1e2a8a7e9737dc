# Sinks beside other connections: locks, the background worker, a restore, and random changes.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $node = start_node('main', "shared_preload_libraries = 'etlantic'",
	'etlantic.sink_naptime = 0', 'client_min_messages = error');

sub sql { return $node->safe_psql('postgres', shift) }
sub eventually { return $node->poll_query_until('postgres', shift) }

sub set_naptime
{
	sql("ALTER SYSTEM SET etlantic.sink_naptime = $_[0]; SELECT pg_reload_conf()");
	return;
}

sql(q{
	CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(); CREATE SCHEMA dw;
	CREATE TABLE a (id int PRIMARY KEY, x int); CREATE TABLE b (id int PRIMARY KEY);
	INSERT INTO b VALUES (1);
	SELECT etl_sink_add('a', 'dw.a', '{"lock_timeout": "50ms"}'), etl_sink_add('b', 'dw.b');
	INSERT INTO dw.b TABLE b});

sql(q{BEGIN; SELECT FROM dw.a; PREPARE TRANSACTION 'reader'});
sql('ALTER TABLE a ADD y int; ALTER TABLE b ADD y int; CALL etl_sink_sync()');
is( sql('SELECT sink, status, error FROM etlantic.sink_proposals ORDER BY id'),
	"dw.a|pending|canceling statement due to lock timeout\ndw.b|auto_applied|",
	'a busy sink pauses alone, and says why');
sql(q{COMMIT PREPARED 'reader'; CALL etl_sink_sync()});
is(sql('SELECT DISTINCT status FROM etlantic.sink_proposals'), 'auto_applied', 'it is tried again');

sql(q{BEGIN; SELECT etl_schema_gate('dw.a'); PREPARE TRANSACTION 'job'});
like(($node->psql('postgres', 'SET lock_timeout = 20; ALTER TABLE a DROP y'))[2],
	qr/lock timeout/, 'the source keeps its columns while a job that passed the gate runs');
sql(q{COMMIT PREPARED 'job'});

sql('ALTER TABLE b ADD luck float8 DEFAULT random()');
like(
	($node->psql('postgres', q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT etl_schema_gate('dw.b')}))[2],
	qr/a backfill needs the isolation level READ COMMITTED/, 'an old snapshot never backfills');
sql(q{SET default_transaction_isolation = 'serializable'; CALL etl_sink_sync()});
is(sql('SELECT count(*) FROM (TABLE b INTERSECT TABLE dw.b) s'), 1, 'the sync picks its own level');

sql(q{SELECT etl_policy_set('p', '{"rules": [{"subject": "dw.b", "action": "require_approval"}]}');
	  SELECT etl_watch(profile => 'p')});
set_naptime(20);
sql('ALTER TABLE b ADD z int; ALTER TABLE a ADD z int; ALTER TABLE a DROP x');
ok( eventually(q{
		SELECT string_agg(sink || ' ' || status, ', ' ORDER BY sink, id)
			   = 'dw.a auto_applied, dw.a pending, dw.b pending'
		FROM etlantic.sink_proposals WHERE changes->0->>'path' IN ('x', 'z')}),
	'the worker applies, proposes, and survives a refusal');
set_naptime(0);
eventually(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'etlantic sink worker'});
sql(q{SELECT etl_watch(profile => 'development')});

sql(q{
	CREATE TYPE tone AS ENUM ('red'); CREATE TABLE c (id int PRIMARY KEY, tone tone, n int NOT NULL)});
sql(q{SELECT etl_sink_add('c', 'dw.c', '{"lock_timeout": "50ms"}'); ALTER TYPE tone ADD VALUE 'tan'});
is( sql(q{
		BEGIN; TRUNCATE dw.c; SELECT FROM etl_schema_gate('dw.c'); COMMIT;
		SELECT status, enum_range(NULL::dw.c_tone) FROM etlantic.sink_proposals WHERE sink = 'dw.c'}) =~ s/^\s+//r,
	'auto_applied|{red,tan}', 'a gate whose own lock stops the worker adds the label itself');

sql(q{ALTER TABLE c DROP tone; CALL etl_sink_sync()});
my $proposal = sql(q{SELECT proposal FROM etlantic.sinks WHERE sink = 'dw.c'});
sql("BEGIN; SELECT etl_sink_apply($proposal); PREPARE TRANSACTION 'first'");
like(($node->psql('postgres', "SET lock_timeout = 20; SELECT etl_sink_reject($proposal)"))[2],
	qr/lock timeout/, 'a second decision waits for the first');
like(($node->psql('postgres', q{SELECT etl_schema_gate('dw.c')}))[2],
	qr/sink dw.c is paused/, 'the gate stays closed until that commits');
sql(q{COMMIT PREPARED 'first'});
like(($node->psql('postgres', "SELECT etl_sink_reject($proposal)"))[2],
	qr/is applied, and not pending/, 'and then it is too late');

sql(q{
	CREATE INDEX by_n ON dw.c (n); ALTER TABLE c RENAME n TO m; ALTER TABLE c DROP CONSTRAINT c_pkey;
	CALL etl_sink_sync(); SELECT etl_sink_resync(proposal) FROM etlantic.sinks WHERE sink = 'dw.c'});
sql(q{BEGIN; INSERT INTO dw.c__etl_shadow VALUES (1, 2); PREPARE TRANSACTION 'filling'});
like(($node->psql('postgres', q{SELECT etl_sink_swap('dw.c')}))[2],
	qr/lock timeout/, 'a swap waits for the job that fills the shadow');
sql(q{COMMIT PREPARED 'filling'});

my $dump = $node->basedir . '/dump.sql';
$node->run_log([ 'pg_dump', '--file', $dump, 'postgres' ]);
sql('CREATE DATABASE copy');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'copy' ], 'a dump restores');
$node->safe_psql('copy', q{SELECT etl_sink_swap('dw.c')});
is($node->safe_psql('copy', q{SELECT m, 'dw.by_n'::regclass FROM dw.c}),
	'2|dw.by_n', 'a resync that was under way ends there');
is( $node->safe_psql('copy', q{
		CALL etl_sink_sync();
		SELECT FROM (SELECT etl_sink_apply(proposal) FROM etlantic.sinks WHERE sink <> 'dw.c') s;
		ALTER TABLE a RENAME z TO w; CALL etl_sink_sync();
		SELECT ddl FROM etlantic.sink_proposals WHERE status = 'pending';
		SELECT count(*) FROM etl_history_verify()}) =~ s/^\s+//r,
	"ALTER TABLE dw.a RENAME COLUMN z TO w;\n0",
	'and its sinks carry on');

# The job copies only rows that are new, so whatever old rows hold has come from the sink's DDL.
sql(<<'SQL');
CREATE TYPE mood AS ENUM ('m0');
CREATE TABLE r (id int PRIMARY KEY, alt int NOT NULL);
SELECT etl_sink_add('r', 'dw.r');

CREATE PROCEDURE load(target text) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM etl_schema_gate(target);
	COMMIT;
	EXECUTE (SELECT format('INSERT INTO %s (%s) SELECT %s FROM r ON CONFLICT DO NOTHING', target,
						   string_agg(sink_column, ', '),
						   string_agg(format('%s::text::%s', source_column, type), ', '))
			 FROM etlantic.sink_columns WHERE sink = 'dw.r' AND NOT computed);
END $$;

CREATE FUNCTION rows_of(relation text, sink_side boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE (
		SELECT format('SELECT ROW(%s)::text FROM %s', string_agg(
				   CASE WHEN sink_side THEN sink_column ELSE source_column END, ', '), relation)
		FROM etlantic.sink_columns WHERE sink = 'dw.r');
END $$;

CREATE FUNCTION some_change(n int) RETURNS text LANGUAGE sql AS $$
	SELECT format((ARRAY[
		'ALTER TABLE r ADD c%1$s int',
		'ALTER TABLE r ADD c%1$s int NOT NULL DEFAULT %1$s',
		'ALTER TABLE r ADD c%1$s int DEFAULT %1$s; ALTER TABLE r ALTER c%1$s DROP DEFAULT',
		'ALTER TABLE r ADD c%1$s int DEFAULT random() * 100',
		'ALTER TABLE r ADD c%1$s mood DEFAULT %5$L',
		'ALTER TABLE r ADD c%1$s int GENERATED ALWAYS AS (id + %1$s) STORED',
		'ALTER TABLE r ADD %2$s int DEFAULT %1$s',
		'ALTER TYPE mood ADD VALUE ''m%1$s''',
		'ALTER TYPE mood RENAME VALUE %5$L TO ''m%1$s''',
		'ALTER TABLE r ALTER %3$s TYPE bigint',
		'ALTER TABLE r ALTER %3$s TYPE smallint',
		'ALTER TABLE r ALTER %3$s TYPE text',
		'ALTER TABLE r ALTER %3$s TYPE int USING 1 + id',
		'ALTER TABLE r ALTER %3$s DROP NOT NULL',
		'ALTER TABLE r ALTER %3$s SET DEFAULT ''%1$s''',
		'ALTER TABLE r DROP %3$s',
		'ALTER TABLE r DROP %3$s',
		'ALTER TABLE r DROP %3$s, ADD %3$s int DEFAULT %1$s',
		'ALTER TABLE r RENAME %3$s TO c%1$s',
		'ALTER TABLE r RENAME %3$s TO c%1$s; ALTER TABLE r ADD %3$s text DEFAULT ''again''',
		'ALTER TABLE r DROP CONSTRAINT r_pkey, ADD PRIMARY KEY (%4$s)'])[1 + floor(random() * 21)],
		n, 'c' || floor(random() * n),
		coalesce((SELECT attname::text FROM pg_attribute
				  WHERE attrelid = 'r'::regclass AND attnum > 2 AND NOT attisdropped
				  ORDER BY random() LIMIT 1), 'none'),
		CASE WHEN random() < 0.5 THEN 'id' ELSE 'alt' END,
		(SELECT enumlabel FROM pg_enum WHERE enumtypid = 'mood'::regtype ORDER BY enumsortorder LIMIT 1))
$$;

CREATE PROCEDURE shuffle(seed float8, rounds int) LANGUAGE plpgsql AS $$
DECLARE
	n int := (SELECT coalesce(max(id), 0) FROM r);
	p record;
BEGIN
	PERFORM setseed(seed);
	FOR round IN 1 .. rounds LOOP
		FOR change IN 1 .. 1 + floor(random() * 3) LOOP
			n := n + 1;
			INSERT INTO r (id, alt) VALUES (n, -n);
			BEGIN
				EXECUTE some_change(n);
			EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported
						   OR data_exception THEN
			END;
			IF random() < 0.7 THEN COMMIT; END IF;
		END LOOP;
		COMMIT;
		LOOP
			CALL etl_sink_sync();
			SELECT * INTO p FROM etlantic.sink_proposals WHERE sink = 'dw.r' AND status = 'pending';
			EXIT WHEN NOT FOUND;
			ASSERT p.error IS NULL, format('%s: %s', p.error, p.ddl);
			IF p.needs_resync OR p.reason LIKE 'old rows%' OR random() < 0.1 THEN
				PERFORM etl_sink_resync(p.id);
				CALL load('dw.r__etl_shadow');
				PERFORM etl_sink_swap('dw.r');
			ELSE
				PERFORM etl_sink_apply(p.id, random() < 0.5);
			END IF;
			COMMIT;
		END LOOP;
		CALL load('dw.r');
		ASSERT NOT EXISTS (SELECT rows_of('r', false) EXCEPT SELECT rows_of('dw.r', true)),
			format('round %s differs after %s', round,
				   (SELECT string_agg(changes::text || ddl, E'\n') FROM (
						SELECT * FROM etlantic.sink_proposals ORDER BY id DESC LIMIT 3) s));
	END LOOP;
END $$;
SQL

for my $seed (1 .. $ENV{ETLANTIC_SEEDS} // 2)
{
	is(($node->psql('postgres', "CALL shuffle(1.0 / $seed, 30)"))[2],
		'', "seed $seed: after each decision the sink equals its source");
}
is( sql(q{SELECT string_agg(DISTINCT status, ' ') FROM etlantic.sink_proposals WHERE sink = 'dw.r'}),
	'applied auto_applied resynced', 'by way of each outcome');

done_testing();
