# Between the installation of a new package and ALTER EXTENSION UPDATE, the library is newer than the
# SQL. Nothing is lost then, no refused change slips through, and each message names the update.
# Connections that still have the earlier library are held to the same.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node update_extension $UPDATE);
use EtlanticTest qw(error_of problems);
use Readings qw(read_all same_readings view_queries);
use Test::More;

# A database for each policy. "guarded" refuses breaking changes, but is not a production policy.
my @PROFILES = qw(development guarded production);

my $SETUP = q{
	CREATE EXTENSION etlantic CASCADE;
	GRANT CREATE ON SCHEMA public TO alice;
	SET ROLE alice;
	CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2), fax text, note text);
	CREATE TABLE items (id int, code text);
	CREATE TABLE doomed (id int);
	CREATE TABLE prepared (id int);
	CREATE TABLE pooled (id int, a int, b int);
	RESET ROLE;
	SELECT etl_policy_set('guarded', '{"rules": [{"impact": "breaking", "action": "require_approval"}]}');};

my @WRITERS = (
	'etl_key_rotate()',
	q{etl_grant('alice', 'read')},
	q{etl_policy_set('other', '{}')},
	q{etl_watch(profile => 'development', environment => 'other')},
	q{etl_schema_approve(repeat('0', 32))},
	q{etl_schema_approve_window('alice', '*', '1 hour')},
	q{etl_schema_record('kafka://orders', etl_schema('orders'))},
	q{etl_contract_register(etl_contract_export('orders'))},
	q{etl_sink_add('orders', 'orders_copy')},
	q{etl_classify('*', 'fax')},
	q{etl_origin_create('shop')});

my $FAILS = qr/ERROR: .*\Q$UPDATE\E/s;
my $WARNS = qr/\A(?!.*ERROR).*WARNING: .*\Q$UPDATE\E/s;

my $node;

sub changes_of
{
	my ($database, $subject) = @_;
	return $node->safe_psql($database,
		"SELECT kind, path, actor FROM etlantic.changes WHERE subject = 'public.$subject' ORDER BY 1, 2");
}

sub columns_of
{
	my ($database, $table) = @_;
	return $node->safe_psql($database, "SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = '$table'::regclass AND attnum > 0 AND NOT attisdropped");
}

# A connection that has loaded whichever library is installed now.
sub open_connection
{
	my ($database) = @_;
	my $connection = $node->background_psql($database, on_error_stop => 0);

	$connection->query_safe('SELECT count(*) FROM etlantic.changes');
	return $connection;
}

# What a statement writes to standard error in such a connection.
sub messages_in
{
	my ($connection, $sql) = @_;

	$connection->query("$sql;");
	my $messages = $connection->{stderr};
	$connection->{stderr} = '';
	return $messages;
}

sub check_reading
{
	my ($database, $views, $readings) = @_;

	same_readings(read_all($node, $database, $views), $readings, "$database: the views read as before");
	is(problems($node, $database), '', "$database: the history verifies, and has no drift");
	like($node->safe_psql($database, 'SELECT detail FROM etl_status() WHERE NOT ok'),
		qr/\Q$UPDATE\E/, "$database: the status names the update");
	like(error_of($node, $database, "SELECT $_"), $FAILS, "$database: $_ fails") for @WRITERS;
	is(error_of($node, $database, q{INSERT INTO items VALUES (1); CREATE TEMPORARY TABLE scratch (id int)}, 'alice'),
		'', "$database: rows and temporary tables are not held up");
	return;
}

# Under development, changes commit and wait for the update.
sub check_development
{
	my $database = 'development';

	like(error_of($node, $database, $_, 'alice'), $WARNS, "development: $_ commits with a warning")
	  for 'ALTER TABLE orders DROP fax', 'ALTER TABLE orders DROP note', 'ALTER TABLE items RENAME code TO sku',
	  'CREATE TABLE fresh (id int)', 'DROP TABLE doomed';

	# None of these may use up what waits.
	error_of($node, $database, $_)
	  for 'SELECT etl_schema_monitor()', q{SELECT etl_schema_gate('orders')}, "BEGIN; $UPDATE; ROLLBACK";
	$node->stop('immediate');
	$node->start;

	update_extension($node, $database);
	is_deeply(
		[ map { changes_of($database, $_) } qw(orders items fresh doomed) ],
		[   "field_removed|fax|alice\nfield_removed|note|alice", 'field_renamed|code|alice',
			'subject_added||alice', 'subject_removed||alice'
		],
		'development: each change is recorded with its author');
	return;
}

# Under another policy that is not for production, only what it would refuse fails.
sub check_guarded
{
	my ($earlier) = @_;
	my $database = 'guarded';

	like(error_of($node, $database, 'ALTER TABLE orders DROP fax', 'alice'), $FAILS, 'guarded: a refused change fails');
	like(error_of($node, $database, 'ALTER TABLE orders ADD harmless int', 'alice'),
		$WARNS, 'guarded: another commits with a warning');
	like(error_of($node, $database, 'ALTER TABLE orders DROP harmless', 'alice'),
		$FAILS, 'guarded: the next is judged against it');

	like(messages_in($earlier, 'ALTER TABLE pooled DROP a'), qr/ERROR/, 'guarded: the earlier library lets nothing through');

	update_extension($node, $database);
	is(changes_of($database, 'orders'), 'field_added|harmless|alice', 'guarded: what committed is recorded');

	# The latest version of this table is now in a form that the earlier library may not know.
	like(messages_in($earlier, 'ALTER TABLE orders DROP note'), qr/ERROR/, 'guarded: nor does it after the update');
	$earlier->quit;
	return;
}

# Under production no change commits, whatever the policy would make of it.
sub check_production
{
	my ($earlier) = @_;
	my $database = 'production';
	my $newer = open_connection($database);

	like(error_of($node, $database, $_, 'alice'), $FAILS, "production: $_ fails")
	  for 'ALTER TABLE orders DROP note', 'ALTER TABLE orders ADD harmless int', 'ALTER TABLE orders DROP fax',
	  q{BEGIN; ALTER TABLE orders DROP note; PREPARE TRANSACTION 'refused'},
	  'DO $$ BEGIN ALTER TABLE orders DROP note; COMMIT; END $$', 'DROP TABLE orders';
	like(messages_in($newer, 'ALTER TABLE orders DROP note'), $FAILS, 'production: also in a connection that stays');
	is(columns_of($database, 'orders'), 'id total fax note', 'production: the table is untouched');

	is(messages_in($earlier, 'ALTER TABLE pooled ADD c int'), '', 'the earlier library goes on recording');
	like(messages_in($earlier, 'ALTER TABLE pooled DROP a'), qr/ERROR: .*refuses/, 'and refusing');
	like(error_of($node, $database, 'CREATE UNIQUE INDEX CONCURRENTLY ON items (code)', 'alice'),
		qr/\Q$UPDATE\E/, 'production: a command that commits as it goes names the update too');

	like(error_of($node, $database, "SET lock_timeout = '100ms'; $UPDATE"),
		qr/ERROR: .*lock timeout/, 'the update waits for a prepared transaction that changed a schema');
	$node->safe_psql($database, q{COMMIT PREPARED 'production'});
	like(error_of($node, $database, "BEGIN; $UPDATE; ALTER TABLE orders DROP note; COMMIT"),
		qr/ERROR: .*refuses/, 'production: a change cannot hide in the transaction of the update');

	update_extension($node, $database);
	is(messages_in($newer, 'ALTER TABLE orders ADD harmless int'), '', 'production: a connection sees the update');
	like(messages_in($newer, 'ALTER TABLE orders DROP note'), qr/ERROR: .*refuses/, 'and the policy decides again');
	is(error_of($node, $database, 'ALTER TABLE orders DROP fax', 'alice'), '',
		'production: the failure did not use up an approval');
	is(changes_of($database, 'orders'), "field_added|harmless|postgres\nfield_removed|fax|alice", 'both are recorded');
	is(changes_of($database, 'items'), 'constraint_added|code|alice', 'and so is what could not be refused');

	# The earlier library under the new SQL may fail, but what it commits has to be recorded.
	like(messages_in($earlier, 'ALTER TABLE pooled DROP b'), qr/ERROR/, 'the earlier library lets nothing through');
	my @added = ('c', messages_in($earlier, 'ALTER TABLE pooled ADD d int') =~ /ERROR/ ? () : 'd');
	is(columns_of($database, 'pooled'), "id a b @added", 'so the table has only harmless changes');
	is(changes_of($database, 'pooled'), join("\n", map { "field_added|$_|postgres" } @added), 'which are recorded');
	$_->quit for $earlier, $newer;
	return;
}

sub check_release
{
	my ($release) = @_;
	my (%views, %readings);

	$node = release_node($release, 'pending', 'lock_timeout = 30s');
	$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN');
	for my $database (@PROFILES)
	{
		$node->safe_psql('postgres', "CREATE DATABASE $database");
		$node->safe_psql($database, "$SETUP SELECT etl_watch(profile => '$database')");
	}
	error_of($node, 'production', 'ALTER TABLE orders DROP fax', 'alice');
	$node->safe_psql('production', 'SELECT etl_schema_approve(request) FROM etlantic.refusals');
	for my $database (@PROFILES)
	{
		$views{$database} = view_queries($node, $database, qr/^etlantic\./);
		$readings{$database} = read_all($node, $database, $views{$database});
		$node->safe_psql($database,
			"SET SESSION AUTHORIZATION alice; BEGIN; ALTER TABLE prepared ADD late int; PREPARE TRANSACTION '$database'");
	}
	my %earlier = map { $_ => open_connection($_) } qw(guarded production);

	install_current($node);
	check_reading($_, $views{$_}, $readings{$_}) for @PROFILES;
	check_production($earlier{production});
	$node->safe_psql($_, "COMMIT PREPARED '$_'") for qw(guarded development);
	check_guarded($earlier{guarded});
	check_development();
	for my $database (@PROFILES)
	{
		is(changes_of($database, 'prepared'), 'field_added|late|alice', "$database: what was prepared is recorded");
		is(problems($node, $database), '', "$database: no change is missed, and the history verifies");
		is($node->safe_psql($database, 'SELECT item, detail FROM etl_status() WHERE NOT ok'), '', "$database: all is well");
	}
	$node->stop;
	return;
}

for_each_release(\&check_release);
