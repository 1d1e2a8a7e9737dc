# An extension in a temporary schema is no way to drop a subject without approval.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database error_of);
use Test::More;

my $node = start_node();
my $db = watched_database(
	$node, 'temporary', q{
	CREATE MATERIALIZED VIEW kept AS SELECT 1 AS a;
	CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
	CREATE TABLE generated (a int, b int GENERATED ALWAYS AS (twice(a)) STORED);
	CREATE UNIQUE INDEX generated_a ON generated (a)});
my $extension = 'SET search_path = pg_temp; CREATE EXTENSION tcn; RESET search_path;';

plan skip_all => 'this server has no temporary extensions' if error_of($node, $db, $extension) ne '';
$node->safe_psql($db, q{SELECT etl_watch(profile => 'production')});
for my $sql (
	'ALTER MATERIALIZED VIEW kept DEPENDS ON EXTENSION tcn',
	'ALTER FUNCTION twice DEPENDS ON EXTENSION tcn',
	'ALTER INDEX generated_a DEPENDS ON EXTENSION tcn',
	'ALTER EXTENSION tcn ADD FUNCTION twice')
{
	$node->poll_query_until($db, q{SELECT count(*) = 0 FROM pg_extension WHERE extname = 'tcn'});
	like(error_of($node, $db, "$extension $sql"), qr/ERROR.*depends on a temporary object/s, $sql);
}

my $other = $node->background_psql($db);
$node->poll_query_until($db, q{SELECT count(*) = 0 FROM pg_extension WHERE extname = 'tcn'});
$other->query_safe($extension);
like(
	error_of($node, $db, 'ALTER MATERIALIZED VIEW kept DEPENDS ON EXTENSION tcn'),
	qr/ERROR.*depends on a temporary object/s,
	"nor is another session's");
$other->quit;

$node->safe_psql(
	$db, q{CREATE TRIGGER same BEFORE UPDATE ON generated FOR EACH ROW
		   EXECUTE FUNCTION suppress_redundant_updates_trigger()});
is(error_of($node, $db, "ALTER $_ DEPENDS ON EXTENSION plpgsql"), '', "$_ may depend on a lasting one")
  for 'MATERIALIZED VIEW kept', 'FUNCTION twice', 'INDEX generated_a', 'TRIGGER same ON generated';

done_testing();
