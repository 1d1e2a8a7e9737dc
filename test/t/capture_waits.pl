# No commit waits for another: what happens beside a commit that waits for a missing standby, and
# beside other locks.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Test::More;

my $node = start_node('main', q{synchronous_standby_names = 'away'}, 'synchronous_commit = local',
	'max_worker_processes = 8');
my $db;

# A statement that waits for a stalled commit would wait for ever, so this is no measure of speed.
sub sql { my ($text) = @_; return $node->safe_psql($db, $text, timeout => 60) }
sub said { my ($text) = @_; return error_of($node, $db, $text) }
sub soon { my ($query, $name) = @_; return ok($node->poll_query_until($db, $query), $name) }

sub history_of
{
	my ($table) = @_;

	return sql(
		qq{SELECT string_agg(concat_ws(' ', version, h.actor_role, kind, path), ', ' ORDER BY version, path)
		   FROM etlantic.changes JOIN etlantic.history h USING (subject, version)
		   WHERE subject = 'public.$table'});
}

# Returns a session whose commit of these statements waits for the standby.
sub stall
{
	my ($statements) = @_;
	my $session = $node->background_psql($db, on_error_stop => 0);

	$session->query_until(qr/sent/,
		"SET synchronous_commit = on;\n\\echo sent\nBEGIN; $statements; COMMIT;\n");
	$node->poll_query_until($db, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'})
	  or die "no stall in $statements";
	return $session;
}

sub release
{
	my ($session) = @_;

	sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
	$session->quit;
	soon(q{SELECT NOT EXISTS (TABLE etlantic.markers) AND NOT EXISTS (TABLE etlantic.prepared_versions)
			  AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'etlantic appender')},
		'the appender finishes by itself, and exits');
	return is(problems($node, $db), '', 'nothing is left for the monitor');
}

sub fresh
{
	my ($name) = @_;

	$db = watched_database(
		$node, $name, q{
		CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE mine (id int, m mood, note text);
		CREATE TABLE orders (id int, ssn text, spare int);
		ALTER TABLE orders OWNER TO team});
	sql(q{SELECT etl_policy_set('team', '{"production": true, "default": "record", "rules": [
			  {"name": "loud", "kind": "field_renamed", "action": "notify"},
			  {"name": "drops", "kind": "field_removed", "action": "require_approval"}]}');
		  SELECT etl_watch(profile => 'team')});
	return;
}

$node->safe_psql('postgres', 'CREATE ROLE team; CREATE ROLE ann IN ROLE team; CREATE ROLE bob IN ROLE team');

fresh('apart');
my $stalled = stall('ALTER TABLE mine ADD x int');
sql('SET ROLE ann; ALTER TABLE orders ADD a int');
is(history_of('orders'), '2 ann field_added a', 'a commit on another table is recorded at once');
is( sql(q{BEGIN; CREATE TEMP TABLE scratch (); SELECT count(*) FROM etl_schema_pending();
		  SELECT count(*) FROM pg_locks WHERE locktype = 'userlock' AND pid = pg_backend_pid(); COMMIT}),
	"0\n0", 'a dry run takes no lock');
sql(q{CREATE TYPE size AS ENUM ('s'); ALTER TYPE mood ADD VALUE 'glad'});
release($stalled);
is(history_of('mine'), '2 postgres field_added x, 3 postgres enum_changed m',
	'a change that the stalled commit overtook is compared afresh');

fresh('behind');
$stalled = stall(q{ALTER TYPE mood ADD VALUE 'glad'});
sql('SET ROLE ann; ALTER TABLE orders ADD a int');
sql('SET ROLE bob; ALTER TABLE orders ADD b int; CREATE TEMP TABLE scratch ()');
sql('CREATE TABLE late (m mood)');
is(history_of('orders'), '', 'behind a stalled change of a type, commits defer');
my ($request) = said('ALTER TABLE orders DROP ssn') =~ /refuses this change .*request (\w+)/;
ok($request, 'yet they are judged');
is(sql('SELECT count(*) FROM etlantic.refusals'), 1, 'and a refusal is stored');
sql("SELECT etl_schema_approve('$request')");
is(said('SET ROLE ann; ALTER TABLE orders DROP ssn'), '', 'an approval lets the change through');
is(sql('SELECT status FROM etlantic.approvals'), 'used', 'and is used');
is(said('SET ROLE bob; ALTER TABLE orders ADD c int'), '', 'the next commit is not refused for that change');
is(sql(q{SELECT count(*) FROM etl_schema_monitor() WHERE subject = 'public.orders'}), 4,
	'the monitor reports what is pending');
is(said(q{SELECT etl_schema_gate('orders')}), '', 'the gate answers');
sql(q{SELECT etl_watch(environment => 'later')});
release($stalled);
is( history_of('orders'),
	'2 ann field_added a, 3 bob field_added b, 4 ann field_removed ssn, 5 bob field_added c',
	'each deferred commit keeps its version and its author');
is(history_of('late'), '1 postgres subject_added, 2 postgres enum_changed m',
	'a table that was made meanwhile gets the new label');

fresh('rebuilt');
$stalled = stall(q{ALTER TYPE mood ADD VALUE 'glad'});
sql('ALTER TABLE orders ADD a int');
sql('DROP TABLE orders');
like(said('CREATE TABLE orders (id int)'), qr/ERROR: .*field_removed ssn/s,
	'a name whose last shape is pending is held against it');
release($stalled);
like(said('CREATE TABLE orders (id int)'), qr/refuses this change/, 'and is judged afterwards');

fresh('notifying');
sql(q{SELECT etl_origin_create('source'); SELECT etl_feed_start()});
my $listener = $node->background_psql($db);
$listener->query_safe('LISTEN etlantic');
$stalled = stall('ALTER TABLE mine RENAME note TO remark');
sql('SET client_min_messages = error; NOTIFY other; ALTER TABLE orders RENAME spare TO extra');
release($stalled);
is(sql(q{SELECT string_agg(subject, ' ' ORDER BY subject) FROM etlantic.notifications}),
	'public.mine public.orders', 'a stalled commit that notifies holds up no NOTIFY, and both are stored');
is(scalar(() = $listener->query_safe('SELECT') =~ /Asynchronous notification/g), 2, 'and sent once');
$listener->quit;
my $bundles = sql('SELECT count(*) FROM etlantic.feed');
sql('SELECT etl_feed_sync()');
is(sql('SELECT count(*) FROM etlantic.feed'), $bundles, 'the feed has it all');

$stalled = stall('NOTIFY other; INSERT INTO mine DEFAULT VALUES');
sql('SET client_min_messages = error; ALTER TABLE orders RENAME extra TO more');
release($stalled);
is(sql('SELECT count(*) FROM etlantic.notifications'), 3, q{another's stalled NOTIFY only delays ours});

# The table under a view is locked.  The view is recorded, and marked because its text may differ.
my $locker;
my %later = (
	capture => 'CREATE TABLE other ()',
	gate => q{SELECT etl_schema_gate('v')},
	monitor => 'SELECT etl_schema_monitor()');
for my $way (sort keys %later)
{
	$db = watched_database($node, "busy_$way",
		q{CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (); CREATE VIEW v AS SELECT NULL::mood AS m FROM t});
	$locker = $node->background_psql($db);
	$locker->query_safe('BEGIN; LOCK t');
	sql(q{ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'});
	sql($later{$way} =~ s/other/early/r);
	is(sql('SELECT subject FROM etlantic.markers'), 'public.v', "a $way does not wait, and keeps the marker");
	$locker->query_safe('COMMIT');
	$locker->quit;
	sql($later{$way});
	is(history_of('v') . problems($node, $db), '2 postgres enum_changed m', 'the next one clears it');
}

# Each policy that can refuse must judge, whatever is locked.
for my $production ('true', 'false')
{
	$db = watched_database($node, "locked_$production",
		'CREATE TABLE other (); CREATE TABLE orders (id int, ssn text, CHECK (NULL::other IS NULL))');
	sql(qq{SELECT etl_policy_set('team', '{"production": $production, "default": "record",
			   "rules": [{"name": "drops", "kind": "field_removed", "action": "block_step"}]}');
		   SELECT etl_watch(profile => 'team')});
	$locker = $node->background_psql($db);
	for my $table (qw(other etlantic.version_log etlantic.markers etlantic.shapes))
	{
		$locker->query_safe("BEGIN; LOCK $table");
		like(said('ALTER TABLE orders DROP ssn'), qr/ERROR: .*(refuses|because of a lock)/,
			"production $production: nothing commits unjudged while $table is locked");
		$locker->query_safe('COMMIT');
	}
	$locker->quit;
	is(sql('SELECT count(ssn) FROM orders') . problems($node, $db), '0', 'the column is still there');
}

# The retries last for longer than this timeout, so only the timer can give this error.
$locker = $node->background_psql($db);
$locker->query_safe('BEGIN; LOCK etlantic.version_log');
like(said("SET statement_timeout = '200ms'; $_"), qr/statement timeout/, "statement_timeout ends $_")
  for 'ALTER TABLE orders ADD a int', 'BEGIN; ALTER TABLE orders ADD a int; COMMIT';
$locker->quit;

sql(q{CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2.1); RETURN NULL; END';
	  CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON other INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()});
is(said("SET statement_timeout = '2s'; $_"), '', "time that the server does not count cancels nothing: $_")
  for 'BEGIN; ALTER TABLE orders ADD b int; INSERT INTO other DEFAULT VALUES; COMMIT',
  q{SET statement_timeout = 0\; ALTER TABLE orders ADD c int\; SELECT pg_sleep(2.1)\; SET statement_timeout = '2s'};

# Each of the appender's commits reads the markers, and gives up on their lock after half a second.
fresh('maintained');
$stalled = stall(q{ALTER TYPE mood ADD VALUE 'glad'});
sql('SET ROLE ann; ALTER TABLE orders ADD a int');
sql('BEGIN; LOCK etlantic.markers; SELECT pg_sleep(1.5); COMMIT');
release($stalled);
is(history_of('orders'), '2 ann field_added a', 'the appender outlasts a lock on a table of ours');

fresh('missed');
sql(q{ALTER EVENT TRIGGER etlantic_start DISABLE; ALTER TABLE orders DROP ssn; ALTER TABLE mine DROP note;
	  ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS});
is(said('SET ROLE ann; ALTER TABLE orders ADD a int'), '', 'nobody is refused for a change that capture missed');
is(history_of('orders'), '2 field_removed ssn, 3 ann field_added a', 'which is recorded apart, without an author');
like(said(q{SELECT etl_schema_gate('orders')}), qr/is closed/, 'and closes the gate');
my $refusal = said('ALTER TABLE mine DROP m');
like($refusal, qr/refuses this change.*field_removed m:/s, 'a change of its own is still refused');
unlike($refusal, qr/field_removed note/, 'and only that');

done_testing();
