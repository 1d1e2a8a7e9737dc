# Lineage at commit: severity rules, doubt, blockers, approvals, and the stored result.
use strict;
use warnings;

use EtlanticTest qw(start_node error_of);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('main', 'max_prepared_transactions = 2');
my $database = 'postgres';

sub query
{
	my ($sql) = @_;
	return $node->safe_psql($database, "SET client_min_messages = error;\n$sql");
}

# The messages of a statement that may be refused.
sub attempt
{
	my ($sql) = @_;
	return error_of($node, $database, $sql);
}

sub passes
{
	my ($sql, $name) = @_;
	return is(attempt($sql), q{}, $name);
}

# Gives the request that would approve it.
sub refused
{
	my ($sql, $pattern, $name) = @_;
	my $messages = attempt($sql);

	like($messages, qr/ERROR: .*$pattern/s, $name);
	return $messages =~ /\b([0-9a-f]{32})\b/ ? $1 : undef;
}

sub set_policy
{
	my ($keys) = @_;

	return query(<<"SQL");
SELECT etl_policy_set('guarded', '{$keys "rules": [
    {"name": "unread", "impact": "breaking", "severity": "none", "action": "record"},
    {"name": "read", "impact": "breaking", "action": "require_approval"}]}');
SELECT etl_watch(profile => 'guarded');
SQL
}

sub load
{
	my ($source, $consumers) = @_;
	return query("SELECT etl_lineage_load('consumers: [$consumers]', 'manual', '$source')");
}

sub blockers
{
	my ($request) = @_;
	return query("SELECT DISTINCT unnest(blockers) FROM etlantic.refusals WHERE request = '$request' ORDER BY 1");
}

query(<<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE TABLE orders (id int PRIMARY KEY, total int, note text, code text, spare int, k int NOT NULL);
CREATE VIEW totals AS SELECT id, total FROM orders;
CREATE TABLE lonely (id int PRIMARY KEY, a int, b int, c int);
CREATE TABLE stock (id int, a int, b int, c int);
CREATE FUNCTION count_stock() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM stock); END';
SQL
set_policy(q{});
load('bi', '{name: revenue, owner: finance, reads: [{subject: public.totals, fields: [id]}]}, '
	  . '{name: search, reads: [{subject: public.orders, fields: [note, code, id]}]}');

# Severity.
passes('ALTER TABLE orders DROP COLUMN spare', 'a column that nobody reads can be dropped');
is( query(q{SELECT consumer, verdict FROM etlantic.impacts WHERE path = 'spare' ORDER BY 1}),
	"public.totals|unaffected\nsearch|unaffected",
	'and the evidence is stored');
passes('ALTER TABLE orders ADD COLUMN extra int; ALTER TABLE lonely DROP COLUMN a', 'other harmless changes pass');
is(query('SELECT count(*) FROM etlantic.impact_log'), 1, 'a compatible change, or one without consumers, stores nothing');

# Doubt.
refused('ALTER TABLE stock DROP COLUMN a', qr/"read"/, 'by default, an unknown consumer is not nobody');
set_policy('"unknown_dependency": "block", "empty_graph": "block",');
refused('ALTER TABLE stock DROP COLUMN a', qr/unknown_dependency.*count_stock/, 'unknown_dependency: block');
refused('ALTER TABLE lonely DROP COLUMN b', qr/empty_graph/, 'empty_graph: block');
passes('ALTER TABLE stock ADD COLUMN d int; ALTER TABLE lonely ADD COLUMN d int', 'neither stops a compatible change');
set_policy('"unknown_dependency": "warn", "empty_graph": "warn",');
like(attempt('ALTER TABLE stock DROP COLUMN a'), qr/WARNING: .*unknown_dependency/s, 'unknown_dependency: warn');
like(attempt('ALTER TABLE lonely DROP COLUMN b'), qr/WARNING: .*empty_graph/s, 'empty_graph: warn');
set_policy('"unknown_dependency": "allow", "empty_graph": "allow",');
passes('ALTER TABLE stock DROP COLUMN b; ALTER TABLE lonely DROP COLUMN c', 'both: allow');

# Each risk has its blocker, and needs its own approval.
for my $case (
	[ 'ALTER TABLE orders ALTER code TYPE int USING code::int', 'compatibility_breaking' ],
	[ 'ALTER TABLE orders RENAME note TO remark', 'compatibility_breaking', 'direct_rename' ],
	[ 'ALTER TABLE orders DROP COLUMN code', 'compatibility_breaking', 'data_destructive' ],
	[ 'ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, k)', 'compatibility_breaking', 'shadow_cutover' ])
{
	my ($ddl, @risks) = @$case;
	my $final = $risks[-1];
	my $request = refused($ddl, qr/search/, "$final: the refusal names the consumer");
	my $others = join q{,}, grep { $_ ne $final } qw(compatibility_breaking data_destructive direct_rename shadow_cutover);

	is(blockers($request), join("\n", map { "approval_required:$_" } @risks), "$final: one blocker for each risk");
	query("SELECT etl_schema_approve('$request', '{$others}')");
	refused($ddl, qr/approval_required:$final/, "$final: an approval of the other risks does not cover it");
	query("SELECT etl_schema_approve('$request')");
	passes($ddl, "$final: an approval of all does");
}

# CASCADE, and an approval that a new consumer voids.
my $drop = 'SET client_min_messages = warning; ALTER TABLE orders DROP COLUMN total CASCADE';
my $request = refused($drop, qr/public[.]totals.*revenue/, 'a refusal names the destroyed view and what read it');
query("SELECT etl_schema_approve('$request')");
load('late', '{name: forecast, reads: [{subject: public.orders, fields: [total]}]}');
is(refused($drop, qr/forecast/, 'a newly affected consumer voids the approval'), $request, 'of the same request');
query("SELECT etl_schema_approve('$request')");

# Neither a lock on a consumer nor a load in progress holds the commit up.
query(<<'SQL');
CREATE MATERIALIZED VIEW ids AS SELECT id FROM orders;
BEGIN;
REFRESH MATERIALIZED VIEW ids WITH NO DATA;
SELECT etl_lineage_load('consumers: []', 'manual', 'late');
PREPARE TRANSACTION 'busy';
SQL
passes("SET statement_timeout = '30s'; $drop", 'a new approval passes it, while others hold locks');
query(q{COMMIT PREPARED 'busy'});

my $STORED = <<'SQL';
SELECT consumer, via, verdict, severity_rank, owner FROM etlantic.impacts
WHERE subject = 'public.orders' AND path = 'total' ORDER BY depth, consumer
SQL
my $stored = <<'ROWS' =~ s/\n\z//r;
forecast|{public.orders}|affected|4|
public.ids|{public.orders}|unaffected|0|postgres
public.totals|{public.orders}|affected|4|postgres
search|{public.orders}|unaffected|0|
revenue|{public.orders,public.totals}|affected|4|finance
ROWS
load('bi', '{name: search, reads: [public.orders]}');
is(query($STORED), $stored, 'the stored result outlasts the views and the evidence');

# Rights.
query(<<'SQL');
CREATE ROLE app;
CREATE ROLE stranger;
CREATE SCHEMA app AUTHORIZATION app CREATE TABLE users (id int, email text);
CREATE VIEW mailing AS SELECT email FROM app.users;
SQL
load('secret', '{name: campaign, reads: [public.mailing]}');
my $by_app = 'SET ROLE app; ALTER TABLE app.users RENAME email TO address';
unlike(attempt($by_app), qr/campaign/, 'a refusal does not name what its role may not see');
$request = refused($by_app, qr/[(]hidden [0-9a-f]+[)]/, 'but counts it');

my $LATEST = 'SELECT consumers FROM etlantic.refusals ORDER BY id DESC LIMIT 1';
is(query($LATEST), '{campaign,public.mailing}', 'a reviewer who may see it gets its name');
refused('ALTER TABLE app.users RENAME email TO address', qr/campaign/, 'and so does a superuser who is refused');
query("SELECT etl_schema_approve('$request')");
like(query("SET ROLE app; $LATEST"), qr/^[{]"[(]hidden \w+[)]",public[.]mailing[}]$/, 'whose refusal tells the owner no more');
unlike(
	query(join q{;}, 'SET ROLE app', map { "TABLE etlantic.$_" } qw(refusal_log refusal_name_log approval_log)),
	qr/campaign/, 'nor do the tables behind it, or its approval');
passes($by_app, 'an approval covers it, whichever role was refused');
is(query('SET ROLE app; SELECT subject, consumer FROM etlantic.impacts'), 'app.users|public.mailing', 'an owner sees its own impacts');
is(query('SET ROLE stranger; SELECT count(*) FROM etlantic.impacts'), 0, 'and a stranger none');
is(query(q{SELECT count(*) FROM etlantic.impacts WHERE consumer = 'campaign'}), 1, 'although all is stored');

# A prepared transaction is judged, and its result is kept, as a commit's is.
query(<<'SQL');
CREATE VIEW stock_ids AS SELECT id FROM stock;
BEGIN;
ALTER TABLE stock DROP COLUMN c;
PREPARE TRANSACTION 'drop';
COMMIT PREPARED 'drop';
SELECT etl_schema_monitor();
SQL
is(query(q{SELECT verdict FROM etlantic.impacts WHERE path = 'c' AND consumer = 'public.stock_ids'}), 'unaffected', 'prepared');

# Nothing of it is published, not even the rows that a load deletes.
query('CREATE PUBLICATION everything FOR ALL TABLES');
query(q{SELECT pg_create_logical_replication_slot('slot', 'pgoutput')});
load('bi', '{name: search, reads: [public.orders, public.stock]}');
is( query(q{SELECT count(*) FROM pg_logical_slot_get_binary_changes('slot', NULL, NULL, 'proto_version', '1',
            'publication_names', 'everything') WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D')}),
	0, 'a load is not replicated');
query(q{SELECT pg_drop_replication_slot('slot'); DROP PUBLICATION everything; CREATE DATABASE restored});

my $dump = $node->basedir . '/dump.sql';
my $lineage = query('SELECT * FROM etlantic.lineage ORDER BY 1, 2');
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'dump');
$database = 'restored';
query(slurp_file($dump));
is(query($STORED), $stored, 'impacts survive a restore');
is(query('SELECT * FROM etlantic.lineage ORDER BY 1, 2'), $lineage, 'and so does lineage');
is(query('SELECT * FROM etl_history_verify()'), q{}, 'the evidence verifies');

done_testing();
