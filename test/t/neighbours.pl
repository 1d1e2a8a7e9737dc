# Other extensions and tools do their usual work under the production profile, with no false refusal.
use strict;
use warnings;

use EtlanticTest qw(new_node);
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file run_command);
use Test::More;

my @extensions = qw(pgaudit pg_partman pg_repack pg_cron postgis);
my ($sharedir) = run_command([qw(pg_config --sharedir)]);
my $pgbouncer = '/usr/sbin/pgbouncer';
plan skip_all => '"make neighbours" installs what this needs'
  if !-x $pgbouncer || grep { !-e "$sharedir/extension/$_.control" } @extensions;

my $node = new_node(
	'neighbours',
	q{shared_preload_libraries = 'pgaudit, pg_cron'},
	q{pgaudit.log = 'ddl'},
	'cron.use_background_workers = on');
$node->start;

sub sql
{
	my ($query) = @_;
	return $node->safe_psql('postgres', "SET client_min_messages = error; $query");
}

sub changes_of
{
	my ($subject) = @_;
	return sql(
		"SELECT string_agg(concat_ws(' ', kind, path), ', ' ORDER BY version, path)
		 FROM etlantic.changes WHERE subject = '$subject'");
}

sql(q{CREATE EXTENSION etlantic CASCADE; SELECT etl_watch(profile => 'production');
	CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman});

# PostGIS refuses to install while pgaudit logs.
sql("SET pgaudit.log = none; CREATE EXTENSION IF NOT EXISTS $_") for @extensions;
is(sql(q{SELECT count(*) FROM etlantic.subjects WHERE subject_kind = 'table'}), 0, 'their own tables are no subjects');

sql(q{CREATE TABLE parcels (id int PRIMARY KEY, outline geometry(Polygon, 4326));
	CREATE INDEX ON parcels USING gist (outline);
	SELECT AddGeometryColumn('public', 'parcels', 'gate', 4326, 'POINT', 2)});
like(changes_of('public.parcels'), qr/field_added gate$/, 'PostGIS adds a column');
is( sql(q{SELECT physical_type FROM etl_schema_fields(etl_schema('parcels')) WHERE path = 'gate'}),
	'geometry(Point,4326)', '... whose type keeps its modifiers');
ok($node->log_contains(qr/AUDIT:.*CREATE TABLE parcels/), 'pgaudit still logs');

sql(q{CREATE TABLE events (id int NOT NULL, note text) PARTITION BY RANGE (id);
	SELECT partman.create_parent('public.events', 'id', 'native', '10', p_premake => 2);
	INSERT INTO events SELECT generate_series(0, 29);
	UPDATE partman.part_config SET retention = '15', retention_keep_table = true;
	CALL partman.run_maintenance_proc();
	INSERT INTO events SELECT generate_series(30, 200);
	CALL partman.partition_data_proc('public.events', p_wait => 0, p_quiet => true);
	DROP TABLE events_p0;
	UPDATE partman.part_config SET retention_keep_table = false;
	SELECT partman.run_maintenance()});
is(sql(q{SELECT to_regclass('events_p100'), to_regclass('events_p210')}),
	'|events_p210', 'pg_partman makes, detaches and drops partitions');
is( sql(q{SELECT kind, c.impact, h.action, count(*)
		FROM etlantic.changes c JOIN etlantic.history h USING (subject, version)
		WHERE subject = 'public.events' AND version > 1 GROUP BY 1, 2, 3 ORDER BY 1}),
	"partition_added|compatible|record|24\npartition_expired|compatible|record|18",
	'... which is recorded, and no drift');

sql(q{CREATE TABLE stock (id int PRIMARY KEY, gone int, label text UNIQUE DEFAULT 'x');
	INSERT INTO stock SELECT n, n, n FROM generate_series(1, 100) n});
$node->command_ok([ 'pg_repack', '--dbname=postgres', '--table=stock', @$_ ], "pg_repack @$_")
  for [], ['--only-indexes'];
is(changes_of('public.stock'), 'subject_added', 'a repack is no drift');

# Any other schedule would wait for the next minute.
sql(q{SELECT cron.schedule('widen', '@reboot', 'ALTER TABLE stock ADD IF NOT EXISTS seen date')});
$node->restart;
ok( $node->poll_query_until(
		'postgres', q{SELECT count(*) = 1 FROM etlantic.changes WHERE path = 'seen'}),
	'a pg_cron job is captured');

my $config = $node->basedir . '/pgbouncer.ini';
my ($host, $port) = ($node->host, $node->port);
my $pool_port = PostgreSQL::Test::Cluster::get_free_port();
append_to_file($config, <<"INI");
[databases]
postgres = host=$host port=$port user=postgres
[pgbouncer]
unix_socket_dir = $host
listen_port = $pool_port
auth_type = any
pool_mode = transaction
default_pool_size = 2
INI
my $pool = IPC::Run::start([ $pgbouncer, '--quiet', $config ]);

END
{
	local $? = $?;
	$pool->kill_kill if $pool;
}
my $pooled = "host=$host port=$pool_port dbname=postgres";
sleep 1 while !-e "$host/.s.PGSQL.$pool_port" && $pool->pumpable;

my (undef, undef, $refusal) =
  $node->psql('postgres', 'ALTER TABLE stock DROP gone', connstr => $pooled);
my ($approve) = $refusal =~ /(SELECT etl_schema_approve\('\w+'\))/;
ok($approve, 'a drop through pgbouncer is refused');
$node->safe_psql('postgres', $_, connstr => $pooled) for $approve, 'ALTER TABLE stock DROP gone';
like(changes_of('public.stock'), qr/field_removed gone$/, '... and passes once approved');

is(sql('SELECT count(*) FROM etlantic.refusals'), 1, 'nothing else was refused');
is(sql('SELECT * FROM etlantic.drift'), '', 'no drift is open');
is(sql('SELECT * FROM etl_schema_monitor()'), '', 'nothing was missed');
is(sql('SELECT * FROM etl_history_verify()'), '', 'the history verifies');

$pool->kill_kill;
undef $pool;
done_testing();
