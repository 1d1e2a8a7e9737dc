-- Retention.

CREATE OR REPLACE VIEW etlantic.checkpoints WITH (security_invoker) AS
SELECT subject, first_version, last_version, recorded_at AS pruned_at,
       etlantic.role_name(actor) AS actor, etlantic.role_name(actor_role) AS actor_role,
       absent_since, etlantic.subject_kind(subject, last_version + 1) AS subject_kind
FROM etlantic.checkpoint_log WHERE pruned_table IS NULL;
COMMENT ON VIEW etlantic.checkpoints IS 'One row for each run of pruned versions';

CREATE OR REPLACE FUNCTION etl_history_prune(older_than interval, subjects text DEFAULT '*',
                                  dry_run boolean DEFAULT false)
    RETURNS TABLE (subject text, pruned integer)
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;
COMMENT ON FUNCTION etl_history_prune IS 'Replaces old versions with signed checkpoints';
