# Pruning forgets the subjects that are long gone, and nothing that relies on history notices.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use Test::More;

my $node = start_node('main');
$node->safe_psql('postgres', 'CREATE ROLE ann; CREATE ROLE bob; CREATE DATABASE hub');
my $db = watched_database($node, 'app', 'GRANT ALL ON SCHEMA public TO ann, bob');

sub query
{
	my ($sql, $role) = @_;
	return $node->safe_psql($db, 'SET client_min_messages = error; SET ROLE ' . ($role // 'postgres') . ";\n$sql");
}

sub subjects
{
	return query(q{SELECT string_agg(substr(subject, 8), ' ' ORDER BY subject) FROM etlantic.subjects
		WHERE subject_kind <> 'schema'});
}

# What verification finds after some SQL, which is rolled back.
sub after_tampering
{
	my ($sql, $seal) = @_;
	return query(
		qq{BEGIN; SET LOCAL session_replication_role = replica; $sql;
		SELECT string_agg(DISTINCT code, ' ') FROM etl_history_verify($seal)});
}

my $token = query(q{SELECT etl_origin_create('app')});
my $position = 'NULL';
$node->safe_psql('hub', "CREATE EXTENSION etlantic CASCADE; SELECT etl_origin_add('$token')");

sub send_to_hub
{
	my $bundle = query("SELECT bundle FROM etl_history_export($position)");

	$position = $node->safe_psql('hub', qq{SELECT quote_literal(position) FROM etl_history_import('$bundle')});
	return;
}

query(<<'SQL', 'ann');
CREATE TABLE a_first (secret int);
CREATE TABLE kept (id int);
CREATE TABLE often (secret int);
SELECT format('ALTER TABLE often ADD c%s int', n) FROM generate_series(1, 4) n \gexec
CREATE TABLE open (id int);
CREATE TABLE promised (id int);
CREATE TABLE followed (id int PRIMARY KEY);
CREATE TABLE z_last (secret int);
CREATE VIEW z_view AS TABLE z_last;
SQL
query(<<'SQL');
SELECT etl_sink_add('followed', 'public.copy');
SELECT etl_contract_register('{"type": "object", "properties": {"id": {"type": "integer"}}}',
                             'jsonschema', subject => 'public.promised');
SELECT etl_history_prune('0 s');
SQL
is(after_tampering(q{DELETE FROM etlantic.version_log WHERE subject = 'public.often'}, 'NULL'),
	'version_missing', 'a subject that has checkpoints cannot be removed by hand');

query('DROP TABLE a_first, open, promised, followed; DROP TABLE z_last CASCADE', 'ann');
send_to_hub();
query('DROP TABLE often; CREATE TABLE unsent (secret int); DROP TABLE unsent; ALTER TABLE kept ADD a int', 'ann');
query(q{SELECT etl_schema_acknowledge(subject) FROM etlantic.subjects WHERE subject <> 'public.open'});
my $seal = query('SELECT quote_literal(etl_history_seal())');
my $all = subjects();

query(q{SELECT etl_history_prune('1 hour')});
is(subjects(), $all, 'a subject that went recently stays');
my $planned = query(q{SELECT * FROM etl_history_prune('0 s', dry_run => true)});
is(subjects(), $all, 'a dry run forgets nothing');
is(query(q{SELECT * FROM etl_history_prune('0 s')}), $planned, 'and tells what pruning does');
is(subjects(), 'copy followed kept open promised', 'open drift, a contract and a sink keep a subject');
is(query(q{SELECT count(*) FROM etlantic.shapes WHERE position('secret' IN content) > 0}), 0, 'the shapes are gone');
is(query(q{SELECT count(*) FROM etlantic.checkpoints WHERE absent_since IS NOT NULL}), 5, 'checkpoints say so');
is(query("SELECT * FROM etl_history_verify($seal)"), '', 'an earlier seal holds');
is(problems($node, $db), '', 'the monitor finds nothing');
is(query(q{SELECT * FROM etl_history_prune('0 s')}), '', 'a second call has nothing to do');

my $often = q{subject = 'public.often'};
for my $case (
	[ "DELETE FROM etlantic.checkpoint_log WHERE $often", qr/seal_broken/, "all of a subject's checkpoints" ],
	[ "DELETE FROM etlantic.checkpoint_log WHERE $often AND first_version = 2", qr/version_missing/, 'one of them' ],
	[ "UPDATE etlantic.checkpoint_log SET absent_since = now() WHERE $often", qr/bad_signature/, 'the time' ],
	[ q{DELETE FROM etlantic.version_log WHERE subject = 'public.open'}, qr/seal_broken/, 'a whole subject' ])
{
	like(after_tampering($case->[0], $seal), $case->[1], "tampering is found: $case->[2]");
}

send_to_hub();
is($node->safe_psql('hub', "SELECT present FROM etlantic.hub_subjects WHERE $often"),
	'f', 'a hub that never got the removal learns that the subject is gone');
query('CREATE TABLE often (id int); CREATE TABLE unsent (id int); CREATE TABLE z_last (id int)', 'bob');
is( query(q{SELECT subject, version, state FROM etlantic.history ORDER BY 1}, 'bob'),
	"public.often|7|accepted\npublic.unsent|3|accepted\npublic.z_last|3|accepted",
	'a name that returns goes on with the next number');
is(query("SELECT count(*) FROM etlantic.$_", 'bob'), 0, "and its new owner sees no earlier $_")
  for qw(reviews checkpoints notifications);
is(query("SELECT * FROM etl_history_verify($seal)"), '', 'the seal still holds');
send_to_hub();
is( $node->safe_psql(
		'hub', qq{SELECT version FROM etlantic.hub_subjects WHERE $often;
		SELECT * FROM etl_history_verify()}),
	7,
	'a hub follows, whether or not it had the forgotten versions');

# The name returns while the pruning that forgets it is still open.
query(q{DROP TABLE often; ALTER TABLE kept ADD b int; SELECT etl_schema_acknowledge('public.often')});
my $pruning = $node->background_psql($db);
is($pruning->query_safe(qq{BEGIN; SELECT pruned FROM etl_history_prune('0 s') WHERE $often}),
	2, 'a subject is forgotten twice');
query(q{SET lock_timeout = '10s'; CREATE TABLE often (id int, other text)}, 'ann');
$pruning->query_safe('COMMIT');
$pruning->quit;
is(query("SELECT version FROM etlantic.history WHERE $often"), 9, 'and returns meanwhile, without a wait');
is(query("SELECT * FROM etl_history_verify($seal)") . problems($node, $db), '', 'all verifies');

# A job makes and drops tables, and two sessions acknowledge that, so that there are two lanes.
sub churn
{
	my ($prefix) = @_;
	my $holder = $node->background_psql($db);

	query(
		qq{SELECT format('CREATE TABLE $prefix%s (id int)', n), format('CREATE VIEW $prefix%s_v AS TABLE $prefix%1\$s', n),
		          format('DROP TABLE $prefix%s CASCADE', n) FROM generate_series(1, 40) n \\gexec
		ALTER TABLE kept ADD $prefix int}, 'ann');
	$holder->query_safe("BEGIN; SELECT etl_schema_acknowledge('public.${prefix}1')");
	query(
		qq{SELECT count(etl_schema_acknowledge(subject)) FROM etlantic.subjects
		WHERE subject ~ '^public.$prefix([2-9]|\\d\\d|1_)'});
	$holder->query_safe('COMMIT');
	$holder->quit;
	return;
}

my $rows = join ' + ',
  map { "(SELECT count(*) FROM etlantic.${_}_log WHERE subject ~ 'job')" } qw(version impact review notification audit);
churn('job_a');
send_to_hub();
churn('job_b');
$seal = query('SELECT quote_literal(etl_history_seal())');
cmp_ok(query("SELECT $rows"), '>', 700, 'a job leaves many rows');
for my $pattern ('public.job_a2*', 'public.job_b3*', '*')
{
	query("SELECT etl_history_prune('0 s', '$pattern')");
	is(query("SELECT * FROM etl_history_verify($seal)"), '', "the seal holds after pruning $pattern");
}
cmp_ok(query("SELECT $rows"), '<=', 8, 'of which only the last of each lane stays');
is(query(q{SELECT count(*) FROM etlantic.checkpoint_log WHERE last_version = 0}, 'bob'), 0, 'hidden from other roles');
for my $change ('DELETE FROM etlantic.checkpoint_log', q{UPDATE etlantic.checkpoint_log SET remnants = 'x'})
{
	like(after_tampering("$change WHERE pruned_table = 'review_log'", 'NULL'), qr/bad_signature/, "found: $change");
}
send_to_hub();
is($node->safe_psql('hub', 'SELECT * FROM etl_history_verify()'), '', 'a hub that lacks pruned rows goes on');
is(problems($node, $db), '', 'all verifies');

done_testing();
