-- The functions that need nothing but their arguments.

CREATE OR REPLACE FUNCTION etl_schema_fingerprint(observation schema_observation) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_fingerprint IS 'The hash of the logical schema';

CREATE OR REPLACE FUNCTION etl_schema_digest(observation schema_observation) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_digest IS 'The hash of the whole shape: its content address';

CREATE OR REPLACE FUNCTION etl_schema_fields(observation schema_observation)
    RETURNS TABLE (path text, "position" integer, depth integer, logical_type text,
                   physical_type text, nullable boolean, default_value text)
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 20;
COMMENT ON FUNCTION etl_schema_fields IS 'One row for each field, at every depth';

CREATE OR REPLACE FUNCTION etl_schema_diff(baseline schema_observation, candidate schema_observation)
    RETURNS change_set
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_diff(schema_observation, schema_observation) IS
    'The changes from one schema to another';

CREATE OR REPLACE FUNCTION etl_changes(changes change_set)
    RETURNS TABLE (kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text)
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
COMMENT ON FUNCTION etl_changes IS 'One row for each change';

CREATE OR REPLACE FUNCTION etl_overall_impact(changes change_set) RETURNS drift_impact
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION etl_overall_impact IS 'The highest impact; NULL when nothing changed';

CREATE OR REPLACE FUNCTION etl_schema_strip(observation schema_observation, no_owner boolean DEFAULT false,
                                            no_privileges boolean DEFAULT false)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_strip IS 'A schema without its owner or its privileges';

CREATE OR REPLACE FUNCTION etl_line_diff(before text, after text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_line_diff IS 'A unified diff of two texts, such as the sides of a changed body';
