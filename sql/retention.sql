SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\set SHOW_CONTEXT never
CREATE ROLE ann;
CREATE TABLE orders (id int);
CREATE TABLE items (id int, name text);
SELECT etl_watch();
SELECT format('ALTER TABLE orders ADD c%s int', n) FROM generate_series(1, 6) n \gexec
SELECT format('ALTER TABLE items ADD c%s int', n) FROM generate_series(1, 3) n \gexec
-- Open drift, and the baseline before it, have to stay.
ALTER TABLE items DROP name;
SELECT format('ALTER TABLE items ADD d%s int', n) FROM generate_series(1, 3) n \gexec
CREATE TEMP VIEW kept AS
SELECT subject, array_agg(version ORDER BY version) FROM etlantic.history GROUP BY 1 ORDER BY 1;
SELECT etl_history_seal() AS seal \gset
SELECT etl_origin_create('here') AS token \gset
SELECT etl_origin_add(:'token');

SELECT * FROM etl_history_prune('1 day');
SELECT * FROM etl_history_prune('-1 day');
SELECT * FROM etl_history_prune(NULL);
SELECT * FROM etl_history_prune('0 days', dry_run => true);
BEGIN;
SELECT * FROM etl_history_prune('0 days');
ROLLBACK;
TABLE kept;

SELECT etl_grant('ann', 'admin', 'public.items');
SET ROLE ann;
SELECT * FROM etl_history_prune('0 days');
SELECT * FROM etl_history_prune('0 days', 'public.items');
RESET ROLE;

SELECT * FROM etl_history_prune('0 days');
SELECT * FROM etl_history_prune('0 days');
TABLE kept;
SELECT subject, first_version, last_version, actor_role FROM etlantic.checkpoints ORDER BY 1, 2;
SELECT count(*) AS shapes, count(*) FILTER (WHERE digest NOT IN (SELECT digest FROM etlantic.version_log))
    AS unused FROM etlantic.shapes;
SELECT * FROM etl_history_verify(:'seal');
SELECT subject, version, baseline, state FROM etlantic.subjects ORDER BY 1;
SELECT kind, path FROM etlantic.drift;
SELECT kind, path FROM etl_changes(etl_schema_diff('orders@previous', 'orders'));
SELECT etl_schema('orders@3');
SELECT path, from_version, changed_by FROM etlantic.fields WHERE subject = 'public.orders' ORDER BY 1;

-- History goes on, and a table that returns lets its first version go.
DROP TABLE orders;
CREATE TABLE orders (id int);
ALTER TABLE orders ADD a int;
SELECT etl_schema_acknowledge('orders');
SELECT * FROM etl_history_prune('0 days');
TABLE kept;
SELECT * FROM etl_history_verify(:'seal');

-- Drift can be opened again before a gap.
SELECT etl_schema_record('kafka://orders', etl_schema_inspect('items'));
SELECT format('ALTER TABLE items ADD e%s int', n),
       $$SELECT etl_schema_record('kafka://orders', etl_schema_inspect('items'))$$
FROM generate_series(1, 3) n \gexec
SELECT * FROM etl_history_prune('0 days', 'kafka://*');
SELECT etl_schema_acknowledge('kafka://orders@1', 'observed');
SELECT etl_schema_record('kafka://orders', etl_schema_inspect('items'), '{"run": "r1"}');

-- A sink keeps the versions that it has yet to follow.
CREATE TABLE events (id int PRIMARY KEY);
ALTER TABLE events ADD a int;
ALTER TABLE events ADD b int;
SELECT etl_sink_add('events', 'public.copy');
SELECT format('ALTER TABLE events ADD c%s int', n) FROM generate_series(1, 3) n \gexec
SELECT * FROM etl_history_prune('0 days', '*.events');
CALL etl_sink_sync();
SELECT * FROM etl_history_prune('0 days', '*.events');
SELECT status, version FROM etlantic.sinks;

-- Stored impacts go with their versions.
CREATE TABLE stock (id int, total int);
CREATE VIEW totals AS SELECT total FROM stock;
SELECT format('ALTER TABLE stock ALTER total SET DEFAULT %s', n) FROM generate_series(1, 4) n \gexec
SELECT etl_schema_acknowledge('stock');
SELECT etl_history_seal() AS seal_of_impacts \gset
SELECT * FROM etl_history_prune('0 days', 'public.stock');
SELECT version, results IS NOT NULL AS has_results FROM etlantic.impact_log ORDER BY id;
SELECT version, consumer FROM etlantic.impacts ORDER BY 1;
SELECT * FROM etl_history_verify(:'seal_of_impacts');
BEGIN;
SET LOCAL session_replication_role = replica;
UPDATE etlantic.impact_log SET results = NULL, results_hash = sha256(convert_to(results::text, 'UTF8'))
WHERE version = 4;
UPDATE etlantic.impact_log SET results = '[]' WHERE version = 2;
SELECT code, evidence, id FROM etl_history_verify();
ROLLBACK;

-- What is left can be exported and imported.
SELECT bundle FROM etl_history_export() \gset
SELECT added > 0 AS imported FROM etl_history_import(:'bundle');
SELECT subject, version FROM etlantic.hub_subjects ORDER BY 1;
SELECT * FROM etl_history_verify(:'seal');

-- Tampering still shows, and pruning does not hide it.
BEGIN;
SET LOCAL session_replication_role = replica;
DELETE FROM etlantic.checkpoint_log WHERE subject = 'kafka://orders';
SELECT code, subject, version FROM etl_history_verify();
UPDATE etlantic.checkpoint_log SET first_version = 3 WHERE subject = 'public.items';
SELECT code, evidence FROM etl_history_verify();
ROLLBACK;
SELECT etl_schema_acknowledge('items');
SET session_replication_role = replica;
UPDATE etlantic.version_log SET application = 'x' WHERE (subject, version) = ('public.items', 5);
RESET session_replication_role;
SELECT * FROM etl_history_prune('0 days');
SELECT count(*) FROM etlantic.audit WHERE event = 'history_pruned';
