-- What a transaction does to existing tables under locks that block writes.

CREATE OR REPLACE FUNCTION etl_schema_hazards()
    RETURNS TABLE (statement text, subject text, hazard text, lock text, bytes bigint, advice text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION etl_schema_hazards IS 'The locks and table-sized work of the open transaction';
