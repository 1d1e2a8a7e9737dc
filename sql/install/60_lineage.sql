-- Who reads what, and who a change affects.

CREATE OR REPLACE VIEW etlantic.lineage_sources WITH (security_invoker) AS
SELECT source, format, etlantic.role_name(owner) AS loaded_by, loaded_at,
       encode(digest, 'hex') AS sha256, uses AS dependencies
FROM etlantic.lineage_loads;
COMMENT ON VIEW etlantic.lineage_sources IS 'One row for each source of loaded lineage';

CREATE OR REPLACE VIEW etlantic.lineage WITH (security_invoker) AS
SELECT dataset AS subject, consumer, kind AS consumer_kind, owner, source, basis AS evidence,
       (SELECT array_agg(DISTINCT field COLLATE "C") FROM unnest(fields) AS field WHERE field <> '')
           AS fields,
       etlantic.subject_kind(dataset) AS subject_kind
FROM etlantic.lineage_uses;
COMMENT ON VIEW etlantic.lineage IS 'One row for each loaded dependency';

CREATE OR REPLACE FUNCTION etl_lineage_load(document text, format text, source text,
                                 namespace text DEFAULT NULL)
    RETURNS TABLE (code text, warning text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;
COMMENT ON FUNCTION etl_lineage_load IS
    'Replaces a source''s dbt, openlineage or manual evidence, and returns its warnings';

CREATE OR REPLACE FUNCTION etl_schema_impact(changes change_set)
    RETURNS TABLE (consumer text, consumer_kind text, path text, consumer_path text, depth integer,
                   via text[], verdict text, severity text, reason text, kind text, owner text,
                   source text)
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 20;
COMMENT ON FUNCTION etl_schema_impact(change_set) IS
    'The consumers that each change reaches, column by column, and those that it does not';

-- The join leaves out a prepared transaction's result if another version took its number.
CREATE OR REPLACE VIEW etlantic.impacts WITH (security_invoker) AS
SELECT subject, version, recorded_at AS observed_at, result.*,
       array_position(ARRAY['none', 'low', 'medium', 'high', 'critical'], result.severity) - 1
           AS severity_rank, etlantic.subject_kind(subject, version) AS subject_kind
FROM etlantic.impact_log JOIN etlantic.version_log USING (subject, version, recorded_at),
     jsonb_to_recordset(results) AS result (
         consumer text, consumer_kind text, path text, consumer_path text, depth integer, via text[],
         verdict text, severity text, reason text, kind text, owner text, source text);
COMMENT ON VIEW etlantic.impacts IS 'The impact of each change, as it was when it was decided';

CREATE OR REPLACE FUNCTION etlantic.versions_between(baseline text, candidate text)
    RETURNS TABLE (subject text, first integer, last integer)
    AS 'MODULE_PATHNAME', 'etl_versions_between' LANGUAGE c STABLE STRICT ROWS 1;

-- Lineage no longer knows what a recorded change destroyed.  It answers only where nothing is stored.
CREATE OR REPLACE FUNCTION etl_schema_impact(baseline text, candidate text)
    RETURNS TABLE (consumer text, consumer_kind text, path text, consumer_path text, depth integer,
                   via text[], verdict text, severity text, reason text, kind text, owner text,
                   source text)
    LANGUAGE sql STRICT ROWS 20
BEGIN ATOMIC
    WITH stored AS (
        SELECT i.consumer, i.consumer_kind, i.path, i.consumer_path, i.depth, i.via, i.verdict,
               i.severity, i.reason, i.kind, i.owner, i.source
        FROM etlantic.versions_between(baseline, candidate) v,
             LATERAL (SELECT * FROM etlantic.impacts
                      WHERE subject = v.subject AND version BETWEEN v.first AND v.last OFFSET 0) i
        ORDER BY i.version, i.path COLLATE "C", i.kind, i.depth, i.consumer COLLATE "C", i.consumer_path COLLATE "C")
    SELECT * FROM stored
    UNION ALL
    SELECT * FROM etl_schema_impact(etl_schema_diff(baseline, candidate)) live
    WHERE (live.kind, coalesce(live.path, '')) NOT IN (SELECT s.kind, coalesce(s.path, '') FROM stored s)
       OR live.consumer = '(hidden)';
END;
COMMENT ON FUNCTION etl_schema_impact(text, text) IS
    'The consumers that the changes between two references reach; for recorded versions, as it was then';
