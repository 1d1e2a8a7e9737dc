-- Policies as documents: what they decide, and which are refused.
\i test/sql/policy.sql
CREATE TABLE base (id int PRIMARY KEY, a int, b text, p point);
CREATE TABLE dropped (id int PRIMARY KEY, b text, p point);
CREATE TABLE mixed (id int PRIMARY KEY, a bigint NOT NULL, p point, c int);
CREATE TABLE opaque (id int PRIMARY KEY, a int, b text, p circle);
CREATE FUNCTION decide(candidate text, policy jsonb, mode text DEFAULT 'ddl') RETURNS text
    LANGUAGE sql RETURN (SELECT concat_ws(' | ', action, rule, reason)
                         FROM etl_policy_evaluate(etl_schema_diff('base', candidate), policy, mode));

-- The built-in profiles.
SELECT profile, candidate, decide(candidate, etl_policy(profile))
FROM unnest('{development,production}'::text[]) AS profile,
     unnest('{base,dropped,mixed,opaque}'::text[]) AS candidate ORDER BY 1, 2;
SELECT * FROM etl_policy_evaluate(etl_schema_diff('base', 'dropped'));

-- For a change the first rule wins, even if it is milder.  For the set the strictest does.
SELECT decide('dropped', '{"rules": [{"kind": "field_removed", "action": "warn"},
                                     {"impact": "breaking", "action": "block_run"}]}');
SELECT decide('mixed', '{"rules": [{"kind": "field_removed", "action": "warn"},
                                   {"name": "wide", "kind": "type_widened", "action": "quarantine"}]}');
SELECT decide('mixed', '{"default": "block_step", "rules": [{"impact": "breaking", "action": "record"}]}');

-- Any member of a list will do, and every key must hold.
SELECT rule, decide('dropped', jsonb_build_object('rules', jsonb_build_array(rule || '{"action": "warn"}')))
             LIKE 'warn%' AS matches
FROM unnest(ARRAY['{"subject": "public.*"}', '{"subject": "sales.*"}', '{"subject": ["a.b", "*.base"]}',
                  '{"kind": ["field_added", "field_removed"]}', '{"kind": "field_added"}',
                  '{"risk": "data_destructive"}', '{"risk": "direct_rename"}',
                  '{"mode": "ddl"}', '{"mode": ["ci", "runtime"]}', '{"verdict": "violated"}',
                  '{"severity": "none"}', '{"severity": "critical"}',
                  '{"subject": "public.*", "impact": "breaking"}',
                  '{"subject": "public.*", "impact": "compatible"}']::jsonb[]) AS rule;
SELECT decide('dropped', '{"rules": [{"mode": "ci", "action": "block_step"}]}', 'ci');

-- In production, only a rule that lists "unknown" can let it pass.
SELECT decide('opaque', '{}');
SELECT decide('opaque', '{"production": true}');
SELECT decide('opaque', '{"production": true, "rules": [{"kind": "unknown_change", "action": "record"}]}');
SELECT decide('opaque', '{"production": true, "rules": [{"impact": "unknown", "action": "record"}]}');
SELECT decide('opaque', '{"production": true, "default": "block_run"}');
SELECT decide('dropped', '{"default": "adapt"}');

-- Bad policies.
SELECT etl_policy_set('bad', '[]');
SELECT etl_policy_set('bad', '{"rule": []}');
SELECT etl_policy_set('bad', '{"production": "yes"}');
SELECT etl_policy_set('bad', '{"default": "block"}');
SELECT etl_policy_set('bad', '{"rules": {"action": "warn"}}');
SELECT etl_policy_set('bad', '{"rules": ["warn"]}');
SELECT etl_policy_set('bad', '{"rules": [null]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn"}, {"impact": "breaking"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "kinds": "field_removed"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "impact": ["breaking", "fatal"]}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "impact": [null]}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "kind": []}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "subject": null}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "subject": 1}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "subject": "orders"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "grace": "soon"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "grace": "-1 hour"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"action": "warn", "grace": "1 hour", "kind": "field_removed"}]}');
SELECT etl_policy_set('bad', '{"rules": [{"name": "x", "action": "warn"}, {"name": "x", "action": "warn"}]}');
SELECT etl_policy_set('', '{}');
SELECT etl_policy_set('bad', NULL);
SELECT etl_watch(profile => 'bad');

-- Revisions.  The same policy again makes none, and a rollback leaves none.
SELECT etl_policy_set('team', '{}'), etl_policy_set('team', '{ }'), etl_policy_set('team', '{"default": "warn"}');
BEGIN;
SELECT etl_policy_set('production', '{}');
ROLLBACK;
ALTER TABLE base DROP COLUMN a;
SELECT profile, revision, actor, policy FROM etlantic.policies ORDER BY 1, 2;

-- Each action, for DDL and for the gate.
SELECT jsonb_build_object('rules', jsonb_agg(jsonb_build_object(
    'name', action, 'subject', 'public.t_' || action, 'impact', 'breaking', 'action', action))) AS policy
FROM unnest('{record,warn,notify,adapt,quarantine,require_approval,block_step,block_run}'::text[]) AS action \gset
CALL enforce(:'policy');
CREATE VIEW actions AS SELECT n, rule ->> 'name' AS action, 'public.t_' || (rule ->> 'name') AS subject
    FROM jsonb_array_elements(etl_policy() -> 'rules') WITH ORDINALITY AS rules (rule, n) ORDER BY n;
SELECT format('CREATE TABLE %s (a int, b int, c int)', subject) FROM actions \gexec
SELECT format('ALTER TABLE %s DROP COLUMN a', subject) FROM actions \gexec
SELECT action, story(subject), gate(subject),
       (SELECT array_agg(event) FROM etlantic.notifications n WHERE n.subject = a.subject),
       (SELECT array_agg(blockers::text) FROM etlantic.refusals r WHERE r.subject = a.subject)
FROM actions a;
SELECT etl_schema_approve(last_request());

-- The off-switch.  What would have been refused closes the gate, and is news although a refusal was.
ALTER EVENT TRIGGER etlantic_start DISABLE;
SELECT ok, detail FROM etl_status() WHERE item = 'capture';
SELECT format('ALTER TABLE %s DROP COLUMN a', subject) FROM actions WHERE n > 5 OR action = 'adapt' \gexec
SELECT etl_schema_gate('t_block_step');
\set VERBOSITY terse
SELECT subject, kind, path FROM etl_schema_monitor();
SELECT action, story(subject), gate(subject),
       (SELECT array_agg(event ORDER BY id) FROM etlantic.notifications n WHERE n.subject = a.subject)
FROM actions a WHERE n > 3;
SELECT mode, actor FROM etlantic.history WHERE subject = 'public.t_block_run' AND version = 2;
SELECT etl_watch();
SELECT ok, detail FROM etl_status() WHERE item = 'capture';

-- Switching it off and on again does not go unnoticed either.
ALTER EVENT TRIGGER etlantic_start DISABLE;
ALTER EVENT TRIGGER etlantic_start ENABLE ALWAYS;
SELECT ok, detail FROM etl_status() WHERE item = 'capture';
SELECT count(*) FROM etl_schema_monitor();
SELECT ok, detail FROM etl_status() WHERE item = 'capture';
SELECT count(*) > 1 FROM etlantic.audit WHERE event = 'capture_switched_off';

-- block_step closes one gate.  block_run closes every gate of a run that has met it.
SELECT gate('t_block_step', 'monday'), gate('t_record', 'monday');
SELECT gate('t_block_run', 'monday'), gate('t_record', 'monday'), gate('t_record', 'tuesday'), gate('t_record');
\set VERBOSITY default
SELECT etl_schema_gate('t_record', 'monday');
SELECT etl_schema_acknowledge('t_block_run');
SELECT gate('t_block_run', 'monday'), gate('t_record', 'monday');
SELECT etl_schema_gate('no_such_table');
SELECT etl_schema_gate('kafka://unheard');

-- If capture itself fails, production refuses and development warns.
\set VERBOSITY terse
SELECT etl_watch(profile => 'production');
ALTER TABLE etlantic.shapes RENAME content TO broken;
ALTER TABLE base ADD COLUMN harmless int;
SELECT :'LAST_ERROR_SQLSTATE';
ALTER TABLE etlantic.shapes RENAME broken TO content;
SELECT etl_watch(profile => 'development');
ALTER TABLE etlantic.shapes RENAME content TO broken;
ALTER TABLE base ADD COLUMN harmless int;
ALTER TABLE etlantic.shapes RENAME broken TO content;
SELECT subject, kind, path FROM etl_schema_monitor();
SELECT * FROM etl_history_verify();
