-- What the HTML report shows, as rows that can be masked.  These functions read the views with the
-- caller's rights, and leave out nothing that is open.  Columns are named as
-- src/exchange/mask.c knows them.

CREATE OR REPLACE FUNCTION etlantic.subject_facts(names text[]) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(s) - 'fingerprint' || jsonb_build_object('impact',
               CASE WHEN s.state IN ('observed', 'reviewed') THEN
                   (SELECT c.impact FROM etlantic.history c
                    WHERE c.subject = s.subject AND c.version > (SELECT coalesce(s.baseline, 0))
                      AND c.state IN ('observed', 'reviewed')
                    ORDER BY c.impact_rank DESC NULLS LAST LIMIT 1) END)
    FROM unnest(names) name, LATERAL (SELECT * FROM etlantic.subjects WHERE subject = name OFFSET 0) s;
END;

CREATE OR REPLACE FUNCTION etlantic.unmasked_matching_subjects(names text[], integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT etlantic.subject_facts(coalesce(names, etlantic.matching_subjects('{*}')));
END;

-- The latest versions, and all that are open.
CREATE OR REPLACE FUNCTION etlantic.reported_versions(name text, versions integer) RETURNS SETOF integer
    LANGUAGE sql STABLE ROWS 20
BEGIN ATOMIC
    (SELECT version FROM etlantic.history WHERE subject = name ORDER BY version DESC LIMIT versions)
    UNION
    SELECT version FROM etlantic.drift WHERE subject = name;
END;

CREATE OR REPLACE FUNCTION etlantic.version_facts(name text, shown integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(h) FROM (SELECT version, state, observed_at, actor, impact, true AS is_version
                             FROM etlantic.history WHERE subject = name AND version = shown) h
    UNION ALL
    SELECT to_jsonb(c) FROM (SELECT *, true AS is_change FROM etlantic.changes
                             WHERE subject = name AND version = shown) c;
END;

CREATE OR REPLACE FUNCTION etlantic.field_definitions(observation schema_observation)
    RETURNS TABLE (path text, place bigint, definition jsonb)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT DISTINCT ON (f.path) f.path, f.ordinality,
           jsonb_build_object('logical_type', f.logical_type, 'physical_type', f.physical_type,
                              'nullable', f.nullable, 'default', f.default_value)
    FROM etl_schema_fields(observation) WITH ORDINALITY f ORDER BY f.path, f.ordinality;
END;

CREATE OR REPLACE FUNCTION etlantic.field_facts(name text, latest integer, has_contract boolean) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    WITH earlier AS (SELECT version FROM etlantic.history WHERE subject = name AND version = latest - 1),
    broken AS (SELECT c.path FROM etlantic.checked_changes(name) c
               WHERE has_contract AND c.verdict = 'violated')
    SELECT to_jsonb(f) FROM (
        SELECT path, d.definition AS declared, p.definition AS previous, o.definition AS observed,
               coalesce(o.place, p.place, d.place) AS place,
               path IN (SELECT b.path FROM broken b WHERE b.path IS NOT NULL) AS violated,
               EXISTS (SELECT FROM earlier) AND p.definition - 'physical_type'
                   IS DISTINCT FROM o.definition - 'physical_type' AS changed,
               (SELECT version FROM earlier) AS earlier, true AS is_field
        FROM etlantic.field_definitions(etl_schema(name || '@' || latest)) o
             FULL JOIN etlantic.field_definitions(
                 etl_schema(name || '@' || (SELECT version FROM earlier))) p USING (path)
             FULL JOIN etlantic.field_definitions(
                 etl_schema(CASE WHEN has_contract THEN name || '@contract' END)) d USING (path)) f;
END;

-- Each consumer that a version reached, on its worst route.  "place" puts it after the one that it reads.
CREATE OR REPLACE FUNCTION etlantic.graph_facts(name text, shown integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(b) FROM (
        SELECT *, row_number() OVER (ORDER BY via || consumer) AS place, true AS is_box
        FROM (SELECT DISTINCT ON (consumer) * FROM etlantic.impacts
              WHERE subject = name AND version = shown AND consumer <> name AND verdict <> 'unaffected'
              ORDER BY consumer, severity_rank DESC, depth) worst) b;
END;

-- The latest events, and every approval.
CREATE OR REPLACE FUNCTION etlantic.decision_facts(name text, events integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(latest)
    FROM (SELECT *, count(*) OVER () AS total, row_number() OVER (ORDER BY decided_at DESC) AS place,
                 true AS is_decision
          FROM (SELECT decided_at, version, action, 'policy ' || profile,
                       concat_ws(': ', 'rule ' || rule, reason)
                FROM etlantic.decisions WHERE subject = name AND action <> 'record'
                UNION ALL
                SELECT a.approved_at, d.version, 'approved', a.actor,
                       concat_ws(': ', coalesce('request ' || a.request, 'a window'), a.note)
                FROM etlantic.decisions d JOIN etlantic.approvals a ON a.id = d.approval
                WHERE d.subject = name
                UNION ALL
                SELECT reviewed_at, version, state, actor, concat_ws(' ', note, link)
                FROM etlantic.reviews WHERE subject = name
                UNION ALL
                SELECT refused_at, NULL, 'refused', 'policy ' || profile,
                       format('rule %s: request %s by %s: %s', rule, request, actor,
                              (SELECT string_agg(concat_ws(' ', replace(c ->> 'kind', '_', ' '), c ->> 'path'), ', ')
                               FROM jsonb_array_elements(changes) c))
                FROM etlantic.refusals WHERE subject = name) e (decided_at, version, action, actor, reason)) latest
    WHERE place <= events OR action = 'approved';
END;

-- All the rows of one section, given the reference SUBJECT@VERSION.
CREATE OR REPLACE FUNCTION etlantic.unmasked_report_section("references" text[], versions integer) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    SELECT facts
    FROM regexp_match("references"[1], '^(?:schema:)?(.*)@([0-9]+)$') part, LATERAL (
        SELECT v.* FROM etlantic.reported_versions(part[1], versions) shown, LATERAL (
            SELECT etlantic.version_facts(part[1], shown) UNION ALL SELECT etlantic.graph_facts(part[1], shown)) v
        UNION ALL SELECT etlantic.field_facts(part[1], part[2]::integer,
                                              etlantic.contract_status(part[1]) IS NOT NULL)
                  WHERE etlantic.has_fields(etlantic.subject_kind(part[1], part[2]::integer))
        UNION ALL SELECT etlantic.decision_facts(part[1], versions)) f (facts);
END;

-- The requests that wait for an approval and change a subject that matches, masked for a masked reader.
-- For some subjects only, it looks up theirs, so that the requests of others cost nothing.  One request
-- can have most of the rows, which would mislead the planner into reading them all.
CREATE OR REPLACE FUNCTION etlantic.waiting_requests(patterns text[]) RETURNS SETOF etlantic.requests
    LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH names AS (SELECT unnest(etlantic.matching_subjects(patterns) || patterns) AS name),
    named AS (
        SELECT DISTINCT r.request FROM names, LATERAL (
            SELECT request FROM etlantic.refusal_log WHERE subject = name
            UNION ALL SELECT request FROM etlantic.release_log WHERE subject = name OFFSET 0) r)
    SELECT * FROM (SELECT * FROM etlantic.requests WHERE NOT etlantic.reads_masked() AND '*' = ANY (patterns)
                   UNION ALL
                   SELECT q.* FROM named n, LATERAL (SELECT * FROM etlantic.requests WHERE request = n.request OFFSET 0) q
                   WHERE NOT etlantic.reads_masked() AND '*' <> ALL (patterns)
                   UNION ALL
                   SELECT q.* FROM etlantic.redacted('requests') r, jsonb_populate_record(NULL::etlantic.requests, r) q
                   WHERE etlantic.reads_masked()) a
    WHERE status = 'waiting'
      AND EXISTS (SELECT FROM jsonb_array_elements(changes) c WHERE etlantic.matches(c ->> 'subject', patterns));
END;
