# Turning capture on and off, failures inside it, preloading, and a standby.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Evidence qw(fill_evidence);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_node();
my $db;

sub sql { my ($text) = @_; return $node->safe_psql($db, $text) }
sub said { my ($text) = @_; return error_of($node, $db, $text) }
sub not_ok { return sql(q{SELECT string_agg(item, ' ') FROM etl_status() WHERE NOT ok}) }
sub monitor { return sql('SELECT subject, kind, path FROM etl_schema_monitor()') }

sub modes_of
{
	my ($subject) = @_;

	return sql(qq{SELECT string_agg(mode, ' ' ORDER BY version) FROM etlantic.history
				  WHERE subject = 'public.$subject'});
}

for my $preload ('', 'etlantic')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$preload'");
	$node->restart;
	$db = 'postgres';
	is(said("CREATE TABLE t (); DROP TABLE t; CREATE DATABASE on_$preload"),
		'', "preloading '$preload': a database without the extension is undisturbed");
	$db = "on_$preload";
	sql('CREATE EXTENSION etlantic CASCADE; CREATE TABLE t (); CREATE TABLE u ()');
	is(not_ok(), 'capture key', 'the status says that nothing is watched');
	like(said('SELECT etl_schema_monitor()'), qr/not being watched/, 'and so does the monitor');
	sql('BEGIN; SELECT etl_watch(); ROLLBACK; ALTER TABLE t ADD a int');
	is(modes_of('t'), '', 'a rolled-back etl_watch() does nothing');

	sql(q{SELECT etl_watch(exclude => '{public.u}', environment => 'staging')});
	is(not_ok(), '', 'watching, all is ok');
	sql('SET session_replication_role = replica; ALTER TABLE t ADD b int; ALTER TABLE u ADD b int');
	is(modes_of('t') . '/' . modes_of('u'), 'baseline ddl/', 'it captures all but what is excluded');
	sql(q{SELECT etl_watch(exclude => '{}')});
	is(modes_of('t') . '/' . modes_of('u'), 'baseline ddl/baseline', 'a second call takes in more');
	like(said(q{SELECT etl_watch(profile => 'typo')}), qr/profile "typo" does not exist/, 'but no typo');
	is(sql(q{SELECT detail FROM etl_status() WHERE item = 'environment'}), 'staging', 'and keeps the rest');

	sql('SELECT etl_unwatch(); SELECT etl_unwatch(); ALTER TABLE t ADD c int');
	is(modes_of('t') . '/' . not_ok(), 'baseline ddl/capture', 'etl_unwatch() stops, and keeps the history');
	sql('SELECT etl_watch()');
	is(modes_of('t'), 'baseline ddl monitor', 'etl_watch() records what happened meanwhile');

	sql('ALTER EVENT TRIGGER etlantic_start DISABLE; ALTER TABLE t ADD d int');
	is(not_ok(), 'capture', 'a disabled trigger shows');
	sql('ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS');
	is(not_ok(), 'capture', 'even once it is enabled again');
	is(monitor(), 'public.t|field_added|d', 'the monitor finds what was missed');
	is(sql(q{SELECT count(*) FROM etlantic.audit WHERE event = 'capture_switched_off'}), 1, 'and audits the gap');
	is(not_ok() . problems($node, $db), '', 'then all is well');
}

# Each fault is SQL that causes it and SQL that mends it.
my $replica = 'SET session_replication_role = replica';
my %faults = (
	'every subject' => [
		q{CREATE INDEX fault ON etlantic.version_log ((1 / (length(mode) - length('ddl'))))},
		'DROP INDEX etlantic.fault'
	],
	'one subject' => [
		qq{$replica; CREATE TABLE kept AS SELECT * FROM etlantic.shapes;
		   DELETE FROM etlantic.shapes WHERE digest IN (SELECT digest FROM etlantic.version_log
														WHERE subject = 'public.t')},
		'INSERT INTO etlantic.shapes TABLE kept'
	]);
for my $scope (sort keys %faults)
{
	my ($cause, $mend) = @{ $faults{$scope} };

	$db = watched_database($node, $scope =~ tr/ /_/r, 'CREATE TABLE t (a int); CREATE TABLE u (z int)');
	sql($cause);
	like(said('ALTER TABLE t ADD b int'), qr/\A[^\n]*WARNING:  etlantic could not record/,
		"a fault in $scope warns in development");
	is(not_ok(), 'markers', 'and marks');
	is(said('ALTER TABLE u ADD y int') . modes_of('u'), 'baseline ddl', 'others are captured in peace')
	  if $scope eq 'one subject';
	sql($mend);
	is(monitor(), 'public.t|field_added|b', 'the monitor records it later');
	is(not_ok() . problems($node, $db), '', 'and clears the marker');

	sql(q{DROP TABLE IF EXISTS kept; SELECT etl_watch(profile => 'production')});
	sql($cause);
	like(said('ALTER TABLE t ADD c int'), qr/ERROR:  etlantic could not record/, 'production refuses');
	sql($mend);
	is(problems($node, $db), '', 'and nothing has changed');
}

# Maintenance of the history holds up no migration.  Without the settings, the policy is not known.
$db = watched_database($node, 'impatient', 'CREATE TABLE t ()');
my $locker = $node->background_psql($db);
my %outcomes = (version_log => qr/\A\z/, shapes => qr/\A\z/, setting_log => qr/ERROR: .*lock/);
for my $table (sort keys %outcomes)
{
	$locker->query_safe("BEGIN; LOCK etlantic.$table");
	like(said("SET lock_timeout = '10ms'; ALTER TABLE t ADD $table int"), $outcomes{$table},
		"a commit does not wait for $table");
	$locker->query_safe('COMMIT');
	is(monitor(), $table eq 'setting_log' ? '' : "public.t|field_added|$table", 'and nothing is lost');
}

# The marker of a failure must not go with a monitor run that looked before it.
my $monitor = $node->background_psql($db);
$monitor->query_safe('BEGIN; SELECT count(*) FROM etl_schema_monitor()');
$locker->query_safe('BEGIN; LOCK etlantic.version_log IN SHARE MODE');
said(q{SET lock_timeout = '10ms'; ALTER TABLE t ADD late int});
$_->query_safe('COMMIT') for $locker, $monitor;
$_->quit for $locker, $monitor;
is(problems($node, $db), '', 'a failure during a monitor run is recorded by its commit');

$db = watched_database($node, 'replicated', 'CREATE TABLE t (a int)');
fill_evidence($node, $db, 'alice');
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $session = $standby->background_psql($db);
my $grants = q{SET ROLE alice; SELECT count(*) FROM etlantic.history WHERE subject = 'public.t'; RESET ROLE};
is($session->query_safe($grants), 0, 'a standby applies rights');
sql(q{SELECT etl_grant('alice', 'read', 'public.*'); ALTER TABLE t ADD b int;
	  BEGIN; ALTER TABLE t ADD c int; PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'});
$node->wait_for_catchup($standby);
is($session->query_safe($grants), 2, 'and learns of new ones');

my @reads = (
	split(/\n/, sql(q{SELECT format('SELECT * FROM %s r ORDER BY r::text', oid::regclass) FROM pg_class
					  WHERE relnamespace = 'etlantic'::regnamespace AND relkind IN ('r', 'v')})),
	map { "SELECT * FROM $_" } 'etl_status()', 'etl_history_seal()', 'etl_history_verify()',
	'etl_schema_monitor()', 'etl_schema_pending()', 'etl_policy()', q{etl_schema_inspect('t')},
	q{etl_schema('t')}, q{etl_schema_gate('t')}, q{etl_schema_diff('t@previous', 't')},
	q{etl_schema_impact(etl_recorded_changes('alice.alice_orders@2'))},
	q{etl_policy_evaluate(etl_recorded_changes('t@2'))});
my $reads = join ";\n", 'BEGIN READ ONLY', @reads;
is($standby->safe_psql($db, $reads), sql($reads), 'it answers every read as the primary does');
like(error_of($standby, $db, q{SELECT etl_schema_gate('kafka://alice')}), qr/gate .* is closed/, 'gates too');
like(error_of($standby, $db, "SELECT $_"), qr/during recovery/, "it refuses $_")
  for 'etl_watch()', 'etl_unwatch()', 'etl_key_rotate()', q{etl_schema_acknowledge('t')};

$standby->promote;
$node = $standby;
$session->query_safe('ALTER TABLE t ADD d int');
$session->quit;
is(modes_of('t'), 'baseline ddl ddl ddl', 'after promotion it captures');
is(not_ok() . problems($node, $db), '', 'and all is well');

done_testing();
