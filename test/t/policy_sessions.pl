# The policy across connections, databases and prepared transactions, and when parts are missing.
use strict;
use warnings;

use EtlanticTest qw(start_node error_of);
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $node = start_node('main');
my $database = 'postgres';

sub query
{
	my ($sql) = @_;
	return $node->safe_psql($database, "SET client_min_messages = error;\n$sql");
}

# The messages of statements that may fail.
sub attempt
{
	my ($sql) = @_;
	return error_of($node, $database, $sql);
}

sub approve
{
	my ($sql) = @_;
	my $request = query("BEGIN; $sql; SELECT max(request) FROM etl_schema_pending(); ROLLBACK");

	query("SELECT etl_schema_approve('$request')");
	return $request;
}

# Runs a script in several connections at once.
sub crowd
{
	my ($script, $clients, $times, $name) = @_;
	my $file = $node->basedir . "/$name.sql";

	append_to_file($file, $script);
	return $node->command_ok([ 'pgbench', '-n', '-c', $clients, '-t', $times, '-f', $file, $database ], "$name: no caller fails");
}

# Six connections run the statements at once, whatever fails.
sub race
{
	my @statements = @_;
	my @psql = ('psql', '-Xq', '-d', $node->connstr($database), map { ('-c', $_) } @statements);

	$_->finish for map { IPC::Run::start(\@psql, '<', \undef, '>&', '/dev/null') } 1 .. 6;
	return;
}

query(<<'SQL');
\i test/sql/policy.sql
CREATE TABLE orders (id int, a int, b int, c int, d int, e int, f int, g int, h int);
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE TABLE visits (mood mood);
SQL

# Copies.
my $drop = 'ALTER TABLE orders DROP COLUMN a';
my $request = approve($drop);
my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'dump');
$node->safe_psql('template1', 'CREATE DATABASE cloned TEMPLATE postgres; CREATE DATABASE restored; CREATE DATABASE fresh');
$node->safe_psql('restored', slurp_file($dump));
for my $copy (qw(cloned restored))
{
	$database = $copy;
	like(attempt($drop), qr/request $request.*given in another database/s, "$copy: the same id, but not the approval");
	is(query('SELECT status FROM etlantic.approvals'), 'void', "$copy: the view says so");
}
$database = 'fresh';
query(q{CREATE EXTENSION etlantic CASCADE; CREATE TABLE orders (other text, a int); SELECT etl_watch(profile => 'production')});
is(approve($drop), $request, 'a database with another history gives the same id');
$database = 'postgres';
is(attempt($drop), q{}, 'the approval counts where it was given');

# A prepared transaction holds its approval, and gives it back.
$drop = 'ALTER TABLE orders DROP COLUMN b';
approve($drop);
query("BEGIN; $drop; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'");
is(query('SELECT status FROM etlantic.approvals ORDER BY id DESC LIMIT 1'), 'unused', 'ROLLBACK PREPARED spends nothing');
query("BEGIN; $drop; PREPARE TRANSACTION 'p'");
$node->restart;
query(q{COMMIT PREPARED 'p'});
is(query(q{SELECT gate('orders')}), 'open', 'an approved, prepared change leaves the gate open');
is( query(q{SELECT story('public.orders'), (SELECT array_agg(status) FROM etlantic.approvals)}),
	'1 record accepted, 2 require_approval accepted, 3 require_approval accepted|{used,used}',
	'and is recorded with its approval');

# Renaming a label locks no table, so both transactions reach their commit.
my $rename = q{ALTER TYPE mood RENAME VALUE 'bad' TO 'poor'};
my $retype = q{CREATE TYPE other AS ENUM ('good', 'poor'); ALTER TABLE visits ALTER mood TYPE other USING mood::text::other};
is(query("BEGIN; $retype; SELECT max(request) FROM etl_schema_pending(); ROLLBACK"), approve($rename), 'two ways to one request');
query("BEGIN; $rename; PREPARE TRANSACTION 'first'");
like(attempt("BEGIN; $retype; COMMIT"), qr/being used by another transaction/, 'the second transaction loses the race');
query(q{ROLLBACK PREPARED 'first'});
is(attempt("BEGIN; $retype; COMMIT"), q{}, 'until the first gives up');

# Many try one approved change, and put the column back.
query('CREATE TABLE contested (id int, a int)');
approve('ALTER TABLE contested DROP COLUMN a');
race('ALTER TABLE contested DROP COLUMN IF EXISTS a', 'ALTER TABLE contested ADD COLUMN IF NOT EXISTS a int');
is(query(q{SELECT count(*) FROM etlantic.changes WHERE subject = 'public.contested' AND kind = 'field_removed' AND action <> 'record'}),
	1, 'one wins, and any later drop is an undo');

# Outside subjects.
crowd(qq{SELECT etl_schema_record('kafka://t', avro('a:int', 'b:int'));\n}, 6, 5, 'first');
is(query(q{SELECT story('kafka://t')}), '1 record accepted', 'concurrent callers make one version');
my $narrow = q{SELECT etl_schema_record('kafka://t', avro('a:int'))};
query("BEGIN; $narrow; SELECT max(request) AS id FROM etlantic.decisions WHERE subject = 'kafka://t' \\gset\n"
	  . q{ROLLBACK; SELECT etl_schema_approve(:'id')});
crowd("BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$narrow;\nCOMMIT;\n", 6, 5, 'approved');
is(query(q{SELECT story('kafka://t'), gate('kafka://t')}), '1 record accepted, 2 require_approval accepted|open', 'and use one approval');
query("SELECT etl_schema_record('kafka://t', avro('a:int', 'b:int')); SELECT etl_schema_acknowledge('kafka://t'); $narrow");
is(query(q{SELECT gate('kafka://t')}), 'closed', 'which cannot be replayed');
query("BEGIN; $narrow; PREPARE TRANSACTION 'load'");
is(attempt("SET lock_timeout = '5s'; $narrow"), q{}, 'a load that confirms the shape holds up no other');
query(q{COMMIT PREPARED 'load'});
crowd("\\set n random(1, 3)\nSELECT etl_schema_record('kafka://u', avro('f' || :n || ':int'));\n", 6, 10, 'flapping');
is( query(q{SELECT count(*) FROM (SELECT baseline_fingerprint, lag(fingerprint) OVER (ORDER BY version) AS previous
            FROM etlantic.decisions WHERE subject = 'kafka://u') v WHERE baseline_fingerprint IS DISTINCT FROM previous}),
	0, 'each version starts from the one before it');

# A view is judged even while its table is locked.
query(q{CREATE TYPE size AS ENUM ('big'); CREATE VIEW sizes AS SELECT NULL::size AS size FROM visits});
query(q{BEGIN; LOCK visits; PREPARE TRANSACTION 'lock'});
like(attempt(q{ALTER TYPE size RENAME VALUE 'big' TO 'large'}), qr/refuses this change to public.sizes/,
	'a breaking change to a busy subject is refused');
query(q{COMMIT PREPARED 'lock'});

# Notifications.
my $heard = query(<<'SQL');
LISTEN etlantic;
BEGIN; ALTER TABLE orders ALTER id SET DEFAULT 0; ROLLBACK;
ALTER TABLE orders ALTER id SET DEFAULT 1;
SQL
my $latest = query('SELECT max(id) FROM etlantic.notifications');
is_deeply([ $heard =~ /notification "etlantic" with payload "([^"]*)"/g ], [$latest], 'the channel carries the id of what committed');
query(<<'SQL');
BEGIN;
ALTER TABLE orders ALTER id SET DEFAULT 2;
SELECT etl_schema_record('kafka://late', avro('a:int')), etl_schema_record('kafka://late', avro('b:int'));
PREPARE TRANSACTION 'early';
ALTER TABLE contested ALTER id SET DEFAULT 1;
COMMIT PREPARED 'early';
SELECT etl_schema_monitor();
SELECT etl_schema_monitor();
SQL
is( query("SELECT subject FROM etlantic.notifications WHERE id > $latest ORDER BY id"),
	"public.contested\nkafka://late\npublic.orders",
	'a prepared transaction notifies once, after those that committed before it');

# Refusals from many connections all stay on record, and alert once.
query('CREATE TABLE guarded (id int, a int)');
race('ALTER TABLE guarded DROP COLUMN a');
my $COUNTS = q{SELECT (SELECT count(*) FROM etlantic.refusals WHERE subject = 'public.guarded'),
                      (SELECT count(*) FROM etlantic.notifications WHERE subject = 'public.guarded')};
is(query($COUNTS), '6|1', 'six refusals, one notification');
like(slurp_file($node->logfile), qr/ERROR: .*refuses this change to public[.]guarded/, 'they are logged');
query('ALTER DATABASE postgres SET default_transaction_read_only = on');
attempt('BEGIN READ WRITE; ALTER TABLE guarded DROP COLUMN a; COMMIT');
query('BEGIN READ WRITE; ALTER DATABASE postgres RESET ALL; COMMIT');
is(query($COUNTS), '7|1', 'whatever the defaults of the database');

# The replication launcher takes the only worker.
$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
$node->restart;
$drop = 'ALTER TABLE guarded DROP COLUMN a';
my $messages = attempt($drop);
like($messages, qr/refuses.*could not be stored.*no background worker is free/s, 'without a worker it refuses, and says so');
query("SELECT etl_schema_approve('" . ($messages =~ /request (\w+)/)[0] . "')");
is(attempt($drop), q{}, 'and can be approved all the same');

# The off-switch needs no library.
my $POINT_AT = q{UPDATE pg_proc SET probin = '$libdir/%s' WHERE proname LIKE 'on\_ddl\_command%%'};
query(sprintf $POINT_AT, 'missing');
like(attempt('CREATE TABLE blocked (n int)'), qr/could not access file/, 'a missing library stops all DDL');
query('ALTER EVENT TRIGGER etlantic_start DISABLE; ALTER EVENT TRIGGER etlantic_end DISABLE');
is(attempt('ALTER TABLE orders DROP COLUMN c'), q{}, 'until capture is switched off');
query(sprintf $POINT_AT, 'etlantic');
like(attempt(q{SELECT etl_schema_gate('orders')}), qr/is closed.*could not be stored.*etl_schema_monitor/s,
	'the gate sees the change, even without a worker');
like(attempt('SELECT etl_schema_monitor()'), qr/switched off.*closes its gate/s, 'and so does the monitor');
is(query('SELECT * FROM etl_history_verify()'), q{}, 'all evidence verifies');

done_testing();
