-- The HTML report.  It reads the views with the caller's rights, has no script, and limits every
-- list.  All text from the database passes through etlantic.html().

CREATE FUNCTION etlantic.html(value text, characters integer DEFAULT 200) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN regexp_replace(
        replace(replace(replace(replace(translate(left(value, characters), E'\n\t', '  '),
            '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;') COLLATE "C",
        CASE getdatabaseencoding()
            WHEN 'UTF8' THEN E'[\\x01-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]'
            ELSE E'[\\x01-\\x1f\\x7f]' END, '&#xfffd;', 'g')
        || CASE WHEN length(value) > characters THEN '&hellip;' ELSE '' END;

CREATE FUNCTION etlantic.html_code(value text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<code>' || etlantic.html(value) || '</code>';

-- The class that gives one of our words its colour.
CREATE FUNCTION etlantic.html_tone(word text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN word IN ('breaking', 'violated', 'critical', 'high', 'refused', 'quarantine',
                      'gate_closed', 'block_step', 'block_run') THEN 'bad'
        WHEN word IN ('conditionally_compatible', 'unknown', 'unverifiable', 'medium', 'warn',
                      'notify', 'require_approval', 'observed', 'reviewed') THEN 'doubtful'
        WHEN word IN ('compatible', 'holds', 'approved', 'acknowledged', 'accepted', 'incorporated',
                      'resolved') THEN 'good'
        ELSE 'plain' END;

CREATE FUNCTION etlantic.html_badge(word text, prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<span class="badge ' || etlantic.html_tone(word) || '">'
        || etlantic.html(prefix || replace(word, '_', ' ')) || '</span>';

CREATE FUNCTION etlantic.html_time(at timestamptz) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<time>' || to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI') || '</time>';

CREATE FUNCTION etlantic.html_more(total bigint, shown bigint, what text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN total > shown
                THEN format('<p class="more">%s not shown: %s</p>', what, total - shown) ELSE '' END;

CREATE FUNCTION etlantic.report_changes(name text, number integer) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<ul>' || string_agg(format('<li><b class="%s">%s</b> %s %s</li>',
               etlantic.html_tone(impact), replace(kind, '_', ' '),
               etlantic.html_code(nullif(path, before)), '<span class="soft">'
               || nullif(concat_ws(' &rarr; ', etlantic.html(before, 60), etlantic.html(after, 60)), '')
               || '</span>'), '')
           || '</ul>' || etlantic.html_more(max(total), count(*), 'Changes')
    FROM (SELECT *, count(*) OVER () AS total FROM etlantic.changes
          WHERE subject = name AND version = number ORDER BY impact_rank DESC, path LIMIT 10) c;
END;

CREATE FUNCTION etlantic.report_timeline(name text, latest integer, versions integer) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<h3>Timeline</h3><ol class="timeline">'
           || string_agg(format('<li class="%s"><b>Version %s</b> %s <div class="soft">%s %s</div>%s</li>',
                  etlantic.html_tone(impact), version, etlantic.html_badge(state),
                  etlantic.html_time(observed_at),
                  coalesce('by ' || etlantic.html(actor), 'found by the monitor'),
                  etlantic.report_changes(name, version)), E'\n' ORDER BY version DESC)
           || '</ol>' || etlantic.html_more(latest, count(*), 'Earlier versions')
    FROM (SELECT * FROM etlantic.history WHERE subject = name ORDER BY version DESC LIMIT versions) h;
END;

CREATE FUNCTION etlantic.report_definitions(observation schema_observation)
    RETURNS TABLE (path text, place bigint, definition text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT DISTINCT ON (f.path) f.path, f.ordinality,
           concat_ws(' ', f.logical_type, CASE WHEN NOT f.nullable THEN 'not null' END,
                     '= ' || f.default_value)
    FROM etl_schema_fields(observation) WITH ORDINALITY f ORDER BY f.path, f.ordinality;
END;

-- Where a table is too wide, the fields that differ are the ones to stay.
CREATE FUNCTION etlantic.report_fields(name text, latest integer, has_contract boolean) RETURNS text
    LANGUAGE sql
BEGIN ATOMIC
    WITH earlier AS (SELECT version FROM etlantic.history WHERE subject = name AND version = latest - 1),
    broken AS (SELECT c.path FROM etl_schema_check(name) c
               WHERE has_contract AND c.verdict = 'violated'),
    fields AS (
        SELECT path, d.definition AS declared, p.definition AS previous, o.definition AS observed,
               coalesce(o.place, p.place, d.place) AS place, count(*) OVER () AS total,
               path IN (SELECT b.path FROM broken b WHERE b.path IS NOT NULL) AS violated,
               EXISTS (SELECT FROM earlier) AND p.definition IS DISTINCT FROM o.definition AS changed
        FROM etlantic.report_definitions(etl_schema(name || '@' || latest)) o
             FULL JOIN etlantic.report_definitions(
                 etl_schema(name || '@' || (SELECT version FROM earlier))) p USING (path)
             FULL JOIN etlantic.report_definitions(
                 etl_schema(CASE WHEN has_contract THEN name || '@contract' END)) d USING (path)
        ORDER BY violated DESC, changed DESC, place LIMIT 60)
    SELECT format('<h3>Fields</h3><table class="fields"><tr><th>Field</th><th>Declared%s</th>'
                  '<th>Previous%s</th><th>Observed (version %s)</th></tr>',
                  CASE WHEN NOT has_contract THEN ' (no contract)' END,
                  ' (version ' || (SELECT version FROM earlier) || ')', latest)
           || string_agg(format(
                  '<tr><th>%s</th><td class="%s">%s%s</td><td>%s</td><td class="%s">%s</td></tr>',
                  etlantic.html_code(path), CASE WHEN violated THEN 'violated' END,
                  coalesce(etlantic.html_code(declared), '&ndash;'),
                  CASE WHEN violated THEN ' <small class="bad">violated</small>' END,
                  coalesce(etlantic.html_code(previous), '&ndash;'),
                  CASE WHEN changed THEN 'changed' END,
                  coalesce(etlantic.html_code(observed), '&ndash;')), E'\n' ORDER BY place, path)
           || '</table>' || etlantic.html_more(max(total), count(*), 'Fields')
    FROM fields;
END;

-- A column for each step away from the subject.  Nearer consumers come first, so that each box
-- that is drawn can have the one that leads to it.
CREATE FUNCTION etlantic.report_graph(name text) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH newest AS (
        SELECT version FROM etlantic.impacts WHERE subject = name AND verdict <> 'unaffected'
        ORDER BY version DESC LIMIT 1),
    worst AS (
        SELECT DISTINCT ON (consumer) consumer, consumer_kind, owner, verdict, severity,
               severity_rank, reason, depth, via[cardinality(via)] AS parent
        FROM etlantic.impacts
        WHERE subject = name AND version = (SELECT version FROM newest) AND consumer <> name
        ORDER BY consumer, severity_rank DESC, depth),
    shown AS (SELECT * FROM worst WHERE depth <= 4
              ORDER BY severity_rank = 0, depth, severity_rank DESC, consumer LIMIT 24),
    boxes AS (
        SELECT consumer, parent, severity, reason,
               concat_ws(', ', CASE WHEN verdict = 'affected' THEN severity ELSE verdict END,
                         replace(consumer_kind, '_', ' '), owner) AS caption,
               dense_rank() OVER (ORDER BY depth) * 240 AS x,
               row_number() OVER (PARTITION BY depth ORDER BY parent, severity_rank DESC, consumer)
                   * 58 - 58 AS y
        FROM shown
        UNION ALL
        SELECT name, NULL, NULL, NULL, 'changed in version ' || version, 0, 0 FROM newest)
    SELECT '<h3>Impact</h3><svg role="img" aria-label="The consumers that the change reached" '
           || format('viewBox="-2 -2 %s %s" width="%1$s">', max(b.x) + 204, max(b.y) + 50)
           || coalesce(string_agg('<path d="M' || p.x + 200 || ' ' || p.y + 23
                                  || format('C%s %s %s %s %s %4$s"/>', p.x + 224, p.y + 23, b.x - 24,
                                            b.y + 23, b.x), ''), '')
           || string_agg(format('<g class="%s" transform="translate(%s %s)"><title>%s</title>'
                                '<rect width="200" height="46" rx="6"/><text x="10" y="19">%s</text>'
                                '<text class="caption" x="10" y="36">%s</text></g>',
                                etlantic.html_tone(b.severity), b.x, b.y,
                                etlantic.html(concat_ws(': ', b.consumer, b.reason), 400),
                                etlantic.html(b.consumer, 23), etlantic.html(b.caption, 30)), E'\n')
           || '</svg>' || etlantic.html_more((SELECT count(*) FROM worst), count(*) - 1, 'Consumers')
    FROM boxes b LEFT JOIN boxes p ON p.consumer = b.parent AND p.x < b.x;
END;

CREATE FUNCTION etlantic.report_decisions(name text, events integer) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<h3>Decisions</h3><table class="decisions"><tr><th>When</th><th>Version</th>'
           '<th>Decision</th><th>By</th><th>Why</th></tr>'
           || string_agg(format('<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>',
                  etlantic.html_time(at), version, etlantic.html_badge(decision), etlantic.html(who),
                  etlantic.html(why, 300)), E'\n' ORDER BY at DESC)
           || '</table>' || etlantic.html_more(max(total), count(*), 'Earlier decisions')
    FROM (SELECT *, count(*) OVER () AS total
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
                FROM etlantic.refusals WHERE subject = name) e (at, version, decision, who, why)
          ORDER BY at DESC LIMIT events) latest;
END;

CREATE FUNCTION etlantic.report_head() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN $html$<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Schema history</title>
<style>
.etlantic { --page: #f4f6f9; --card: #fff; --ink: #1b2430; --soft: #5b6777; --line: #dbe1e9;
  --bad: #c22a34; --doubtful: #946000; --good: #1b7a45;
  margin: 0; padding: 24px max(16px, 50% - 620px); background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
@media (prefers-color-scheme: dark) { .etlantic { --page: #11161d; --card: #1a212b; --ink: #e4e9f0;
  --soft: #9aa7b8; --line: #303b49; --bad: #ff8189; --doubtful: #e8b54d; --good: #62cf93 } }
body { margin: 0 }
.etlantic h1 { margin: 0; font-size: 24px }
.etlantic h2 { margin: 0; font-size: 18px }
.etlantic h3 { margin: 18px 0 8px; color: var(--soft); font-size: 12px; letter-spacing: .06em;
  text-transform: uppercase }
.etlantic a { color: inherit }
.etlantic code { font: 12.5px ui-monospace, monospace }
.etlantic time { white-space: nowrap }
.etlantic header { display: flex; flex-wrap: wrap; gap: 12px 32px; align-items: center }
.etlantic header > :first-child { flex: 1 1 20em }
.etlantic .figure b { display: block; font-size: 24px; line-height: 1.2 }
.etlantic nav { display: flex; flex-wrap: wrap; gap: 6px; margin-top: 14px }
.etlantic nav a { padding: 3px 10px; border: 1px solid var(--line); border-left: 4px solid var(--tone);
  border-radius: 5px; background: var(--card); color: var(--ink); text-decoration: none }
.etlantic section { margin-top: 16px; padding: 16px 20px; border: 1px solid var(--line);
  border-radius: 10px; background: var(--card) }
.etlantic .columns { display: flex; flex-wrap: wrap; gap: 0 32px }
.etlantic .columns > div { flex: 5 1 420px; min-width: 0; overflow-x: auto }
.etlantic .columns > div:first-child { flex: 2 1 320px }
.etlantic table { width: 100%; border-collapse: collapse; overflow-wrap: break-word }
.etlantic th, .etlantic td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top }
.etlantic tr:first-child th { color: var(--soft); font-size: 12px }
.etlantic .decisions td:nth-child(4) { min-width: 7em }
.etlantic .changed { background: #e8a70026 }
.etlantic .violated { background: #e5484d1f }
.etlantic .bad { --tone: var(--bad) } .etlantic .doubtful { --tone: var(--doubtful) }
.etlantic .good { --tone: var(--good) } .etlantic .plain { --tone: var(--soft) }
.etlantic b[class], .etlantic small, .etlantic .badge { color: var(--tone) }
.etlantic .badge { padding: 1px 8px; border: 1px solid; border-radius: 10px; font-size: 11.5px;
  font-weight: 500; white-space: nowrap; vertical-align: 1px }
.etlantic .soft, .etlantic .more { color: var(--soft); font-size: 12.5px }
.etlantic ol, .etlantic ul { margin: 0; padding: 0; list-style: none }
.etlantic .timeline > li { position: relative; margin-left: 6px; padding: 0 0 14px 18px;
  border-left: 2px solid var(--line) }
.etlantic .timeline > li::before { content: ""; position: absolute; left: -7px; top: 4px; width: 12px;
  height: 12px; border-radius: 50%; background: var(--tone) }
.etlantic svg { max-width: 100%; min-width: 440px }
.etlantic path { fill: none; stroke: var(--soft); stroke-width: 1.3 }
.etlantic rect { fill: var(--card); stroke: var(--tone); stroke-width: 1.5 }
.etlantic text { fill: var(--ink); font: 12.5px ui-monospace, monospace }
.etlantic text.caption { fill: var(--tone); font: 11px system-ui, sans-serif }
</style></head>
$html$;

CREATE FUNCTION etl_history_report(subjects text[] DEFAULT '{*}', versions integer DEFAULT 20,
                                   sections integer DEFAULT 50) RETURNS text
    LANGUAGE sql STRICT SET jit = off
BEGIN ATOMIC
    WITH matching AS MATERIALIZED (
        SELECT s.*, s.state IN ('observed', 'reviewed') AS is_open,
               CASE WHEN s.state IN ('observed', 'reviewed') THEN
                   (SELECT c.impact FROM etlantic.history c
                    WHERE c.subject = s.subject AND c.version > coalesce(s.baseline, 0)
                      AND c.state IN ('observed', 'reviewed')
                    ORDER BY c.impact_rank DESC NULLS LAST LIMIT 1) END AS drift
        FROM etlantic.subjects s
        WHERE etlantic.matches(s.subject, (SELECT etlantic.patterns(subjects)))),
    shown AS (
        SELECT *, row_number() OVER (
            ORDER BY etlantic.impact_rank(drift) DESC NULLS LAST,
                     contract_status IS NOT DISTINCT FROM 'violated' DESC, observed_at DESC, subject) AS n
        FROM matching ORDER BY n LIMIT sections)
    SELECT etlantic.report_head() || '<body><main class="etlantic">'
        || (SELECT format(
                '<header><div><h1>Schema history</h1><span class="soft">Database %s, as of %s UTC'
                '</span></div><div class="figure"><b>%s</b>subjects</div>'
                '<div class="figure"><b>%s</b>versions</div>'
                '<div class="figure"><b class="doubtful">%s</b>with open drift</div>'
                '<div class="figure"><b class="bad">%s</b>violating a contract</div></header>',
                etlantic.html_code(current_database()), etlantic.html_time(now()), count(*),
                coalesce(sum(version), 0), count(*) FILTER (WHERE is_open),
                count(*) FILTER (WHERE contract_status = 'violated'))
            FROM matching)
        || coalesce('<nav>' || string_agg(format('<a class="%s" href="#subject-%s">%s</a>',
                        etlantic.html_tone(coalesce(drift, contract_status, state)), n,
                        etlantic.html_code(subject)), '' ORDER BY n) || '</nav>',
                    '<p>No subject that you may read has a history.</p>')
        || etlantic.html_more((SELECT count(*) FROM matching), count(*), 'Quieter subjects')
        || coalesce(string_agg(format(
               '<section id="subject-%s"><h2>%s %s</h2><div class="columns"><div>%s</div>'
               '<div>%s%s%s</div></div></section>',
               n, etlantic.html(subject),
               concat_ws(' ', etlantic.html_badge(drift, 'open drift: '),
                         etlantic.html_badge(contract_status, 'contract '),
                         etlantic.html_badge(CASE WHEN NOT gate_open THEN 'gate_closed' END),
                         etlantic.html_badge(CASE WHEN NOT present THEN 'removed' END)),
               etlantic.report_timeline(subject, version, versions),
               etlantic.report_fields(subject, version, contract_status IS NOT NULL),
               etlantic.report_graph(subject), etlantic.report_decisions(subject, versions)),
               E'\n' ORDER BY n), '')
        || E'</main></body></html>\n'
    FROM shown;
END;
COMMENT ON FUNCTION etl_history_report IS 'The history as one self-contained HTML page';
