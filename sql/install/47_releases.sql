-- Releases, and the list of all requests.

-- The id that etl_schema_submit() would give to these steps, in any database.
CREATE OR REPLACE FUNCTION etlantic.release_id(steps jsonb) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_release_id' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION etl_schema_submit(steps jsonb) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_schema_submit IS 'Stores a checked release as a request, and gives its id';

-- NOT MATERIALIZED lets a condition on "request" reach the indexes.
CREATE OR REPLACE VIEW etlantic.requests WITH (security_invoker) AS
WITH parts AS NOT MATERIALIZED (
    SELECT *, rank() OVER (PARTITION BY request ORDER BY recorded_at DESC) = 1 AS is_latest
    FROM (SELECT id, request, 'refusal' AS origin, recorded_at, actor, subject, changes, consumers,
                 action <> 'require_approval' AS blocked
          FROM etlantic.refusal_log
          UNION ALL
          SELECT id, request, 'release', recorded_at, actor, subject, changes, consumers, false
          FROM etlantic.release_log) p
), latest AS (
    SELECT request, origin, recorded_at, etlantic.role_name(actor) AS actor, bool_or(blocked) AS blocked,
           jsonb_agg(c.change || jsonb_build_object('subject', subject) ORDER BY id, c.place)
               FILTER (WHERE c.change IS NOT NULL) AS changes
    FROM parts LEFT JOIN jsonb_array_elements(etlantic.changes_json(changes))
                             WITH ORDINALITY c (change, place) ON true
    WHERE is_latest GROUP BY 1, 2, 3, 4
), affected AS (
    SELECT request, array_agg(DISTINCT consumer ORDER BY consumer) AS consumers
    FROM parts, unnest(consumers) consumer WHERE is_latest GROUP BY request
)
SELECT r.request,
       CASE WHEN r.blocked THEN 'blocked'
            WHEN EXISTS (SELECT FROM etlantic.approvals a
                         WHERE a.request = r.request AND a.status = 'unused'
                           AND coalesce(a.consumers @> f.consumers, true)) THEN 'approved'
            WHEN EXISTS (SELECT FROM etlantic.approvals a
                         WHERE a.request = r.request AND a.used_at >= r.recorded_at) THEN 'used'
            ELSE 'waiting' END AS status,
       r.actor AS requested_by, r.changes, coalesce(f.consumers, '{}') AS consumers, r.origin,
       r.recorded_at AS requested_at
FROM latest r LEFT JOIN affected f USING (request);
COMMENT ON VIEW etlantic.requests IS 'Refused transactions and submitted releases, and whether they wait';
