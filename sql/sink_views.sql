\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

CREATE ROLE warehouse;
CREATE ROLE analyst;
CREATE ROLE lead;
CREATE ROLE reader;
CREATE SCHEMA mart AUTHORIZATION analyst;
GRANT USAGE ON SCHEMA dw, mart TO PUBLIC;
CREATE TABLE a (id int PRIMARY KEY, total numeric(6,2), name varchar(5));
INSERT INTO a VALUES (1, 9.5, 'one');
SELECT etl_sink_add('a', 'dw.a');
INSERT INTO dw.a TABLE a;
GRANT SELECT ON dw.a TO analyst;

-- Three levels of views, with all that a view can have.  One's owner could not create it.
CREATE FUNCTION t.ignore() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION dw.noisy(int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'analyst' THEN RAISE WARNING 'ran as %', current_user; END IF;
    RETURN true;
END $$;
CREATE VIEW dw.first WITH (security_barrier) AS SELECT id, total, name FROM dw.a WHERE total > 0;
ALTER VIEW dw.first OWNER TO analyst;
CREATE VIEW dw.untouched AS SELECT id FROM dw.a;
SET ROLE analyst;
CREATE DOMAIN mart.checked AS int CHECK (dw.noisy(VALUE));
CREATE VIEW mart.second AS SELECT *, '{1}'::mart.checked[] AS list FROM dw.first;
CREATE MATERIALIZED VIEW mart.third AS SELECT id, total, dw.noisy(id) FROM mart.second;
CREATE MATERIALIZED VIEW mart.unfilled AS SELECT total FROM dw.a WITH NO DATA;
CREATE UNIQUE INDEX by_id ON mart.third (id);
COMMENT ON VIEW dw.first IS 'it''s first';
COMMENT ON COLUMN mart.third.total IS 'money';
ALTER VIEW dw.first ALTER id SET DEFAULT 7;
GRANT SELECT (id) ON dw.first TO PUBLIC;
GRANT SELECT ON mart.second TO lead WITH GRANT OPTION;
SET ROLE lead;
GRANT SELECT ON mart.second TO reader;
RESET ROLE;
CREATE TRIGGER ignore INSTEAD OF INSERT ON dw.first FOR EACH ROW EXECUTE FUNCTION t.ignore();
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO reader;
ALTER DEFAULT PRIVILEGES FOR ROLE analyst GRANT ALL ON TABLES TO PUBLIC;
SELECT 'dw.untouched'::regclass::oid AS untouched \gset
CREATE VIEW t.changes AS
SELECT subject, kind, path FROM etlantic.changes
WHERE subject ~ '^(dw|mart)\.' AND subject <> 'dw.a' AND observed_at > current_setting('t.since')::timestamptz
ORDER BY 1, 2, 3;

-- A widening makes them again, and nothing but the type changes in them.
SELECT FROM etl_watch(profile => 'production');
SELECT FROM set_config('t.since', now()::text, false);
ALTER TABLE a ALTER total TYPE numeric(12,2);
SELECT etl_schema_gate('dw.a');
TABLE t.changes;
TABLE mart.third;
SELECT relname, relowner::regrole, replace(relacl::text, 'xtm', 'xt'), relispopulated FROM pg_class
WHERE relnamespace = 'mart'::regnamespace ORDER BY 1;
SELECT FROM etl_watch(profile => 'development');

-- So does one that comes with a rename.
BEGIN;
ALTER TABLE a RENAME name TO label;
ALTER TABLE a ALTER label TYPE text;
COMMIT;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.a'));
SELECT name, pg_typeof(name) FROM mart.second;

-- And so does a resync.  A view whose types stay is only pointed at the new table.
SELECT FROM set_config('t.since', now()::text, false);
BEGIN;
ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (id, label), ALTER total TYPE numeric(20,2);
ALTER TABLE a RENAME total TO amount;
INSERT INTO a VALUES (2, 123456789012345, 'two');
COMMIT;
CALL etl_sink_sync();
SELECT etl_sink_resync(t.pending('dw.a'));
INSERT INTO dw.a__etl_shadow TABLE a;
SELECT etl_sink_swap('dw.a');
TABLE t.changes;
SELECT * FROM mart.third ORDER BY id;
SELECT 'dw.untouched'::regclass::oid = :untouched, count(*) FROM dw.untouched;

-- A view that does not fit the new type, or would call another function, pauses the sink and stays.
CREATE TABLE b (id int PRIMARY KEY, n int);
SELECT etl_sink_add('b', 'dw.b');
CREATE FUNCTION dw.twice(int) RETURNS int RETURN $1 * 2;
CREATE VIEW dw.calls AS SELECT dw.twice(n) FROM dw.b;
ALTER TABLE b ALTER n TYPE bigint;
CALL etl_sink_sync();
SELECT reason FROM etlantic.sinks WHERE sink = 'dw.b';
CREATE FUNCTION dw.twice(bigint) RETURNS int RETURN 0;
CALL etl_sink_sync();
SELECT reason FROM etlantic.sinks WHERE sink = 'dw.b';
DROP VIEW dw.calls;

-- The sink's owner needs the privileges of each view's owner.
ALTER TABLE dw.b OWNER TO warehouse;
SET ROLE analyst;
CREATE VIEW mart.theirs AS SELECT n FROM dw.b;
RESET ROLE;
CALL etl_sink_sync();
SELECT reason FROM etlantic.sinks WHERE sink = 'dw.b';
GRANT analyst TO warehouse;
CALL etl_sink_sync();
SELECT t.status('dw.b'), t.columns('mart.theirs');
SELECT count(*) FROM etl_history_verify();
