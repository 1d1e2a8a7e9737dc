# A dump and restore changes no fingerprint, whatever became of an expression's types meanwhile.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database problems);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $node = start_node();
my $db = watched_database(
	$node, 'original', q{
	CREATE TYPE grows AS (a int, b int);
	CREATE TYPE shrinks AS (a int, b int, c int);
	CREATE TYPE holed AS (a int, gone int, b int);
	ALTER TYPE holed DROP ATTRIBUTE gone;
	CREATE TYPE nests AS (g grows, n int);
	CREATE TYPE mood AS ENUM ('sad', 'ok');
	CREATE DOMAIN positive AS int CHECK (VALUE > 0);
	CREATE DOMAIN short AS varchar(3);
	CREATE DOMAIN checked AS grows;
	CREATE TABLE template (a int, b int, c int);
	CREATE TABLE child () INHERITS (template);
	CREATE FUNCTION fits(anyelement) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT true';
	CREATE FUNCTION named(a int, b int DEFAULT 2) RETURNS int IMMUTABLE RETURN a + b;
	CREATE FUNCTION many(VARIADIC a bigint[]) RETURNS int IMMUTABLE RETURN 1;
	CREATE FUNCTION made(int) RETURNS grows IMMUTABLE LANGUAGE sql AS 'SELECT NULL::public.grows'});

# Each is a condition on the columns x and y (int), s (varchar), t (text) and n (numeric).
my @conditions = split /\n/, <<'END';
(ROW(x, 1)::grows).b > 0
fits(ROW(x, y)::grows)
fits(ROW(x, y, 3)::shrinks)
(ROW(1, y, x)::shrinks).c > 0
fits(ROW(x, y)::holed)
(ROW(x, y)::holed).b > 0
fits(ROW(ROW(x, 1)::grows, y)::nests)
(ROW(ROW(x, 1), y)::nests).n > 0
fits(ROW(x, 1)::checked)
fits(ROW(x, y, 1)::template)
fits(ROW(x, y, 1)::child::template)
fits(ARRAY[ROW(x, 1)::grows])
fits(ARRAY[ROW(x, 1)]::grows[])
ROW(x, 1)::grows IS NOT NULL
fits('(1,2)'::grows) AND fits('(1,2,3)'::shrinks) AND x > 0
(made(x)).a > 0
t::text = 'sad'::mood::text
(x, y) < (1, 2)
(x, y) = (1, 2) AND x > 0
(x, y) IS DISTINCT FROM (1, 2) OR x > 0
(x, y) IN ((1, 2), (3, 4), (5, 6))
x BETWEEN 1 AND 2 AND y BETWEEN SYMMETRIC 3 AND 4
x IN (1, y, 3) OR y NOT IN (1, 2)
s IN ('a', 'b')
s = ANY (ARRAY['a', 'b']::varchar[])
fits(ARRAY[[x, 1], [y, 2]]::bigint[])
fits(ARRAY[ARRAY[s]]::text[])
fits(ARRAY[s, 'a']::varchar(2)[])
fits(ARRAY[x]::positive[])
fits(ARRAY[x]::bigint[]::numeric[])
fits(ARRAY[]::int[]::bigint[]) AND x > 0
CASE s WHEN 'a' THEN x > 0 ELSE n > 0 END
CASE WHEN x > 0 THEN n END > 1
NULLIF(s, 'a') IS NULL
COALESCE(x, n, 1) > GREATEST(1, 2.5, y)
named(b => x, a => 1) > named(y)
many(x, y) > many(VARIADIC ARRAY[1, 2])
x > -1 AND n > -1.5 AND n < 1e10 AND x > '-2147483648'::int
s LIKE 'a%' ESCAPE '!' AND t SIMILAR TO 'b+' AND t !~* 'c'
t COLLATE "C" > 'a' COLLATE "C"
(t COLLATE "POSIX")::varchar > s
substring(s FROM 1 FOR 2) = trim(BOTH 'x' FROM t) AND position('a' IN s) > 0
(ARRAY[x, y])[1] > 0 AND (ARRAY[s])[1:1] IS NOT NULL
(ARRAY[x, y])[n] > 0
x::positive > 0 AND s::short <> 'a'::short
n::numeric(5, 2) > 1.234::numeric(5, 2) AND s::char(2) <> 'abc'::char(2)
interval '1 day' > interval '2' hour * x
(x > 0) IS NOT TRUE AND NOT (NOT y > 0)
t IS NORMALIZED AND B'101' <> X'F' AND x > 0
fits(NULL::varchar(3)) AND fits('{1}'::int[]::bigint[]) AND x > 0
END

my $number = 0;
for my $condition (@conditions)
{
	my $name = 't' . ++$number;

	$node->safe_psql(
		$db, qq{
		CREATE TABLE $name (x int, y int, s varchar(9), t text, n numeric, CHECK ($condition));
		CREATE VIEW ${name}_view AS SELECT x FROM $name WHERE $condition});
}
$node->safe_psql(
	$db, q{
	CREATE DOMAIN by_row AS int DEFAULT (ROW(1, 2)::grows).a CHECK ((ROW(VALUE, 2)::grows).a > 0);
	CREATE TABLE places (x int DEFAULT (ROW(1, 2)::grows).b, d by_row,
		g int GENERATED ALWAYS AS ((ROW(x, 2, 3)::shrinks).a) STORED);
	CREATE UNIQUE INDEX ON places (x) WHERE (ROW(x, 2)::grows).a > 0;
	CREATE VIEW expanded AS SELECT * FROM made(1);
	CREATE TABLE constants (r regtype DEFAULT 'mood', f regprocedure DEFAULT 'made(int)',
		m text DEFAULT '{sad}'::mood[], g text DEFAULT '(1,2)'::grows,
		h text DEFAULT '{"(1,2,3)"}'::shrinks[]);
	CREATE TABLE parted (x int) PARTITION BY LIST (((ROW(x, 2)::grows).a))});
$node->safe_psql(
	$db, q{
	ALTER TYPE grows ADD ATTRIBUTE c int, ADD ATTRIBUTE d varchar(4), ADD ATTRIBUTE e short,
		ADD ATTRIBUTE f text COLLATE "C", ADD ATTRIBUTE g numeric(4, 1)[], ADD ATTRIBUTE h interval(2);
	ALTER TYPE shrinks DROP ATTRIBUTE b;
	ALTER TYPE mood RENAME VALUE 'sad' TO 'low';
	ALTER TABLE template DROP b, ADD d text});
is(problems($node, $db), '', 'the original has no missed change');
is( $node->safe_psql(
		$db, q{
		SELECT subject, kind, before, after FROM etlantic.drift
		WHERE subject NOT IN ('public.template', 'public.child')}),
	'',
	'altering a type is no drift for what only mentions it');

my $dump = $node->basedir . '/dump.sql';
$node->safe_psql('postgres', 'CREATE DATABASE copy');
system_or_bail('pg_dump', '-f', $dump, $node->connstr($db));
system_or_bail('psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, $node->connstr('copy'));

# The dump fills up ROW(1, 2) with a null for each new attribute, so the copy does use their types.
is( $node->safe_psql(
		'copy', q{
		SELECT subject, kind, before, after FROM etl_schema_monitor() WHERE kind <> 'definition_changed'}
	),
	'public.by_row|representation_changed|dependencies: subjects = public, public.grows'
	  . '|dependencies: subjects = public, public.grows, public.short',
	'the copy differs only in how a view prints, and in what a domain depends on');

done_testing();
