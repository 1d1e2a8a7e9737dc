# Capture under load and at its limits: random concurrent DDL, few lock slots, and the ways in
# which a transaction can end.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', 'max_locks_per_transaction = 40', 'max_connections = 12',
	'max_worker_processes = 2', 'max_wal_senders = 0', 'max_prepared_transactions = 6',
	'autovacuum = off', 'deadlock_timeout = 100ms');
my $db;

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }

sub changes_of
{
	my ($subject) = @_;
	return sql(
		qq{SELECT string_agg(concat_ws(' ', version, kind, path), ', ' ORDER BY version, path)
		   FROM etlantic.changes WHERE subject = 'public.$subject'});
}

# Runs pgbench, which picks one of the scripts for each transaction.
sub run_clients
{
	my ($name, $clients, $transactions, @scripts) = @_;
	my @files = map { $node->basedir . "/$db$_.sql" } 0 .. $#scripts;

	append_to_file($files[$_], "$scripts[$_]\n") for 0 .. $#scripts;
	local $ENV{PGOPTIONS} = '-c client_min_messages=error';
	return $node->command_checks_all(
		[ 'pgbench', '-n', '--random-seed=7', "-c$clients", "-t$transactions", (map { "-f$_" } @files), $db ],
		0, [qr/number of failed transactions: 0 /], [qr/\A.*random seed.*\n\z/], $name);
}

$db = watched_database(
	$node, 'endings', q{
	CREATE TABLE t (id serial);
	CREATE UNIQUE INDEX t_id ON t (id);
	ALTER TABLE t CLUSTER ON t_id;
	CREATE TABLE u (id int PRIMARY KEY, parent int REFERENCES u DEFERRABLE INITIALLY DEFERRED);
	CREATE TABLE p ();
	CREATE PROCEDURE steps() LANGUAGE plpgsql AS $$
	DECLARE i int;
	BEGIN
		ALTER TABLE p ADD a int; COMMIT;
		ALTER TABLE p ADD lost int; ROLLBACK;
		FOR i IN SELECT 1 LOOP ALTER TABLE p ADD b int; COMMIT AND CHAIN; END LOOP;
		BEGIN
			ALTER TABLE p ADD lost int;
			ALTER TABLE p ADD a int;
		EXCEPTION WHEN duplicate_column THEN
			ALTER TABLE p ADD c int;
		END;
	END $$});

sql(q{BEGIN; ALTER TABLE u ADD a int; SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE u RENAME a TO b;
	  SAVEPOINT s; ALTER TABLE u ADD lost int; ROLLBACK TO s; SAVEPOINT open; ALTER TABLE u ADD c int;
	  SET TRANSACTION READ ONLY; COMMIT});
is(changes_of('u'), '2 field_added b, 2 field_added c',
	'SET CONSTRAINTS and savepoints leave one net version');
$node->psql($db, 'BEGIN; ALTER TABLE u ADD lost int; INSERT INTO u VALUES (1, 2); COMMIT');
is(changes_of('u'), '2 field_added b, 2 field_added c', 'a commit that fails records nothing');

sql('BEGIN; CREATE TABLE kept (); SAVEPOINT s; SELECT etl_unwatch(), etl_watch(); ROLLBACK TO s; COMMIT');
is(changes_of('kept'), '1 subject_added', 'a baseline that is rolled back hides nothing');

sql('CALL steps()');
is(changes_of('p'), '2 field_added a, 3 field_added b, 4 field_added c',
	'a procedure gives a version for each commit, and none for what its handler undid');

is(sql(q{SELECT setval('t_id_seq', 41) \g /dev/null
		 INSERT INTO t DEFAULT VALUES; ALTER TABLE t ADD a int; SELECT lastval()}),
	42, 'lastval() is untouched');
sql(q{LOAD 'etlantic'; VACUUM FULL t; CLUSTER t USING t_id; TRUNCATE t; REINDEX TABLE CONCURRENTLY t;
	  VACUUM FULL etlantic.version_log; REINDEX SCHEMA etlantic});
is(changes_of('t'), '2 field_added a', 'maintenance is no change');

# Starting to watch keeps the capture lock until the caller commits.
{
	my $holder = $node->background_psql($db);

	$holder->query_safe('BEGIN; SELECT etl_unwatch(); SELECT etl_watch()');
	is(scalar $node->psql($db, q{SET lock_timeout = '1ms'; ALTER TABLE t ADD b int}, timeout => 60),
		0, 'a commit does not wait for that');
	$holder->query_safe('COMMIT');
	$holder->quit;
	$node->poll_query_until($db, 'SELECT NOT EXISTS (TABLE etlantic.markers)');
	is(changes_of('t'), '2 field_added a, 3 field_added b', 'and is recorded afterwards');
}
is(problems($node, $db), '', 'nothing is amiss after these endings');

# Defaults and views are printed, which takes locks.
my $many = 2500;
$db = watched_database(
	$node, 'many', qq{
	CREATE TYPE mood AS ENUM ('sad');
	SELECT format('CREATE TABLE t%s (m mood CHECK (m <> ''sad''))', n),
		format('CREATE VIEW v%1\$s AS SELECT m FROM t%1\$s', n)
	FROM generate_series(1, $many) n \\gexec});
my (undef, undef, $errors) = $node->psql($db,
	qq{DO \$\$ BEGIN FOR n IN 1..$many LOOP EXECUTE format('LOCK t%s, v%1\$s', n); END LOOP; END \$\$});
like($errors, qr/out of shared memory/, 'the server cannot lock all the tables at once');
sql(q{ALTER TYPE mood ADD VALUE 'glad'});
is(sql(q{SELECT count(*) FROM etlantic.history WHERE version = 2 AND mode = 'ddl'}),
	2 * $many + 1, 'yet one ALTER TYPE records each of them, and the type');
is(problems($node, $db), '', 'and leaves nothing behind');

# An open DROP SCHEMA has locked every table, index, sequence and type in it.
$db = watched_database(
	$node, 'locked', q{
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE FOREIGN DATA WRAPPER wrapper;
	CREATE SERVER remote FOREIGN DATA WRAPPER wrapper;
	CREATE SCHEMA s;
	SET search_path = s, public;
	CREATE TYPE pair AS (a int, m mood);
	CREATE TYPE span AS RANGE (subtype = mood);
	CREATE DOMAIN good AS pair CHECK ((VALUE).a > 0) DEFAULT (1, 'glad')::pair;
	CREATE TABLE typed OF pair;
	CREATE TABLE keyed (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, m mood);
	CREATE TABLE child (n serial, twice int GENERATED ALWAYS AS (n * 2) STORED) INHERITS (keyed);
	CREATE TABLE refers (id int REFERENCES keyed, m mood, row keyed, rows keyed[]);
	CREATE TABLE ranged (s span, g good, EXCLUDE USING gist (s WITH &&));
	CREATE TABLE indexed (id int NOT NULL, m mood);
	CREATE UNIQUE INDEX ON indexed ((id + 1)) WHERE m = 'glad';
	CREATE TABLE defaulted (k keyed DEFAULT '(1,glad)', p pair[] DEFAULT '{"(1,glad)"}');
	CREATE TABLE parted (id int, m mood) PARTITION BY LIST ((id % 2));
	CREATE TABLE part PARTITION OF parted FOR VALUES IN (0);
	CREATE FOREIGN TABLE far (m mood) SERVER remote;
	CREATE FUNCTION all_keyed() RETURNS SETOF keyed BEGIN ATOMIC SELECT * FROM keyed; END;
	CREATE MATERIALIZED VIEW stored AS SELECT (row).m, (rows[1]).id FROM refers;
	CREATE VIEW public.called AS SELECT * FROM all_keyed();
	CREATE VIEW public.joined AS SELECT k.m, k FROM keyed k JOIN indexed USING (id) GROUP BY k.id, 2});
{
	my $holder = $node->background_psql($db);

	$holder->query_safe('SET client_min_messages = error; BEGIN; DROP SCHEMA s CASCADE');
	for my $call (q{ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'}, 'SELECT etl_schema_monitor()',
		q{SELECT etl_schema_gate('s.stored')}, 'SELECT etl_watch()', 'TABLE etlantic.subjects')
	{
		is(scalar $node->psql($db, $call, timeout => 20, timed_out => \my $late), 0, "no wait in $call");
	}
	$holder->quit;
}
sql('CREATE TABLE last ()');
is(problems($node, $db), '', 'the next capture records what was busy');

# Statements may fail on each other, which attempt() hides.  Commits may not.
$db = watched_database(
	$node, 'random', q{
	CREATE SCHEMA s0;
	CREATE TYPE mood AS ENUM ('sad');
	CREATE DOMAIN amount AS int;
	CREATE TYPE pair AS (a int);
	CREATE FUNCTION attempt(kind int, t int, c int) RETURNS void LANGUAGE plpgsql
	SET lock_timeout = '20ms' AS $$
	BEGIN
		EXECUTE format((ARRAY[
			'CREATE TABLE %1$s.t%2$s (id int CHECK (id > 0), m mood, a amount, p pair)',
			'CREATE TABLE %1$s.t%2$s (id int, m mood[] DEFAULT ''{sad}'')',
			'CREATE VIEW v%3$s AS SELECT id, m FROM %1$s.t%2$s',
			'ALTER TABLE %1$s.t%2$s ADD c%3$s int DEFAULT 1 + 1',
			'ALTER TABLE %1$s.t%2$s DROP c%3$s',
			'ALTER TABLE %1$s.t%2$s ALTER c%3$s TYPE bigint',
			'ALTER TABLE %1$s.t%2$s RENAME c%3$s TO c%2$s',
			'ALTER TABLE %1$s.t%2$s RENAME TO t%3$s',
			'CREATE UNIQUE INDEX ON %1$s.t%2$s (id)',
			'COMMENT ON TABLE %1$s.t%2$s IS ''%3$s''',
			'DROP TABLE %1$s.t%2$s CASCADE',
			'LOCK %1$s.t%2$s',
			'ALTER TYPE mood ADD VALUE ''l%2$s%3$s''',
			'ALTER TYPE mood RENAME VALUE ''l%2$s%2$s'' TO ''r%2$s%3$s''',
			'ALTER TYPE pair ADD ATTRIBUTE a%3$s int',
			'ALTER DOMAIN amount SET DEFAULT %3$s',
			'ALTER SCHEMA %1$s RENAME TO s%3$s'])[kind],
			(SELECT nspname FROM pg_namespace WHERE nspname ~ '^s\d'), t, c);
	EXCEPTION WHEN OTHERS THEN
		IF SQLSTATE LIKE 'YE%' THEN RAISE; END IF;
	END $$});
my $work = join "\n", map {
	"\\set k random(1, 17)\n\\set t random(1, 5)\n\\set c random(1, 5)\nSELECT attempt(:k, :t, :c);"
} 1 .. 2;
my $log = -s $node->logfile;
run_clients(
	'random DDL fails no commit', 6, 120,
	"BEGIN;\n$work\nCOMMIT;",
	"BEGIN ISOLATION LEVEL REPEATABLE READ;\n$work\nCOMMIT;",
	"BEGIN;\n$work\nROLLBACK;",
	"BEGIN;\n$work\nPREPARE TRANSACTION 'p:client_id';\nCOMMIT PREPARED 'p:client_id';");
ok(!$node->log_contains(qr/could not record|deadlock/, $log), 'no capture failed or deadlocked');
$node->poll_query_until($db,
	q{SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'etlantic appender')});
sql('CREATE TABLE last ()');
cmp_ok(sql('SELECT count(*) FROM etlantic.history'), '>', 100, 'much was recorded');
is(problems($node, $db), '', 'the monitor finds nothing, and the history verifies');

# VACUUM FULL commits while it has a catalog locked, which a capture in progress may be waiting for.
$db = 'endings';
{
	my $holder = $node->background_psql($db);

	$holder->query_safe('BEGIN; SELECT etl_unwatch(); SELECT etl_watch()');
	is( scalar $node->psql(
			$db, q{LOAD 'etlantic'; VACUUM FULL pg_description}, timeout => 10, timed_out => \my $late),
		0, 'rewriting a catalog does not ask for the capture lock');
	$holder->quit;
}

done_testing();
