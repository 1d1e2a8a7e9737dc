-- The HTML report, which has no script.  All text from the database passes through etlantic.html().

CREATE OR REPLACE FUNCTION etlantic.html(value text, characters integer DEFAULT 10000) RETURNS text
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
                      'notify', 'require_approval', 'hazard', 'waiting', 'observed', 'reviewed') THEN 'doubtful'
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

-- Some items of a long list, behind a summary that opens them.  It is empty if there are none.
CREATE OR REPLACE FUNCTION etlantic.html_fold(what text, items bigint, content text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN items > 0
                THEN format('<details><summary>%s: %s</summary>%s</details>', what, items, content) ELSE '' END;

-- A diff of lines, or NULL if the texts do not differ.
CREATE OR REPLACE FUNCTION etlantic.html_diff(before text, after text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT '<pre class="diff">'
           || string_agg(format('<span class="%s">%s</span>',
                  CASE left(line, 1) WHEN '+' THEN 'good' WHEN '-' THEN 'bad' ELSE 'plain' END,
                  etlantic.html(line, length(line))), E'\n' ORDER BY n) || '</pre>'
    FROM string_to_table(rtrim(etl_line_diff(before, after), E'\n'), E'\n') WITH ORDINALITY l (line, n);
END;

-- Changes, worst first.  A side that is missing is named, so that a dropped default is not read as a new one.
CREATE OR REPLACE FUNCTION etlantic.report_changes(changes jsonb, with_subjects boolean) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH items AS (
        SELECT row_number() OVER (ORDER BY etlantic.impact_rank(impact) DESC, path) AS n,
               '<li>' || concat_ws(' ',
                   etlantic.html_badge(CASE kind WHEN 'hazard' THEN kind ELSE impact END),
                   '<b>' || etlantic.html(replace(CASE kind WHEN 'hazard' THEN after ELSE kind END, '_', ' ')) || '</b>',
                   etlantic.html_code(nullif(path, before)),
                   CASE WHEN with_subjects THEN 'in ' || etlantic.html_code(subject) END,
                   coalesce(CASE WHEN kind = 'definition_changed' THEN etlantic.html_diff(before, after) END,
                       '<span class="soft">' || CASE
                           WHEN kind = 'hazard' THEN etlantic.html(note)
                           WHEN before IS NULL AND (after IS NULL OR kind LIKE '%added') THEN etlantic.html(after)
                           WHEN after IS NULL AND kind LIKE '%removed' THEN 'was ' || etlantic.html(before)
                           ELSE coalesce(etlantic.html(before), '<em>none</em>') || ' &rarr; '
                                || coalesce(etlantic.html(after), '<em>none</em>') END || '</span>')) || '</li>' AS item
        FROM jsonb_to_recordset(changes) c (subject text, kind text, path text, before text, after text,
                                            impact text, note text))
    SELECT '<ul>' || string_agg(item, '' ORDER BY n) FILTER (WHERE n <= 10) || '</ul>'
           || etlantic.html_fold('More changes', count(*) - 10,
                                 '<ul>' || string_agg(item, '' ORDER BY n) FILTER (WHERE n > 10) || '</ul>')
    FROM items;
END;

-- The consumers that one version reached, as a tree that grows downwards, so that no name is cut.
CREATE OR REPLACE FUNCTION etlantic.report_graph(boxes jsonb) RETURNS text
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT format('<details%s><summary>Consumers reached: %s</summary><ul class="graph">%s</ul></details>',
               CASE WHEN count(*) <= 24 THEN ' open' END, count(*),
               string_agg(format('<li style="--depth: %s"><div class="%s">%s %s <span class="soft">%s. %s</span></div></li>',
                   least(depth, 6), etlantic.html_tone(severity), etlantic.html_code(consumer),
                   etlantic.html_badge(CASE verdict WHEN 'affected' THEN severity ELSE verdict END),
                   etlantic.html(concat_ws(', owned by ', replace(consumer_kind, '_', ' '), owner)),
                   etlantic.html(reason)), E'\n' ORDER BY place))
    FROM jsonb_to_recordset(boxes) b (consumer text, consumer_kind text, owner text, verdict text, severity text,
                                      reason text, depth integer, place bigint);
END;

CREATE OR REPLACE FUNCTION etlantic.report_timeline(facts jsonb, latest integer) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH lists AS (
        SELECT (fact ->> 'version')::integer AS version,
               jsonb_agg(fact) FILTER (WHERE fact ? 'is_change') AS changes,
               jsonb_agg(fact) FILTER (WHERE fact ? 'is_box') AS boxes
        FROM jsonb_array_elements(facts) fact GROUP BY 1)
    SELECT '<h3>Timeline</h3><ol class="timeline">'
           || string_agg(format('<li class="%s"><b>Version %s</b> %s <div class="soft">%s %s</div>%s%s</li>',
                  etlantic.html_tone(impact), version,
                  etlantic.html_badge(state, CASE WHEN state IN ('observed', 'reviewed') THEN 'open, ' ELSE '' END),
                  etlantic.html_time(observed_at),
                  coalesce('by ' || etlantic.html(actor), 'found by the monitor'),
                  etlantic.report_changes(changes, false), etlantic.report_graph(boxes)),
                  E'\n' ORDER BY version DESC)
           || '</ol>' || etlantic.html_more(latest, count(*), 'Settled versions')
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
    WITH fields AS (
        SELECT place, path, earlier,
               NOT (violated OR changed) AND row_number() OVER (ORDER BY violated DESC, changed DESC, place) > 60 AS folded,
               format('<tr><th>%s</th><td class="%s">%s%s</td><td>%s</td><td class="%s">%s%s</td></tr>',
                      etlantic.html_code(path), CASE WHEN violated THEN 'violated' END,
                      etlantic.report_definition(declared),
                      CASE WHEN violated THEN ' <small class="bad">violated</small>' END,
                      etlantic.report_definition(previous), CASE WHEN changed THEN 'changed' END,
                      etlantic.report_definition(observed),
                      CASE WHEN changed THEN ' <small class="doubtful">changed</small>' END) AS line
        FROM jsonb_to_recordset(facts) f (is_field boolean, path text, declared jsonb, previous jsonb, observed jsonb,
                                          place bigint, violated boolean, changed boolean, earlier integer)
        WHERE is_field),
    head AS (
        SELECT format('<table class="fields"><tr><th>Field</th><th>Declared%s</th><th>Previous%s</th>'
                      '<th>Observed (version %s)</th></tr>', CASE WHEN NOT has_contract THEN ' (no contract)' END,
                      ' (version ' || max(earlier) || ')', latest) AS head
        FROM fields)
    SELECT '<h3>Fields</h3>' || head || string_agg(line, E'\n' ORDER BY place, path) FILTER (WHERE NOT folded) || '</table>'
           || etlantic.html_fold('More fields', count(*) FILTER (WHERE folded),
                  head || string_agg(line, E'\n' ORDER BY place, path) FILTER (WHERE folded) || '</table>')
    FROM fields, head GROUP BY head;
END;

CREATE OR REPLACE FUNCTION etlantic.report_decisions(facts jsonb) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '<h3>Decisions</h3><table class="decisions"><tr><th>When</th><th>Version</th>'
           '<th>Decision</th><th>By</th><th>Why</th></tr>'
           || string_agg(format('<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>',
                  etlantic.html_time(decided_at), version, etlantic.html_badge(action),
                  etlantic.html(actor), etlantic.html(reason)), E'\n' ORDER BY decided_at DESC)
           || '</table>' || etlantic.html_more(max(total), count(*), 'Earlier decisions')
    FROM jsonb_to_recordset(facts) d (is_decision boolean, decided_at timestamptz, version integer,
                                      action text, actor text, reason text, total bigint)
    WHERE is_decision;
END;

CREATE OR REPLACE FUNCTION etlantic.report_requests(patterns text[]) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce(string_agg(format(
               '<aside class="doubtful"><h2>%s waits for approval</h2><div class="soft">%s by %s</div>%s%s'
               '<p>A reviewer can run <code>etlantic schema approve %s</code></p></aside>',
               CASE origin WHEN 'release' THEN 'A release' ELSE 'A refused change' END,
               etlantic.html_time(requested_at), etlantic.html(requested_by), etlantic.report_changes(changes, true),
               '<p>It reaches ' || etlantic.html_code(nullif(array_to_string(consumers, ', '), '')) || '.</p>',
               etlantic.html(request)), E'\n' ORDER BY requested_at DESC, request), '')
    FROM etlantic.waiting_requests(patterns);
END;

-- Verification reads the whole history, so only a report of all subjects runs it.  The status has the
-- item "subjects" for a caller who may read them all, which verification needs.
CREATE OR REPLACE FUNCTION etlantic.report_health(patterns text[]) RETURNS text
    LANGUAGE sql
BEGIN ATOMIC
    WITH status AS MATERIALIZED (SELECT * FROM etl_status())
    SELECT '<div class="health">'
        || coalesce((SELECT string_agg(format('<p class="bad"><b>Changes may be missing.</b> %s: %s.</p>',
                                              etlantic.html(item), etlantic.html(detail)), '') FROM status WHERE NOT ok),
                    (SELECT CASE detail WHEN 'on' THEN '<p class="good">Capture is on.</p>'
                                        ELSE '<p class="doubtful">Capture is off.</p>' END
                     FROM status WHERE item = 'capture'))
        || CASE WHEN NOT EXISTS (SELECT FROM status WHERE item = 'subjects')
                THEN '<p class="doubtful">The history was not verified: that needs the right <code>read</code> on <code>*</code>.</p>'
                WHEN '*' <> ALL (patterns)
                THEN '<p class="doubtful">The history was not verified: only a report of all subjects does that.</p>'
                ELSE (SELECT CASE count(*) WHEN 0 THEN '<p class="good">The history verifies.</p>' ELSE format(
                          '<p class="bad"><b>The history does not verify, so this page may be forged or incomplete.</b> '
                          '<code>etl_history_verify()</code> lists each problem. It finds %s, such as %s.</p>', count(*),
                          etlantic.html_code(min(concat_ws(' ', code, 'in', evidence, 'for ' || subject)))) END
                      FROM etl_history_verify()) END
        || '</div>';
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
.etlantic .health p { margin: 8px 0 0; padding: 4px 12px; border-left: 4px solid var(--tone); background: var(--card) }
.etlantic summary { color: var(--soft); font-size: 12.5px; cursor: pointer }
.etlantic section, .etlantic aside { margin-top: 16px; padding: 16px 20px; border: 1px solid var(--line);
  border-radius: 10px; background: var(--card) }
.etlantic aside { border-left: 4px solid var(--tone) }
.etlantic aside p { margin: 6px 0 0 }
.etlantic .columns { display: flex; flex-wrap: wrap; gap: 0 32px }
.etlantic .columns > div { flex: 5 1 420px; min-width: 0; overflow-x: auto }
.etlantic .columns > div:first-child { flex: 4 1 320px }
.etlantic table { width: 100%; border-collapse: collapse }
.etlantic .fields { table-layout: fixed }
.etlantic th, .etlantic td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top }
.etlantic tr:first-child th { color: var(--soft); font-size: 12px }
.etlantic .decisions :is(th, td):not(:last-child) { overflow-wrap: break-word }
.etlantic .decisions td:nth-child(4) { min-width: 7em; overflow-wrap: anywhere }
.etlantic .changed { background: #e8a70026 }
.etlantic .violated { background: #e5484d1f }
.etlantic .bad { --tone: var(--bad) } .etlantic .doubtful { --tone: var(--doubtful) }
.etlantic .good { --tone: var(--good) } .etlantic .plain { --tone: var(--soft) }
.etlantic small { font-size: 12px }
.etlantic b[class], .etlantic small, .etlantic .badge { color: var(--tone) }
.etlantic .badge { padding: 1px 8px; border: 1px solid; border-radius: 10px; font-size: 12px;
  font-weight: 500; white-space: nowrap; vertical-align: 1px }
.etlantic .soft, .etlantic .more { color: var(--soft); font-size: 12.5px }
.etlantic ol, .etlantic ul { margin: 0; padding: 0; list-style: none }
.etlantic .timeline > li { position: relative; margin-left: 6px; padding: 0 0 14px 18px;
  border-left: 2px solid var(--line) }
.etlantic .timeline > li::before { content: ""; position: absolute; left: -7px; top: 4px; width: 12px;
  height: 12px; border-radius: 50%; background: var(--tone) }
.etlantic .graph li { position: relative; margin: 4px 0 0 calc(var(--depth) * 16px) }
.etlantic .graph li::before { content: ""; position: absolute; top: -4px; left: -11px; width: 10px; height: 18px;
  border: solid var(--soft); border-width: 0 0 1px 1px }
.etlantic .graph div { padding: 3px 8px; border: 1px solid var(--tone); border-radius: 6px }
@media (max-width: 600px) {
  .etlantic section, .etlantic aside { padding: 12px }
  .etlantic th, .etlantic td { padding: 4px 3px }
  .etlantic .badge { white-space: normal }
  .etlantic .decisions tr { display: block; padding: 4px 0; border-bottom: 1px solid var(--line) }
  .etlantic .decisions :is(th, td) { display: inline; border: 0 } }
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
        SELECT * FROM (SELECT *, row_number() OVER (
                           ORDER BY etlantic.impact_rank(drift) DESC NULLS LAST, is_open DESC,
                                    contract_status IS NOT DISTINCT FROM 'violated' DESC, observed_at DESC, subject) AS n
                       FROM matching) ranked
        WHERE n <= sections OR is_open OR contract_status = 'violated')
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
        || etlantic.report_health(etlantic.patterns(subjects))
        || etlantic.report_requests(etlantic.patterns(subjects))
        || coalesce('<nav>' || string_agg(format('<a class="%s" href="#subject-%s">%s %s</a>',
                        etlantic.html_tone(coalesce(drift, contract_status, state)), n,
                        etlantic.html_code(subject),
                        '<small>' || etlantic.html(replace(coalesce(drift, contract_status), '_', ' ')) || '</small>'),
                        '' ORDER BY n) || '</nav>',
                    '<p>No subject that you may read has a history.</p>')
        || etlantic.html_more((SELECT count(*) FROM matching), count(*), 'Settled subjects')
        || coalesce(string_agg(format(
               '<section id="subject-%s"><h2>%s %s</h2><div class="columns"><div>%s</div>'
               '<div>%s%s</div></div></section>',
               n, etlantic.html(subject),
               concat_ws(' ', etlantic.html_badge(nullif(subject_kind, 'table')),
                         etlantic.html_badge(drift, 'open drift: '),
                         etlantic.html_badge(contract_status, 'contract '),
                         etlantic.html_badge(CASE WHEN NOT gate_open THEN 'gate_closed' END),
                         etlantic.html_badge(CASE WHEN NOT present THEN 'removed' END)),
               etlantic.report_timeline(facts, version),
               etlantic.report_fields(facts, version, contract_status IS NOT NULL),
               etlantic.report_decisions(facts)),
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
