-- The live schema of a relation.

CREATE OR REPLACE FUNCTION etl_schema_inspect(relation regclass) RETURNS schema_observation
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION etl_schema_inspect IS 'The live schema of a table or view; writes nothing';
