# An exported contract is valid ODCS and holds against its own schema, whatever the types and names.
use strict;
use warnings;

use EtlanticTest qw(start_node shared_path);
use IPC::Run qw(run timeout);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('main');
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION etlantic CASCADE;
CREATE TYPE mood AS ENUM ('yes', 'null', '1.10', '- x', 'it''s', '');
CREATE TYPE nothing AS ENUM ();
CREATE TYPE public.path AS ENUM ('a');
CREATE TYPE hollow AS ();
CREATE TYPE floats AS RANGE (subtype = float8);
CREATE DOMAIN number AS text NOT NULL;
CREATE DOMAIN address AS inet;
CREATE DOMAIN numbers AS int[];
CREATE TYPE nest AS (m mood[], n number, "a: b" numeric);
CREATE TABLE own (a mood, b nothing, c public.path, d hollow, e floats, f floats_multirange, g number,
    h address, i numbers[], j nest, k nest[], l public.path[], m numeric(5,-2), n char(3), o bit(3),
    p varbit(4), q interval day to second(2), r interval year, s timestamptz(0), t time(3),
    u varchar(9) CHECK (u IN ('x', 'y')), v serial UNIQUE, w int, x int,
    y jsonb, z bytea, aa uuid, ab inet, ac numeric, ad real, ae boolean, af date, PRIMARY KEY (x, w));
DO $$ BEGIN EXECUTE (
    SELECT format('CREATE TABLE builtin (%s)', string_agg(format('%I pg_catalog.%1$I', typname), ', '))
    FROM pg_type t WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
        AND NOT EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typtype IN ('c', 'p')));
END $$;
CREATE SCHEMA "a.b";
CREATE TABLE "a.b"."c.""d" ("on" int, "1.10" int, "# x" int, "é: [" int, U&"two\000Alines" int, " " int);
COMMENT ON COLUMN "a.b"."c.""d"."on" IS E'a: |\n  b\n';
CREATE TABLE "Parted" (a int, b date) PARTITION BY RANGE (b, (a + 1));
CREATE TABLE empty ();
CREATE VIEW seen AS SELECT * FROM own;
CREATE MATERIALIZED VIEW kept AS SELECT v FROM own;
CREATE UNIQUE INDEX ON kept (v);
SELECT etl_watch();
SQL

sub literal
{
	my ($text) = @_;
	return "convert_from('\\x" . unpack('H*', $text) . "', 'UTF8')";
}

my $samples = shared_path('samples');
my @records;
for my $format ($samples ? qw(avro jsonschema spark debezium) : ())
{
	for my $file (glob "$samples/$format/*")
	{
		my ($name) = $file =~ m{([^/]+)$}x;
		push @records,
		  "SELECT etl_schema_record('file://$format/$name', etl_schema_parse(@{[ literal(slurp_file($file)) ]}, '$format'));";
	}
}

# Some need an object, and are left to their readers' tests.
$node->psql('postgres', join("\n", @records), on_error_stop => 0);

is( $node->safe_psql('postgres', <<'SQL'), '', 'each export binds its own subject');
WITH with_fields AS MATERIALIZED (
    SELECT subject FROM etlantic.subjects WHERE subject_kind NOT IN ('schema', 'type', 'extension'))
SELECT subject FROM with_fields
WHERE subject <> ALL (ARRAY(SELECT etl_contract_register(etl_contract_export(subject))))
SQL
is( $node->safe_psql('postgres', <<'SQL'), '', 'and holds against it, with nothing left over');
SELECT subject, c.* FROM etlantic.subjects, etl_schema_check(subject) c WHERE basis = 'contract'
SQL
is( $node->safe_psql('postgres', <<'SQL'), 'm|n|numeric|q|s|u', 'it keeps every size');
SET client_min_messages = error;
ALTER TABLE builtin ALTER "numeric" TYPE numeric(9);
DROP VIEW seen;
ALTER TABLE own ALTER m TYPE numeric, ALTER n TYPE char(4), ALTER q TYPE interval,
    ALTER s TYPE timestamptz, ALTER u TYPE text;
SELECT string_agg(path, '|' ORDER BY path) FROM unnest('{own,builtin}'::text[]) s, etl_schema_check(s)
WHERE verdict = 'violated'
SQL

my $state = 'SELECT subject, revision, status, document FROM etlantic.contracts ORDER BY 1, 2';
my $dump = $node->basedir . '/dump.sql';
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'the contracts are dumped');
$node->safe_psql('restored', slurp_file($dump));
is($node->safe_psql('restored', $state), $node->safe_psql('postgres', $state), 'and restored');
is($node->safe_psql('restored', 'SELECT * FROM etl_history_verify()'), '', 'and verify');

my @examples = slurp_file('docs/contracts.md') =~ m{^```sql\n(.*?)^```}gmsx;
$node->safe_psql('postgres', 'CREATE DATABASE manual');
like(
	$node->safe_psql('manual', join "\n", 'CREATE EXTENSION etlantic CASCADE;', @examples),
	qr/public[.]orders_v1[|]public[.]orders\@1[|]t[|]$/x,
	"the manual's examples run");

SKIP:
{
	skip 'no samples', 3 if !$samples;

	# Each real contract meets a table that has other columns. A turn reads the whole document
	# several times, so of a large one only the first tables have theirs.
	my @contracts = map { literal(slurp_file($_)) } glob "$samples/odcs/*.yaml";
	$node->safe_psql('postgres', join "\n", map { "SELECT etl_contract_register($_, schema => 'real');" } @contracts);
	is($node->safe_psql('postgres', <<'SQL'), 't|0', 'the next text of a real contract is not violated');
SET client_min_messages = error;
CREATE SCHEMA real;
CREATE TEMP TABLE outcome (status text);
DO $$
DECLARE
    name text;
    proposal jsonb;
BEGIN
    FOR name IN
        SELECT subject FROM (SELECT subject, rank() OVER (PARTITION BY sha256 ORDER BY subject)
                             FROM etlantic.contracts WHERE subject LIKE 'real.%' AND in_force) c
        WHERE rank <= 8
    LOOP
        EXECUTE format('CREATE TABLE %s (id uuid, field_one int[], name jsonb, modifieddate date)', name);
        proposal := etl_schema_propose(name);
        EXECUTE proposal #>> '{adapter,sql}';
        EXECUTE proposal #>> '{adapter,register}';
        PERFORM etl_contract_register(proposal #>> '{contract,text}', schema => 'real');
        INSERT INTO outcome SELECT etl_schema_propose(name) #>> '{contract,status}';
    END LOOP;
END $$;
SELECT count(*) > 12, count(*) FILTER (WHERE status = 'violated') FROM outcome
SQL

	# The validator's time grows exponentially with a contract's depth. Fields that differ only in
	# their names are validated once.
	my $documents = $node->safe_psql('postgres', <<'SQL');
SELECT json_agg(document) FROM etlantic.contracts
WHERE subject NOT LIKE 'real.%' AND subject NOT IN ('public.seen', 'public.builtin') AND (subject NOT LIKE 'file:%' OR (
    SELECT max(depth) <= 2 AND count(*) < 12 FROM etl_schema_fields(etl_schema(subject || '@contract'))))
SQL
	my $validate = <<'PYTHON';
import json, sys, jsonschema, yaml
validator = jsonschema.Draft201909Validator(json.load(open(sys.argv[1])))
seen = set()

def is_new(field):
    key = repr({**field, "name": type(field["name"])})
    return key not in seen and not seen.add(key)

for text in json.load(sys.stdin):
    document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    for table in document["schema"]:
        if isinstance(table.get("properties"), list):
            table["properties"] = list(filter(is_new, table["properties"]))
    for error in validator.iter_errors(document):
        print(error.json_path, error.message)
PYTHON
	my $errors;
	ok( run(
			[ '/usr/bin/python3', '-c', $validate, "$samples/odcs-json-schema/odcs-json-schema-v3.1.0.json" ],
			\$documents, \$errors, timeout(60)),
		'the validator runs');
	is($errors, '', 'each export passes the ODCS JSON Schema');
}

done_testing();
