-- Rows of information_schema.columns.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION parse(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'information_schema', object);
CREATE FUNCTION fields(document text, object text DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', path, logical_type, CASE WHEN NOT nullable THEN 'not null' END,
                     'default ' || default_value)
    FROM etl_schema_fields(parse(document, object)) $$;

CREATE TYPE mood AS ENUM ('up', 'down');
CREATE TABLE wide (
    id serial PRIMARY KEY, a bigint, b real, c numeric(8,2), d numeric, e numeric(5,-2),
    f varchar(9), g text COLLATE "C", h char(2), i bytea, j timestamp(3), k timestamptz, l timetz(1),
    m interval day to second(2), n bit(3), o varbit, p jsonb, q uuid, r inet, s varchar(4)[],
    t int4range, u mood, v "char", w name, x money, y mood[], z int GENERATED ALWAYS AS (id + 1) STORED,
    aa tstzmultirange, ab interval year, ac numrange, ad "char"[], ae bpchar);
CREATE TABLE plain (
    id int GENERATED ALWAYS AS IDENTITY, state varchar(9) NOT NULL DEFAULT 'it''s', n int DEFAULT -1,
    price numeric(8,2) DEFAULT 1.50, paid boolean DEFAULT false);
CREATE VIEW listing AS
    SELECT json_agg(c ORDER BY column_name DESC)::text AS array,
           string_agg(to_json(c)::text, E'\r\n\r\n' ORDER BY table_name) AS lines
    FROM information_schema.columns c WHERE table_name IN ('wide', 'plain');

SELECT fields(l.array, 'wide') FROM listing l;
SELECT fields(lines, 'public.plain') FROM listing;
SELECT parse(l.array, 'wide') = parse(lines, 'wide') FROM listing l;

-- A changed constant is drift.
SELECT lines AS before FROM listing \gset
ALTER TABLE plain ALTER n SET DEFAULT 2;
SELECT kind, path, before, after
FROM listing, etl_changes(etl_schema_diff(parse(:'before', 'plain'), parse(lines, 'plain')));

-- MySQL
SELECT fields($$
{"COLUMN_NAME": "id", "COLUMN_TYPE": "int(10) unsigned", "COLUMN_KEY": "PRI", "EXTRA": "auto_increment"}
{"COLUMN_NAME": "state", "COLUMN_TYPE": "enum('a','b')", "COLUMN_DEFAULT": "a", "IS_NULLABLE": "NO"}
{"COLUMN_NAME": "at", "COLUMN_TYPE": "timestamp", "COLUMN_DEFAULT": "CURRENT_TIMESTAMP"}
$$);
-- Snowflake
SELECT fields($$[
{"COLUMN_NAME": "ID", "DATA_TYPE": "NUMBER", "NUMERIC_PRECISION": "38", "NUMERIC_SCALE": 0.0},
{"COLUMN_NAME": "NAME", "DATA_TYPE": "TEXT", "CHARACTER_MAXIMUM_LENGTH": 40, "UDT_NAME": null},
{"COLUMN_NAME": "AT", "DATA_TYPE": "TIMESTAMP_LTZ", "DATETIME_PRECISION": 9},
{"COLUMN_NAME": "F", "DATA_TYPE": "FLOAT"}, {"COLUMN_NAME": "TAGS", "DATA_TYPE": "ARRAY"}]$$);
-- SQL Server
SELECT fields($$[
{"Column_Name": "flag", "Data_Type": "bit", "Column_Default": "((0))"},
{"Column_Name": "body", "Data_Type": "nvarchar", "Character_Maximum_Length": -1, "Column_Default": "(N'x')"},
{"Column_Name": "stamp", "Data_Type": "timestamp"}, {"Column_Name": "tiny", "Data_Type": "tinyint"}]$$);
-- A column of the view that was not selected states nothing.
SELECT fields('{"column_name": "a", "data_type": "varchar"} {"column_name": "b"}');

SELECT parse(replace(lines, current_database(), 'db')) FROM listing;
SELECT parse('[]');
SELECT parse('');
SELECT parse('[1]');
SELECT parse('[{"column_name": "a"}, {"data_type": "int"}]');
SELECT parse('[{"column_name": "a"}, {"column_name": "a"}]');
SELECT parse('[{"column_name": "a", "is_nullable": "perhaps"}]');
SELECT parse('[{"column_name": "a", "ordinal_position": 1.5}]');
SELECT parse('[{"column_name": "a", "data_type": "time", "datetime_precision": 40}]');
SELECT parse(E'{"column_name": "a"}\n{"column_name": ');
SELECT parse('[{"column_name": "a"},]');
SELECT parse('[{"column_name": "a"}');
