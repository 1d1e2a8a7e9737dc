-- Tables that follow a subject's schema.  In each log the latest row counts.

CREATE OR REPLACE FUNCTION etlantic.sink_state(sink text, OUT status text, OUT reason text,
                                       OUT "position" pg_lsn, OUT source_version integer,
                                       OUT proposal bigint)
    AS 'MODULE_PATHNAME', 'etl_sink_standing' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION etlantic.sink_lag(sink text, OUT lag interval, OUT applied_at timestamptz)
    AS 'MODULE_PATHNAME', 'etl_sink_lag_row' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION etlantic.sink_mapping(sink text)
    RETURNS TABLE ("position" integer, source_column text, sink_column text, relation oid)
    AS 'MODULE_PATHNAME', 'etl_sink_mapping' LANGUAGE c STABLE STRICT ROWS 20;

CREATE OR REPLACE VIEW etlantic.sinks WITH (security_invoker) AS
SELECT s.subject, s.sink, t.status, t.position, s.version, t.source_version, t.reason,
       t.proposal, s.shadow, s.kept AS kept_columns, s.options,
       s.feed AS subscription, s.stream AS slot, m.retained AS retained_wal,
       m.allowance - m.retained AS wal_left,
       (SELECT max(tuples_processed) FROM pg_stat_progress_copy p
        JOIN pg_class c ON c.oid = p.relid AND p.datname = current_database()
        WHERE s.phase = 'wanted' AND p.command = 'COPY FROM'
          AND ARRAY[c.relnamespace::regnamespace::text, quote_ident(c.relname)]
              = ARRAY(SELECT quote_ident(unnest(parse_ident(coalesce(s.shadow, s.sink), false)))))
           AS rows_copied,
       s.expected_rows AS rows_expected, l.lag, l.applied_at,
       etlantic.subject_kind(s.subject) AS subject_kind
FROM (SELECT DISTINCT ON (sink) * FROM etlantic.sink_log ORDER BY sink, id DESC) s
     CROSS JOIN etlantic.sink_state(s.sink) t
     LEFT JOIN etlantic.sink_lag(s.sink) l ON true
     LEFT JOIN etlantic.sink_streams m ON m.name = s.stream
WHERE NOT s.removed AND t.status IS NOT NULL
ORDER BY s.sink;
COMMENT ON VIEW etlantic.sinks IS 'One row for each sink, as it stands now';

CREATE OR REPLACE VIEW etlantic.sink_columns WITH (security_invoker) AS
SELECT s.subject, s.sink, m.position, m.source_column, m.sink_column,
       format_type(a.atttypid, a.atttypmod) AS type,
       CASE WHEN m.relation = 0 THEN false ELSE a.attgenerated <> '' END AS computed,
       s.subject_kind
FROM etlantic.sinks s
     CROSS JOIN etlantic.sink_mapping(s.sink) m
     LEFT JOIN pg_attribute a ON a.attrelid = m.relation AND a.attname = m.sink_column;
COMMENT ON VIEW etlantic.sink_columns IS 'Which column of a sink takes which column of its subject';

CREATE OR REPLACE VIEW etlantic.sink_proposals WITH (security_invoker) AS
SELECT p.id, p.subject, p.sink, l.status, l.ddl, p.old_schema, p.new_schema,
       etlantic.changes_json(p.changes) AS changes,
       p.from_version, p.to_version, l.needs_resync, l.reason, l.error,
       p.recorded_at AS proposed_at,
       CASE WHEN l.status <> 'pending' THEN l.recorded_at END AS decided_at,
       CASE WHEN l.decider IS NOT NULL AND l.status <> 'superseded' THEN etlantic.role_name(l.decider)
            -- Release 0.1.0 stored only who wrote each row, and anyone may have ended a resync.
            WHEN l.scheme IS NULL AND l.status IN ('applied', 'rejected')
            THEN (SELECT etlantic.role_name(actor) FROM etlantic.sink_proposal_log
                  WHERE proposal = p.id AND status = l.status ORDER BY id LIMIT 1)
       END AS decided_by,
       etlantic.subject_kind(p.subject, p.to_version) AS subject_kind
FROM etlantic.sink_proposal_log p,
     LATERAL (SELECT * FROM etlantic.sink_proposal_log
              WHERE id = (SELECT coalesce(max(id), p.id) FROM etlantic.sink_proposal_log
                          WHERE proposal = p.id) OFFSET 0) l
WHERE p.proposal IS NULL;
COMMENT ON VIEW etlantic.sink_proposals IS 'One row for each source change that concerns a sink';

CREATE OR REPLACE FUNCTION etl_sink_add(subject text, sink text, options jsonb DEFAULT '{}') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_add IS
    'Makes a table follow a subject''s schema, and creates it if it is missing';

CREATE OR REPLACE FUNCTION etl_sink_remove(sink text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_remove IS 'Stops a sink from following; its table and rows stay';

CREATE OR REPLACE PROCEDURE etl_sink_sync()
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE etl_sink_sync IS 'Applies safe changes to sinks, and proposes the others';

CREATE OR REPLACE FUNCTION etl_sink_apply(id bigint, drop_columns boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_apply IS 'Runs a pending proposal''s DDL, and resumes the sink';

CREATE OR REPLACE FUNCTION etl_sink_reject(id bigint) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_reject IS 'Resumes the sink in its old shape, or says why it cannot';

CREATE OR REPLACE FUNCTION etl_sink_resync(id bigint) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_resync IS 'Starts to rebuild a sink, and names its shadow table';

CREATE OR REPLACE FUNCTION etl_sink_swap(sink text, allow_empty boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_swap IS 'Puts a filled shadow table in its sink''s place';

CREATE OR REPLACE FUNCTION etl_sink_begin(id bigint, OUT number integer, OUT statement text,
                                          OUT earlier_attempt text)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_begin IS
    'Gives the next statement of an outside sink''s due proposal, and records that it is about to run';

CREATE OR REPLACE FUNCTION etl_sink_end(id bigint, number integer, error text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_sink_end IS 'Records that a statement of a due proposal has run, or why it failed';
