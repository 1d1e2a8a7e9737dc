\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
\set ECHO all

-- Standing decisions, which the policy counts as those of the role that added the sink.
CREATE TABLE a (id int PRIMARY KEY, old int NOT NULL, name text, n bigint);
INSERT INTO a VALUES (1, 2, 'one', 3);
SELECT etl_sink_add('a', 'dw.pauses'), etl_sink_add('a', 'dw.keeps', '{"on_column_drop": "keep"}'),
       etl_sink_add('a', 'dw.drops', '{"on_column_drop": "drop", "on_rename": "follow"}');
INSERT INTO dw.keeps TABLE a;
CREATE VIEW t.sinks AS SELECT sink, status, t.columns(sink::regclass) FROM etlantic.sinks WHERE subject = 'public.a';
ALTER TABLE a DROP old;
ALTER TABLE a RENAME name TO label;
SELECT FROM etl_schema_acknowledge('*'), etl_watch(profile => 'production');
CALL etl_sink_sync();
TABLE t.sinks;
TABLE dw.keeps;
SELECT sink, status, decided_by, ddl FROM etlantic.sink_proposals WHERE status <> 'pending' ORDER BY 1, id;
SELECT FROM etl_watch(profile => 'development');

-- They decide nothing else, and nothing is dropped while a person has to decide.
ALTER TABLE a DROP label, ALTER n TYPE int;
CALL etl_sink_sync();
SELECT * FROM t.sinks WHERE sink = 'dw.drops';
SELECT etl_sink_add('a', 'dw.wrong', '{"on_column_drop": "delete"}');

-- A sink's enum and key give way to another sink's table, and a user's own objects do not.
CREATE TYPE stage AS ENUM ('open');
CREATE TABLE invoice (id int PRIMARY KEY, status stage, pkey stage);
SELECT etl_sink_add('invoice', 'dw.invoice');
SELECT FROM etl_watch(profile => 'production');
SET client_min_messages = warning;
\set VERBOSITY terse
SELECT etl_sink_add('a', 'dw.invoice_status');
SELECT etl_sink_add('a', 'dw.invoice_pkey');
SET client_min_messages = error;
ALTER TYPE stage ADD VALUE 'paid';
CALL etl_sink_sync();
SELECT sink, status FROM etlantic.sinks WHERE sink LIKE 'dw.invoice%';
INSERT INTO dw.invoice VALUES (1, 'paid');
CREATE TYPE dw.mine AS ENUM ('x');
CREATE INDEX by_status ON dw.invoice (status);
SELECT etl_sink_add('a', 'dw.mine');
SELECT etl_sink_add('a', 'dw.by_status');
