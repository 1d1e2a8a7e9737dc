-- The tables of sinks, their proposals, and their sources and streams.

-- An EtlSink of src/store/sinks.h, and the EtlSinkDecision that led to it, if any.
CREATE TABLE etlantic.sink_log (
    LIKE etlantic.evidence,
    sink            text COLLATE "C" NOT NULL,
    subject         text COLLATE "C" NOT NULL,
    options         jsonb NOT NULL,
    removed         boolean NOT NULL,
    relation        bigint NOT NULL,
    owner           etlantic.role NOT NULL,
    version         integer NOT NULL,
    shape_version   integer NOT NULL,
    storage         bigint,
    kept            text[] NOT NULL,
    pending         bigint,
    shadow          text,
    resync          bigint,
    sponsor         etlantic.role NOT NULL,
    sponsor_role    etlantic.role NOT NULL,
    built           bytea,
    belongings      text[],
    parts           text[],
    naming          text[],
    decided_from    bytea,
    decided_to      bytea,
    decided_version integer,
    decider         etlantic.role,
    decider_role    etlantic.role,
    feed            text, -- this and the rest are its EtlReplica
    stream          text,
    phase           text,
    schema          bytea,
    position        pg_lsn,
    verdicts        text[],
    note            text,
    expected_rows   bigint
);
CREATE INDEX sink_log_sink ON etlantic.sink_log (sink, id);
CALL etlantic.adopt_table('sink_log', $$
    etlantic.held(subject, shape_version) OR etlantic.sink_readable(sink, subject)$$);

-- A proposal's id is that of its first row, which alone has the changes and the schemas.
CREATE TABLE etlantic.sink_proposal_log (
    LIKE etlantic.evidence,
    proposal     bigint,
    sink         text COLLATE "C" NOT NULL,
    subject      text COLLATE "C" NOT NULL,
    from_version integer NOT NULL,
    to_version   integer NOT NULL,
    status       text NOT NULL,
    needs_resync boolean NOT NULL,
    refused      boolean NOT NULL,
    reason       text,
    error        text,
    ddl          text,
    changes      bytea,
    old_schema   jsonb,
    new_schema   jsonb
);
CREATE INDEX sink_proposal_log_proposal ON etlantic.sink_proposal_log (proposal, id);
CREATE INDEX sink_proposal_log_sink ON etlantic.sink_proposal_log (sink);
CALL etlantic.adopt_table('sink_proposal_log', $$
    etlantic.held(subject, from_version)
    OR (etlantic.readable(subject, from_version) AND etlantic.readable(subject, to_version))
    OR etlantic.sink_readable(sink, subject)$$);
ALTER TABLE etlantic.sink_proposal_log
    ADD decider    etlantic.role,
    ADD statements text[],  -- those of an outside sink's DDL that have yet to run
    ADD ran        integer; -- how many have

-- An EtlSubscription and an EtlStream of src/store/sink_streams.h.  These two are not evidence.
CREATE TABLE etlantic.sink_feeds (
    name        text NOT NULL,
    publication text NOT NULL,
    options     jsonb NOT NULL,
    database    bigint NOT NULL,
    error       text,
    left_out    text[]
);
CALL etlantic.adopt_table('sink_feeds', $$(SELECT etlantic.holds('read', '*'))$$);

CREATE TABLE etlantic.sink_streams (
    name      text NOT NULL,
    feed      text NOT NULL,
    state     text NOT NULL,
    start     pg_lsn NOT NULL,
    barrier   bigint NOT NULL,
    active    boolean NOT NULL,
    retained  bigint NOT NULL,
    allowance bigint NOT NULL,
    applied   pg_lsn NOT NULL,
    confirmed pg_lsn NOT NULL,
    errors    bigint NOT NULL,
    failing   boolean NOT NULL,
    synced_at timestamptz,
    marks     text[]
);
CALL etlantic.adopt_table('sink_streams', 'name IN (SELECT stream FROM etlantic.sink_log)');
