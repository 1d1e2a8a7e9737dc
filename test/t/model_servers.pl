# Hashes through a dump and restore and across encodings, and what newer servers add to a shape.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', 'client_min_messages = error');
my $major = int($node->safe_psql('postgres', 'SHOW server_version_num') / 10_000);

$node->safe_psql('postgres', 'CREATE EXTENSION etlantic CASCADE; SELECT etl_watch()');

# The changes that some DDL leaves in tables, and after them any that the monitor finds.
sub records
{
	my ($ddl, $expected, $database) = @_;

	$database //= 'postgres';
	my $seen = $node->safe_psql($database, 'SELECT coalesce(max(id), 0) FROM etlantic.history');

	$node->safe_psql($database, $ddl);
	return is(
		$node->safe_psql($database, <<"SQL"), $expected, substr($ddl, 0, 100));
SELECT string_agg(concat_ws(' ', kind, path), ', ' ORDER BY id, kind)
FROM etlantic.history h JOIN etlantic.changes USING (subject, version)
WHERE id > $seen AND h.subject_kind = 'table';
SELECT 'missed', kind FROM etl_schema_monitor();
SQL
}

# The server reads some of these back as other trees than it printed.
$node->safe_psql('postgres', <<'SQL');
CREATE COLLATION plain (locale = 'C');
CREATE TYPE spot AS (x int, tag varchar(3));
CREATE DOMAIN code AS varchar(4) DEFAULT 'a' CHECK (VALUE IN ('a', 'b') OR VALUE BETWEEN 'x' AND 'z');
CREATE FUNCTION total(VARIADIC numeric[]) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1[1];
CREATE TABLE tricky (
    gone int, n smallint DEFAULT -1, v varchar(9) COLLATE plain DEFAULT 'x' || 1, c char(2) DEFAULT 'a', k code,
    f real DEFAULT 1e3, d numeric(5,1) DEFAULT -2.50, s spot DEFAULT ROW(1, 'a'), a varchar[] DEFAULT ARRAY['a'],
    e bigint[] DEFAULT ARRAY[]::int[], m int[] DEFAULT ARRAY[[1], [2]]::bigint[], t timestamp DEFAULT (now() AT TIME ZONE 'utc'),
    b bit(2) DEFAULT B'01', g numeric GENERATED ALWAYS AS (n / 2.0 + total(n, 1)) STORED,
    CHECK (v IN ('a', 'b') AND v NOT IN ('c', c)), CHECK (n BETWEEN 1 AND 2 AND (n > 0 AND n NOT BETWEEN SYMMETRIC 5 AND 4)),
    CHECK (CASE v WHEN 'a' THEN n ELSE d END > 0), CHECK (nullif(v, 'a') IS DISTINCT FROM c), CHECK ((s).x > a[1]::int),
    CHECK ((n, d) < (1, 2)), CHECK (v LIKE 'a%' ESCAPE '!' OR v SIMILAR TO 'b'), CHECK (greatest(n, f) > coalesce(d, 0)),
    CHECK (v = ANY (ARRAY['a', 'b']::varchar(3)[])), CHECK (v COLLATE plain > trim(c)), CHECK (extract(year FROM t) > 1),
    CHECK (n IN (1, 2.5)), CHECK (k IN ('a', 'b')), CHECK (tricky IS NOT NULL), CHECK (ARRAY[n]::numeric[] <> '{}'));
ALTER TABLE tricky DROP gone;
CREATE UNIQUE INDEX ON tricky (lower(v), (n + 1)) WHERE v IN ('a', 'b') AND n BETWEEN 1 AND 2;
CREATE TABLE parts (v varchar(3), n int) PARTITION BY LIST ((v IN ('a', 'b')));
CREATE TABLE widened (v varchar(3) DEFAULT 'a' CHECK (v IN ('a', 'b')), n int DEFAULT 1 CHECK (n IN (1, 2)));
ALTER TABLE widened ALTER v TYPE varchar(9), ALTER n TYPE numeric;
SQL

my $hashes = <<'SQL';
SELECT subject, etl_schema_fingerprint(o), etl_schema_digest(o)
FROM (SELECT subject FROM etlantic.subjects WHERE subject_kind = 'table' OFFSET 0) tables,
    etl_schema_inspect(subject::regclass) o
ORDER BY 1
SQL
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restore');
is($node->safe_psql('restored', $hashes), $node->safe_psql('postgres', $hashes), 'both hashes survive a restore');
is($node->safe_psql('restored', 'SELECT * FROM etl_schema_monitor()'), '', 'and there is no drift');
records('BEGIN; ALTER COLLATION plain RENAME TO bytewise; ALTER TABLE tricky RENAME n TO k2; COMMIT',
	'field_renamed n, representation_changed v', 'restored');

my $wide = 'CREATE TABLE wide (n numeric DEFAULT total(1), ' . join(', ', map { "column_$_ int" } 1 .. 100) . ')';
records("$wide; BEGIN; DROP TABLE wide; $wide; COMMIT", 'subject_added');
records('ALTER TABLE wide RENAME column_7 TO seventh', 'field_renamed column_7');
records('DROP TABLE tricky; ALTER FUNCTION total RENAME TO first', 'subject_removed, representation_changed n');

$node->safe_psql('postgres', "CREATE DATABASE $_ ENCODING $_ TEMPLATE template0") for qw(latin1 utf8);
my ($latin1, $utf8) = map { $node->safe_psql($_, <<'SQL') } qw(latin1 utf8);
CREATE EXTENSION etlantic CASCADE;
CREATE TYPE e AS ENUM (U&'\00e9');
CREATE TABLE t (U&"\00ff" e, z text DEFAULT U&'\00e5');
SELECT etl_schema_fingerprint(o), etl_schema_digest(o::text::schema_observation) FROM etl_schema_inspect('t') o;
SQL
is($latin1, $utf8, 'the hashes do not depend on the encoding');

$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION btree_gist;
CREATE TABLE room (id int, n int, during daterange, twice int GENERATED ALWAYS AS (n * 2) STORED);
CREATE TABLE stay (room int, during daterange);
CREATE DOMAIN size AS int;
CREATE TABLE bed (s size);
INSERT INTO bed VALUES (1), (1);
SQL

SKIP:
{
	skip 'needs PostgreSQL 17', 5 if $major < 17;
	records('ALTER TABLE room ALTER twice SET EXPRESSION AS (n + n)', 'generation_changed twice');
	records('ALTER DOMAIN size ADD CONSTRAINT given NOT NULL', 'nullability_changed s');
	records('ALTER DOMAIN size DROP CONSTRAINT given', 'nullability_changed s');
	records(q{ALTER TABLE stay ADD CHECK (JSON_EXISTS(to_jsonb(room), '$') AND room::text IS JSON)}, 'constraint_added room');
	$node->psql('postgres', 'CREATE UNIQUE INDEX CONCURRENTLY bed_s ON bed (s)');
	records('DELETE FROM bed; REINDEX INDEX bed_s', 'constraint_added s');
}

SKIP:
{
	skip 'needs PostgreSQL 18', 13 if $major < 18;
	records('ALTER TABLE room ADD thrice int GENERATED ALWAYS AS (n * 3) VIRTUAL', 'field_added thrice');
	is($node->safe_psql('postgres', q{SELECT after FROM etlantic.changes WHERE path = 'thrice'}),
		'int32, virtual as (n * 3)', 'a virtual column says so');
	records('ALTER TABLE room ALTER thrice SET EXPRESSION AS (n * 4)', 'generation_changed thrice');
	records('ALTER TABLE room ADD CONSTRAINT has_id NOT NULL id', 'nullability_changed id');
	records('ALTER TABLE room RENAME CONSTRAINT has_id TO with_id', 'representation_changed id');
	records('ALTER TABLE room ADD CONSTRAINT has_n NOT NULL n NOT VALID', 'constraint_added n');
	records('ALTER TABLE room VALIDATE CONSTRAINT has_n', 'nullability_changed n');
	records('ALTER TABLE room DROP CONSTRAINT has_n', 'nullability_changed n');
	records('ALTER TABLE room ADD PRIMARY KEY (id, during WITHOUT OVERLAPS)', 'key_changed, nullability_changed during');
	records('ALTER TABLE stay ADD FOREIGN KEY (room, PERIOD during) REFERENCES room', 'constraint_added');
	records('ALTER TABLE stay ADD CONSTRAINT in_bed FOREIGN KEY (room) REFERENCES bed (s) NOT ENFORCED', 'constraint_added room');
	records('ALTER TABLE stay ALTER CONSTRAINT in_bed ENFORCED', 'constraint_changed room');
	records('ALTER TABLE room ADD CHECK (n > 0) NOT ENFORCED', 'constraint_added n');
}

done_testing();
