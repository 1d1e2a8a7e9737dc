-- schema_observation and change_set: their forms, their validation and their hashes.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\getenv folder PG_ABS_BUILDDIR

CREATE FUNCTION build(tenant text, extra text DEFAULT '') RETURNS schema_observation LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($ddl$
        CREATE SCHEMA %1$I;
        CREATE TYPE %1$I.size AS ENUM ('s', 'it''s');
        CREATE DOMAIN %1$I.zip AS varchar(5) NOT NULL CHECK (VALUE ~ '^\d+$');
        CREATE TYPE %1$I.place AS (zip %1$I.zip, sizes %1$I.size[]);
        CREATE FUNCTION %1$I.code() RETURNS text LANGUAGE sql RETURN 'c';
        CREATE TABLE %1$I.firm (id int PRIMARY KEY);
        CREATE TABLE %1$I.parcel (%2$s
            id serial, n bigint GENERATED ALWAYS AS IDENTITY, firm int REFERENCES %1$I.firm ON DELETE CASCADE,
            "Code é" text COLLATE "C" DEFAULT %1$I.code(), size %1$I.size DEFAULT 's', stops %1$I.place[], span tstzrange,
            kg numeric(6,2) DEFAULT 1.5 CHECK (kg BETWEEN 0 AND 99 AND kg <> 7), g float8 GENERATED ALWAYS AS (kg * 1000) STORED,
            way varchar(4) CHECK (way IN ('air', 'sea')), sent timestamptz(3) DEFAULT '2030-01-02 03:04+00',
            made timestamp DEFAULT CURRENT_TIMESTAMP, keep interval day DEFAULT '3 days', raw bytea DEFAULT 'a\\b', host inet,
            PRIMARY KEY (id, n), EXCLUDE USING gist (span WITH &&));
        CREATE UNIQUE INDEX ON %1$I.parcel (lower(way)) WHERE kg > 1;
        CREATE INDEX ON %1$I.parcel (sent DESC);
        ALTER TABLE %1$I.parcel REPLICA IDENTITY FULL, DROP IF EXISTS gone;
        COMMENT ON COLUMN %1$I.parcel.kg IS E'a "b"\n\\'$ddl$, tenant, extra);
    RETURN etl_schema_inspect(format('%I.parcel', tenant)::regclass);
END $$;
CREATE TABLE kept AS SELECT build('north') AS o;
SELECT f.* FROM kept, etl_schema_fields(o) f;
SELECT c ->> 'kind', c #>> '{expression,text}', c #>> '{expression,logical}', c #>> '{expression,fields}'
FROM kept, jsonb_array_elements(o::jsonb -> 'constraints') c;

-- These are stored in people's histories.  A change to either needs a new prefix.
-- Release 0.1.0 recorded no properties, so its digest is that of the first row.
SELECT etl_schema_fingerprint(old), etl_schema_digest(old)
FROM kept, CAST(o::jsonb - '{digest,subject_kind,properties}'::text[] || '{"version": 1}' AS schema_observation) old;
SELECT etl_schema_fingerprint(o), etl_schema_digest(o) FROM kept;

-- Neither depends on the tenant, OIDs, column numbers or settings.
SELECT build('South Pole', 'gone int,') = o FROM kept;
SET search_path = north, public; SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German'; SET IntervalStyle = iso_8601;
SET extra_float_digits = -9; SET bytea_output = escape; SET quote_all_identifiers = on; SET standard_conforming_strings = off;
SELECT etl_schema_inspect('parcel')::text = o::text FROM kept;
SHOW TimeZone;
RESET ALL;
SET client_min_messages = error;

-- The fingerprint leaves out order, names and physical types.
CREATE DOMAIN word AS varchar;
CREATE TABLE one (a serial CONSTRAINT first PRIMARY KEY, b text UNIQUE, c json CHECK (c IS NOT NULL));
CREATE TABLE two (c jsonb CHECK (c IS NOT NULL), b word, a serial PRIMARY KEY);
CREATE UNIQUE INDEX ON two (b DESC);
CREATE INDEX ON two (c);
SELECT etl_schema_fingerprint(a) = etl_schema_fingerprint(b), a = b, etl_overall_impact(etl_schema_diff(a, b))
FROM etl_schema_inspect('one') a, etl_schema_inspect('two') b;
-- With equal fingerprints only a property can matter, such as the name of a column's sequence.
SELECT kind, before, after FROM etl_changes(etl_schema_diff(etl_schema_inspect('one'), etl_schema_inspect('two')))
WHERE impact::drift_impact > 'informational';

-- Equality is by digest, in every sort of plan.
CREATE TABLE many AS SELECT etl_schema_inspect(r) AS o FROM unnest('{one,two,north.parcel,"\"South Pole\".parcel",one}'::regclass[]) r;
CREATE INDEX ON many (o);
SET enable_sort = off;
SELECT count(*) FROM (SELECT DISTINCT o FROM many) d;
SET enable_sort = on; SET enable_hashagg = off; SET enable_seqscan = off;
SELECT count(*) FROM (SELECT DISTINCT o FROM many) d;
SELECT count(*) FROM many WHERE o = etl_schema_inspect('one');

-- The text and the stored bytes of each type.
CREATE TABLE small AS
SELECT o, etl_schema_diff(o, '{"fields": [{"name": "id", "type": "int16", "nullable": false}]}') AS c
FROM (SELECT '{"subject": "Sales.\"Orders\"", "provenance": {"inspector": "me", "inspector_version": "1", "method": "typed"},
               "fields": [{"name": "id", "type": "int32", "nullable": false, "id": 4},
               {"name": "é", "type": "decimal(6,2)", "expression": {"text": "$1", "fields": ["id"]}}]}'::schema_observation) v (o);
SELECT o, c FROM small \gx
SELECT etlantic.observation_send(o), etlantic.change_set_send(c) FROM small \gx

-- Round trips.  Binary input is had through COPY.
\set file :folder '/results/model_types.bin'
CREATE FUNCTION receive(bytes bytea, target regclass, file text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('COPY (SELECT %L::bytea) TO %L (FORMAT binary)', bytes, file);
    EXECUTE format('COPY %s FROM %L (FORMAT binary)', target, file);
END $$;
CREATE TABLE observations (v schema_observation);
CREATE TABLE change_sets (v change_set);
CREATE VIEW sent AS SELECT * FROM north.parcel WHERE sent > '2030-01-01';
INSERT INTO small SELECT o, etl_schema_diff(o, etl_schema_inspect('one')) FROM kept;
INSERT INTO small SELECT o, etl_schema_diff(o, o) FROM etl_schema_inspect('sent') o;
SELECT etlantic.observation_send(o::text::schema_observation) = etlantic.observation_send(o),
       etlantic.observation_send(o::jsonb::schema_observation) = etlantic.observation_send(o),
       etlantic.change_set_send(c::text::change_set) = etlantic.change_set_send(c),
       etlantic.change_set_send(c::jsonb::change_set) = etlantic.change_set_send(c),
       receive(etlantic.observation_send(o), 'observations', :'file'), receive(etlantic.change_set_send(c), 'change_sets', :'file')
FROM small;
SELECT count(*) FROM small JOIN observations x ON x.v::text = o::text JOIN change_sets y ON y.v::text = c::text;

-- Bad text names its cause and its place.
CREATE FUNCTION verdict(input text, type regtype) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('SELECT %L::%s', input, type);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, nullif('-- ' || detail, '-- '));
END $$;
SELECT verdict(input, 'schema_observation') FROM unnest(ARRAY[
    '', '[]', '{}', '{"fields": []} x', '{"fields": [], "colour": 1}', '{"fields": [], "version": 99}', '{"fields": {}}',
    '{"fields": [], "subject": "a.b.c"}', '{"fields": [], "digest": "v1:00"}', '{"fields": [], "scope": "7"}',
    '{"fields": [], "fingerprint": "v1:' || repeat('0', 64) || '"}', '{"fields": [], "unstated": ["moods"]}',
    '{"fields": [{"type": "int32"}]}', '{"fields": [{"name": "a"}]}', '{"fields": [{"name": "a", "type": "int33"}]}',
    '{"fields": [{"name": "a", "type": "decimal(0,0)"}]}', '{"fields": [{"name": "a", "type": "string(99999999999)"}]}',
    '{"fields": [{"name": "a", "type": "list"}]}', '{"fields": [{"name": "a\u0000", "type": "date"}]}',
    '{"fields": [{"name": "a", "type": "enum(''x'', ''x'')"}]}', '{"fields": [{"name": "a", "type": "date", "id": -1}]}',
    '{"fields": [{"name": "a", "type": "date", "nullable": "no"}]}',
    '{"fields": [{"name": "a", "type": "date", "expression": {"text": "$1", "fields": ["b"]}}]}',
    '{"fields": [], "constraints": [{"kind": "check"}]}',
    '{"fields": [], "constraints": [{"kind": "primary_key", "expression": {"text": "a"}}, {"kind": "primary_key", "expression": {"text": "b"}}]}'
]) input;
SELECT verdict(input, 'change_set') FROM unnest(ARRAY[
    '{}', '{"changes": [{}]}', '{"changes": [{"kind": "field_painted"}]}', '{"changes": [], "baseline": "v2:0"}',
    '{"changes": [{"kind": "field_added", "path": "a", "impact": "mild"}]}',
    '{"changes": [{"kind": "field_added", "path": "a", "risks": ["fire"]}]}',
    '{"changes": [], "fingerprint": "v1:' || repeat('0', 64) || '"}']) input;

-- 200 levels are the limit.
SELECT depth, left(verdict('{"fields": [' || repeat('{"name": "a", "type": "struct", "fields": [', depth) || repeat(']}', depth + 1),
                           'schema_observation'), 60)
FROM unnest('{200,201,100000}'::int[]) depth;

-- Damaged input is refused cleanly, or is a value that works.  Without its hashes, much of it gets far.
CREATE FUNCTION dice(n int, sides int) RETURNS int LANGUAGE sql RETURN ('x' || left(md5(n::text), 7))::bit(28)::int % sides;
CREATE FUNCTION damage(bytes bytea, n int) RETURNS bytea LANGUAGE sql
    RETURN CASE n % 4 WHEN 0 THEN set_byte(bytes, dice(n, length(bytes)), dice(-n, 256))
                      WHEN 1 THEN set_bit(bytes, dice(n, length(bytes) * 8), dice(-n, 2))
                      WHEN 2 THEN overlay(bytes PLACING '' FROM 1 + dice(n, length(bytes)) FOR 1 + dice(-n, 30))
                      ELSE overlay(bytes PLACING substr(bytes, 1 + dice(-n, length(bytes)), 9) FROM 1 + dice(n, length(bytes)) FOR 0) END;
CREATE FUNCTION outcome(bytes bytea, target regclass, file text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF file IS NULL THEN
        EXECUTE format('INSERT INTO %s VALUES (%L)', target, convert_from(bytes, 'UTF8'));
    ELSE
        PERFORM receive(bytes, target, file);
    END IF;
    RETURN 'accepted';
EXCEPTION WHEN data_exception OR invalid_name OR program_limit_exceeded THEN
    RETURN 'refused';
END $$;
SELECT target, file IS NULL AS text, string_agg(DISTINCT outcome(damage(bytes, n), target, file), ', ')
FROM small, generate_series(1, 200) n, LATERAL (VALUES
    ('observations'::regclass, :'file', etlantic.observation_send(o)), ('change_sets', :'file', etlantic.change_set_send(c)),
    ('observations', NULL, convert_to((o::jsonb - 'digest' - 'fingerprint')::text, 'UTF8')),
    ('change_sets', NULL, convert_to((c::jsonb - 'fingerprint')::text, 'UTF8'))) forms (target, file, bytes)
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT bool_and(v::text::schema_observation::text = v::text),
       bool_and(v = o OR etl_overall_impact(etl_schema_diff(v, o)) IS NOT NULL AND etl_overall_impact(etl_schema_diff(o, v)) IS NOT NULL)
FROM observations, kept;
SELECT bool_and(v::text::change_set::text = v::text), bool_and((etl_policy_evaluate(v)).action IS NOT NULL) FROM change_sets;

-- What has no shape.
SELECT etl_schema_inspect('one_a_seq');
SELECT etl_schema_inspect(0);
