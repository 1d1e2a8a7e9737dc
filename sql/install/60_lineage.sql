-- Who a change affects.

CREATE FUNCTION etl_schema_impact(changes change_set)
    RETURNS TABLE (consumer text, consumer_kind text, path text, consumer_path text, depth integer,
                   via text[], verdict text, severity text, reason text, kind text, owner text,
                   source text)
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 20;
COMMENT ON FUNCTION etl_schema_impact IS
    'The consumers that each change reaches, column by column, and those that it does not';
