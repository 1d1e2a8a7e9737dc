-- Schemas from outside this database.

CREATE OR REPLACE FUNCTION etl_schema_parse(document text, format text, object text DEFAULT NULL)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_schema_parse_text' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_parse(text, text, text) IS 'The schema that a document describes';

CREATE OR REPLACE FUNCTION etl_schema_parse(document bytea, format text, object text DEFAULT NULL)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME', 'etl_schema_parse_bytea' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION etl_schema_parse(bytea, text, text) IS 'The schema that a file describes';

-- With these two, the command sends only the parts of a Delta checkpoint that hold the schema.
CREATE OR REPLACE FUNCTION etlantic.checkpoint_parts(tail bytea) RETURNS json
    AS 'MODULE_PATHNAME', 'etl_delta_checkpoint_parts' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE OR REPLACE FUNCTION etlantic.checkpoint_action(tail bytea, parts bytea) RETURNS json
    AS 'MODULE_PATHNAME', 'etl_delta_checkpoint_action' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
