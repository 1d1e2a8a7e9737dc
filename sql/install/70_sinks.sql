-- Tables that follow a subject's schema.  In each log the latest row counts.

-- Whether the current role may see a sink for its own table's sake, and it follows this subject.
CREATE FUNCTION etlantic.sink_readable(sink text, subject text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_sink_readable' LANGUAGE c STABLE STRICT COST 100;

-- An EtlSink of src/sink/sink.h, and the EtlSinkDecision that led to it, if any.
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

-- An EtlFeed and an EtlStream of src/sink_replication.  These two are not evidence.
CREATE TABLE etlantic.sink_feeds (
    name        text NOT NULL,
    publication text NOT NULL,
    options     jsonb NOT NULL,
    database    bigint NOT NULL,
    error       text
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
    failing   boolean NOT NULL
);
CALL etlantic.adopt_table('sink_streams', 'name IN (SELECT stream FROM etlantic.sink_log)');

CREATE FUNCTION etlantic.sink_standing(sink text, OUT status text, OUT reason text,
                                       OUT "position" pg_lsn, OUT source_version integer,
                                       OUT proposal bigint)
    AS 'MODULE_PATHNAME', 'etl_sink_standing' LANGUAGE c STABLE STRICT;

CREATE FUNCTION etlantic.sink_mapping(sink text)
    RETURNS TABLE ("position" integer, source_column text, sink_column text, relation oid)
    AS 'MODULE_PATHNAME', 'etl_sink_mapping' LANGUAGE c STABLE STRICT ROWS 20;

CREATE VIEW etlantic.sinks WITH (security_invoker) AS
SELECT s.subject, s.sink, t.status, t.position, s.version, t.source_version, t.reason,
       t.proposal, s.shadow, s.kept AS kept_columns, s.options,
       s.feed AS subscription, s.stream AS slot, m.retained AS retained_wal,
       m.allowance - m.retained AS wal_left,
       (SELECT max(tuples_processed) FROM pg_stat_progress_copy p
        JOIN pg_class c ON c.oid = p.relid AND p.datname = current_database()
        WHERE s.phase = 'wanted' AND p.command = 'COPY FROM'
          AND ARRAY[c.relnamespace::regnamespace::text, quote_ident(c.relname)]
              = ARRAY(SELECT quote_ident(unnest(parse_ident(coalesce(s.shadow, s.sink))))))
           AS rows_copied,
       s.expected_rows AS rows_expected
FROM (SELECT DISTINCT ON (sink) * FROM etlantic.sink_log ORDER BY sink, id DESC) s
     CROSS JOIN etlantic.sink_standing(s.sink) t
     LEFT JOIN etlantic.sink_streams m ON m.name = s.stream
WHERE NOT s.removed AND t.status IS NOT NULL
ORDER BY s.sink;
COMMENT ON VIEW etlantic.sinks IS 'One row for each sink, as it stands now';

CREATE VIEW etlantic.sink_columns WITH (security_invoker) AS
SELECT s.subject, s.sink, m.position, m.source_column, m.sink_column,
       format_type(a.atttypid, a.atttypmod) AS type, a.attgenerated <> '' AS computed
FROM etlantic.sinks s
     CROSS JOIN etlantic.sink_mapping(s.sink) m
     LEFT JOIN pg_attribute a ON a.attrelid = m.relation AND a.attname = m.sink_column;
COMMENT ON VIEW etlantic.sink_columns IS 'Which column of a sink takes which column of its subject';

CREATE VIEW etlantic.sink_proposals WITH (security_invoker) AS
SELECT p.id, p.subject, p.sink, l.status, l.ddl, p.old_schema, p.new_schema,
       etlantic.changes_json(p.changes) AS changes,
       p.from_version, p.to_version, l.needs_resync, l.reason, l.error,
       p.recorded_at AS proposed_at,
       CASE WHEN l.status <> 'pending' THEN l.recorded_at END AS decided_at,
       CASE WHEN l.status IN ('applied', 'rejected', 'resynced')
            THEN etlantic.role_name(l.actor) END AS decided_by
FROM etlantic.sink_proposal_log p,
     LATERAL (SELECT * FROM etlantic.sink_proposal_log
              WHERE id = (SELECT coalesce(max(id), p.id) FROM etlantic.sink_proposal_log
                          WHERE proposal = p.id) OFFSET 0) l
WHERE p.proposal IS NULL;
COMMENT ON VIEW etlantic.sink_proposals IS 'One row for each source change that concerns a sink';

CREATE FUNCTION etl_sink_add(subject text, sink text, options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_add IS
    'Makes a table follow a subject''s schema, and creates it if it is missing';

CREATE FUNCTION etl_sink_remove(sink text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_remove IS 'Stops a sink from following; its table and rows stay';

CREATE PROCEDURE etl_sink_sync()
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE etl_sink_sync IS 'Applies safe changes to sinks, and proposes the others';

CREATE FUNCTION etl_sink_apply(id bigint, drop_columns boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_apply IS 'Runs a pending proposal''s DDL, and resumes the sink';

CREATE FUNCTION etl_sink_reject(id bigint) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_reject IS 'Resumes the sink in its old shape, or says why it cannot';

CREATE FUNCTION etl_sink_resync(id bigint) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_resync IS 'Starts to rebuild a sink, and names its shadow table';

CREATE FUNCTION etl_sink_swap(sink text, allow_empty boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_swap IS 'Puts a filled shadow table in its sink''s place';
