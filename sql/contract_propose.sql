\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
SELECT FROM etl_watch();

CREATE TYPE state AS ENUM ('new', 'paid');
CREATE TYPE place AS (zip int, "the city" text);
CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2) NOT NULL DEFAULT 0, code varchar(5) UNIQUE,
                     state state, home place, stops place[], channel text NOT NULL DEFAULT 'it''s \ web',
                     made date, origin inet, "select" int[]);
INSERT INTO orders VALUES (1, 9.5, 'abc', 'new', (1, 'x'), ARRAY[(2, 'y')::place], DEFAULT, '2027-01-01', NULL, '{1}'),
                          (2, 1, NULL, NULL, NULL, NULL, DEFAULT, NULL, NULL, NULL);
SELECT etl_contract_export('orders');
SELECT etl_contract_register($$
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.4.2
status: active
team: {members: [{username: ann, dateIn: 2024-01-31}]}
slaProperties: [{property: latency, value: 1.10, unit: d}]
schema:
  - name: other
    properties:
      - &id {name: id, physicalType: int, primaryKey: true}
  - name: orders
    tags: ["on"]
    quality: [{name: fresh, type: sql, query: "SELECT count(*) FROM orders WHERE made > now()", mustBe: 0}]
    properties:
      - *id
      - {name: total, logicalType: number, physicalType: "numeric(8,2)", required: true,
         description: What is owed, logicalTypeOptions: {minimum: 0}}
      - {name: Order code, physicalName: code, physicalType: varchar(5), unique: true}
      - name: state
        logicalType: string
        quality: [{name: known, metric: invalidValues, arguments: {validValues: [new, paid]}, mustBe: 0}]
      - {name: home, logicalType: object, properties: [{name: zip, physicalType: int}, {name: the city}]}
      - {name: channel, physicalType: text}
      - {name: made, logicalType: date}
      - {name: select, physicalType: "int[]"}
$$);
SELECT etl_lineage_load('{"consumers": [{"name": "revenue", "kind": "dashboard", "owner": "finance",
    "reads": [{"subject": "public.orders", "fields": ["code"]}]}]}', 'manual', 'test');
CREATE TABLE old_rows AS SELECT o::text AS row FROM orders o;

BEGIN;
ALTER TABLE orders RENAME code TO "Code; --";
ALTER TABLE orders ALTER id TYPE bigint, ALTER total TYPE numeric(12,4), ALTER total DROP NOT NULL,
    ALTER "Code; --" TYPE text, DROP CONSTRAINT orders_code_key, DROP channel, DROP origin,
    ALTER made TYPE timestamp, ALTER "select" TYPE text[], ADD added boolean;
ALTER TYPE state ADD VALUE 'void';
ALTER TYPE place RENAME ATTRIBUTE zip TO postcode;
COMMIT;
SELECT FROM etl_watch(profile => 'production');

CREATE TEMP TABLE proposal AS SELECT etl_schema_propose('orders') AS p;
SELECT concat_ws(' ', c ->> 'verdict', c ->> 'kind', c ->> 'path', c ->> 'after')
FROM proposal, jsonb_array_elements(p -> 'changes') c;
SELECT (p -> 'contract') - 'text', p ->> 'action' FROM proposal;
SELECT jsonb_array_elements(p -> 'approvals') FROM proposal;
SELECT c FROM proposal, jsonb_array_elements(p -> 'consumers') c WHERE c ->> 'consumer' = 'revenue';
SELECT jsonb_array_elements_text(p -> 'notes') FROM proposal;
SELECT p #>> '{contract,text}' FROM proposal;
SELECT max(revision) FROM etlantic.contracts;

-- The adapter restores the older shape and rows, and its test finds what a cast would lose.
SELECT p #>> '{adapter,sql}', p #>> '{adapter,register}' FROM proposal \gexec
\set ECHO none
SELECT p #>> '{adapter,test}' FROM proposal \gexec
\set ECHO all
SELECT kind, path FROM etl_changes(etl_schema_diff('orders@1', 'orders_v1')) WHERE impact > 'informational';
SELECT count(*) FROM orders_v1 v JOIN old_rows ON row = v::text;
INSERT INTO orders (id, total, "Code; --", made) VALUES (3, 1.2345, 'too long', '2027-01-01 12:00');
\set ECHO none
SELECT p #>> '{adapter,test}' FROM proposal \gexec
\set ECHO all

-- The next contract holds, and then nothing is left to revise.
SELECT etl_contract_register(p #>> '{contract,text}') FROM proposal;
SELECT count(*) FROM etl_schema_check('orders') WHERE basis = 'contract';
SELECT (etl_schema_propose('orders') -> 'contract') - 'text';
ALTER TABLE orders ADD one_more int;
SELECT (etl_schema_propose('orders') -> 'contract') - 'text';

-- A table that never kept its contract is adapted to the contract, whose text stays text.
SELECT FROM etl_watch(profile => 'development');
CREATE TABLE "odd ""one" (a text, b int, c int, PRIMARY KEY (b, c));
SELECT etl_contract_register($$
schema:
  - name: odd "one
    properties:
      - {name: a, physicalType: int, primaryKey: true}
      - {name: "x\"; DROP TABLE orders; --", physicalType: "text); DROP TABLE orders; --"}
      - {name: s, enum: ["it's"]}
$$);
SELECT a ->> 'sql', a ->> 'register', a ->> 'test'
FROM jsonb_extract_path(etl_schema_propose('"odd ""one"'), 'adapter') a \gexec
SELECT etl_contract_register(etl_schema_propose('"odd ""one"') #>> '{contract,text}');
SELECT count(*) FROM etl_schema_check('"odd ""one"') WHERE basis = 'contract';
SELECT path FROM etl_schema_fields(etl_schema('"odd ""one"@contract')) WHERE NOT nullable;

-- Where only a type's name tells of its members, the next text spells them out.
CREATE TABLE named (a place, b place);
SELECT etl_contract_register('{schema: [{name: named, properties: [{name: a, physicalType: "struct<>"},
    {name: b, physicalType: "struct<postcode: text>"}]}]}');
SELECT etl_contract_register(etl_schema_propose('named') #>> '{contract,text}');
SELECT count(*) FROM etl_schema_check('named') WHERE basis = 'contract';

-- Whatever type a column had and has, the adapter can be created and shows the old one.
SET jit = off;
CREATE TYPE pair AS (x state, y int[]);
CREATE TYPE floats AS RANGE (subtype = float8);
DO $$
DECLARE
    types text[] := '{boolean,smallint,bigint,numeric,real,text,char(2),bytea,bit(2),date,time,timetz,timestamptz(0),
        interval year,uuid,json,jsonb,inet,state,place,pair,int[],state[],pair[],int4range,floats}';
    adapter jsonb;
BEGIN
    EXECUTE (SELECT format('CREATE TABLE matrix (%s)', string_agg(format('%I %s', a || ' to ' || b, a), ', '))
             FROM unnest(types) a, unnest(types) b);
    COMMIT;
    DROP TABLE matrix;
    EXECUTE (SELECT format('CREATE TABLE matrix (%s)', string_agg(format('%I %s', a || ' to ' || b, b), ', '))
             FROM unnest(types) a, unnest(types) b);
    COMMIT;
    adapter := etl_schema_propose('matrix') -> 'adapter';
    EXECUTE adapter ->> 'sql';
    EXECUTE adapter ->> 'test';
    EXECUTE adapter ->> 'register';
END $$;
SELECT kind, path FROM etl_changes(etl_schema_diff('matrix@1', 'matrix_v1')) WHERE impact > 'informational';

-- A column whose name another has taken is read where its values are.
CREATE TABLE moved (a int, b int, c text);
INSERT INTO moved VALUES (1, 2, 'old');
BEGIN;
ALTER TABLE moved RENAME a TO spare;
ALTER TABLE moved RENAME b TO a;
ALTER TABLE moved RENAME spare TO b;
ALTER TABLE moved RENAME c TO c_old;
ALTER TABLE moved ADD c int;
COMMIT;
SELECT etl_schema_propose('moved') #>> '{adapter,sql}' \gexec
TABLE moved_v1;

-- Without a contract, the baseline is the basis.
CREATE TABLE plain (a int);
SELECT etl_schema_propose('plain') -> 'changes';
ALTER TABLE plain RENAME a TO b;
SELECT p ->> 'basis', p #>> '{changes,0,kind}', p #>> '{adapter,sql}' FROM etl_schema_propose('plain') p;

-- A registered adapter counts: no second one is proposed, and "adapt" needs no approval.
BEGIN;
SELECT etl_policy_set('adapting', '{"default": "adapt"}'), etl_watch(profile => 'adapting');
SELECT p ->> 'action', p ? 'adapter' FROM etl_schema_propose('plain') p;
CREATE VIEW plain_before AS SELECT b AS a FROM plain;
SELECT etl_adapter_register('plain', 'plain_before');
SELECT p ->> 'action', p ? 'adapter', p -> 'notes' FROM etl_schema_propose('plain') p;
ROLLBACK;
DROP TABLE plain;
SELECT p #>> '{changes,0,kind}', p ? 'adapter' FROM etl_schema_propose('plain') p;
SELECT etl_contract_export('plain@latest');

-- An outside subject's adapter reads its sink, or else a table that is named after it.
CREATE FUNCTION record(subject text, fields text) RETURNS integer LANGUAGE sql
    RETURN (etl_schema_record(subject, etl_schema_parse('{"type": "record", "name": "r", "fields": [' || fields || ']}', 'avro'))).version;
SELECT record(subject, '{"name": "a", "type": "int"}, {"name": "b", "type": "long", "default": 7},
    {"name": "e", "type": {"type": "enum", "name": "e", "symbols": ["x"]}}, {"name": "m", "type": {"type": "map", "values": "int"}},
    {"name": "s", "type": {"type": "record", "name": "s", "fields": [{"name": "n", "type": "int"}]}}')
FROM unnest('{kafka://clicks,s3://lake/a-b/}'::text[]) subject;
SELECT etl_sink_add('kafka://clicks', 'public.loaded');
INSERT INTO loaded VALUES (1, 2, 'x', '{}', '{"n": 3}');
SELECT record(subject, '{"name": "c", "aliases": ["a"], "type": "long"},
    {"name": "e", "type": {"type": "enum", "name": "e", "symbols": ["x", "y"]}},
    {"name": "s", "type": {"type": "record", "name": "s", "fields": [{"name": "n", "type": "long"}]}}')
FROM unnest('{kafka://clicks,s3://lake/a-b/}'::text[]) subject;
SELECT p #>> '{adapter,view}', p #>> '{notes,0}' FROM etl_schema_propose('s3://lake/a-b/') p;
CALL etl_sink_sync();
SELECT etl_sink_apply(proposal, drop_columns => true) FROM etlantic.sinks WHERE sink = 'public.loaded';
SELECT p #>> '{adapter,sql}', jsonb_pretty(p -> 'notes') FROM etl_schema_propose('kafka://clicks') p;
SELECT a ->> 'sql', a ->> 'test', a ->> 'register' FROM jsonb_extract_path(etl_schema_propose('kafka://clicks'), 'adapter') a \gexec
TABLE loaded_v1;
