# Expressions that an earlier release worded in another way are no drift after the update.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node update_extension);
use Test::More;

my $SETUP = q{
	CREATE EXTENSION etlantic CASCADE;
	SELECT etl_watch();
	CREATE TYPE grows AS (a int, b int);
	CREATE TYPE shrinks AS (a int, b int, c int);
	CREATE DOMAIN by_row AS int CHECK ((ROW(VALUE, 2)::grows).a > 0);
	CREATE TABLE kept (x int DEFAULT (ROW(1, 2)::grows).b, y int, d by_row,
		CHECK ((ROW(1, y, x)::shrinks).c > 0));
	CREATE UNIQUE INDEX ON kept (y, ((ROW(x, y)::grows).a), d) WHERE (ROW(x, 2)::grows).a > 0;};

# A rebuild in the same shape leaves the history with ids that tell nothing.
my $REBUILD = q{
	BEGIN;
	DROP TABLE IF EXISTS rebuilt;
	CREATE TABLE rebuilt (x int CHECK ((ROW(x, 1)::grows).b > 0));
	COMMIT;};

sub check_release
{
	my ($release) = @_;
	my $node = release_node($release, 'main');
	my $count = q{SELECT count(*) FROM etlantic.changes WHERE impact_rank > 1};

	$node->safe_psql('postgres', $_)
	  for $SETUP, $REBUILD, 'ALTER TYPE shrinks DROP ATTRIBUTE b', $REBUILD,
	  'ALTER TYPE grows ADD ATTRIBUTE c int';
	my $before = $node->safe_psql('postgres', $count);

	install_current($node);
	update_extension($node, 'postgres');
	$node->safe_psql('postgres', 'SELECT etl_schema_monitor()');
	is($node->safe_psql('postgres', $count), $before, 'the new wording is at most informational');
	is($node->safe_psql('postgres', 'SELECT count(*) FROM etl_schema_monitor()'), 0, 'and is recorded once');
	$node->stop;
	return;
}

for_each_release(\&check_release);
