-- Retention.

-- "remnants" has the id, lane and signature of each pruned version.
CREATE TABLE etlantic.checkpoint_log (
    LIKE etlantic.evidence,
    subject       text COLLATE "C" NOT NULL,
    first_version integer NOT NULL,
    last_version  integer NOT NULL,
    remnants      bytea NOT NULL
);
CREATE INDEX checkpoint_log_subject ON etlantic.checkpoint_log (subject, last_version);
CALL etlantic.adopt_table('checkpoint_log', 'etlantic.held(subject, first_version)');

CREATE VIEW etlantic.checkpoints WITH (security_invoker) AS
SELECT subject, first_version, last_version, recorded_at AS pruned_at,
       etlantic.role_name(actor) AS actor, etlantic.role_name(actor_role) AS actor_role
FROM etlantic.checkpoint_log;
COMMENT ON VIEW etlantic.checkpoints IS 'One row for each run of pruned versions';

CREATE FUNCTION etl_history_prune(older_than interval, subjects text DEFAULT '*',
                                  dry_run boolean DEFAULT false)
    RETURNS TABLE (subject text, pruned integer)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;
COMMENT ON FUNCTION etl_history_prune IS 'Replaces old versions with signed checkpoints';
