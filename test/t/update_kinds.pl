# What an earlier release recorded has its kinds, and its snapshot files state only what they had.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node run_program update_extension);
use PostgreSQL::Test::Utils ();
use Test::More;

my $SETUP = q{
	CREATE EXTENSION etlantic CASCADE;
	SELECT etl_watch();
	CREATE FOREIGN DATA WRAPPER nowhere;
	CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
	CREATE FUNCTION fee() RETURNS int RETURN 1;
	CREATE TABLE a (i int);
	CREATE VIEW b AS TABLE a;
	CREATE MATERIALIZED VIEW c AS TABLE a;
	CREATE FOREIGN TABLE d (i int) SERVER far;
	CREATE VIEW e AS TABLE a;
	DROP VIEW e;
	GRANT SELECT ON a TO PUBLIC;};

sub check_release
{
	my ($release) = @_;
	my $node = release_node($release, 'main');
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my $check = sub { [ run_program($node, 'postgres', qw(etlantic schema check --against), $folder) ] };

	$node->safe_psql('postgres', $SETUP);
	run_program($node, 'postgres', qw(etlantic schema inspect --all --out), $folder);
	my $last_id = $node->safe_psql('postgres', 'SELECT max(id) FROM etlantic.history');

	install_current($node);
	like($check->()[2], qr/ALTER EXTENSION etlantic UPDATE/, 'the command says that it needs the update');
	update_extension($node, 'postgres');
	is( $node->safe_psql(
			'postgres', "SELECT string_agg(subject_kind, ' ' ORDER BY id) FROM etlantic.history WHERE id <= $last_id"),
		'table view materialized_view foreign_table view view',
		'each old version has its kind');
	is_deeply($check->(), [ 0, "No changes.\n", '' ], 'what the old files did not state is no difference');
	$node->safe_psql('postgres', 'CREATE TABLE f (i int)');
	like($check->()[1], qr/public[.]f.*subject_added/s, 'but a new table is');
	$node->stop;
	return;
}

for_each_release(\&check_release);
