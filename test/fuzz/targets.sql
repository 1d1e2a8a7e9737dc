-- What "make fuzz" tries: a query for each target, its seeds, and its folder of public samples.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
\ir ../fixtures/life.sql

CREATE FUNCTION fuzz(query text, options text[]) RETURNS integer AS 'etlantic', 'etl_fuzz' LANGUAGE c;
CREATE FUNCTION receive(bytea, anyelement) RETURNS anyelement AS 'etlantic', 'etl_fuzz_receive' LANGUAGE c;
CREATE FUNCTION utf8(bytea) RETURNS text LANGUAGE sql STABLE RETURN convert_from($1, 'UTF8');

-- Whatever is accepted has to print, and to compare with something else.
CREATE TABLE known AS SELECT etl_schema('customers') AS schema, etl_recorded_changes('customers') AS changes;
CREATE FUNCTION use(o schema_observation) RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT concat(o, etl_schema_diff(o, schema), (SELECT count(*) FROM etl_schema_fields(o))) FROM known);
CREATE FUNCTION use(c change_set) RETURNS text LANGUAGE sql STABLE
    RETURN concat(c, etl_policy_evaluate(c), (SELECT count(*) FROM etl_schema_impact(c)));
CREATE FUNCTION load(document text, format text) RETURNS text LANGUAGE sql
BEGIN ATOMIC
    SELECT count(*) FROM etl_lineage_load(document, format, 'fuzz');
    SELECT use(changes) FROM known;
END;
SELECT etl_origin_add(etl_origin_create('fuzz'));

-- Binary seeds come from protoc and from the tests' own files.
\set descriptors `protoc --include_imports -o /dev/stdout google/protobuf/type.proto | base64`
\set checkpoints `for file in "$TEST_DATA"/delta/*.parquet; do base64 "$file"; echo ,; done`
CREATE TABLE binary_seeds (name, input) AS
    SELECT 'protobuf', decode(:'descriptors', 'base64')
    UNION ALL SELECT 'delta_checkpoint', decode(file, 'base64') FROM string_to_table(:'checkpoints', ',') file;
CREATE TABLE known_protobuf AS
    SELECT etl_schema_parse(input, 'protobuf', '*') AS protobuf FROM binary_seeds WHERE name = 'protobuf';

\set avro_pairs `/usr/bin/python3 "$TEST_DATA"/../fixtures/random_schemas.py avro 1 100`
\set jsonschema_pairs `/usr/bin/python3 "$TEST_DATA"/../fixtures/random_schemas.py jsonschema 1 100`
CREATE TABLE pair_seeds (name, input) AS
    SELECT name, convert_to(concat(pair::json -> 'old', E'\n', pair::json -> 'new'), 'UTF8')
    FROM (VALUES ('avro_pair', :'avro_pairs'), ('jsonschema_pair', :'jsonschema_pairs')) p (name, pairs),
         string_to_table(pairs, E'\n') pair;

CREATE TABLE targets (name text, query text, samples text);
INSERT INTO targets
SELECT format, format('SELECT use(etl_schema_parse($1, %L))', format), coalesce(samples, format)
FROM (VALUES ('avro', NULL), ('jsonschema', NULL), ('spark', NULL), ('delta', NULL), ('iceberg', NULL),
             ('arrow', 'arrow-ipc'), ('parquet', NULL), ('pandas', 'equivalent'), ('polars', 'equivalent'),
             ('debezium', NULL), ('odcs', NULL), ('dbt', NULL), ('information_schema', NULL),
             ('etlantic', NULL)) f (format, samples);
INSERT INTO targets VALUES
    ('protobuf', 'SELECT concat(use(o), etl_schema_diff(o, protobuf), etl_schema_diff(protobuf, o))
                  FROM etl_schema_parse($1, ''protobuf'', ''*'') o, known_protobuf'),
    ('delta_checkpoint', 'SELECT etlantic.checkpoint_parts($1)::text || use(etl_schema_parse($1, ''delta''))'),
    ('observation_text', 'SELECT use(utf8($1)::schema_observation)'),
    ('observation_binary', 'SELECT use(receive($1, NULL::schema_observation))'),
    ('change_set_text', 'SELECT use(utf8($1)::change_set)'),
    ('change_set_binary', 'SELECT use(receive($1, NULL::change_set))'),
    ('reference', 'SELECT etl_schema(utf8($1))'),
    ('policy', 'SELECT etl_policy_evaluate(changes, utf8($1)::jsonb) FROM known'),
    ('bundle', 'SELECT etl_history_import($1)');
-- A format's own rules need two of its schemas, which a line break parts.
INSERT INTO targets
SELECT format || '_pair', format($$SELECT concat(etl_schema_diff(a, b), etl_schema_diff(b, a))
    FROM etl_schema_parse(split_part(utf8($1), E'\n', 1), %1$L) a, etl_schema_parse(split_part(utf8($1), E'\n', 2), %1$L) b$$, format)
FROM unnest('{avro,jsonschema}'::text[]) format;
INSERT INTO targets
SELECT 'lineage_' || format, format('SELECT load(utf8($1), %L)', format), format
FROM unnest('{dbt,openlineage,manual}'::text[]) format;

CREATE VIEW seeds (name, input) AS
    SELECT name, convert_to((etl_schema(subject)::jsonb - 'digest' - 'fingerprint')::text, 'UTF8')
    FROM etlantic.subjects, unnest('{observation_text,etlantic}'::text[]) name
    UNION ALL SELECT 'observation_binary', etlantic.observation_send(etl_schema(subject)) FROM etlantic.subjects
    UNION ALL SELECT 'change_set_text', convert_to((changes::jsonb - 'fingerprint')::text, 'UTF8') FROM known
    UNION ALL SELECT 'change_set_binary', etlantic.change_set_send(changes) FROM known
    UNION ALL TABLE binary_seeds
    UNION ALL TABLE pair_seeds
    UNION ALL SELECT 'reference', unnest('{orders@1,\"a@b\".c@baseline,kafka://clicks@2027-01-31 12:00+00}'::bytea[])
    UNION ALL SELECT 'policy', convert_to(etl_policy()::text, 'UTF8')
    UNION ALL SELECT 'policy', '{"rules": [{"subject": ["a.*"], "severity": "low", "action": "warn", "grace": "1 h"}]}'
    UNION ALL SELECT 'bundle', bundle FROM etl_history_export()
    UNION ALL SELECT 'lineage_manual', '{"consumers": [{"name": "revenue", "kind": "dashboard", "owner": "finance",
                                         "reads": [{"subject": "public.customers", "fields": ["fax"]}]}]}'
    UNION ALL SELECT 'polars', '{"a": "List(Struct({''b'': Decimal(precision=9, scale=2)}))"}'
    UNION ALL SELECT 'information_schema', convert_to(json_agg(c)::text, 'UTF8')
              FROM information_schema.columns c WHERE table_name = 'orders';
