-- The schema etlantic_redacted.  This file comes after every view that it mirrors.

-- The masked names of the local or the imported subjects, and a view's masked rows for one of them.
CREATE OR REPLACE FUNCTION etlantic.redacted_subjects(imported boolean) RETURNS SETOF text
    AS 'MODULE_PATHNAME', 'etl_redacted_subjects' LANGUAGE c STABLE STRICT ROWS 100;
CREATE OR REPLACE FUNCTION etlantic.redacted_of(source text, subject text) RETURNS SETOF jsonb
    AS 'MODULE_PATHNAME', 'etl_redacted_of' LANGUAGE c STABLE STRICT ROWS 10;

-- For the command: each consumer that the changes between two references reach, by the change's
-- place.  The path is there so that the consumers of a classified field are masked.  A stored
-- result whose change a later one overtook counts for what became of its field.
CREATE OR REPLACE FUNCTION etlantic.unmasked_reach(text[], integer) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    WITH changes AS (
        SELECT c.ordinality - 1 AS item, c.kind, c.path,
               to_jsonb(c) || jsonb_build_object('subject', d::jsonb -> 'subject') AS whole
        FROM etl_schema_diff($1[1], $1[2]) d, etl_changes(d) WITH ORDINALITY c)
    SELECT jsonb_build_object('item', c.item, 'path', c.path, 'consumer', i.consumer)
    FROM changes c JOIN etl_schema_impact($1[1], $1[2]) i ON coalesce(i.path, '') = coalesce(c.path, '')
    WHERE i.verdict <> 'unaffected'
      AND (i.kind = c.kind OR (i.kind, coalesce(i.path, '')) NOT IN (SELECT kind, coalesce(path, '') FROM changes))
    UNION
    SELECT jsonb_build_object('item', c.item, 'path', c.path, 'consumer', consumer)
    FROM changes c, etlantic.consumers_of(jsonb_build_array(c.whole)) o, unnest(o.consumers) consumer
    WHERE c.kind IN ('privilege_lost', 'privilege_revoked');
END;

-- For the command's inspect.
CREATE OR REPLACE FUNCTION etlantic.unmasked_schema_fields(text[], integer) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    SELECT to_jsonb(f) FROM etl_schema_fields(etl_schema($1[1])) f;
END;

CREATE OR REPLACE FUNCTION etlantic.unmasked_constraints(text[], integer) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    SELECT to_jsonb(c) FROM etlantic.constraints(etl_schema($1[1])) c;
END;

DO $$
DECLARE
    mirror record;
    rows text;
BEGIN
    FOR mirror IN
        SELECT relname, obj_description(c.oid, 'pg_class') AS comment,
               string_agg(format('%I %s', attname, atttypid::regtype), ', ' ORDER BY attnum) AS columns,
               string_agg(CASE attname WHEN 'subject' THEN 's.subject' ELSE format('masked.%I', attname) END,
                          ', ' ORDER BY attnum) AS outputs
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'etlantic'::regnamespace AND relkind = 'v' AND atttypid <> 'bytea'::regtype
          AND EXISTS (SELECT FROM pg_depend
                      WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
        GROUP BY c.oid, relname ORDER BY relname
    LOOP
        -- Where each row is of a version, a condition on the masked name can skip the other subjects.
        rows := CASE WHEN mirror.relname ~ '^(hub_)?(versions|history|changes|drift|subjects)$'
                       OR mirror.relname IN ('fields', 'decisions', 'impacts', 'reviews')
            THEN format('%s FROM etlantic.redacted_subjects(%L) s (subject), '
                        'etlantic.redacted_of(%L, s.subject)',
                        mirror.outputs, mirror.relname ^@ 'hub_', mirror.relname)
            ELSE format('masked.* FROM etlantic.redacted(%L)', mirror.relname) END;
        EXECUTE format($sql$
            CREATE OR REPLACE VIEW etlantic_redacted.%1$I WITH (security_invoker) AS
            SELECT %2$s AS r, jsonb_to_record(r) AS masked (%3$s);
            COMMENT ON VIEW etlantic_redacted.%1$I IS %4$L;
        $sql$, mirror.relname, rows, mirror.columns, coalesce(mirror.comment, 'A masked view'));
    END LOOP;

    -- Pseudonyms compare as well, and this way a condition on "reference" still saves the work.
    EXECUTE format('SET LOCAL search_path = etlantic_redacted, pg_temp; '
                   'CREATE OR REPLACE VIEW hub_differences WITH (security_invoker) AS %s '
                   'SET LOCAL search_path = etlantic, pg_temp',
                   pg_get_viewdef('etlantic.hub_differences'));

    -- Every argument is a reference.  A masked schema is no valid schema_observation, so it is jsonb.
    FOR mirror IN
        SELECT name, call, scalar, obj_description(p.oid, 'pg_proc') AS comment,
               array_to_string(arguments, ', ') AS arguments,
               array_to_string(arguments, ' text, ') || ' text' AS parameters,
               (SELECT string_agg(format('%I %s', a.name, CASE WHEN a.type = 'drift_impact'::regtype THEN 'text'
                                                         ELSE a.type::regtype END),
                                  ', ' ORDER BY a.position)
                FROM unnest(proargnames, proallargtypes, proargmodes)
                     WITH ORDINALITY a (name, type, mode, position)
                WHERE a.mode = 't') AS columns
        FROM (VALUES
            ('etl_schema', '{reference}'::text[], 'etl_schema($1[1])::jsonb', 'jsonb'),
            ('etl_changes', '{baseline,candidate}', 'etl_changes(etl_schema_diff($1[1], $1[2]))', NULL),
            ('etl_schema_impact', '{baseline,candidate}', 'etl_schema_impact($1[1], $1[2])', NULL),
            ('etl_schema_check', '{subject}', 'etl_schema_check($1[1])', NULL),
            ('etl_schema_propose', '{subject}', 'etl_schema_propose($1[1])', 'jsonb'),
            ('etl_contract_export', '{reference}', 'etl_contract_export($1[1])', 'text')
        ) f (name, arguments, call, scalar)
        JOIN pg_proc p ON proname = name AND pronamespace = 'etlantic'::regnamespace
        WHERE (name, pronargs) <> ('etl_schema_impact', 1)
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION etlantic.%I(text[], integer) RETURNS SETOF jsonb '
            'LANGUAGE sql BEGIN ATOMIC SELECT to_jsonb(t.*) FROM %s t; END',
            'unmasked_' || mirror.name,
            CASE WHEN mirror.scalar IS NULL THEN mirror.call
                 ELSE format('(SELECT %s AS result)', mirror.call) END);
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION etlantic_redacted.%1$I(%2$s) RETURNS %3$s '
            'LANGUAGE sql STABLE STRICT '
            'BEGIN ATOMIC SELECT masked.* FROM etlantic.redacted(%1$L, ARRAY[%4$s]) AS r, '
            'jsonb_to_record(r) AS masked (%5$s); END',
            mirror.name, mirror.parameters, coalesce(mirror.scalar, format('TABLE (%s)', mirror.columns)),
            mirror.arguments, coalesce('result ' || mirror.scalar, mirror.columns));
        EXECUTE format('COMMENT ON FUNCTION etlantic_redacted.%I IS %L', mirror.name, mirror.comment);
    END LOOP;
END
$$;
