-- Who reads what, and who a change affects.

-- Loaded lineage is not evidence: each load replaces its source's rows.
CREATE TABLE etlantic.lineage_loads (
    source    text COLLATE "C" NOT NULL,
    format    text NOT NULL,
    owner     etlantic.role NOT NULL, -- who may replace it, besides an admin
    loaded_at timestamptz NOT NULL,
    digest    bytea NOT NULL,
    uses      integer NOT NULL
);
CREATE INDEX lineage_loads_source ON etlantic.lineage_loads (source);
CALL etlantic.adopt_table('lineage_loads', $$
    (SELECT etlantic.holds('read', '*')) OR etlantic.acts_as(owner)$$);

-- An EtlUse of src/lineage/graph.h.  Each of "fields" flows into the same place of "outputs".
CREATE TABLE etlantic.lineage_uses (
    dataset  text COLLATE "C" NOT NULL,
    source   text COLLATE "C" NOT NULL,
    consumer text NOT NULL,
    kind     text NOT NULL,
    basis    text NOT NULL,
    owner    text,
    writes   text,
    note     text,
    fields   text[],
    outputs  text[],
    columns  text[]
);
CREATE INDEX lineage_uses_dataset ON etlantic.lineage_uses (dataset);
CREATE INDEX lineage_uses_source ON etlantic.lineage_uses (source);
CALL etlantic.adopt_table('lineage_uses', $$
    (SELECT etlantic.holds('read', '*')) OR source IN (SELECT source FROM etlantic.lineage_loads)
    OR CASE WHEN starts_with(dataset, '#') THEN false
            WHEN writes IS NULL OR starts_with(writes, '#') THEN etlantic.readable(dataset)
            ELSE etlantic.readable(dataset) AND etlantic.readable(writes) END$$);

CREATE VIEW etlantic.lineage_sources WITH (security_invoker) AS
SELECT source, format, etlantic.role_name(owner) AS loaded_by, loaded_at,
       encode(digest, 'hex') AS sha256, uses AS dependencies
FROM etlantic.lineage_loads;
COMMENT ON VIEW etlantic.lineage_sources IS 'One row for each source of loaded lineage';

CREATE VIEW etlantic.lineage WITH (security_invoker) AS
SELECT dataset AS subject, consumer, kind AS consumer_kind, owner, source, basis AS evidence,
       (SELECT array_agg(DISTINCT field COLLATE "C") FROM unnest(fields) AS field WHERE field <> '')
           AS fields
FROM etlantic.lineage_uses;
COMMENT ON VIEW etlantic.lineage IS 'One row for each loaded dependency';

CREATE FUNCTION etl_lineage_load(document text, format text, source text,
                                 namespace text DEFAULT NULL)
    RETURNS TABLE (code text, warning text)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;
COMMENT ON FUNCTION etl_lineage_load IS
    'Replaces a source''s dbt, openlineage or manual evidence, and returns its warnings';

CREATE FUNCTION etl_schema_impact(changes change_set)
    RETURNS TABLE (consumer text, consumer_kind text, path text, consumer_path text, depth integer,
                   via text[], verdict text, severity text, reason text, kind text, owner text,
                   source text)
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 20;
COMMENT ON FUNCTION etl_schema_impact IS
    'The consumers that each change reaches, column by column, and those that it does not';

-- What was known when a version was decided.  Results that need the same rights share a row.
CREATE TABLE etlantic.impact_log (
    LIKE etlantic.evidence,
    subject text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    guards  text[], -- other subjects, whose loaded lineage the results tell of
    results jsonb,
    results_hash bytea -- what is signed of the results, and replaces them once the version is pruned
);
CREATE INDEX impact_log_version ON etlantic.impact_log (subject, version);
CALL etlantic.adopt_table('impact_log', $$
    (SELECT etlantic.holds('read', '*'))
    OR (etlantic.readable(subject, version)
        AND NOT EXISTS (SELECT FROM unnest(guards) AS guard WHERE NOT etlantic.readable(guard)))$$);

-- The join leaves out a prepared transaction's result if another version took its number.
CREATE VIEW etlantic.impacts WITH (security_invoker) AS
SELECT subject, version, recorded_at AS observed_at, result.*,
       array_position(ARRAY['none', 'low', 'medium', 'high', 'critical'], result.severity) - 1
           AS severity_rank
FROM etlantic.impact_log JOIN etlantic.version_log USING (subject, version, recorded_at),
     jsonb_to_recordset(results) AS result (
         consumer text, consumer_kind text, path text, consumer_path text, depth integer, via text[],
         verdict text, severity text, reason text, kind text, owner text, source text);
COMMENT ON VIEW etlantic.impacts IS 'The impact of each change, as it was when it was decided';
