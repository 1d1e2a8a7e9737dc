-- The HTML report, which has no script.  All text from the database passes through etlantic.html().

CREATE OR REPLACE FUNCTION etlantic.html(value text, characters integer DEFAULT 200) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN regexp_replace(
        replace(replace(replace(replace(translate(left(value, characters), E'\n\t', '  '),
            '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;') COLLATE "C",
        CASE getdatabaseencoding()
            WHEN 'UTF8' THEN E'[\\x01-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]'
            ELSE E'[\\x01-\\x1f\\x7f]' END, '&#xfffd;', 'g')
        || CASE WHEN length(value) > characters THEN '&hellip;' ELSE '' END;

CREATE OR REPLACE FUNCTION etlantic.html_code(value text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<code>' || etlantic.html(value) || '</code>';

-- The class that gives one of our words its colour.
CREATE OR REPLACE FUNCTION etlantic.html_tone(word text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN word IN ('breaking', 'violated', 'critical', 'high', 'refused', 'quarantine',
                      'gate_closed', 'block_step', 'block_run') THEN 'bad'
        WHEN word IN ('conditionally_compatible', 'unknown', 'unverifiable', 'medium', 'warn',
                      'notify', 'require_approval', 'observed', 'reviewed') THEN 'doubtful'
        WHEN word IN ('compatible', 'holds', 'approved', 'acknowledged', 'accepted', 'incorporated',
                      'resolved') THEN 'good'
        ELSE 'plain' END;

CREATE OR REPLACE FUNCTION etlantic.html_badge(word text, prefix text DEFAULT '') RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<span class="badge ' || etlantic.html_tone(word) || '">'
        || etlantic.html(prefix || replace(word, '_', ' ')) || '</span>';

CREATE OR REPLACE FUNCTION etlantic.html_time(at timestamptz) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '<time>' || to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI') || '</time>';

CREATE OR REPLACE FUNCTION etlantic.html_more(total bigint, shown bigint, what text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN total > shown
                THEN format('<p class="more">%s not shown: %s</p>', what, total - shown) ELSE '' END;

-- One line of a box in the graph, cut to some characters.  It states its own width, so that it fits
-- whatever font the browser has.  A character of three bytes or more, as in Chinese, counts double.
CREATE OR REPLACE FUNCTION etlantic.html_label(value text, class text, y integer, characters integer,
                                               character_width numeric) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT format('<text class="%s" x="10" y="%s" textLength="%s" lengthAdjust="spacingAndGlyphs">%s</text>',
                  etlantic.html(class), y,
                  least(180, character_width * (count(*) + count(*) FILTER (WHERE octet_length(c) > 2))),
                  etlantic.html(value, characters))
    FROM string_to_table(left(value, characters + 1), NULL) c;
END;

-- The first lines of a diff, or NULL if the texts have one line each or do not differ.
CREATE OR REPLACE FUNCTION etlantic.html_diff(before text, after text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT '<pre class="diff">'
           || string_agg(CASE WHEN n <= 40 THEN format('<span class="%s">%s</span>',
                  CASE left(line, 1) WHEN '+' THEN 'good' WHEN '-' THEN 'bad' ELSE 'plain' END,
                  etlantic.html(line)) END, E'\n' ORDER BY n)
           || '</pre>' || etlantic.html_more(count(*), 40, 'Lines')
    FROM string_to_table(rtrim(etl_line_diff(before, after), E'\n'), E'\n') WITH ORDINALITY l (line, n)
    WHERE strpos(before || after, E'\n') > 0;
END;

CREATE OR REPLACE FUNCTION etlantic.report_timeline(facts jsonb, latest integer) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH lists AS (
        SELECT version, '<ul>' || string_agg(format('<li><b class="%s">%s</b> %s %s</li>',
                   etlantic.html_tone(impact), etlantic.html(replace(kind, '_', ' ')),
                   etlantic.html_code(nullif(path, before)), coalesce(
                   CASE WHEN kind = 'definition_changed' THEN etlantic.html_diff(before, after) END,
                   '<span class="soft">'
                   || nullif(concat_ws(' &rarr; ', etlantic.html(before, 60), etlantic.html(after, 60)), '')
                   || '</span>')), '' ORDER BY impact_rank DESC, path)
               || '</ul>' || etlantic.html_more(max(total), count(*), 'Changes') AS list
        FROM jsonb_to_recordset(facts) c (is_change boolean, version integer, kind text, path text,
                                          before text, after text, impact text, impact_rank integer,
                                          total bigint)
        WHERE is_change GROUP BY version)
    SELECT '<h3>Timeline</h3><ol class="timeline">'
           || string_agg(format('<li class="%s"><b>Version %s</b> %s <div class="soft">%s %s</div>%s</li>',
                  etlantic.html_tone(impact), version, etlantic.html_badge(state),
                  etlantic.html_time(observed_at),
                  coalesce('by ' || etlantic.html(actor), 'found by the monitor'), list),
                  E'\n' ORDER BY version DESC)
           || '</ol>' || etlantic.html_more(latest, count(*), 'Earlier versions')
    FROM jsonb_to_recordset(facts) h (is_version boolean, version integer, state text,
                                      observed_at timestamptz, actor text, impact text)
         LEFT JOIN lists USING (version)
    WHERE is_version;
END;

CREATE OR REPLACE FUNCTION etlantic.report_definition(field jsonb) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN field IS NULL THEN '&ndash;' ELSE etlantic.html_code(concat_ws(
        ' ', field ->> 'logical_type', CASE WHEN field -> 'nullable' = 'false' THEN 'not null' END,
        '= ' || (field ->> 'default'))) END;

CREATE OR REPLACE FUNCTION etlantic.report_fields(facts jsonb, latest integer, has_contract boolean) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT format('<h3>Fields</h3><table class="fields"><tr><th>Field</th><th>Declared%s</th>'
                  '<th>Previous%s</th><th>Observed (version %s)</th></tr>',
                  CASE WHEN NOT has_contract THEN ' (no contract)' END,
                  ' (version ' || max(earlier) || ')', latest)
           || string_agg(format(
                  '<tr><th>%s</th><td class="%s">%s%s</td><td>%s</td><td class="%s">%s</td></tr>',
                  etlantic.html_code(path), CASE WHEN violated THEN 'violated' END,
                  etlantic.report_definition(declared),
                  CASE WHEN violated THEN ' <small class="bad">violated</small>' END,
                  etlantic.report_definition(previous), CASE WHEN changed THEN 'changed' END,
                  etlantic.report_definition(observed)), E'\n' ORDER BY place, path)
           || '</table>' || etlantic.html_more(max(total), count(*), 'Fields')
    FROM jsonb_to_recordset(facts) f (is_field boolean, path text, declared jsonb, previous jsonb,
                                      observed jsonb, place bigint, total bigint, violated boolean,
                                      changed boolean, earlier integer)
    WHERE is_field;
END;

CREATE OR REPLACE FUNCTION etlantic.report_graph(facts jsonb, name text) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<h3>Impact</h3><svg role="img" aria-label="The consumers that the change reached" '
           || format('viewBox="-2 -2 %s %s" width="%1$s">', max(x) + 204, max(y) + 50)
           || coalesce(string_agg('<path d="M' || from_x + 200 || ' ' || from_y + 23
                                  || format('C%s %s %s %s %s %4$s"/>', from_x + 224, from_y + 23, x - 24,
                                            y + 23, x), ''), '')
           || string_agg(format('<g class="%s" transform="translate(%s %s)"><title>%s</title>'
                                '<rect width="200" height="46" rx="6"/>%s%s</g>',
                                etlantic.html_tone(severity), x, y,
                                etlantic.html(concat_ws(': ', coalesce(consumer, name), reason), 400),
                                etlantic.html_label(coalesce(consumer, name), 'name', 19, 23, 7.5),
                                etlantic.html_label(caption, 'caption', 36, 30, 5.5)),
                         E'\n')
           || '</svg>' || etlantic.html_more(max(total), count(*) - 1, 'Consumers')
    FROM jsonb_to_recordset(facts) b (is_box boolean, version integer, consumer text, consumer_kind text,
                                      owner text, verdict text, severity text, reason text, x integer,
                                      y integer, from_x integer, from_y integer, total bigint),
         LATERAL (SELECT CASE WHEN consumer IS NULL THEN 'changed in version ' || version
                         ELSE concat_ws(', ', CASE WHEN verdict = 'affected' THEN severity ELSE verdict END,
                                        replace(consumer_kind, '_', ' '), owner) END) c (caption)
    WHERE is_box;
END;

CREATE OR REPLACE FUNCTION etlantic.report_decisions(facts jsonb) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<h3>Decisions</h3><table class="decisions"><tr><th>When</th><th>Version</th>'
           '<th>Decision</th><th>By</th><th>Why</th></tr>'
           || string_agg(format('<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>',
                  etlantic.html_time(decided_at), version, etlantic.html_badge(action),
                  etlantic.html(actor), etlantic.html(reason, 300)), E'\n' ORDER BY decided_at DESC)
           || '</table>' || etlantic.html_more(max(total), count(*), 'Earlier decisions')
    FROM jsonb_to_recordset(facts) d (is_decision boolean, decided_at timestamptz, version integer,
                                      action text, actor text, reason text, total bigint)
    WHERE is_decision;
END;

CREATE OR REPLACE FUNCTION etlantic.report_head() RETURNS text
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
.etlantic .diff { margin: 4px 0; font: 12px/1.4 ui-monospace, monospace; white-space: pre-wrap }
.etlantic .diff span { color: var(--tone) }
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

CREATE OR REPLACE FUNCTION etl_history_report(subjects text[] DEFAULT '{*}', versions integer DEFAULT 20,
                                   sections integer DEFAULT 50) RETURNS text
    LANGUAGE sql STRICT SET jit = off
BEGIN ATOMIC
    WITH matching AS MATERIALIZED (
        SELECT s.*, s.state IN ('observed', 'reviewed') AS is_open, r ->> 'impact' AS drift
        FROM (SELECT * FROM etlantic.redacted_matching('subjects', etlantic.patterns(subjects))
              WHERE etlantic.reads_masked()
              UNION ALL
              SELECT * FROM etlantic.subject_facts(etlantic.matching_subjects(etlantic.patterns(subjects)))
              WHERE NOT etlantic.reads_masked()) a (r),
             jsonb_populate_record(NULL::etlantic.subjects, r) s),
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
               concat_ws(' ', etlantic.html_badge(nullif(subject_kind, 'table')),
                         etlantic.html_badge(drift, 'open drift: '),
                         etlantic.html_badge(contract_status, 'contract '),
                         etlantic.html_badge(CASE WHEN NOT gate_open THEN 'gate_closed' END),
                         etlantic.html_badge(CASE WHEN NOT present THEN 'removed' END)),
               etlantic.report_timeline(facts, version),
               etlantic.report_fields(facts, version, contract_status IS NOT NULL),
               etlantic.report_graph(facts, subject), etlantic.report_decisions(facts)),
               E'\n' ORDER BY n), '')
        || E'</main></body></html>\n'
    FROM shown, LATERAL (
        SELECT jsonb_agg(r)
        FROM (SELECT * FROM etlantic.redacted('report_section',
                                              ARRAY[etlantic.reference(subject) || '@' || version], versions)
              WHERE etlantic.reads_masked()
              UNION ALL
              SELECT * FROM etlantic.unmasked_report_section(ARRAY[subject || '@' || version], versions)
              WHERE NOT etlantic.reads_masked()) a (r)) f (facts);
END;
COMMENT ON FUNCTION etl_history_report IS 'The history as one self-contained HTML page';
