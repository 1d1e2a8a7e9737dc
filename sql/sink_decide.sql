\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

CREATE TABLE a (id int PRIMARY KEY, gone text NOT NULL DEFAULT 'x', old text, n bigint, code text);
CREATE TABLE b (id int PRIMARY KEY);
INSERT INTO a VALUES (1, 'g', 'o', 10, '12');
SELECT etl_sink_add('a', 'dw.a'), etl_sink_add('b', 'dw.b');
INSERT INTO dw.a TABLE a;

-- A dropped column pauses that one sink, from the moment of the commit, and leaves it untouched.
ALTER TABLE a DROP gone;
ALTER TABLE a ADD later int;
ALTER TABLE b ADD fine int;
SELECT etl_schema_gate('dw.a');
\echo :LAST_ERROR_SQLSTATE
CALL etl_sink_sync();
CALL etl_sink_sync();
SELECT sink, status, version, source_version, proposal FROM etlantic.sinks;
SELECT etl_schema_gate('dw.a');
SELECT etl_schema_gate('dw.b');
SELECT t.latest('dw.a');
SELECT t.columns('dw.a');
SELECT event, message FROM etlantic.notifications ORDER BY id;

-- Apply keeps the column, and takes the versions that queued up.
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT t.columns('dw.a');
SELECT status, decided_by FROM etlantic.sink_proposals WHERE sink = 'dw.a' ORDER BY id;
SELECT status, kept_columns FROM etlantic.sinks WHERE sink = 'dw.a';

-- A new column of the same name does not inherit the kept values.
ALTER TABLE a ADD gone int;
CALL etl_sink_sync();
SELECT t.latest('dw.a');
SELECT etl_sink_apply(t.pending('dw.a'));
ALTER TABLE a DROP gone;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.a'), drop_columns => true);
SELECT t.latest('dw.a');

-- Renames, narrower types, other types and rewritten values.
ALTER TABLE a RENAME old TO new;
ALTER TABLE a ALTER n TYPE smallint, ALTER code TYPE int USING code::int;
ALTER TABLE a ALTER n TYPE smallint USING n * 2;
CALL etl_sink_sync();
SELECT t.latest('dw.a');
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT t.latest('dw.a');
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT t.latest('dw.a');
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT to_jsonb(a) FROM dw.a;

-- A value that does not fit is an error, and is never cut short.
INSERT INTO dw.a (id, new) VALUES (2, 'deleted at the source');
ALTER TABLE a ALTER new TYPE varchar(3);
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT t.status('dw.a');

-- Reject: the sink keeps its shape, and its options say how the source maps to it.
SELECT etl_sink_reject(t.pending('dw.a'));
BEGIN;
ALTER TABLE a RENAME new TO newer;
ALTER TABLE a ADD unwanted int, DROP later;
COMMIT;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.a'));
SELECT status, options FROM etlantic.sinks WHERE sink = 'dw.a';
SELECT source_column, sink_column, type FROM etlantic.sink_columns WHERE sink = 'dw.a';
ALTER TABLE a ALTER newer TYPE varchar(4), ALTER unwanted TYPE bigint;
CALL etl_sink_sync();
SELECT t.latest('dw.a');

-- Or it says why it cannot.
CREATE TABLE c (id int PRIMARY KEY, must text NOT NULL, n int);
SELECT etl_sink_add('c', 'dw.c');
ALTER TABLE c DROP must;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.c'));
-- What runs is what was shown.
ALTER TABLE dw.c ALTER must SET DEFAULT '';
SELECT etl_sink_apply(t.pending('dw.c'));
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.c'));
ALTER TABLE c ALTER n TYPE text;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.c'));
SELECT etl_sink_apply(t.pending('dw.c'));

-- Nothing goes by CASCADE.  DDL that fails pauses that sink, says why, and is tried again.
CREATE FUNCTION dw.f() RETURNS bigint RETURN (SELECT max(fine) FROM dw.b);
ALTER TABLE b ALTER fine TYPE bigint;
ALTER TABLE c ADD more int;
CALL etl_sink_sync();
SELECT t.latest('dw.b');
SELECT t.status('dw.b'), t.status('dw.c');
SELECT etl_schema_gate('dw.b');
DROP FUNCTION dw.f;
SELECT etl_schema_gate('dw.b');
SELECT t.latest('dw.b');
CREATE VIEW dw.v AS SELECT fine FROM dw.b;
ALTER TABLE b DROP fine;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.b'), true);
SELECT etl_sink_apply(t.pending('dw.b'));

-- A subject that is dropped pauses its sink, until it returns.
DROP TABLE b;
CALL etl_sink_sync();
SELECT t.latest('dw.b');
SELECT etl_sink_resync(t.pending('dw.b'));
CREATE TABLE b (id int PRIMARY KEY, back int);
CALL etl_sink_sync();
SELECT status, ddl FROM etlantic.sink_proposals WHERE sink = 'dw.b' ORDER BY id OFFSET 3;

-- The gate also knows of this transaction's own DDL, and only looks where it cannot write.
BEGIN;
ALTER TABLE b DROP back;
SELECT etl_schema_gate('dw.b');
ROLLBACK;
ALTER TABLE b ADD front int;
BEGIN READ ONLY;
SELECT etl_schema_gate('dw.b');
ROLLBACK;
BEGIN;
CALL etl_sink_sync();
SELECT t.status('dw.b');
ROLLBACK;
SELECT t.status('dw.b');

-- A new primary key takes a resync, which keeps all that the owner gave the sink.
CREATE ROLE reader;
GRANT USAGE ON SCHEMA dw TO reader;
CREATE TYPE tier AS ENUM ('low', 'high');
CREATE TABLE k (id int PRIMARY KEY, region text NOT NULL, name text, junk tier, rank tier);
INSERT INTO k VALUES (1, 'eu', 'one'), (2, 'us', 'two');
SELECT etl_sink_add('k', 'dw.k');
INSERT INTO dw.k (id, region, name) SELECT id, region, name FROM k;
ALTER TABLE dw.k ADD line serial, ADD seen text, ENABLE ROW LEVEL SECURITY, SET (fillfactor = 70);
CREATE INDEX by_name ON dw.k (lower(region));
CREATE POLICY eu ON dw.k FOR SELECT TO reader USING (region = 'eu');
GRANT SELECT (id, name) ON dw.k TO reader;
COMMENT ON TABLE dw.k IS 'kept';
CREATE FUNCTION t.see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seen = ''yes''; RETURN NEW; END';
CREATE TRIGGER " ON dw.k " BEFORE INSERT ON dw.k FOR EACH ROW EXECUTE FUNCTION t.see();
CREATE VIEW dw.k_view WITH (security_barrier) AS SELECT id, region FROM dw.k;
ALTER DEFAULT PRIVILEGES IN SCHEMA dw GRANT DELETE ON TABLES TO reader;

ALTER TABLE k DROP CONSTRAINT k_pkey, ADD PRIMARY KEY (region, id);
ALTER TABLE k DROP junk;
ALTER TABLE k RENAME name TO label;
INSERT INTO k VALUES (1, 'us', 'three');
CALL etl_sink_sync();
SELECT t.latest('dw.k');
SELECT etl_sink_apply(t.pending('dw.k'));
SELECT etl_sink_reject(t.pending('dw.k'));
SELECT etl_sink_resync(t.pending('dw.k'));
SELECT t.latest('dw.k');
SELECT etl_schema_gate('dw.k');
SELECT etl_sink_apply(t.pending('dw.k'));
SELECT etl_sink_swap('dw.k');
-- It can start again.  The shadow follows the source meanwhile, and readers see the old table.
SELECT etl_sink_resync(t.pending('dw.k'));
ALTER TABLE k ADD fresh int DEFAULT 9;
SELECT etl_schema_gate('dw.k__etl_shadow');
INSERT INTO dw.k__etl_shadow (id, region, label, fresh) SELECT id, region, label, fresh FROM k;
SELECT count(*), t.status('dw.k') FROM dw.k_view;
CREATE TABLE dw.pointer (id int REFERENCES dw.k);
SELECT etl_sink_swap('dw.k');
DROP TABLE dw.pointer;
SELECT etl_sink_swap('dw.k');
SELECT etl_schema_gate('dw.k');
SELECT status FROM etlantic.sink_proposals WHERE sink = 'dw.k' ORDER BY id;
SELECT t.columns('dw.k');
SELECT id, region, label, seen FROM dw.k ORDER BY 2, 1;
SELECT count(*) FROM dw.k_view;
SELECT indexdef FROM pg_indexes WHERE schemaname = 'dw' AND tablename = 'k' ORDER BY 1;
SELECT relname, reloptions, obj_description(oid) FROM pg_class WHERE relname IN ('k', 'k_view')
    AND relnamespace = 'dw'::regnamespace ORDER BY 1;
SELECT to_regclass('dw.k__etl_shadow'), to_regtype('dw.k_junk'), to_regtype('dw.k_rank'),
       has_table_privilege('reader', 'dw.k', 'DELETE');
SET ROLE reader;
SELECT id, label FROM dw.k;
SELECT region FROM dw.k;
RESET ROLE;
SELECT count(*) FROM etlantic.history WHERE subject LIKE '%shadow%';

-- With auto_resync the shadow is made at once.  Removing the sink drops it.
CREATE TABLE r (id int PRIMARY KEY, other int NOT NULL);
SELECT etl_sink_add('r', 'dw.' || repeat('r', 62) || n, '{"auto_resync": true}') FROM generate_series(1, 2) n;
SELECT etl_sink_add('r', 'dw.r');
ALTER TABLE r DROP CONSTRAINT r_pkey, ADD PRIMARY KEY (other), ADD UNIQUE (id);
CALL etl_sink_sync();
SELECT status, shadow FROM etlantic.sinks WHERE subject = 'public.r';
-- The old key is still unique at the source, so this sink can keep it.
SELECT etl_sink_reject(t.pending('dw.r'));
SELECT etl_sink_remove(sink) FROM etlantic.sinks WHERE subject = 'public.r';
SELECT count(*) FROM pg_class WHERE relname LIKE '%etl_shadow';

-- A sink whose table is gone says so.
DROP TABLE dw.c;
SELECT etl_schema_gate('dw.c');

SELECT event, count(*) FROM etlantic.audit WHERE event LIKE 'sink%' GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM etl_history_verify();
