-- What pipelines' runs recorded, and how often an audit event recurred.

-- One row for each version that a run made or confirmed.
CREATE TABLE etlantic.run_log (
    LIKE etlantic.evidence,
    run        text COLLATE "C" NOT NULL,
    subject    text COLLATE "C" NOT NULL,
    version    integer NOT NULL,
    changed    boolean NOT NULL,
    declared   bytea, -- the fingerprint of the contract that was in force
    previous   bytea,
    observed   bytea NOT NULL,
    context    jsonb NOT NULL,
    provenance jsonb NOT NULL
);
CREATE INDEX run_log_run ON etlantic.run_log (run, subject, version);
CALL etlantic.adopt_table('run_log', 'etlantic.readable_at(subject, version, recorded_at)');

-- Not evidence, since its rows are replaced: see src/store/audit_counts.h.
CREATE TABLE etlantic.audit_counts (
    key     bytea NOT NULL,
    event   bigint NOT NULL,
    times   bigint NOT NULL,
    last_at timestamptz NOT NULL
);
CREATE INDEX audit_counts_key ON etlantic.audit_counts (key);
CREATE INDEX audit_counts_event ON etlantic.audit_counts (event);
CALL etlantic.adopt_table('audit_counts', $$
    EXISTS (SELECT FROM etlantic.audit_log a WHERE a.id = audit_counts.event)$$);
