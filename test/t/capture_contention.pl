# Random DDL from several sessions, while others hold random locks and commits wait for a missing
# standby.  The statements are seeded; set ETLANTIC_SEED for others.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use IPC::Run qw(start timeout);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(usleep);

my $seed = $ENV{ETLANTIC_SEED} // 14;
my ($tables, $sessions, $transactions) = (6, 4, 40);

srand $seed;
note "seed $seed";

# Statements give up on a lock before log_lock_waits would tell, so only a commit's wait is logged.
my $node = start_node('main', q{synchronous_standby_names = 'away'}, 'synchronous_commit = local',
	'log_lock_waits = on', 'deadlock_timeout = 1s', 'max_worker_processes = 12', 'autovacuum = off',
	'max_prepared_transactions = 10', 'log_statement = none');
my $db = watched_database(
	$node, 'random', qq{
	CREATE TYPE mood AS ENUM ('sad');
	CREATE TYPE apart AS ENUM ('sad');
	CREATE DOMAIN amount AS int;
	CREATE TABLE aside (a apart);
	CREATE TABLE other ();
	SELECT format('CREATE TABLE t%s (id int, m mood, a amount, guarded int, CHECK (NULL::other IS NULL))', n)
	FROM generate_series(1, $tables) n \\gexec
	CREATE FUNCTION attempt(statement text) RETURNS void LANGUAGE plpgsql SET lock_timeout = '20ms' AS \$\$
	BEGIN
		EXECUTE statement;
	EXCEPTION WHEN OTHERS THEN
		IF SQLSTATE LIKE 'YE%' THEN RAISE; END IF;
	END \$\$});

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }
sub pick { my @choices = @_; return $choices[ rand @choices ] }

sql(q{SELECT etl_policy_set('strict', '{"production": true, "default": "record", "rules": [
		  {"name": "guard", "subject": "public.t*", "kind": "field_removed", "action": "block_step"},
		  {"name": "loud", "kind": "field_renamed", "action": "notify"},
		  {"name": "rest", "impact": ["unknown", "breaking"], "action": "warn"}]}');
	  SELECT etl_watch(profile => 'strict')});

sub random_statement
{
	my ($t, $n) = (1 + int rand $tables, int rand 1000);

	return pick(
		("ALTER TABLE t$t ADD c$n int DEFAULT 1 + 1") x 3,
		"ALTER TABLE t$t DROP guarded",
		"ALTER TABLE t$t ALTER id SET DEFAULT $n",
		"CREATE UNIQUE INDEX ON t$t (id)",
		"COMMENT ON TABLE t$t IS '$n'",
		"CREATE TABLE u$t (id int, m mood)",
		"CREATE TABLE u$t (id int, whole t$t)",
		"ALTER TABLE u$t RENAME id TO id$n",
		"ALTER TABLE u$t RENAME TO u" . (1 + $n % $tables),
		"DROP TABLE u$t",
		"CREATE VIEW v$t AS SELECT id, m FROM t$t",
		"DROP VIEW v$t",
		"ALTER TYPE mood ADD VALUE 'l$n'",
		"ALTER DOMAIN amount SET DEFAULT $n");
}

sub random_transaction
{
	my ($name) = @_;
	my $work = join '', map { 'SELECT attempt($q$' . random_statement() . '$q$);' } 0 .. rand 2;

	return pick(
		("BEGIN; $work COMMIT;") x 6,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; $work COMMIT;",
		"BEGIN; $work SELECT count(*) FROM etl_schema_pending(); ROLLBACK;",
		"BEGIN; $work PREPARE TRANSACTION '$name'; COMMIT PREPARED '$name';");
}

sub random_lock
{
	my $table = pick('other', map { "t$_" } 1 .. $tables);
	my $mode = pick('ACCESS EXCLUSIVE', 'SHARE', 'ROW EXCLUSIVE', 'ACCESS SHARE');

	return "BEGIN; SELECT attempt('LOCK $table IN $mode MODE'); SELECT pg_sleep(0.04); COMMIT;";
}

# Starts psql on these lines, as the given application, and returns the process.
sub start_session
{
	my ($name, @lines) = @_;
	my $file = $node->basedir . "/$name";

	append_to_file("$file.sql", join "\n", "SET application_name = '$name';",
		'SET client_min_messages = error;', @lines, '');
	return start([ 'psql', '-XAtq', '-d', $node->connstr($db), '-f', "$file.sql" ],
		'<', '/dev/null', '>', '/dev/null', '2>>', $node->basedir . '/errors', timeout(170));
}

sub end_stalls
{
	my ($pattern) = @_;

	return sql(qq{SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity
				  WHERE wait_event = 'SyncRep' AND application_name LIKE '$pattern'});
}

# In each round one commit stalls from start to end, so whoever waited for it would never finish.
my $round = 0;
for my $stall ('ALTER TABLE aside ADD x int', q{ALTER TYPE apart ADD VALUE 'glad'},
	'NOTIFY other \; INSERT INTO aside DEFAULT VALUES')
{
	my $stalled = start_session('stalled' . ++$round, 'SET synchronous_commit = on;', "$stall;");

	$node->poll_query_until($db, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'})
	  or die "no stall in $stall";
	my @running = (
		start_session("locker$round", map { random_lock() } 1 .. $transactions),
		start_session("slow$round", 'SET synchronous_commit = on;',
			map { 'SELECT attempt($q$' . random_statement() . '$q$);' } 1 .. 8));
	for my $name (map { "session${round}_$_" } 1 .. $sessions)
	{
		push @running, start_session($name, map { random_transaction($name) } 1 .. $transactions);
	}
	while (@running)
	{
		usleep 100_000;
		end_stalls('slow%');
		@running = grep { $_->pumpable } @running;
	}
	is(end_stalls('stalled%'), 1, "all sessions finish while this commit stalls: $stall");
	$stalled->finish;
	ok( $node->poll_query_until(
			$db, q{SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'etlantic appender')}),
		'the appender exits');

	# What was busy or prepared waits for the next capture.
	sql("CREATE TABLE last$round ()");
	is(problems($node, $db), '', 'the chains are sound, and nothing is left for the monitor');
}

my @errors = grep { /ERROR/ } split /\n/, slurp_file($node->basedir . '/errors');
cmp_ok(scalar(grep { /refuses this change/ } @errors), '>', 0, 'the policy was put to the test');
is_deeply([ grep { !/refuses this change|because of a lock|prepared transaction .* does not exist|user request/ } @errors ],
	[], 'no commit failed for another reason');
unlike(slurp_file($node->logfile), qr/still waiting for|deadlock detected|could not record/,
	'nothing waited, deadlocked or failed');
is(sql(q{SELECT count(*) FROM pg_attribute WHERE attname = 'guarded' AND attrelid::regclass::text ~ '^t\d'}),
	$tables, 'no forbidden change committed');
is( sql(q{SELECT count(*) FROM etlantic.refusals r WHERE r::text !~ 'guarded'}),
	0, 'nothing else was refused');
is(sql(q{SELECT count(*) FROM etlantic.history WHERE mode <> 'baseline' AND actor IS NULL}),
	0, 'each version has an author');
cmp_ok(sql('SELECT count(*) FROM etlantic.history'), '>', 100, 'much was recorded');

done_testing();
