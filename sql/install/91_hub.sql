-- Imported history, in views that have the columns of the local ones and an origin.

CREATE OR REPLACE VIEW etlantic.origins WITH (security_invoker) AS
SELECT origin, k.added_at, i.recorded_at AS imported_at, coalesce(i.position, origin) AS "position",
       coalesce(i.rows, 0) AS rows, coalesce(w.waiting, 0) AS waiting, w.code, w.problem
FROM (SELECT origin, added_at FROM etlantic.origin_keys WHERE NOT own) k
     FULL JOIN (SELECT DISTINCT ON (origin) origin, count(*) OVER (PARTITION BY origin) AS waiting,
                       code, problem
                FROM etlantic.inbox ORDER BY origin, sequence) w USING (origin)
     LEFT JOIN LATERAL (SELECT l.recorded_at, l.position, l.rows FROM etlantic.import_log l
                        WHERE l.origin = k.origin ORDER BY l.id DESC LIMIT 1) i ON true;
COMMENT ON VIEW etlantic.origins IS 'One row for each database whose history is gathered here';

CREATE OR REPLACE FUNCTION etlantic.imported_kind(origin text, subject text, version integer) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_imported_kind' LANGUAGE c STABLE PARALLEL SAFE COST 10;

-- The detail leaves out binary columns.
CREATE OR REPLACE VIEW etlantic.hub_evidence WITH (security_invoker) AS
SELECT origin, evidence, id, (content ->> 'recorded_at')::timestamptz AS recorded_at,
       content ->> 'actor' AS actor, subject, version,
       (SELECT jsonb_object_agg(key, value) FROM jsonb_each(content)
        WHERE NOT starts_with(value #>> '{}', E'\\x') OR key = 'note') AS detail,
       etlantic.imported_kind(origin, subject, version) AS subject_kind
FROM etlantic.imported_rows;
COMMENT ON VIEW etlantic.hub_evidence IS 'Every imported row: reviews, approvals, refusals and the rest';

CREATE OR REPLACE VIEW etlantic.hub_versions WITH (security_invoker) AS
SELECT v.origin, v.subject, v.version, (v.content ->> 'recorded_at')::timestamptz AS observed_at,
       (v.content ->> 'lsn')::pg_lsn AS lsn,
       CASE WHEN v.content ->> 'mode' <> 'monitor' THEN v.content ->> 'actor' END AS actor,
       CASE WHEN v.content ->> 'mode' <> 'monitor' THEN v.content ->> 'actor_role' END AS actor_role,
       v.content ->> 'application' AS application, v.content ->> 'mode' AS mode,
       v.content ->> 'environment' AS environment,
       etlantic.hash_text((v.content ->> 'fingerprint')::bytea) AS fingerprint,
       etlantic.hash_text(v.digest) AS digest,
       v.content ->> 'impact' AS impact, etlantic.impact_rank(v.content ->> 'impact') AS impact_rank,
       coalesce(r.content, v.content) ->> 'action' AS action,
       coalesce(r.content, v.content) ->> 'state' AS state,
       v.digest IS NOT NULL AS present, v.content ->> 'owner' AS owner, v.content ->> 'link' AS link,
       v.content -> 'context' AS context, v.id, (v.content ->> 'changes')::bytea AS changes,
       etlantic.imported_kind(v.origin, v.subject, v.version) AS subject_kind
FROM etlantic.imported_rows v
     LEFT JOIN LATERAL (SELECT content FROM etlantic.imported_rows
                        WHERE origin = v.origin AND evidence = 'review_log'
                          AND subject = v.subject AND version = v.version
                        ORDER BY id DESC LIMIT 1) r ON true
WHERE v.evidence = 'version_log';
COMMENT ON VIEW etlantic.hub_versions IS 'Imported versions, with their changes as they are stored';

CREATE OR REPLACE VIEW etlantic.hub_history WITH (security_invoker) AS
SELECT origin, subject, version, observed_at, lsn, actor, actor_role, application, mode, environment,
       fingerprint, digest, impact, impact_rank, action, state, present, owner, link, context, id,
       subject_kind
FROM etlantic.hub_versions;
COMMENT ON VIEW etlantic.hub_history IS 'One row for each imported version';

CREATE OR REPLACE VIEW etlantic.hub_changes WITH (security_invoker) AS
SELECT v.origin, v.subject, v.version, v.observed_at, v.actor, c.*, v.action, v.state, v.subject_kind
FROM etlantic.hub_versions v, etlantic.stored_changes(v.changes) c;
COMMENT ON VIEW etlantic.hub_changes IS 'One row for each imported change';

CREATE OR REPLACE VIEW etlantic.hub_drift WITH (security_invoker) AS
SELECT * FROM etlantic.hub_changes WHERE state IN ('observed', 'reviewed');
COMMENT ON VIEW etlantic.hub_drift IS 'The imported changes that are still open at their origin';

CREATE OR REPLACE VIEW etlantic.hub_subjects WITH (security_invoker) AS
SELECT s.origin, s.subject, v.version, v.fingerprint,
       -- The origin may have forgotten the subject before it sent the removal.
       v.present AND NOT EXISTS (
           SELECT FROM etlantic.imported_rows c
           WHERE c.subject = s.subject AND c.evidence = 'checkpoint_log' AND c.origin = s.origin
             AND c.content ->> 'absent_since' IS NOT NULL
             AND (c.content ->> 'last_version')::integer > v.version) AS present,
       v.state, v.observed_at, v.owner, v.environment, v.subject_kind
FROM (SELECT DISTINCT origin, subject FROM etlantic.imported_rows WHERE starts_subject) s,
     LATERAL (SELECT * FROM etlantic.hub_versions WHERE origin = s.origin AND subject = s.subject
              ORDER BY version DESC LIMIT 1) v;
COMMENT ON VIEW etlantic.hub_subjects IS 'The latest version of each subject of each origin';

-- Without a condition on "reference" it compares every pair of origins.
CREATE OR REPLACE VIEW etlantic.hub_differences WITH (security_invoker) AS
SELECT k.origin AS reference, d.*,
       (SELECT s.subject_kind FROM etlantic.hub_subjects s
        WHERE s.subject = d.subject
          AND s.origin = CASE d.difference WHEN 'missing' THEN k.origin ELSE d.origin END) AS subject_kind
FROM etlantic.origins k, LATERAL (
    WITH latest AS MATERIALIZED (
        SELECT origin, subject, version, s.fingerprint, h.digest
        FROM etlantic.hub_subjects s JOIN etlantic.hub_history h USING (origin, subject, version)
        WHERE s.present),
    expected AS (
        SELECT o.origin, r.subject, r.version, r.fingerprint, r.digest
        FROM latest r, etlantic.origins o
        WHERE r.origin = k.origin)
    SELECT origin, subject,
           CASE WHEN e.version IS NULL THEN 'extra' WHEN l.version IS NULL THEN 'missing'
                ELSE 'different' END AS difference,
           e.version AS reference_version, l.version, e.fingerprint AS reference_fingerprint,
           l.fingerprint
    FROM expected e FULL JOIN latest l USING (origin, subject)
    WHERE e.digest IS DISTINCT FROM l.digest) d;
COMMENT ON VIEW etlantic.hub_differences IS
    'The subjects in which an origin differs from the origin "reference"';
