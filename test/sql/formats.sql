-- What the tests of the format readers share.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION fields(o schema_observation) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', path, logical_type,
                     CASE WHEN NOT nullable THEN 'not null' WHEN nullable IS NULL THEN 'unstated' END,
                     'default ' || default_value)
    FROM etl_schema_fields(o) $$;

CREATE FUNCTION changes(a schema_observation, b schema_observation) RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT concat_ws(' ', kind, path, before || ' ->', after) FROM etl_changes(etl_schema_diff(a, b)) $$;

CREATE FUNCTION part(o schema_observation, path jsonpath) RETURNS SETOF jsonb
    LANGUAGE sql AS $$ SELECT jsonb_path_query(o::jsonb, path) $$;

-- The distinct outcomes of reading every proper prefix of a document.
CREATE FUNCTION prefixes(document bytea, format text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    outcomes text[];
BEGIN
    FOR n IN 0 .. length(document) - 1 LOOP
        BEGIN
            PERFORM etl_schema_parse(substr(document, 1, n), format);
            outcomes := outcomes || 'read'::text;
        EXCEPTION WHEN OTHERS THEN
            outcomes := outcomes || SQLSTATE;
        END;
    END LOOP;
    RETURN ARRAY(SELECT DISTINCT unnest(outcomes) ORDER BY 1);
END $$;
