-- The views.  They run with the reader's rights, so row security applies, and use built-in types.

CREATE OR REPLACE FUNCTION etlantic.hash_text(hash bytea) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN 'v1:' || encode(hash, 'hex');

CREATE OR REPLACE FUNCTION etlantic.impact_rank(impact text) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN array_position(
        '{informational,compatible,conditionally_compatible,unknown,breaking}'::text[], impact);

CREATE OR REPLACE FUNCTION etlantic.stored_changes(changes bytea)
    RETURNS TABLE (kind text, path text, before text, after text, impact text,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, impact_rank integer)
    AS 'MODULE_PATHNAME', 'etl_stored_changes' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 2;

CREATE OR REPLACE FUNCTION etlantic.changes_json(changes bytea) RETURNS jsonb
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT jsonb_agg(jsonb_strip_nulls(to_jsonb(c) - 'impact_rank'))
            FROM etlantic.stored_changes(changes) c);

CREATE OR REPLACE FUNCTION etlantic.subject_state(subject text, version integer,
                                  OUT state text, OUT baseline integer, OUT gate_open boolean)
    AS 'MODULE_PATHNAME', 'etl_subject_standing' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Whether it is a removal whose grace is over, which the monitor or the gate has yet to act on.
CREATE OR REPLACE FUNCTION etlantic.overdue(subject text, version integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_overdue' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etlantic.contract_status(subject text) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_contract_status' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etlantic.field_history(subject text)
    RETURNS TABLE (path text, logical_type text, nullable boolean, default_value text,
                   valid_from timestamptz, valid_to timestamptz, changed_by text,
                   from_version integer, to_version integer)
    AS 'MODULE_PATHNAME', 'etl_field_history' LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 20;

-- NULL unless the version has a review that the caller may see.
CREATE OR REPLACE FUNCTION etlantic.reviewed_state(subject text, version integer) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_reviewed_state' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10;
CREATE OR REPLACE FUNCTION etlantic.reviewed_action(subject text, version integer) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_reviewed_action' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10;

-- The kind at a version, or else at a time, or else at the latest version.
CREATE OR REPLACE FUNCTION etlantic.subject_kind(subject text, version integer DEFAULT NULL,
                                                 at timestamptz DEFAULT NULL) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_subject_kind' LANGUAGE c STABLE PARALLEL SAFE COST 10;

-- Versions with their latest review.  The monitor does not know who made what it finds.
CREATE OR REPLACE VIEW etlantic.versions WITH (security_invoker) AS
SELECT v.id, v.subject, v.version, v.recorded_at AS observed_at, v.lsn,
       CASE WHEN v.mode <> 'monitor' OR v.context IS NOT NULL
            THEN etlantic.role_name(v.actor) END AS actor,
       CASE WHEN v.mode <> 'monitor' OR v.context IS NOT NULL
            THEN etlantic.role_name(v.actor_role) END AS actor_role,
       v.application, v.mode, v.environment,
       etlantic.hash_text(v.fingerprint) AS fingerprint, etlantic.hash_text(v.digest) AS digest,
       v.impact, etlantic.impact_rank(v.impact) AS impact_rank,
       CASE WHEN v.grace_until IS NULL THEN v.action
            WHEN etlantic.overdue(v.subject, v.version) THEN v.deferred_action
            ELSE coalesce(etlantic.reviewed_action(v.subject, v.version), v.action) END AS action,
       CASE WHEN v.grace_until IS NOT NULL AND etlantic.overdue(v.subject, v.version) THEN 'observed'
            ELSE coalesce(etlantic.reviewed_state(v.subject, v.version), v.state) END AS state,
       v.digest IS NOT NULL AS present, etlantic.role_name(v.owner) AS owner, v.link, v.context,
       v.changes,
       etlantic.subject_kind(v.subject, v.version) AS subject_kind
FROM etlantic.version_log v;
COMMENT ON VIEW etlantic.versions IS 'What history and changes are made from; prefer those';

CREATE OR REPLACE VIEW etlantic.history WITH (security_invoker) AS
SELECT subject, version, observed_at, lsn, actor, actor_role, application, mode, environment,
       fingerprint, digest, impact, impact_rank, action, state, present, owner, link, context, id,
       subject_kind
FROM etlantic.versions;
COMMENT ON VIEW etlantic.history IS 'One row for each version of each subject';

CREATE OR REPLACE VIEW etlantic.changes WITH (security_invoker) AS
SELECT v.subject, v.version, v.observed_at, v.actor, c.kind, c.path, c.before, c.after, c.impact,
       c.impact_rank, c.breaks_readers, c.breaks_writers, c.risks, c.confidence, c.note,
       c.remediation, v.action, v.state, v.subject_kind
FROM etlantic.versions v, etlantic.stored_changes(v.changes) c;
COMMENT ON VIEW etlantic.changes IS 'One row for each recorded change';

CREATE OR REPLACE VIEW etlantic.subjects WITH (security_invoker) AS
SELECT s.subject, v.version, v.fingerprint, v.present, t.state,
       etlantic.contract_status(s.subject) AS contract_status,
       t.baseline, t.gate_open, v.observed_at, v.owner, v.subject_kind
FROM (SELECT DISTINCT subject FROM etlantic.version_log WHERE starts_tenure) s,
     LATERAL (SELECT * FROM etlantic.versions WHERE subject = s.subject
              ORDER BY version DESC LIMIT 1) v,
     etlantic.subject_state(s.subject, v.version) t;
COMMENT ON VIEW etlantic.subjects IS 'One row for each subject, as it stands now';

-- Under row security, coalesce() can bound an index scan only from inside a subquery.
CREATE OR REPLACE VIEW etlantic.drift WITH (security_invoker) AS
SELECT s.subject, c.version, c.observed_at, c.actor, c.kind, c.path, c.before, c.after, c.impact,
       c.impact_rank, c.breaks_readers, c.breaks_writers, c.risks, c.confidence, c.note,
       c.remediation, c.action, c.state, c.subject_kind
FROM etlantic.subjects s,
     LATERAL (SELECT * FROM etlantic.changes
              WHERE subject = s.subject AND version > (SELECT coalesce(s.baseline, 0))
                AND state IN ('observed', 'reviewed') OFFSET 0) c
WHERE s.state IN ('observed', 'reviewed');
COMMENT ON VIEW etlantic.drift IS 'The changes that are still open';

CREATE OR REPLACE VIEW etlantic.fields WITH (security_invoker) AS
SELECT s.subject, f.*, etlantic.subject_kind(s.subject, f.from_version) AS subject_kind
FROM (SELECT DISTINCT subject FROM etlantic.version_log WHERE starts_tenure) s,
     etlantic.field_history(s.subject) f;
COMMENT ON VIEW etlantic.fields IS 'One row for each definition that a field has had';

-- Whether it was given in this database and, unless it is a window, under the policy in force.
CREATE OR REPLACE FUNCTION etlantic.approval_applies(request text, database bigint, profile text,
                                          revision integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_approval_applies' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE VIEW etlantic.approvals WITH (security_invoker) AS
SELECT a.id, nullif(a.request, '') AS request, a.recorded_at AS approved_at,
       etlantic.role_name(a.actor) AS actor, etlantic.role_name(a.actor_role) AS actor_role,
       a.risks, a.expires_at, a.profile, a.policy_revision, a.consumers,
       etlantic.role_name(a.grantee) AS window_role, a.subjects AS window_subjects, a.note,
       CASE WHEN u.revoked THEN 'revoked' WHEN NOT u.revoked THEN 'used'
            WHEN a.expires_at <= clock_timestamp() THEN 'expired'
            WHEN NOT etlantic.approval_applies(a.request, a.database, a.profile, a.policy_revision)
                THEN 'void'
            WHEN a.request = '' THEN 'open' ELSE 'unused' END AS status,
       CASE WHEN NOT u.revoked THEN u.recorded_at END AS used_at
FROM etlantic.approval_log a LEFT JOIN etlantic.approval_use_log u ON u.approval = a.id;
COMMENT ON VIEW etlantic.approvals IS 'Approvals and emergency windows';

CREATE OR REPLACE VIEW etlantic.decisions WITH (security_invoker) AS
SELECT v.subject, v.version, v.recorded_at AS decided_at, etlantic.role_name(v.actor) AS actor,
       etlantic.role_name(v.actor_role) AS actor_role, v.action, v.rule, v.reason, v.profile,
       v.policy_revision, etlantic.hash_text(v.prior) AS baseline_fingerprint,
       etlantic.hash_text(v.fingerprint) AS fingerprint, v.impact,
       etlantic.impact_rank(v.impact) AS impact_rank, v.request, v.approval,
       etlantic.role_name(a.actor) AS approved_by,
       coalesce(a.expires_at, v.grace_until) AS expires_at, v.deferred_action,
       etlantic.subject_kind(v.subject, v.version) AS subject_kind
FROM etlantic.version_log v LEFT JOIN etlantic.approval_log a ON a.id = v.approval;
COMMENT ON VIEW etlantic.decisions IS 'What the policy decided for each version, and why';

CREATE OR REPLACE VIEW etlantic.reviews WITH (security_invoker) AS
SELECT id, subject, version, recorded_at AS reviewed_at, etlantic.role_name(actor) AS actor,
       etlantic.role_name(actor_role) AS actor_role, state, action, note, link, confirmed_by,
       etlantic.subject_kind(subject, version) AS subject_kind
FROM etlantic.review_log;
COMMENT ON VIEW etlantic.reviews IS 'Each change of a version''s state';

CREATE OR REPLACE VIEW etlantic.refusals WITH (security_invoker) AS
SELECT r.id, r.request, r.subject, r.recorded_at AS refused_at,
       etlantic.role_name(r.actor) AS actor, etlantic.role_name(r.actor_role) AS actor_role,
       r.application, r.environment, r.action, r.rule, r.profile, r.policy_revision, r.impact,
       etlantic.impact_rank(r.impact) AS impact_rank,
       etlantic.hash_text(r.prior) AS baseline_fingerprint,
       etlantic.hash_text(r.fingerprint) AS fingerprint, r.blockers,
       coalesce(n.consumers, r.consumers) AS consumers,
       etlantic.changes_json(r.changes) AS changes,
       etlantic.subject_kind(r.subject, at => r.recorded_at) AS subject_kind
FROM etlantic.refusal_log r LEFT JOIN etlantic.refusal_name_log n ON n.refusal = r.id;
COMMENT ON VIEW etlantic.refusals IS 'One row for each subject of each refused transaction';

CREATE OR REPLACE VIEW etlantic.notifications WITH (security_invoker) AS
SELECT id, recorded_at AS notified_at, event, subject, version, environment, profile,
       policy_revision, action, impact, etlantic.impact_rank(impact) AS impact_rank, request,
       message, etlantic.subject_kind(subject, version, recorded_at) AS subject_kind
FROM etlantic.notification_log;
COMMENT ON VIEW etlantic.notifications IS 'The feed for alerts; ids rise in the order of commits';

CREATE OR REPLACE VIEW etlantic.audit WITH (security_invoker) AS
SELECT id, recorded_at AS occurred_at, etlantic.role_name(actor) AS actor,
       etlantic.role_name(actor_role) AS actor_role, event, subject, version, request, detail,
       coalesce((SELECT sum(c.times)::bigint FROM etlantic.audit_counts c WHERE c.event = a.id), 1) AS times,
       coalesce((SELECT max(c.last_at) FROM etlantic.audit_counts c WHERE c.event = a.id), recorded_at)
           AS last_occurred_at,
       etlantic.subject_kind(subject, version, recorded_at) AS subject_kind
FROM etlantic.audit_log a;
COMMENT ON VIEW etlantic.audit IS 'Administration, approvals and reviews, as they happened';

CREATE OR REPLACE VIEW etlantic.policies WITH (security_invoker) AS
SELECT profile, revision, recorded_at AS set_at, etlantic.role_name(actor) AS actor, policy
FROM etlantic.policy_log;
COMMENT ON VIEW etlantic.policies IS 'Every stored revision of every profile';

CREATE OR REPLACE VIEW etlantic.grants WITH (security_invoker) AS
SELECT pg_get_userbyid(grantee)::text AS role, "right", subjects, granted_at, granted_by
FROM (SELECT DISTINCT ON (1, 2, 3) etlantic.role_oid(grantee) AS grantee, "right", subjects, granted,
             recorded_at AS granted_at, etlantic.role_name(actor) AS granted_by
      FROM etlantic.grant_log ORDER BY 1, 2, 3, id DESC) latest
WHERE granted AND grantee IS NOT NULL;
COMMENT ON VIEW etlantic.grants IS 'The grants that are in force';
