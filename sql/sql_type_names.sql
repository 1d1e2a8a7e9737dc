-- SQL type names are resolved into logical types.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION summary(o schema_observation) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat(nullif(path, 'c') || ' ', logical_type,
                             CASE WHEN NOT nullable THEN '!' END), ', ')
    FROM etl_schema_fields(o) $$;
CREATE FUNCTION promised(type text, server text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT summary(etl_schema_parse(json_build_object(
        'servers', json_build_array(json_build_object('type', server)),
        'schema', json_build_array(json_build_object('name', 't', 'properties',
            json_build_array(json_build_object('name', 'c', 'physicalType', type)))))::text, 'odcs')) $$;

-- Spellings of every dialect, in any case and spacing.
SELECT t, promised(t) FROM unnest(ARRAY[
    'DECIMAL(8, 2)', ' numeric ( 8 ) ', 'numeric(5,-2)', 'decimal', 'NUMBER(38,0)', 'int4', 'serial',
    'pg_catalog.int8', 'INT(11) UNSIGNED ZEROFILL', 'Double  Precision', 'float(24)', 'float(25)',
    'varchar[50]', 'varchar[2147483647]', 'varchar', 'text', 'NVARCHAR(MAX)', 'VARCHAR2(30 CHAR)',
    'character varying(10)', 'varchar(5) character set utf8mb4 collate utf8mb4_bin', 'char(2)',
    '"char"', 'bytea', 'bit(3)', 'bit varying(7)', 'timestamp(3) with time zone',
    'TIMESTAMP_NTZ(9)', 'time(0) without time zone', 'interval day to second(3)', 'jsonb',
    'uniqueidentifier', $$enum('a','it''s, (b)')$$, 'inet', 'public.VECTOR(3)', 'tstzrange',
    'int4multirange', 'text[]', 'int[3][3]', 'varchar(5)[]', '_int4', 'integer ARRAY',
    'ARRAY<STRUCT<id INT64 NOT NULL, `Full Name` STRING(9)>>',
    $$map<string,struct<a:decimal(3,1) comment 'x>'>>$$, 'STRUCT(a INTEGER, b VARCHAR[])',
    'array']) t;

-- Names that mean different things to different servers.
SELECT t, s, promised(t, s) FROM (VALUES
    ('timestamp', '{NULL,postgres,databricks,sqlserver}'::text[]), ('float', '{NULL,postgres,mysql}'),
    ('int', '{NULL,snowflake,bigquery}'), ('tinyint', '{mysql,sqlserver}'),
    ('bit(1)', '{postgres}'), ('bit', '{sqlserver}'), ('money', '{postgres,sqlserver}'),
    ('binary(4)', '{mysql,snowflake}'), ('ARRAY', '{snowflake}'), ('ARRAY(DATE)', '{snowflake}'),
    ('int[][]', '{duckdb}')) v(t, servers), unnest(servers) s;

-- What is no type promises nothing, and leaves no half-built fields.
SELECT t, promised(t) FROM unnest(ARRAY[
    'order_status', 'order_status[]', 'varchar(', 'varchar(-1)', 'decimal(0)', 'decimal(1,2,3)',
    'timestamp(99)', 'array<', 'array<int,int>', 'map<int>', 'struct<a int, b', $$enum('a$$,
    'int or text', '_', '.']) t;

-- In a definition, a size that is left out is the default.
SELECT t, summary(etl_schema_parse(json_build_object('column_name', 'c', 'column_type', t)::text,
                                   'information_schema'))
FROM unnest(ARRAY['decimal', 'char', 'datetime', 'timestamp', 'year', $$set('a','b')$$]) t;

\set VERBOSITY terse
SELECT promised(repeat('array<', 100000));
