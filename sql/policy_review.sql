-- Review states, the baseline, notifications, grace, and outside subjects.
\i test/sql/policy.sql
\set VERBOSITY terse
CREATE VIEW standing AS SELECT subject, state, baseline, gate_open, gate(subject), story(subject)
    FROM etlantic.subjects;
CALL enforce('{"rules": [{"name": "breaks", "impact": "breaking", "action": "quarantine"},
                         {"name": "values", "kind": "field_replaced", "action": "quarantine"},
                         {"impact": "conditionally_compatible", "action": "notify"}]}');
CREATE TABLE orders (id int, a int, b int, c int);

-- Neither a retry nor a harmless change opens the gate or moves the baseline.
ALTER TABLE orders ALTER id SET NOT NULL;
ALTER TABLE orders DROP COLUMN a;
ALTER TABLE orders ADD COLUMN d int;
SELECT gate('orders'), gate('orders'), (SELECT count(*) FROM etl_schema_monitor());
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT version, kind, path, state FROM etlantic.drift ORDER BY 1;
SELECT etl_schema('orders@baseline') = etl_schema('orders@1');

-- "reviewed" is open.  An acknowledgement covers its version and the open ones before it.
SELECT etl_schema_acknowledge('orders@3', 'reviewed', 'looking');
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT etl_schema_acknowledge('orders@2');
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT etl_schema_acknowledge('orders@3', 'incorporated', 'model updated', 'https://example.com/7');
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT etl_schema_acknowledge('orders@3', 'observed', 'too soon');
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT etl_schema_acknowledge('orders', 'accepted');
SELECT * FROM standing WHERE subject = 'public.orders';
SELECT version, state, note, link FROM etlantic.reviews ORDER BY id;
SELECT etl_schema_acknowledge('orders', 'fine');
SELECT etl_schema_acknowledge('orders@9');
SELECT etl_schema_acknowledge('nothing');

-- A return to the baseline resolves the drift.  The same drift again notifies again.
ALTER TABLE orders RENAME b TO bb;
ALTER TABLE orders RENAME bb TO b;
SELECT version, state, confirmed_by FROM etlantic.reviews ORDER BY id DESC LIMIT 1;
SELECT state, baseline, gate FROM standing WHERE subject = 'public.orders';
ALTER TABLE orders RENAME b TO bb;
ALTER TABLE orders RENAME bb TO b;
SELECT event, version, action, impact, message FROM etlantic.notifications ORDER BY id;
-- A notification names its environment.
SELECT etl_watch(environment => 'staging');
ALTER TABLE orders RENAME b TO bb;
SELECT version, environment FROM etlantic.notifications ORDER BY id DESC LIMIT 1;
SELECT detail FROM etlantic.audit WHERE event = 'baseline_moved' ORDER BY id;

-- No fingerprint shows that replaced values are back.
CREATE TABLE prices (id int, cents int);
ALTER TABLE prices ALTER cents TYPE int USING cents * 100;
ALTER TABLE prices ALTER id SET DEFAULT 1;
ALTER TABLE prices ALTER id DROP DEFAULT;
SELECT * FROM standing WHERE subject = 'public.prices';

-- Under production a correction needs no approval, unless it loses values or undoes an approved change.
SELECT etl_watch(profile => 'production');
ALTER TABLE orders RENAME bb TO b;
CREATE TABLE users (id int, name text);
ALTER TABLE users ADD COLUMN code int NOT NULL;
INSERT INTO users (code) VALUES (1);
ALTER TABLE users DROP COLUMN code;
CREATE TABLE tags (id int, name text);
ALTER TABLE tags ALTER id SET DEFAULT 1;
ALTER TABLE tags RENAME name TO label;
SELECT etl_schema_approve(last_request());
ALTER TABLE tags RENAME name TO label;
ALTER TABLE tags ALTER id DROP DEFAULT \; ALTER TABLE tags RENAME label TO name;

-- What dbt sends for a table model and a view model, under the built-in production profile.
CREATE SCHEMA dbt;
CREATE PROCEDURE dbt_run(kind text, model text, query text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DROP %s IF EXISTS dbt.%s__dbt_tmp CASCADE', kind, model);
    EXECUTE format('CREATE %s dbt.%s__dbt_tmp AS %s', kind, model, query);
    EXECUTE format('ALTER TABLE IF EXISTS dbt.%s RENAME TO %1$s__dbt_backup', model);
    EXECUTE format('ALTER TABLE dbt.%s__dbt_tmp RENAME TO %1$s', model);
    COMMIT;
    EXECUTE format('DROP %s IF EXISTS dbt.%s__dbt_backup CASCADE', kind, model);
END $$;
CREATE PROCEDURE dbt_build() LANGUAGE plpgsql AS $$
BEGIN
    CALL dbt_run('table', 'sales', 'SELECT 1 AS id, 2 AS total');
    COMMIT;
    CALL dbt_run('view', 'daily', 'SELECT id, total FROM dbt.sales');
    COMMIT;
    CALL dbt_run('view', 'top', 'SELECT id FROM dbt.daily');
END $$;
CALL dbt_build();
CALL dbt_build();
CALL dbt_run('view', 'daily', 'SELECT id, total FROM dbt.sales');
CALL dbt_build();
SELECT subject, present, state, gate_open FROM etlantic.subjects WHERE subject LIKE 'dbt.%' ORDER BY 1;
SELECT story('dbt.sales'), (SELECT count(*) FROM etlantic.notifications WHERE subject LIKE 'dbt.%');
-- A rebuild that loses a column is refused, at the swap or at the return.
CALL dbt_run('table', 'sales', 'SELECT 1 AS id');
CALL dbt_run('table', 'sales', 'SELECT 1 AS id, 2 AS total');
SELECT action, deferred_action, reason, expires_at - decided_at FROM etlantic.decisions
WHERE subject = 'dbt.daily' ORDER BY version DESC LIMIT 1;
CALL dbt_run('view', 'daily', 'SELECT id FROM dbt.sales');

-- A view that came back broken stays in quarantine through the next run, until it is mended.
CALL enforce('{"rules": [{"impact": "breaking", "action": "quarantine"}]}');
CALL dbt_run('view', 'daily', 'SELECT id FROM dbt.sales');
CALL dbt_run('table', 'sales', 'SELECT 1 AS id, 2 AS total');
CALL dbt_run('view', 'daily', 'SELECT id FROM dbt.sales');
SELECT state, gate FROM standing WHERE subject = 'dbt.daily';
CALL dbt_build();
SELECT state, gate FROM standing WHERE subject = 'dbt.daily';

-- pandas replaces a table by DROP and CREATE.  Across two transactions that needs a grace.
SELECT etl_watch(profile => 'production');
CREATE SCHEMA staging;
CREATE TABLE staging.frame (index bigint, n float8);
CREATE INDEX ix_frame_index ON staging.frame (index);
DROP TABLE staging.frame \; CREATE TABLE staging.frame (index bigint, n float8) \; CREATE INDEX ix_frame_index ON staging.frame (index);
INSERT INTO staging.frame VALUES (1, 1);
DROP TABLE staging.frame;
TRUNCATE staging.frame;
CALL enforce(jsonb_insert(jsonb_insert(etl_policy(),
    '{rules,0}', '{"name": "rebuilds", "subject": "staging.*", "kind": "subject_removed", "action": "require_approval", "grace": "1 hour"}'),
    '{rules,0}', '{"name": "brief", "subject": "staging.lost*", "kind": "subject_removed", "action": "require_approval", "grace": "1 microsecond"}'));
DROP TABLE staging.frame;
SELECT gate('staging.frame'), (SELECT count(*) FROM etl_schema_monitor());
CREATE TABLE staging.frame (index bigint, n text);
CREATE TABLE staging.frame (index bigint, n float8);
SELECT * FROM standing WHERE subject = 'staging.frame';

-- Tables that never return: found by the gate, by the monitor, after a mere look, and not once acknowledged.
SELECT format('CREATE TABLE staging.lost%s (n int)', n), format('DROP TABLE staging.lost%s', n)
FROM generate_series(1, 4) AS n \gexec
SELECT etl_schema_acknowledge('staging.lost3', 'reviewed'), etl_schema_acknowledge('staging.lost4');
-- The views show that a grace is over before anything has acted on it, and the same afterwards.
CREATE TEMP VIEW lost AS
SELECT subject, state, baseline, gate_open, story(subject),
       (SELECT action FROM etlantic.drift d WHERE d.subject = s.subject) AS drift
FROM etlantic.subjects s WHERE subject LIKE 'staging.lost%';
CREATE TEMP TABLE overdue AS TABLE lost;
TABLE overdue ORDER BY 1;
\set VERBOSITY default
SELECT etl_schema_gate('staging.lost1');
SELECT subject, kind FROM etl_schema_monitor();
SELECT count(*) FROM etl_schema_monitor();
SELECT * FROM standing WHERE subject LIKE 'staging.lost%' ORDER BY 1;
TABLE overdue EXCEPT TABLE lost;
SELECT event, subject, action FROM etlantic.notifications WHERE subject LIKE 'staging.lost%' ORDER BY id;
CREATE TABLE staging.lost1 (n int);
SELECT * FROM standing WHERE subject = 'staging.lost1';
-- A sink pauses for the same reason.  A late return that nothing has acted on leaves no drift.
CREATE TABLE staging.lost5 (n int);
SELECT etl_sink_add('staging.lost5', 'public.copy5');
DROP TABLE staging.lost5;
SELECT status, reason FROM etlantic.sinks;
CREATE TABLE staging.lost5 (n int);
SELECT *, (SELECT status FROM etlantic.sinks) FROM standing WHERE subject = 'staging.lost5';
SELECT etl_sink_remove('public.copy5');

-- Outside subjects.  Nothing can be refused, so the gate closes; a retry gets the same answer.
SELECT * FROM etl_schema_record('kafka://orders', avro('id:int', 'total:int'));
SELECT * FROM etl_schema_record('kafka://orders', avro('id:int', 'total:int'), '{"run": 7}');
SELECT * FROM etl_schema_record('kafka://orders', avro('id:int'),
    '{"mode": "preflight", "workspace": "w", "pipeline": "p", "plan": "1", "run": "r", "artifact": "a",
      "source_revision": "s", "sampling": {"rows": 10}, "classification": "internal"}');
SELECT * FROM etl_schema_record('kafka://orders', avro('id:int'));
SELECT * FROM standing WHERE subject = 'kafka://orders';
SELECT mode, context FROM etlantic.history WHERE subject = 'kafka://orders' ORDER BY version;
SELECT * FROM etl_schema_record('kafka://orders', avro('id:int', 'total:int'), NULL);
SELECT * FROM standing WHERE subject = 'kafka://orders';
BEGIN;
SELECT action FROM etl_schema_record('kafka://orders', avro('id:string'));
SELECT etl_schema_gate('kafka://orders');
ROLLBACK;

-- Every mode, which rules can match; and a run that a record blocks.
\set VERBOSITY terse
CALL enforce('{"rules": [{"mode": "pre_publish", "impact": "breaking", "action": "block_run"}]}');
SELECT mode, (etl_schema_record('s3://' || mode, avro('a:int'), jsonb_build_object('mode', mode))).version
FROM unnest('{baseline,ddl,monitor,preflight,runtime,output,pre_publish,ci,registry}'::text[]) AS mode;
SELECT count(*) FROM etlantic.history WHERE subject = 's3://' || mode AND actor = 'postgres';
SELECT action FROM etl_schema_record('s3://ci', avro('b:int'), '{"mode": "ci", "run": "r1"}');
SELECT action FROM etl_schema_record('s3://output', avro('b:int'), '{"mode": "pre_publish", "run": "r2"}');
SELECT action FROM etl_schema_record('s3://output', avro('b:int'), '{"mode": "pre_publish", "run": "r2"}');
SELECT gate('s3://ci', 'r1'), gate('s3://ci', 'r2'), (SELECT count(*) FROM etlantic.run_block_log);

-- A whole registry in one transaction does not fill the lock table.
BEGIN;
SELECT count(etl_schema_record('registry://' || n, shape)) FROM avro('a:int') AS shape, generate_series(1, 1500) AS n;
SELECT count(*) < 1100 FROM pg_locks WHERE pid = pg_backend_pid();
ROLLBACK;

SELECT etl_schema_record('orders', avro('a:int'));
SELECT etl_schema_record('s3://x', NULL);
SELECT etl_schema_record('s3://x', avro('a:int'), '{"password": "x"}');
SELECT etl_schema_record('s3://x', avro('a:int'), '{"mode": "nightly"}');
SELECT etl_schema_record('s3://x', avro('a:int'), '{"run": true}');
SELECT etl_schema_record('s3://x', avro('a:int'), '[]');
SELECT etl_schema_record('s3://x', avro('a:int'), jsonb_build_object('plan', repeat('x', 9000)));
SELECT * FROM etl_history_verify();
