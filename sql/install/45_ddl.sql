-- SQL and other formats, written from schemas.

-- Stable, because quote_all_identifiers changes the text.
CREATE OR REPLACE FUNCTION etl_schema_ddl(baseline schema_observation, candidate schema_observation,
                                          dialect text DEFAULT 'postgresql')
    RETURNS TABLE (step integer, subject text, sql text, destroys_data boolean, transactional boolean)
    AS 'MODULE_PATHNAME', 'etl_schema_ddl_of_observations' LANGUAGE c STABLE PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION etl_schema_ddl(schema_observation, schema_observation, text) IS
    'The SQL that takes a table from one schema to another';

CREATE OR REPLACE FUNCTION etl_schema_render(observation schema_observation, format text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_render IS 'A schema in an outside format, or as a dialect''s CREATE TABLE';
