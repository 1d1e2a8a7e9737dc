-- What the HTML report shows, as rows that can be masked.  These functions read the views with the
-- caller's rights and limit every list.  Columns are named as src/exchange/mask.c knows them.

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

CREATE OR REPLACE FUNCTION etlantic.timeline_facts(name text, versions integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH latest AS (SELECT version, state, observed_at, actor, impact, true AS is_version
                    FROM etlantic.history WHERE subject = name ORDER BY version DESC LIMIT versions)
    SELECT to_jsonb(h) FROM latest h
    UNION ALL
    SELECT to_jsonb(c) FROM latest h, LATERAL (
        SELECT *, count(*) OVER () AS total, true AS is_change FROM etlantic.changes
        WHERE subject = name AND version = h.version ORDER BY impact_rank DESC, path LIMIT 10) c;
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

-- Where a table is too wide, the fields that differ are the ones to stay.
CREATE OR REPLACE FUNCTION etlantic.field_facts(name text, latest integer, has_contract boolean) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    WITH earlier AS (SELECT version FROM etlantic.history WHERE subject = name AND version = latest - 1),
    broken AS (SELECT c.path FROM etlantic.checked_changes(name) c
               WHERE has_contract AND c.verdict = 'violated')
    SELECT to_jsonb(f) FROM (
        SELECT path, d.definition AS declared, p.definition AS previous, o.definition AS observed,
               coalesce(o.place, p.place, d.place) AS place, count(*) OVER () AS total,
               path IN (SELECT b.path FROM broken b WHERE b.path IS NOT NULL) AS violated,
               EXISTS (SELECT FROM earlier) AND p.definition - 'physical_type'
                   IS DISTINCT FROM o.definition - 'physical_type' AS changed,
               (SELECT version FROM earlier) AS earlier, true AS is_field
        FROM etlantic.field_definitions(etl_schema(name || '@' || latest)) o
             FULL JOIN etlantic.field_definitions(
                 etl_schema(name || '@' || (SELECT version FROM earlier))) p USING (path)
             FULL JOIN etlantic.field_definitions(
                 etl_schema(CASE WHEN has_contract THEN name || '@contract' END)) d USING (path)
        ORDER BY violated DESC, changed DESC, place LIMIT 60) f;
END;

-- A column for each step away from the subject, whose own box has no consumer.  Nearer consumers
-- come first, so that each box that is drawn can have the one that leads to it.
CREATE OR REPLACE FUNCTION etlantic.graph_facts(name text) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH newest AS (
        SELECT version FROM etlantic.impacts WHERE subject = name AND verdict <> 'unaffected'
        ORDER BY version DESC LIMIT 1),
    worst AS (
        SELECT DISTINCT ON (consumer) *, via[cardinality(via)] AS parent
        FROM etlantic.impacts
        WHERE subject = name AND version = (SELECT version FROM newest) AND consumer <> name
        ORDER BY consumer, severity_rank DESC, depth),
    shown AS (SELECT * FROM worst WHERE depth <= 4
              ORDER BY severity_rank = 0, depth, severity_rank DESC, consumer LIMIT 24),
    boxes AS (
        SELECT consumer, parent, to_jsonb(shown) AS facts, dense_rank() OVER (ORDER BY depth) * 240 AS x,
               row_number() OVER (PARTITION BY depth ORDER BY parent, severity_rank DESC, consumer)
                   * 58 - 58 AS y
        FROM shown
        UNION ALL
        SELECT name, NULL, to_jsonb(newest), 0, 0 FROM newest)
    SELECT b.facts || jsonb_build_object('x', b.x, 'y', b.y, 'from_x', p.x, 'from_y', p.y,
                                         'total', (SELECT count(*) FROM worst), 'is_box', true)
    FROM boxes b LEFT JOIN boxes p ON p.consumer = b.parent AND p.x < b.x;
END;

CREATE OR REPLACE FUNCTION etlantic.decision_facts(name text, events integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(latest)
    FROM (SELECT *, count(*) OVER () AS total, true AS is_decision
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
                       format('rule %s: request %s by %s', rule, request, actor)
                FROM etlantic.refusals WHERE subject = name) e (decided_at, version, action, actor, reason)
          ORDER BY decided_at DESC LIMIT events) latest;
END;

-- All the rows of one section, given the reference SUBJECT@VERSION.
CREATE OR REPLACE FUNCTION etlantic.unmasked_report_section("references" text[], versions integer) RETURNS SETOF jsonb
    LANGUAGE sql
BEGIN ATOMIC
    SELECT facts
    FROM regexp_match("references"[1], '^(?:schema:)?(.*)@([0-9]+)$') part, LATERAL (
        SELECT etlantic.timeline_facts(part[1], versions)
        UNION ALL SELECT etlantic.field_facts(part[1], part[2]::integer,
                                              etlantic.contract_status(part[1]) IS NOT NULL)
                  WHERE etlantic.has_fields(etlantic.subject_kind(part[1], part[2]::integer))
        UNION ALL SELECT etlantic.graph_facts(part[1])
        UNION ALL SELECT etlantic.decision_facts(part[1], versions)) f (facts);
END;
