-- Schemas from outside this database.

CREATE OR REPLACE FUNCTION etl_schema_parse(document text, format text, object text DEFAULT NULL)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_schema_parse_text' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_parse(text, text, text) IS 'The schema that a document describes';

CREATE OR REPLACE FUNCTION etl_schema_parse(document bytea, format text, object text DEFAULT NULL)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_schema_parse_bytea' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_parse(bytea, text, text) IS 'The schema that a file describes';
