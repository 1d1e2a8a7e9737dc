\set ECHO none
SET client_min_messages = error;
\i test/sql/sinks.sql
RESET client_min_messages;
\set ECHO all

-- A new sink has the subject's columns and key, and depends on nothing of the source's.
CREATE TYPE mood AS ENUM ('new', 'paid');
CREATE TYPE address AS (street text, zip int);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE orders (
    id serial PRIMARY KEY, total numeric(8,2) NOT NULL, state mood DEFAULT 'new', ssn text,
    "order" varchar(5), qty positive, tags text[], ship address, ip inet, span int4range,
    doubled numeric GENERATED ALWAYS AS (total * 2) STORED, at timestamptz(3) DEFAULT now());
SELECT etl_sink_add('orders', 'dw.orders', '{"exclude": ["ssn"], "rename": {"qty": "quantity"}}');
SELECT t.columns('dw.orders');
SELECT subject, sink, status, position = (SELECT lsn FROM etlantic.history h WHERE h.subject = s.subject),
       version, source_version, options
FROM etlantic.sinks s;
SELECT source_column, sink_column, type, computed FROM etlantic.sink_columns WHERE position IN (3, 5, 10);
SELECT etl_schema_gate('dw.orders');
INSERT INTO orders (total) VALUES (1), (2);
INSERT INTO dw.orders (id, total) SELECT id, total FROM orders;

-- A new column and a wider type apply by themselves.
ALTER TABLE orders ADD note text, ALTER "order" TYPE varchar(9), ALTER id TYPE bigint;
SELECT status, reason FROM etlantic.sinks;
CALL etl_sink_sync();
SELECT t.latest('dw.orders'), t.status('dw.orders') LIMIT 1;
SELECT ddl FROM etlantic.sink_proposals;
SELECT c->>'kind', c->>'path' FROM etlantic.sink_proposals, jsonb_array_elements(changes) c;
SELECT kind, path FROM etlantic.sink_proposals,
    etl_changes(etl_schema_diff(old_schema::schema_observation, new_schema::schema_observation));
SELECT event, subject, version, impact, message FROM etlantic.notifications;

-- The gate applies them too, so that they land before the job's first row.
ALTER TABLE orders ADD region text NOT NULL DEFAULT 'it''s', ALTER total DROP NOT NULL;
SELECT etl_schema_gate('dw.orders');
SELECT t.latest('dw.orders');

-- What concerns no sink makes no proposal, and an excluded column stays so under a new name.
SELECT count(*) AS proposals FROM etlantic.sink_proposals \gset
ALTER TABLE orders ALTER ssn TYPE varchar(3);
ALTER TABLE orders RENAME ssn TO tax_id;
BEGIN;
ALTER TABLE orders RENAME tax_id TO old_tax_id;
ALTER TABLE orders ADD tax_id int;
COMMIT;
ALTER TABLE orders DROP tax_id;
CREATE INDEX ON orders (total);
COMMENT ON COLUMN orders.total IS 'gross';
CALL etl_sink_sync();
SELECT count(*) - :proposals FROM etlantic.sink_proposals;
SELECT status, version = source_version, options->'exclude' FROM etlantic.sinks;

-- Enum labels follow, in their order.
ALTER TYPE mood ADD VALUE 'draft' BEFORE 'new';
ALTER TYPE mood ADD VALUE 'open' AFTER 'new';
CALL etl_sink_sync();
SELECT enum_range(NULL::dw.orders_state);
ALTER TYPE mood RENAME VALUE 'new' TO 'fresh';
CALL etl_sink_sync();
SELECT t.latest('dw.orders');
SELECT etl_sink_apply(t.pending('dw.orders'));
SELECT DISTINCT state FROM dw.orders;
SELECT c FROM t.columns('dw.orders') c WHERE c LIKE 'state%';

-- Old rows get the value that the source's old rows have.
CREATE TABLE items (id int PRIMARY KEY);
INSERT INTO items VALUES (1), (2), (3);
SELECT etl_sink_add('items', 'dw.items');
INSERT INTO dw.items TABLE items;
CREATE FUNCTION t.items_differ() RETURNS bigint LANGUAGE sql AS
    'SELECT count(*) FROM items s FULL JOIN dw.items d USING (id) WHERE to_jsonb(s) IS DISTINCT FROM to_jsonb(d)';
BEGIN;
ALTER TABLE items ADD dropped_default int NOT NULL DEFAULT 7, ADD changed_default int DEFAULT 1,
    ADD later_default int;
ALTER TABLE items ALTER dropped_default DROP DEFAULT, ALTER changed_default SET DEFAULT 2,
    ALTER later_default SET DEFAULT 3;
COMMIT;
CALL etl_sink_sync();
SELECT t.latest('dw.items');
ALTER TABLE items ADD stamp timestamptz DEFAULT now();
CALL etl_sink_sync();
SELECT ddl NOT LIKE '%UPDATE%', t.items_differ() FROM etlantic.sink_proposals ORDER BY id DESC LIMIT 1;
-- A volatile default is backfilled, and so is one that a rewrite has erased.
ALTER TABLE items ADD token uuid NOT NULL DEFAULT gen_random_uuid(), ADD n int GENERATED ALWAYS AS IDENTITY,
    ADD feel mood DEFAULT 'paid', ADD home address DEFAULT '(a,1)';
CALL etl_sink_sync();
SELECT t.latest('dw.items');
BEGIN;
ALTER TABLE items ADD erased int DEFAULT 5;
ALTER TABLE items ALTER erased DROP DEFAULT;
COMMIT;
VACUUM FULL items;
ALTER TABLE items ALTER erased TYPE bigint;
UPDATE items SET erased = 1e10 WHERE id = 1;
CALL etl_sink_sync();
SELECT status, ddl FROM etlantic.sink_proposals WHERE changes->0->>'path' = 'erased' ORDER BY id;
-- A generated column is computed, unless that would run the source's code.
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 2;
ALTER TABLE items ADD square int GENERATED ALWAYS AS (id * id) STORED,
    ADD own int GENERATED ALWAYS AS (twice(id)) STORED;
CALL etl_sink_sync();
SELECT t.latest('dw.items');
ALTER TABLE items ALTER square DROP EXPRESSION;
CALL etl_sink_sync();
SELECT t.latest('dw.items');
SELECT t.items_differ(), t.status('dw.items');

-- Without a key nothing can be backfilled, so a person decides.
CREATE TABLE events (what text);
SELECT etl_sink_add('events', 'dw.events');
ALTER TABLE events ADD luck float8 DEFAULT random();
CALL etl_sink_sync();
SELECT t.latest('dw.events');
SELECT etl_sink_remove('dw.events');
SELECT t.latest('dw.events') LIMIT 1;
SELECT count(*), to_regclass('dw.events') FROM etlantic.sinks WHERE sink = 'dw.events';

-- A partitioned source keeps old rows' values in each partition.
CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO parts VALUES (1);
SELECT etl_sink_add('parts', 'dw.parts');
INSERT INTO dw.parts TABLE parts;
ALTER TABLE parts ADD a int DEFAULT 4, ADD b int;
CALL etl_sink_sync();
SELECT t.latest('dw.parts');
TABLE dw.parts;

-- An existing table is adopted: it gains what it lacks, and keeps what it has.
CREATE TABLE people (id int PRIMARY KEY, name text, age bigint, feel mood);
INSERT INTO people VALUES (1, 'Ann', 30, 'paid');
CREATE TABLE dw.people (id int PRIMARY KEY, age int NOT NULL, feel mood, loaded date DEFAULT '2000-01-01');
INSERT INTO dw.people VALUES (1, 30, 'paid');
SELECT etl_sink_add('people', 'dw.people');
SELECT t.columns('dw.people');
SELECT name FROM dw.people;
ALTER TABLE dw.people ADD ahead text;
ALTER TABLE people ADD ahead varchar(3);
ALTER TYPE mood ADD VALUE 'void';
CALL etl_sink_sync();
SELECT status, ddl FROM etlantic.sink_proposals WHERE sink = 'dw.people' ORDER BY id;
CREATE TABLE dw.misfit (id date);
SELECT etl_sink_add('people', 'dw.misfit');

-- An outside subject's types are mapped, and its names never collide.
CREATE FUNCTION t.record(fields text) RETURNS int LANGUAGE sql RETURN (etl_schema_record('kafka://clicks',
    etl_schema_parse('{"type": "record", "name": "c", "fields": [' || fields || ']}', 'avro'))).version;
\set fields '{"name": "xmin", "type": "int"}, {"name": "Url", "type": ["null", "string"]}, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}, {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}, {"name": "kind", "type": {"type": "enum", "name": "k", "symbols": ["A", "B"]}}, {"name": "ids", "type": {"type": "array", "items": "long"}, "default": []}, {"name": "extra", "type": {"type": "map", "values": "int"}}'
SELECT t.record(:'fields');
SELECT etl_sink_add('kafka://clicks', 'dw.clicks');
SELECT t.record(:'fields' || format(', {"name": "%1$sa", "type": "float", "default": 1.5}, {"name": "%1$sb", "type": {"type": "enum", "name": "l", "symbols": ["C"]}}', repeat('x', 70)));
CALL etl_sink_sync();
SELECT t.columns('dw.clicks');
SELECT t.status('dw.clicks');

-- Each sink of a subject follows by its own options.
SELECT etl_sink_add('items', 'dw.plain', '{"enums_as_text": true, "load_generated": true, "auto_apply": false}');
SELECT sink_column, type FROM etlantic.sink_columns WHERE sink = 'dw.plain' AND sink_column = 'feel';
ALTER TABLE items ADD cube int GENERATED ALWAYS AS (id * id * id) STORED;
CALL etl_sink_sync();
SELECT t.latest('dw.plain');
SELECT t.status('dw.plain'), t.status('dw.items');

-- Bad input.
SELECT etl_sink_add('nothing', 'dw.x');
SELECT etl_sink_add('kafka://nothing', 'dw.x');
SELECT etl_sink_add('items', 'dw.items');
SELECT etl_sink_add('items', 'items');
SELECT etl_sink_add('dw.items', 'items');
SELECT etl_sink_add('items', 'kafka://x');
SELECT etl_sink_add('items', 'nowhere.x');
SELECT etl_sink_add('items', 'pg_temp.x');
SELECT etl_sink_add('items', 'pg_catalog.pg_class');
SELECT etl_sink_add('items', 'etlantic.markers');
SELECT etl_sink_add('items', 'orders_pkey');
SELECT etl_sink_add('items', NULL);
SELECT etl_sink_add('items', 'dw.x', '[]');
SELECT etl_sink_add('items', 'dw.x', '{"exclud": []}');
SELECT etl_sink_add('items', 'dw.x', '{"lock_timeout": "soon"}');
SELECT etl_sink_add('items', 'dw.x', '{"rename": {"n": "id"}}');
SELECT etl_sink_add('items', 'dw.x', '{"rename": {"n": "ctid"}}');
SELECT etl_sink_add('items', 'dw.x', '{"exclude": ["Token"]}');
SELECT etl_sink_remove('dw.none');
SELECT etl_sink_apply(0);
SELECT etl_sink_apply(1);
SELECT etl_sink_swap('dw.items');

SELECT count(*) FROM etl_history_verify();
