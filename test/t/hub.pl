# Three sources feed a hub over logical replication.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $hub = start_node('hub', 'wal_retrieve_retry_interval = 100ms',
	'max_logical_replication_workers = 8');
my $production = start_node('production');
my $tenants = start_node('tenants');
my %node = (production => $production, north => $tenants, south => $tenants);

sub query
{
	my ($origin, $sql) = @_;
	return $node{$origin}->safe_psql($origin, "SET client_min_messages = error;\n$sql");
}

sub at_hub
{
	my ($sql) = @_;
	return $hub->safe_psql('postgres', $sql);
}

sub hub_shows
{
	my ($sql, $expected, $name) = @_;
	return ok($hub->poll_query_until('postgres', $sql, $expected), $name);
}

sub caught_up
{
	my ($origin, $name) = @_;
	my $list = q{SELECT string_agg(concat_ws(' ', subject, version, digest, state), ',' ORDER BY id)};

	return hub_shows("$list FROM etlantic.hub_history WHERE origin = '$origin'",
		query($origin, "$list FROM etlantic.history"), $name);
}

sub differences
{
	return at_hub(
		q{SELECT origin, subject, difference FROM etlantic.hub_differences
		WHERE reference = 'production' ORDER BY 1, 2});
}

my %token;
at_hub('CREATE EXTENSION etlantic CASCADE');
$_->safe_psql('postgres', 'CREATE ROLE courier LOGIN REPLICATION') for $production, $tenants;
for my $origin (sort keys %node)
{
	$node{$origin}->safe_psql('postgres', "CREATE DATABASE $origin");
	query(
		$origin, q{CREATE EXTENSION etlantic CASCADE;
		CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2));
		CREATE TABLE items (id int);
		SELECT etl_watch();});
	$token{$origin} = query($origin, "SELECT etl_origin_create('$origin')");
}
is(query('north', 'SELECT count(*) FROM etlantic.feed'), 0, 'nothing is fed until it is asked for');

like(($tenants->psql('north', 'BEGIN; CREATE PUBLICATION everything FOR ALL TABLES; SELECT etl_feed_start()'))[2],
	qr/"everything" would carry the feed/, 'a publication of all tables is not surprised');

for my $origin (sort keys %node)
{
	my $connection = $node{$origin}->connstr($origin) =~ s/'//gr;

	query($origin, 'SELECT etl_feed_start(); ALTER TABLE orders ADD note text');
	at_hub("SELECT etl_origin_add('$token{$origin}')") if $origin ne 'south';
	at_hub("CREATE SUBSCRIPTION $origin CONNECTION '$connection user=courier' PUBLICATION etlantic_feed");
}
hub_shows(q{SELECT waiting FROM etlantic.origins WHERE origin = 'south'},
	2, 'bundles of an unknown origin wait');
at_hub("SELECT etl_origin_add('$token{south}')");
caught_up($_, "$_ brings its past") for sort keys %node;
is(differences(), q{}, 'no tenant differs');

query('north', 'GRANT SELECT ON orders TO courier');
caught_up('north', 'a grant arrives');
is(differences(), 'north|public.orders|different', 'a tenant differs in a privilege');
query('north', q{REVOKE SELECT ON orders FROM courier; SELECT etl_schema_acknowledge('orders')});

query('north', 'ALTER TABLE orders ALTER total TYPE numeric(8,2)');
query('south', 'DROP TABLE items; CREATE TABLE extras (id int)');
query('south', 'BEGIN; CREATE TABLE never (id int); SELECT etl_feed_sync(); ROLLBACK');
caught_up($_, "$_ streams") for qw(north south);
is( differences(),
	"north|public.orders|different\nsouth|public.extras|extra\nsouth|public.items|missing",
	'the tenants that differ');
is( at_hub(q{SELECT kind, path FROM etlantic.hub_drift WHERE origin = 'north'}),
	'type_narrowed|total', 'drift is open at the hub');

$tenants->restart;
query('north', 'ALTER TABLE orders ALTER total TYPE numeric(10,2)');
$production->stop('immediate');
$production->start;
query('production', 'ALTER TABLE items ADD name text');
caught_up($_, "$_ survives its restart") for sort keys %node;
is(at_hub(q{SELECT count(*) FROM etlantic.hub_drift WHERE origin = 'north'}), 0, 'reviews follow');

$hub->stop;
query('production', 'ALTER TABLE items ADD size int');
$hub->start;
caught_up('production', 'the hub survives its restart');

# Writers that commit and roll back side by side, some of them serializable.
$production->pgbench(
	'--no-vacuum --client=4 --transactions=25 production',
	0,
	[qr{processed: 100/100}],
	[qr/^$/],
	'concurrent writers',
	{
		'hub_ddl' => q{
			BEGIN ISOLATION LEVEL SERIALIZABLE;
			SET LOCAL client_min_messages = error;
			CREATE TABLE IF NOT EXISTS t:client_id (a int);
			\set n random(1, 1000000000)
			ALTER TABLE t:client_id ADD c:n int;
			COMMIT;},
		'hub_outside' => q{
			BEGIN;
			SELECT etl_schema_record('kafka://' || md5(random()::text), etl_schema_inspect('items'));
			\if random(0, 2) = 0
			ROLLBACK;
			\else
			COMMIT;
			\endif}
	});
query('production', 'SELECT etl_feed_sync()');
caught_up('production', 'none of their rows is missed');

# Ids are not in the order of commits.
query(
	'production', q{BEGIN; SELECT etl_schema_acknowledge('orders', note => 'slow');
	PREPARE TRANSACTION 'slow'});
query('production', q{SELECT etl_schema_acknowledge('items', note => 'quick')});
query('production', q{COMMIT PREPARED 'slow'; SELECT etl_feed_sync()});
hub_shows(
	q{SELECT string_agg(detail ->> 'note', ',' ORDER BY id) FROM etlantic.hub_evidence
	WHERE origin = 'production' AND evidence = 'review_log'},
	'slow,quick', 'a row that commits late is not skipped');

query('south', 'SELECT etl_feed_stop(); ALTER TABLE extras ADD a int');
query('south', q{SELECT etl_feed_start()});
caught_up('south', 'a feed resumes where it stopped');

# Pruning takes the old bundles too, so a hub that starts anew needs them sent again.
query('north', q{ALTER TABLE orders ADD a int; ALTER TABLE orders ADD b int});
caught_up('north', 'north goes on');
query('north', q{SELECT etl_history_prune('0 days')});
hub_shows(q{SELECT count(*) FROM etlantic.hub_evidence WHERE evidence = 'checkpoint_log'},
	1, 'a checkpoint is fed');
is(at_hub(q{SELECT count(*) FROM etlantic.hub_history WHERE origin = 'north'}),
	10, 'the hub keeps what the source pruned');
at_hub("SELECT etl_origin_remove('north'); SELECT etl_origin_add('$token{north}')");
query('north', 'ALTER TABLE orders ADD c int');
hub_shows(q{SELECT code FROM etlantic.origins WHERE origin = 'north'}, 'YE023', 'a gap shows');
query('north', q{SELECT etl_feed_sync('')});
caught_up('north', 'sending again fills it');
query(
	'north', q{CREATE TABLE brief (id int); DROP TABLE brief; SELECT etl_schema_acknowledge('public.brief');
	ALTER TABLE orders ADD d int; SELECT etl_history_prune('0 days', '*.brief'); CREATE TABLE brief (id int)});
is(query('north', q{SELECT version FROM etlantic.history WHERE subject = 'public.brief'}), 3, 'a subject is forgotten');
hub_shows(
	q{SELECT string_agg(version::text, ',' ORDER BY version) FROM etlantic.hub_history WHERE subject = 'public.brief'},
	'1,2,3', 'and the feed carries its return');
is(at_hub('SELECT sum(waiting) FROM etlantic.origins'), 0, 'nothing waits');
is(at_hub('SELECT * FROM etl_history_verify()'), q{}, 'everything verifies at the hub');
is(at_hub('SELECT count(*) FROM etlantic.feed UNION ALL SELECT count(*) FROM etlantic.history'),
	"0\n0", q{none of it became the hub's own});

query(
	'south', q{SELECT etl_feed_stop(); ALTER TABLE extras ADD b int;
	SET session_replication_role = replica;
	UPDATE etlantic.version_log SET application = 'x' WHERE subject = 'public.extras' AND version = 3;
	RESET session_replication_role; SELECT etl_feed_start()});
hub_shows(q{SELECT code FROM etlantic.origins WHERE origin = 'south'}, 'YE021', 'forgery at a source');
is(at_hub('SELECT code, evidence FROM etl_history_verify()'),
	'bundle_rejected|origin://south', 'fails verification at the hub');
query('south', 'ALTER TABLE extras ADD c int');
hub_shows(q{SELECT waiting FROM etlantic.origins WHERE origin = 'south'},
	2, 'and does not stall the subscription');
is(at_hub(q{SELECT etl_origin_retry('south', discard => true); SELECT * FROM etl_history_verify()}),
	0, 'waiting bundles can be discarded');

done_testing();
