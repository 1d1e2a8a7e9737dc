-- The tables of loaded lineage and stored impacts.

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
