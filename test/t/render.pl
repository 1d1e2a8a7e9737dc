# What etl_schema_render() writes is accepted by its format's library, and reads back as it was.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file);
use EtlanticTest qw(shared_path);
use IPC::Run qw(run timeout);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node(<<'SQL');
CREATE TYPE mood AS ENUM ('ok', 'sad');
CREATE TYPE odd AS ENUM ('a b', '');
CREATE TYPE place AS (zip text, m mood);
CREATE TABLE avro (id bigint NOT NULL, n numeric(12,2) DEFAULT -1280.05, m mood DEFAULT 'sad', p place, ps place[],
    d date DEFAULT '1969-12-31', t timestamptz DEFAULT '2027-01-31 12:00:00.25+00', l timestamp(3), u uuid,
    b bytea DEFAULT '\x00ff', f real NOT NULL DEFAULT 1.5, s text DEFAULT 'it''s', tags int[] DEFAULT '{}', at time);
CREATE TABLE jsonschema (id bigint NOT NULL, s varchar(9) DEFAULT 'x', f float8, d date DEFAULT '2027-01-31', u uuid,
    tags smallint[], b boolean NOT NULL DEFAULT true, "a b" bytea);
CREATE TABLE spark (id bigint NOT NULL DEFAULT 7, s varchar(9) DEFAULT 'it''s', c char(2), n numeric(12,2), t timestamptz,
    l timestamp, i interval year to month, tags text[], "a b" date DEFAULT '2027-01-31');
CREATE TABLE dbt (id bigint PRIMARY KEY, "A b" varchar(9) NOT NULL UNIQUE, n numeric(12,2), tags int[], j jsonb, d date);
CREATE TABLE odcs (id bigint PRIMARY KEY, s varchar(9) NOT NULL UNIQUE, n numeric(12,2), t timestamptz, tags int[]);
CREATE TABLE "1 wild" ("a b" odd DEFAULT 'a b', a_b mood, "int" place, "é" interval(3), "{{ x }}" int4range, r float8 DEFAULT 'NaN');
COMMENT ON COLUMN "1 wild".a_b IS E'"quoted"\n\\ {% raw';
DO $$ BEGIN EXECUTE (
    SELECT format('CREATE TABLE builtin (%s)', string_agg(format('%I pg_catalog.%1$I', typname), ', '))
    FROM pg_type t WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
        AND NOT EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typtype IN ('c', 'p')));
END $$;
CREATE SCHEMA kept;
CREATE TABLE kept.schemas AS
    SELECT relname::text AS name, relname::text AS format, "Ext".etl_schema_inspect(oid) AS observation
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
SQL

# Some samples need an object, and are left to their readers' tests.
my $samples = shared_path('samples');
my @inserts;
for my $format ($samples ? qw(avro jsonschema spark) : ())
{
	push @inserts, sprintf(q{INSERT INTO kept.schemas VALUES ('%s', '%s', "Ext".etl_schema_parse('\x%s'::bytea, '%s'));},
		s{.*/}{}r, $format, unpack('H*', slurp_file($_)), $format)
	  for glob "$samples/$format/*";
}
$node->psql('postgres', join("\n", @inserts), on_error_stop => 0);

# JSON Schema's recursion through a definition, and references to other documents, are not written.
is(sql(<<'SQL'), '', 'a format that can state a whole schema gives its fingerprint back');
SELECT name, format, (SELECT string_agg(concat_ws(' ', kind, path, before, after), '; ')
                      FROM (SELECT * FROM etl_changes(etl_schema_diff(observation, back)) WHERE kind <> 'representation_changed' LIMIT 4) c)
FROM kept.schemas, etl_schema_parse(etl_schema_render(observation, format), format) back
WHERE format IN ('avro', 'jsonschema', 'spark', 'dbt', 'odcs')
  AND etl_schema_fingerprint(back) <> etl_schema_fingerprint(observation)
  AND NOT (format = 'jsonschema' AND EXISTS (
      SELECT FROM etl_schema_fields(observation) WHERE logical_type ~ '^(opaque|reference\([^#])'))
SQL

my %validators = (
	avro => 'import avro.schema, warnings; warnings.simplefilter("ignore"); check = avro.schema.parse',
	jsonschema => 'import jsonschema; check = lambda t: jsonschema.Draft202012Validator.check_schema(json.loads(t))',
	dbt => 'import yaml; check = lambda t: yaml.safe_load(t)["models"][0]["columns"]',
	$samples
	? (odcs => 'import jsonschema, yaml; '
		  . "v = jsonschema.Draft201909Validator(json.load(open('$samples/odcs-json-schema/odcs-json-schema-v3.1.0.json'))); "
		  . 'check = lambda t: v.validate(yaml.safe_load(t))')
	: ());
for my $format (sort keys %validators)
{
  SKIP:
	{
		my $program = "import json, sys; $validators{$format}\n";
		skip "no library for $format", 1 if !run([ '/usr/bin/python3', '-c', $program ], '2>', \my $unused);

		# The time to validate ODCS doubles with each level of nesting.
		my $which = $format eq 'odcs' ? "name IN ('odcs', 'dbt', 'spark', '1 wild')" : 'true';
		my $documents = sql("SELECT json_object_agg(name, etl_schema_render(observation, '$format')) FROM kept.schemas "
			  . "WHERE $which");
		$program .= "for name, text in json.load(sys.stdin).items():\n try: check(text)\n"
		  . " except Exception as error: print(name, str(error)[:200])\n";
		run([ '/usr/bin/python3', '-c', $program ], \$documents, '>&', \my $problems, timeout(300));
		is($problems, '', "the library of $format accepts every schema");
	}
}

is( sql(q{SELECT bool_and(length(etl_schema_render(observation, f)) > 0) FROM kept.schemas,
		unnest('{spark,postgresql,duckdb,mysql,clickhouse,snowflake,bigquery}'::text[]) f}),
	't', 'the other formats take every schema too');
unlike(sql(q{SELECT etl_schema_render(etl_schema('"1 wild"'), 'dbt')}), qr/\{\{ x|\{%/, 'no text becomes Jinja');

my (undef, $avro) = etlantic(qw(schema export avro --as avro));
is($avro, sql(q{SELECT etl_schema_render(etl_schema('avro'), 'avro') || '.'}) =~ s/[.]$//r, 'export prints the document alone');
like(etlantic_json('export', 'avro:' . write_file('a.avsc', $avro), '--as=duckdb')->{text}, qr/"id" BIGINT NOT NULL/, 'also of a file');
like(join('|', etlantic(qw(export avro --as xml))), qr/^2\|\|.*unknown format "xml".*bigquery/s, 'an unknown format is an error');
like(join('|', etlantic(qw(export avro))), qr/^2\|\|.*needs --as/, 'and so is none');

done_testing();
