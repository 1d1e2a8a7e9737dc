-- SQL and other formats, written from schemas.

-- Stable, because quote_all_identifiers changes the text.
CREATE OR REPLACE FUNCTION etl_schema_ddl(
        baseline schema_observation, candidate schema_observation, dialect text DEFAULT 'postgresql',
        single_transaction boolean DEFAULT false, no_owner boolean DEFAULT false,
        no_privileges boolean DEFAULT false)
    RETURNS TABLE (step integer, subject text, sql text, destroys_data boolean, transactional boolean)
    AS 'MODULE_PATHNAME', 'etl_schema_ddl_of_observations' LANGUAGE c STABLE PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION etl_schema_ddl(schema_observation, schema_observation, text, boolean, boolean, boolean) IS
    'The SQL that takes a subject from one schema to another';

CREATE OR REPLACE FUNCTION etl_schema_ddl(
        baseline text, candidate text, dialect text DEFAULT 'postgresql',
        single_transaction boolean DEFAULT false, no_owner boolean DEFAULT false,
        no_privileges boolean DEFAULT false, subjects text[] DEFAULT NULL)
    RETURNS TABLE (step integer, subject text, sql text, destroys_data boolean, transactional boolean)
    AS 'MODULE_PATHNAME', 'etl_schema_ddl_of_references' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION etl_schema_ddl(text, text, text, boolean, boolean, boolean, text[]) IS
    'The SQL from one reference, or pattern with a time, to another';

CREATE OR REPLACE FUNCTION etl_schema_ddl(
        baseline schema_observation[], candidate schema_observation[], dialect text DEFAULT 'postgresql',
        single_transaction boolean DEFAULT false, no_owner boolean DEFAULT false,
        no_privileges boolean DEFAULT false, subjects text[] DEFAULT NULL,
        baseline_covers text[] DEFAULT NULL, candidate_covers text[] DEFAULT NULL,
        unstated text[] DEFAULT NULL, stand_in text DEFAULT NULL, runner text DEFAULT NULL)
    RETURNS TABLE (step integer, subject text, sql text, destroys_data boolean, transactional boolean)
    AS 'MODULE_PATHNAME', 'etl_schema_ddl_of_sets' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION etl_schema_ddl(schema_observation[], schema_observation[], text, boolean, boolean, boolean,
                                   text[], text[], text[], text[], text, text) IS
    'The SQL from one set of schemas to another';

CREATE OR REPLACE FUNCTION etl_version_ddl(
        reference text, revert boolean DEFAULT false, dialect text DEFAULT 'postgresql',
        single_transaction boolean DEFAULT false, no_owner boolean DEFAULT false,
        no_privileges boolean DEFAULT false)
    RETURNS TABLE (step integer, subject text, sql text, destroys_data boolean, transactional boolean)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION etl_version_ddl IS 'The SQL that makes a version, or that reverts it';

CREATE OR REPLACE FUNCTION etl_schema_render(observation schema_observation, format text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_render IS 'A schema in an outside format, or as a dialect''s CREATE TABLE';
