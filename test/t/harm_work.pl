# The work and the results of a commit or a diff stay in proportion to its input.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems error_of);
use Test::More;

my $node = start_node('main', "statement_timeout = '120s'", 'max_locks_per_transaction = 256');

# Runs a statement for each number of a range, which stands for %1$s; %2$s is the one before.
sub repeated
{
	my ($from, $to, $sql) = @_;

	return "DO \$\$BEGIN FOR i IN $from .. $to LOOP EXECUTE format(\$f\$$sql\$f\$, i, i - 1); END LOOP; END\$\$;";
}

my $db = watched_database($node, 'nested',
	repeated(0, 40, 'CREATE TYPE t%s AS ()') . 'CREATE TABLE checks (id int CHECK (NULL::t0 IS NULL))');
is(error_of($node, $db, repeated(1, 40, 'ALTER TYPE t%2$s ADD ATTRIBUTE a t%1$s, ADD ATTRIBUTE b t%1$s')),
	'', 'a check may mention a type with 2^40 members');
$node->safe_psql($db, repeated(0, 40, 'CREATE TYPE u%s AS ()') . 'CREATE TABLE holder (u u0[])');
like(
	error_of($node, $db, repeated(1, 40, 'ALTER TYPE u%2$s ADD ATTRIBUTE a u%1$s, ADD ATTRIBUTE b u%1$s[]')),
	qr/more than 500000 fields/,
	'a column of such a type meets the limit');

my $columns = join ', ', map { "c$_ int" } 1 .. 300;
$db = watched_database($node, 'wide',
	    "CREATE TABLE wide ($columns);"
	  . repeated(1, 10, 'CREATE VIEW v%s AS SELECT DISTINCT * FROM wide')
	  . repeated(1, 10, 'CREATE VIEW w%1$s AS TABLE v%1$s')
	  . 'CREATE VIEW narrow AS SELECT c7, c299 AS last FROM wide');
error_of($node, $db, 'ALTER TABLE wide ' . join ', ', map { "ALTER c$_ SET NOT NULL" } 1 .. 300);
is( $node->safe_psql(
		$db, q{
		SELECT count(*) < 20000, count(DISTINCT (path, consumer)) FILTER (WHERE verdict = 'affected'),
			string_agg(path || '>' || consumer_path, ' ' ORDER BY path) FILTER (WHERE consumer = 'public.narrow')
		FROM etlantic.impacts}),
	't|6002|c299>last c7>c7',
	'many changes under wide views reach every view, in few results');

for my $case ([ 'dropped', 'DROP TABLE v0 CASCADE' ], [ 'changed', q{ALTER TYPE e ADD VALUE 'b'} ])
{
	$db = watched_database($node, $case->[0],
		q{CREATE TYPE e AS ENUM ('a'); CREATE TABLE v0 (e e);}
		  . repeated(1, 300, 'CREATE VIEW v%s AS TABLE v%s'));
	error_of($node, $db, $case->[1]);
	is( $node->safe_psql(
			$db, q{
			SELECT count(*) < 3000, count(DISTINCT consumer) FILTER (WHERE subject <> 'public.e'),
				count(*) FILTER (WHERE depth = 1 AND subject <> 'public.e')
			FROM etlantic.impacts}),
		't|300|300',
		"a chain of $case->[0] views has each view, in few results");
}

my $labels = join ', ', map { "'label $_'" } 1 .. 200;
$db = watched_database($node, 'labels',
	"CREATE TYPE e AS ENUM ($labels);" . repeated(1, 50, 'CREATE TABLE t%1$s (c%1$s e, same e)'));
error_of($node, $db, q{ALTER TYPE e ADD VALUE 'new'});
is( $node->safe_psql(
		$db, q{
		SELECT count(*), count(DISTINCT path), count(DISTINCT (before, after)),
			bool_and(after = left(before, -1) || ', ''new'')')
		FROM etlantic.changes WHERE kind = 'enum_changed'}),
	'100|51|1|t',
	'drafts that share their labels each keep their own changes');
is(problems($node, $db), '', 'and are signed as they were stored');

like(
	error_of(
		$node, $db, q{
		WITH documents AS (
			SELECT type, etl_schema_parse(format(
				'{"type": "record", "name": "r", "fields": [{"name": "%s", "type": {"type": "record", "name": "s", "fields": [%s]}}]}',
				repeat('a', 100000), string_agg(format('{"name": "f%s", "type": "%s"}', i, type), ',')), 'avro') AS shape
			FROM unnest('{int,long}'::text[]) type, generate_series(1, 10000) i GROUP BY type)
		SELECT etl_overall_impact(etl_schema_diff(a.shape, b.shape))
		FROM documents a, documents b WHERE a.type < b.type}),
	qr/the paths of the changes are too long/,
	'a diff does not repeat a long name without limit');

done_testing();
