-- What a pipeline's run recorded.

CREATE OR REPLACE VIEW etlantic.runs WITH (security_invoker) AS
SELECT id, run, subject, version, recorded_at, etlantic.role_name(actor) AS actor, changed,
       etlantic.hash_text(declared) AS declared_fingerprint,
       etlantic.hash_text(previous) AS previous_fingerprint,
       etlantic.hash_text(observed) AS observed_fingerprint, context, provenance,
       'outside' AS subject_kind
FROM etlantic.run_log;
COMMENT ON VIEW etlantic.runs IS 'One row for each version that a pipeline''s run made or confirmed';

-- Retries that overlap may each store a row, and the one that made the version counts.
CREATE OR REPLACE FUNCTION etl_run_report(run text) RETURNS jsonb
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT jsonb_build_object('run', $1, 'subjects', coalesce(jsonb_agg(
        to_jsonb(r) - '{id,run,subject_kind}'::text[] || jsonb_build_object(
            'environment', v.environment,
            'provenance', r.provenance - 'limitations',
            'limitations', coalesce(r.provenance -> 'limitations', '[]'),
            'changes', coalesce(CASE WHEN r.changed THEN etlantic.changes_json(v.changes) END, '[]'),
            'impact', CASE WHEN r.changed THEN v.impact END,
            'consumers', (SELECT coalesce(jsonb_agg(to_jsonb(i) - '{subject,version,subject_kind}'::text[]), '[]')
                          FROM etlantic.impacts i
                          WHERE r.changed AND i.subject = r.subject AND i.version = r.version),
            'decision', (SELECT to_jsonb(d) - '{subject,version,subject_kind}'::text[] FROM etlantic.decisions d
                         WHERE d.subject = r.subject AND d.version = r.version),
            'state', v.state,
            'gate_open', (SELECT s.gate_open FROM etlantic.subjects s WHERE s.subject = r.subject),
            'acknowledgements',
                (SELECT coalesce(jsonb_agg(to_jsonb(a) - '{subject,version,subject_kind}'::text[] ORDER BY a.id), '[]')
                 FROM etlantic.reviews a WHERE a.subject = r.subject AND a.version = r.version),
            'proposals',
                (SELECT coalesce(jsonb_agg(to_jsonb(p) - '{subject,subject_kind,old_schema,new_schema}'::text[]
                                           ORDER BY p.id), '[]')
                 FROM etlantic.sink_proposals p
                 WHERE p.subject = r.subject AND r.version BETWEEN p.from_version + 1 AND p.to_version))
        ORDER BY r.subject, r.version), '[]'))
    FROM (SELECT DISTINCT ON (subject, version) * FROM etlantic.runs WHERE runs.run = $1
          ORDER BY subject, version, changed DESC, id) r
         LEFT JOIN LATERAL (SELECT * FROM etlantic.versions
                            WHERE subject = r.subject AND version = r.version OFFSET 0) v ON true;
END;
COMMENT ON FUNCTION etl_run_report IS 'Each subject that a pipeline''s run recorded, and what came of it';
