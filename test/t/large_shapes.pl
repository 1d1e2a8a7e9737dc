# A small change to a large shape stores little, and all that reads shapes gets them whole.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use Test::More;

my $node = start_node('main');
$node->safe_psql('postgres', 'CREATE ROLE ann; CREATE ROLE bob; CREATE DATABASE hub; CREATE DATABASE copy');
my $db = watched_database($node, 'app', 'GRANT ALL ON SCHEMA public TO ann, bob');

sub query
{
	my ($sql, $role) = @_;
	return $node->safe_psql($db, 'SET client_min_messages = error; SET ROLE ' . ($role // 'postgres') . ";\n$sql");
}

sub stored_bytes
{
	return query(
		q{SELECT (SELECT sum(length(content) + coalesce(length(groups), 0)) FROM etlantic.shapes)
		       + (SELECT coalesce(sum(length(content)), 0) FROM etlantic.shape_groups)
		       + (SELECT coalesce(sum(length(content)), 0) FROM etlantic.shape_chunks)
		       + (SELECT sum(pg_column_size(identity) + coalesce(pg_column_size(changes), 0))
		          FROM etlantic.version_log)});
}

sub costs_at_most
{
	my ($limit, $sql) = @_;
	my $before = stored_bytes();

	query($sql, 'ann');
	my $cost = stored_bytes() - $before;
	note "$cost bytes for $sql";
	return cmp_ok($cost, '<=', $limit, $sql);
}

# The SQL that gives a table a comment of so many hashes and an ending.
sub long_comment
{
	my ($table, $hashes, $ending) = @_;
	return qq{SELECT format('COMMENT ON TABLE $table IS %L', string_agg(md5(n::text), '') || '$ending')
		FROM generate_series(1, $hashes) n \\gexec\n};
}

sub chunks_with
{
	my ($word, $role) = @_;
	return query("SELECT count(*) FROM etlantic.shape_chunks WHERE position('$word' IN content) > 0", $role);
}

query('CREATE TABLE big (i int);' . long_comment('big', 50_000, ''), 'ann');
costs_at_most(15_000, "COMMENT ON COLUMN big.i IS '$_'") for 1 .. 3;
my $unedited = stored_bytes();
query(long_comment('big', 50_000, ' and more'), 'ann');
cmp_ok(stored_bytes() - $unedited, '<=', 20_000, 'an edit of a long comment stores little');
like(query(q{SELECT after FROM etlantic.changes WHERE subject = 'public.big' ORDER BY version DESC LIMIT 1}),
	qr/^[.]{3}\w{200} and more[.]{3} [(]1600009 bytes, hash \w+[)]$/, 'and its change shows where it differs');
query(
	q{SELECT format('CREATE TABLE wide (%s)', string_agg(format('column_%s int', n), ', '))
	FROM generate_series(1, 1500) n \gexec}, 'ann');
costs_at_most(6_000, $_)
  for 'ALTER TABLE wide ADD extra text', 'GRANT SELECT ON wide TO PUBLIC', 'ALTER TABLE wide DROP column_700',
  'ALTER TABLE wide RENAME column_1 TO first';
is(query(q{SELECT kind, path FROM etl_changes(etl_schema_diff('wide@1', 'wide@2'))}) =~ s/.*\|//r,
	'extra', 'old versions are read whole');

# Two roles' tables that differ in one word.
query('CREATE TABLE hers (i int);' . long_comment('hers', 1000, 'secret'), 'ann');
query('CREATE TABLE his (i int);' . long_comment('his', 1000, 'public'), 'bob');
is(chunks_with('secret', 'ann'), 1, 'a role sees its own chunks');
is(chunks_with('secret', 'bob'), 0, "and not another's");
is( query(
		q{SELECT bool_and(digest = (
			SELECT sha256(string_agg(c.content, '' ORDER BY i, j))
			FROM generate_series(1, length(s.groups), 32) i
			     JOIN etlantic.shape_groups g ON g.digest = substr(s.groups, i, 32),
			     generate_series(1, length(g.content), 32) j
			     JOIN etlantic.shape_chunks c ON true
			WHERE c.digest = substr(g.content, j, 32)))
		FROM etlantic.shapes s WHERE groups IS NOT NULL}, 'bob'),
	't',
	'but all that its shapes are made of');

for my $sql (
	'DELETE FROM etlantic.shape_groups',
	q{DELETE FROM etlantic.shape_chunks WHERE position('secret' IN content) > 0},
	q{UPDATE etlantic.shape_chunks SET content = content || 'x' WHERE position('secret' IN content) > 0},
	q{UPDATE etlantic.shapes SET groups = substr(groups, 2)})
{
	is(query("BEGIN; SET LOCAL session_replication_role = replica; $sql; SELECT DISTINCT code FROM etl_history_verify()"),
		'bad_shape', "found: $sql");
}

my $token = query(q{SELECT etl_origin_create('app')});
my $bundle = query('SELECT bundle FROM etl_history_export(max_bytes => 100000000)');
is( $node->safe_psql(
		'hub', qq{CREATE EXTENSION etlantic CASCADE; SELECT etl_origin_add('$token') \\gset
		SELECT added FROM etl_history_import('$bundle') \\gset
		SELECT count(*) FROM etlantic.imported_shapes WHERE digest = sha256(content)}),
	query('SELECT count(*) FROM etlantic.shapes'),
	'a hub gets whole shapes');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$node->command_ok([ 'pg_dump', '-f', $dump, $db ], 'a dump is made');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'copy' ], 'and restored');
is($node->safe_psql('copy', 'SELECT * FROM etl_history_verify()'), '', 'the copy verifies');

# A commit needs the very chunks that an open pruning has deleted.
query(long_comment('hers', 10, '') . 'ALTER TABLE hers ADD a int; ALTER TABLE hers ADD b int', 'ann');
query('SELECT etl_schema_acknowledge(subject) FROM etlantic.subjects');
my $other = $node->background_psql($db);
is( $other->query_safe(
		q{BEGIN; SELECT count(*) FROM etl_history_prune('0 s') \gset
		SELECT count(*) FROM etlantic.shape_chunks WHERE position('secret' IN content) > 0}),
	0,
	'pruning deletes the chunks that only pruned versions had');
query(q{SET lock_timeout = '10s'; CREATE TABLE again (i int);} . long_comment('again', 1000, 'secret'), 'ann');
$other->query_safe('COMMIT');
$other->quit;
is(chunks_with('secret'), 1, 'a commit beside it stores them anew, without a wait');
is(problems($node, $db), '', 'all verifies');

done_testing();
