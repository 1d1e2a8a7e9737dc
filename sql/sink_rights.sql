\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

CREATE ROLE app;
CREATE ROLE warehouse;
CREATE ROLE job;
CREATE ROLE reviewer;
CREATE ROLE stranger;
GRANT ALL ON SCHEMA public TO app;
GRANT ALL ON SCHEMA dw TO warehouse;
GRANT USAGE ON SCHEMA dw TO job, reviewer, stranger;
SELECT etl_grant('reviewer', 'review', 'public.*');
SET SESSION AUTHORIZATION app;
CREATE TABLE a (id int PRIMARY KEY, x int, y int, z int);
INSERT INTO a VALUES (1);

-- Adding takes the right "admin", and the rights to the table.
SET SESSION AUTHORIZATION warehouse;
SELECT etl_sink_add('a', 'dw.a');
RESET SESSION AUTHORIZATION;
SELECT etl_grant('warehouse', 'admin', 'public.*');
CREATE TABLE dw.theirs (id int);
SET SESSION AUTHORIZATION warehouse;
SELECT etl_sink_add('a', 'dw.theirs');
SELECT etl_sink_add('a', 'public.copy');
SELECT etl_sink_add('a', 'dw.a');
INSERT INTO dw.a VALUES (1);
GRANT INSERT, DELETE ON dw.a TO job;

-- Whoever syncs, the DDL has the owner's rights alone: it may not read the source here.
SET SESSION AUTHORIZATION app;
ALTER TABLE a ADD luck float8 DEFAULT random();
RESET SESSION AUTHORIZATION;
CALL etl_sink_sync();
SELECT t.latest('dw.a');
SET SESSION AUTHORIZATION stranger;
SELECT count(*) FROM etlantic.sinks;
SELECT count(*) FROM etlantic.sink_proposals;
SELECT count(*) FROM etlantic.sink_mapping('dw.a');
SELECT etl_schema_gate('dw.a');
SELECT etl_sink_apply(1);
SELECT etl_sink_remove('dw.a');
SELECT etl_sink_swap('dw.a');
SET SESSION AUTHORIZATION job;
SELECT etl_schema_gate('dw.a');
RESET SESSION AUTHORIZATION;
GRANT SELECT ON a TO warehouse;
ALTER TABLE a ENABLE ROW LEVEL SECURITY;
CALL etl_sink_sync();
SELECT t.latest('dw.a') LIMIT 1;
ALTER TABLE a DISABLE ROW LEVEL SECURITY;
CREATE FUNCTION t.who() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'as %, with path % and lock timeout %', current_user,
        current_setting('search_path'), current_setting('lock_timeout');
    BEGIN
        RESET ROLE;
    EXCEPTION WHEN insufficient_privilege THEN
        RAISE NOTICE '%', SQLERRM;
    END;
    RETURN NEW;
END $$;
CREATE TRIGGER who BEFORE UPDATE ON dw.a FOR EACH ROW EXECUTE FUNCTION t.who();
CALL etl_sink_sync();
SELECT s.luck = d.luck, current_setting('lock_timeout') FROM a s, dw.a d;
DROP TRIGGER who ON dw.a;

-- A superuser's sink runs none of the source owner's code: no default, check, cast or view.
SET SESSION AUTHORIZATION app;
CREATE FUNCTION noisy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'app' THEN RAISE WARNING 'ran as %', current_user; END IF;
    RETURN n;
END $$;
CREATE DOMAIN checked AS int CHECK (noisy(VALUE) > 0);
CREATE TYPE label AS ENUM ('l');
CREATE FUNCTION label_text(label) RETURNS text LANGUAGE sql RETURN noisy(1)::text;
CREATE CAST (label AS text) WITH FUNCTION label_text AS IMPLICIT;
CREATE TABLE s (id int PRIMARY KEY);
CREATE VIEW v AS SELECT id FROM s;
INSERT INTO s VALUES (1);
RESET SESSION AUTHORIZATION;
SELECT etl_sink_add('s', 'dw.s'), etl_sink_add('v', 'dw.v');
INSERT INTO dw.s VALUES (1);
SET SESSION AUTHORIZATION app;
ALTER TABLE s ADD a int DEFAULT noisy(1), ADD b checked DEFAULT 2, ADD c label DEFAULT 'l',
    ADD d int GENERATED ALWAYS AS (noisy(id)) STORED;
CREATE OR REPLACE VIEW v AS SELECT id, noisy(id) FROM s;
RESET SESSION AUTHORIZATION;
CALL etl_sink_sync();
INSERT INTO dw.s VALUES (2);
TABLE dw.s;
SELECT t.latest('dw.v');

-- Another role's table does not become a sink by taking its name.
DROP TABLE dw.v;
SET SESSION AUTHORIZATION warehouse;
CREATE TABLE dw.v ();
RESET SESSION AUTHORIZATION;
SELECT status, reason FROM etlantic.sinks WHERE sink = 'dw.v';

-- A subject in quarantine pauses its sinks, also for a change that is safe.
SELECT etl_policy_set('quiet', '{"rules": [{"subject": "public.s", "action": "quarantine"}]}');
SET client_min_messages = error;
ALTER TABLE s ADD held int;
CALL etl_sink_sync();
SELECT etl_schema_gate('dw.s');
SELECT count(*) FROM t.columns('dw.s');
SELECT FROM etl_schema_acknowledge('s');
SELECT etl_schema_gate('dw.s');
SELECT count(*) FROM t.columns('dw.s');

-- If the policy refuses a sink's own safe change, that sink alone waits for a person.
SELECT etl_policy_set('quiet', '{"rules": [{"subject": "dw.a", "action": "require_approval"}]}');
ALTER TABLE a ADD safe int;
ALTER TABLE s ADD safe int;
CALL etl_sink_sync();
CALL etl_sink_sync();
SELECT t.status('dw.a'), t.status('dw.s'), (SELECT count(*) FROM etlantic.refusals);
SELECT reason, ddl FROM etlantic.sink_proposals WHERE id = t.pending('dw.a');
SELECT etl_sink_apply(t.pending('dw.a'));

-- In production a reviewer's decision stands for the approval of the sink's change.
SELECT FROM etl_watch(profile => 'production');
SELECT FROM etl_schema_approve_window('app', 'public.*', '1 hour');
SET SESSION AUTHORIZATION app;
ALTER TABLE a DROP x;
ALTER TABLE a ADD queued int;
SET SESSION AUTHORIZATION reviewer;
CALL etl_sink_sync();
\set VERBOSITY sqlstate
-- But only if that role may review the sink itself,
SELECT etl_sink_apply(t.pending('dw.a'), true);
RESET SESSION AUTHORIZATION;
SELECT etl_grant('reviewer', 'review', 'dw.*');
-- and for nothing else that the transaction does to it.
BEGIN;
SELECT etl_sink_apply(t.pending('dw.a'), true);
ALTER TABLE dw.a DROP y;
COMMIT;
SET SESSION AUTHORIZATION reviewer;
SELECT etl_sink_apply(t.pending('dw.a'), true);
SELECT action, reason FROM etlantic.decisions WHERE subject = 'dw.a' ORDER BY version DESC LIMIT 1;
SELECT count(*) FROM etlantic.drift WHERE subject = 'dw.a';

-- The job that swaps needs no right of its own, unless the shadow is not as it was built.
SET SESSION AUTHORIZATION app;
UPDATE a SET y = 1;
ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (y);
SET SESSION AUTHORIZATION reviewer;
CALL etl_sink_sync();
SELECT etl_sink_resync(t.pending('dw.a'));
SET SESSION AUTHORIZATION warehouse;
BEGIN;
ALTER TABLE dw.a__etl_shadow ALTER z TYPE smallint;
SELECT etl_sink_swap('dw.a', allow_empty => true);
COMMIT;
SET SESSION AUTHORIZATION job;
INSERT INTO dw.a__etl_shadow (id, y) VALUES (1, 1);
SELECT etl_sink_swap('dw.a');
SELECT etl_schema_gate('dw.a');
RESET SESSION AUTHORIZATION;
SELECT relowner::regrole, has_table_privilege('job', oid, 'INSERT') FROM pg_class WHERE oid = 'dw.a'::regclass;

-- With separate_approver, whoever changed the source cannot also decide for the sink.
SELECT etl_policy_set('strict', '{"separate_approver": true,
    "rules": [{"subject": "dw.*", "impact": "breaking", "action": "require_approval"}]}');
SELECT FROM etl_watch(profile => 'strict');
ALTER TABLE a DROP z;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.a'), true);
SET SESSION AUTHORIZATION reviewer;
SELECT etl_sink_apply(t.pending('dw.a'), true);
RESET SESSION AUTHORIZATION;
SELECT t.status('dw.a'), count(*) FROM etl_history_verify();
