\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

-- Without a key, a partitioned source's old rows still give their value,
CREATE TABLE log (at int) PARTITION BY RANGE (at);
CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (1) TO (2);
INSERT INTO log VALUES (1);
SELECT etl_sink_add('log', 'dw.log');
INSERT INTO dw.log TABLE log;
BEGIN;
ALTER TABLE log ADD source text DEFAULT 'legacy';
ALTER TABLE log ALTER source SET DEFAULT 'app';
COMMIT;
CREATE TABLE log_2 PARTITION OF log FOR VALUES FROM (2) TO (3);
CALL etl_sink_sync();
TABLE dw.log;
-- and where they have values that the sink cannot get, a person decides.
BEGIN;
ALTER TABLE log ADD token uuid NOT NULL DEFAULT gen_random_uuid();
ALTER TABLE log ALTER token DROP DEFAULT;
COMMIT;
CALL etl_sink_sync();
SELECT t.latest('dw.log');
SELECT etl_sink_apply(t.pending('dw.log'));
CREATE TYPE point2 AS (x int, y int);
ALTER TABLE log ADD place point2 DEFAULT '(1,2)';
CALL etl_sink_sync();
SELECT t.latest('dw.log');
SELECT etl_sink_apply(t.pending('dw.log'));
-- A default that becomes JSON is what to_jsonb() makes of it.
ALTER TABLE log ADD route point2[] DEFAULT '{}';
CALL etl_sink_sync();
SELECT route, (SELECT to_jsonb(route) FROM log) FROM dw.log;
-- A domain's default fills old rows too.
CREATE DOMAIN rank AS int DEFAULT 3 CHECK (VALUE > 0);
ALTER TABLE log ADD rank rank;
CALL etl_sink_sync();
SELECT rank FROM dw.log;
-- An emptied source has no old rows to ask for.
CREATE TABLE staging (a int);
SELECT etl_sink_add('staging', 'dw.staging');
TRUNCATE staging;
ALTER TABLE staging ADD b int NOT NULL;
CALL etl_sink_sync();
SELECT t.latest('dw.staging');

-- A column is computed only where the sink would get the same values.
CREATE COLLATION own (locale = 'C');
CREATE TABLE g (id int PRIMARY KEY, n numeric, word text COLLATE own);
INSERT INTO g VALUES (1, 5, 'a');
SELECT etl_sink_add('g', 'dw.g');
INSERT INTO dw.g TABLE g;
ALTER TABLE g ALTER n TYPE int;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.g'));
ALTER TABLE g ADD half int GENERATED ALWAYS AS (n / 2) STORED,
    ADD loud text GENERATED ALWAYS AS (upper(word)) STORED,
    ADD next int GENERATED ALWAYS AS (id + 1) STORED;
CALL etl_sink_sync();
SELECT sink_column, computed FROM etlantic.sink_columns WHERE sink = 'dw.g' AND position > 3;
SELECT s.half, d.half FROM g s, dw.g d;

-- A sink of a sink gets what the first one backfilled, in the same sync.
CREATE TABLE base (id int PRIMARY KEY);
INSERT INTO base VALUES (1);
SELECT etl_sink_add('base', 'dw.silver');
SELECT etl_sink_add('dw.silver', 'dw.gold');
INSERT INTO dw.silver TABLE base;
INSERT INTO dw.gold TABLE base;
ALTER TABLE base ADD luck float8 DEFAULT random();
CALL etl_sink_sync();
SELECT count(*) FROM (TABLE base INTERSECT TABLE dw.gold) s;

-- A column that the owner added ahead of the source gets the old rows' values.
CREATE TABLE h (id int PRIMARY KEY, secret text, name text);
INSERT INTO h VALUES (1, 's', 'n');
SELECT etl_sink_add('h', 'dw.h');
INSERT INTO dw.h TABLE h;
ALTER TABLE dw.h ADD fixed int, ADD drawn float8, ADD alike int DEFAULT 2, ADD loaded date DEFAULT '2000-01-01';
ALTER TABLE h ADD fixed int DEFAULT 1, ADD alike int DEFAULT 2;
CALL etl_sink_sync();
ALTER TABLE h ADD drawn float8 DEFAULT random();
CALL etl_sink_sync();
SELECT d.fixed, d.alike, d.drawn = s.drawn, t.status('dw.h') FROM h s, dw.h d;
-- One with values of its own is not handed to the job without a decision.
ALTER TABLE h ADD loaded date;
CALL etl_sink_sync();
SELECT t.latest('dw.h');
SELECT etl_sink_reject(t.pending('dw.h'));

-- A column that is dropped by hand closes the gate, and does not come back by itself.
ALTER TABLE dw.h DROP secret;
SELECT etl_schema_gate('dw.h');
ALTER TABLE h ADD more int;
CALL etl_sink_sync();
SELECT t.latest('dw.h');
SELECT etl_sink_reject(t.pending('dw.h'));
SELECT status, options FROM etlantic.sinks WHERE sink = 'dw.h';
-- One that is renamed by hand waits for the source to do the same.
ALTER TABLE dw.h RENAME name TO title;
SELECT t.status('dw.h');
ALTER TABLE h RENAME name TO title;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.h'));
SELECT title, t.status('dw.h') FROM dw.h;

-- A rename that was rejected and then undone leaves nothing behind.
CREATE TABLE r (a int);
SELECT etl_sink_add('r', 'dw.r');
ALTER TABLE r RENAME a TO b;
CALL etl_sink_sync();
SELECT etl_sink_reject(t.pending('dw.r'));
ALTER TABLE r RENAME b TO a;
ALTER TABLE r ADD b text;
CALL etl_sink_sync();
SELECT source_column, sink_column, type, t.status(sink) FROM etlantic.sink_columns WHERE sink = 'dw.r';
-- A column that had to give way to a renamed one keeps its own values.
SELECT etl_sink_add('r', 'dw.r2', '{"rename": {"a": "c"}}');
ALTER TABLE r ADD c int;
ALTER TABLE r DROP a;
CALL etl_sink_sync();
SELECT t.latest('dw.r2');
SELECT etl_sink_apply(t.pending('dw.r2'));
SELECT source_column, sink_column FROM etlantic.sink_columns WHERE sink = 'dw.r2';

-- Labels that are renamed beside other changes, or reordered, still follow.
CREATE TYPE size AS ENUM ('s', 'm', 'l');
CREATE TABLE shirts (id int PRIMARY KEY, size size DEFAULT 's');
INSERT INTO shirts VALUES (1, 's'), (2, 'm'), (3, 'l');
SELECT etl_sink_add('shirts', 'dw.shirts');
INSERT INTO dw.shirts SELECT id, size::text::dw.shirts_size FROM shirts;
BEGIN;
ALTER TYPE size RENAME VALUE 'm' TO 'medium';
ALTER TYPE size ADD VALUE 'xl';
COMMIT;
CALL etl_sink_sync();
SELECT t.latest('dw.shirts');
SELECT etl_sink_apply(t.pending('dw.shirts'));
SELECT array_agg(size ORDER BY id), enum_range(NULL::dw.shirts_size) FROM dw.shirts;
BEGIN;
ALTER TYPE size RENAME VALUE 's' TO 'swapped';
ALTER TYPE size RENAME VALUE 'l' TO 's';
ALTER TYPE size RENAME VALUE 'swapped' TO 'l';
COMMIT;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.shirts'));
SELECT array_agg(size ORDER BY id), enum_range(NULL::dw.shirts_size) FROM dw.shirts;
SELECT array_agg(size ORDER BY id), enum_range(NULL::size) FROM shirts;
SELECT t.columns('dw.shirts');
SELECT typname FROM pg_type WHERE typnamespace = 'dw'::regnamespace AND typtype = 'e';

-- A job can load a new label in the transaction in which it passes the gate.
ALTER TYPE size ADD VALUE 'xs' BEFORE 'l';
ALTER TABLE shirts ALTER size SET DEFAULT 'xs';
ALTER TYPE size ADD VALUE 'xxl';
BEGIN;
SELECT etl_schema_gate('dw.shirts');
INSERT INTO dw.shirts VALUES (4, DEFAULT), (5, 'xxl') RETURNING size;
COMMIT;

-- Text and JSON spell labels and inner names out, so their old rows follow a renaming too.
CREATE TYPE crate AS (width int);
CREATE TYPE tone AS ENUM ('red');
CREATE TABLE goods (id int PRIMARY KEY, box crate, tone tone);
INSERT INTO goods VALUES (1, '(2)', 'red');
SELECT etl_sink_add('goods', 'dw.goods', '{"enums_as_text": true}');
INSERT INTO dw.goods SELECT id, to_jsonb(box), tone FROM goods;
BEGIN;
ALTER TYPE crate RENAME ATTRIBUTE width TO breadth;
ALTER TYPE tone RENAME VALUE 'red' TO 'scarlet';
COMMIT;
CALL etl_sink_sync();
SELECT etl_sink_apply(t.pending('dw.goods'));
TABLE dw.goods;

-- A default is copied only where the sink would read the same value from it.
CREATE TABLE casts (cut text DEFAULT 'abc'::varchar(2), rounded numeric DEFAULT 1.55::numeric(3,1),
    span interval day DEFAULT '2', tones tone[] DEFAULT '{scarlet,NULL}', word text DEFAULT 'now()');
SELECT etl_sink_add('casts', 'dw.casts');
SELECT t.columns('dw.casts');
SELECT version FROM etl_schema_record('s3://events', etl_schema_parse('{"type": "object", "properties": {
    "at": {"type": "string", "format": "date-time", "default": "now"},
    "kinds": {"type": "array", "items": {"enum": ["a"]}, "default": ["a"]},
    "parts": {"type": "array", "items": {"type": "array"}, "default": []}}}', 'jsonschema'));
SELECT etl_sink_add('s3://events', 'dw.events');
SELECT t.columns('dw.events');

-- Rows are found by a key of an extension's type too.
CREATE EXTENSION ltree;
CREATE TABLE tree (path ltree PRIMARY KEY);
INSERT INTO tree VALUES ('a.b');
SELECT etl_sink_add('tree', 'dw.tree');
INSERT INTO dw.tree TABLE tree;
ALTER TABLE tree ADD luck float8 DEFAULT random();
CALL etl_sink_sync();
SELECT count(*) FROM (TABLE tree INTERSECT TABLE dw.tree) s;

-- A key that gains a time zone has the values that the source's session gave it.
CREATE TABLE ticks (at timestamp PRIMARY KEY);
SELECT etl_sink_add('ticks', 'dw.ticks');
ALTER TABLE ticks ALTER at TYPE timestamptz;
CALL etl_sink_sync();
SELECT t.latest('dw.ticks');
-- Without a key, the proposal says how the sink converts them.
ALTER TABLE staging ADD at timestamp;
ALTER TABLE staging ALTER at TYPE timestamptz;
CALL etl_sink_sync();
SELECT t.latest('dw.staging');

-- A schema that cannot state a key has not changed it.
CREATE FUNCTION t.record(subject text, fields text) RETURNS int LANGUAGE sql
    RETURN (etl_schema_record(subject,
        etl_schema_parse('{"type": "record", "name": "c", "fields": [' || fields || ']}', 'avro'))).version;
SELECT version FROM etl_schema_record('kafka://base', etl_schema_inspect('base'));
SELECT etl_sink_add('kafka://base', 'dw.base');
SELECT t.record('kafka://base', '{"name": "id", "type": "int"}, {"name": "luck", "type": ["null", "double"]},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}, "default": 100101},
    {"name": "clock", "type": {"type": "int", "logicalType": "time-millis"}, "default": 120000},
    {"name": "raw", "type": "bytes", "default": "\u00ff"},
    {"name": "tags", "type": {"type": "array", "items": "string"}, "default": ["a", "b,c"]},
    {"name": "either", "type": ["string", "int"], "default": "12"},
    {"name": "counts", "type": {"type": "map", "values": "int"}, "default": {"a": 1}}');
CALL etl_sink_sync();
SELECT t.status('dw.base');
SELECT t.columns('dw.base');

SELECT count(*) FROM etl_history_verify();

-- Types are spelled as the source has them, when a sink is made and when it follows.
CREATE TABLE terms (id int PRIMARY KEY, term interval year to month, body json, bodies jsonb[], n int, m int);
SELECT etl_sink_add('terms', 'dw.terms');
ALTER TABLE terms ADD notice interval day to second(2), ALTER body TYPE jsonb, ALTER bodies TYPE json[],
                  ALTER n TYPE bigint, ALTER m TYPE bigint;
CALL etl_sink_sync();
SELECT t.latest('dw.terms');
SELECT t.columns('dw.terms');

-- json and jsonb have other values.
CREATE TABLE event (id int PRIMARY KEY, body json);
SELECT etl_sink_add('event', 'dw.event');
ALTER TABLE event ALTER body TYPE jsonb;
SELECT etl_schema_gate('dw.event');
SELECT t.columns('dw.event');
