-- Helpers for the tests of sinks.
CREATE EXTENSION etlantic CASCADE;
CREATE SCHEMA dw;
CREATE SCHEMA t;
GRANT USAGE ON SCHEMA t TO PUBLIC;

CREATE FUNCTION t.columns(relation regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod),
                     CASE WHEN attnotnull THEN 'NOT NULL' END,
                     CASE WHEN attgenerated <> '' THEN 'AS ' ELSE 'DEFAULT ' END
                         || pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum
$$;

CREATE FUNCTION t.latest(name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT string_to_table(concat_ws(E'\n', status || coalesce(': ' || reason, ''), error, ddl), E'\n')
    FROM (SELECT * FROM etlantic.sink_proposals WHERE sink = name ORDER BY id DESC LIMIT 1) p
$$;

CREATE FUNCTION t.pending(name text) RETURNS bigint LANGUAGE sql
    RETURN (SELECT proposal FROM etlantic.sinks WHERE sink = name);

CREATE FUNCTION t.status(name text) RETURNS text LANGUAGE sql
    RETURN (SELECT status FROM etlantic.sinks WHERE sink = name);

-- Drift warnings are another test's matter.
DO $$ BEGIN
    PERFORM etl_policy_set('quiet', '{"default": "record"}');
    PERFORM etl_watch(profile => 'quiet');
END $$;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
