\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;

-- What the open transaction's commit would do with each change.
CREATE VIEW pending AS
SELECT concat_ws(' ', kind, path, impact, verdict, action) FROM etl_schema_pending()
WHERE subject <> 'public.state';   -- no contract binds the type itself
CREATE TYPE state AS ENUM ('new', 'paid');
CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2) NOT NULL, code text UNIQUE, state state,
                     short varchar(5), payload jsonb, free int);
SELECT etl_contract_register($$
schema:
  - name: orders
    properties:
      - {name: id, physicalType: int, primaryKey: true}
      - {name: total, physicalType: "numeric(8,2)", required: true}
      - {name: code, physicalType: text, unique: true}
      - {name: state, enum: [new, paid, void]}
      - {name: short, physicalType: varchar(20)}
      - {name: payload, properties: [{name: a}]}
      - {name: later, physicalType: int, required: true}
  - name: future
    properties:
      - {name: id, physicalType: bigint, required: true}
$$);
SELECT FROM etl_watch(profile => 'production');
SELECT contract_status FROM etlantic.subjects WHERE subject = 'public.orders';

-- A mild change that breaks a promise is refused.
ALTER TABLE orders ALTER total DROP NOT NULL;
SELECT attnotnull FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attname = 'total';
BEGIN;
ALTER TABLE orders ALTER total DROP NOT NULL, DROP CONSTRAINT orders_code_key, ALTER id TYPE bigint,
    ALTER payload TYPE json, ADD extra int;
ALTER TYPE state ADD VALUE 'lost';
TABLE pending;
ROLLBACK;
BEGIN;
ALTER TABLE orders DROP CONSTRAINT orders_pkey, DROP free;
ALTER TABLE orders RENAME code TO label;
TABLE pending;
ROLLBACK;
BEGIN;
DROP TABLE orders;
TABLE pending;
ROLLBACK;

-- Violations that were there blame no other change, nor a step towards the promise.
BEGIN;
ALTER TABLE orders ADD extra int, ADD later int, ALTER short TYPE varchar(10);
ALTER TYPE state ADD VALUE 'void';
TABLE pending;
COMMIT;
BEGIN;
ALTER TABLE orders ALTER short TYPE varchar(30);
TABLE pending;
ROLLBACK;

-- A new table is held to the contract that waited for it.
BEGIN;
CREATE TABLE future (id int);
TABLE pending;
COMMIT;
CREATE TABLE future (id bigint NOT NULL);

-- Rules on verdicts.  The history keeps the violation's impact.
SELECT etl_policy_set('promises', '{"rules": [
    {"name": "wider", "verdict": "violated", "impact": "conditionally_compatible", "action": "warn"},
    {"name": "promised", "verdict": "violated", "action": "block_step"},
    {"name": "unseen", "verdict": "unverifiable", "action": "quarantine"}]}');
SELECT FROM etl_watch(profile => 'promises');
ALTER TABLE orders DROP free;
ALTER TABLE orders DROP code;
ALTER TABLE orders ALTER id TYPE bigint;
SELECT version, kind, path, impact, action, note FROM etlantic.changes
WHERE subject = 'public.orders' AND version > 2 ORDER BY version;
BEGIN;
ALTER TABLE orders DROP payload, ADD payload jsonb;
TABLE pending;
ROLLBACK;

-- A check can keep a list of values, or break it.
CREATE TABLE sides (side text CONSTRAINT known CHECK (side IN ('buy', 'sell')));
SELECT etl_contract_register('{schema: [{name: sides, properties: [{name: side, enum: [buy, sell]}]}]}');
BEGIN;
ALTER TABLE sides DROP CONSTRAINT known;
TABLE pending;
ALTER TABLE sides ADD CONSTRAINT known CHECK (side IN ('buy', 'sell', 'hold'));
TABLE pending;
ROLLBACK;

-- A revision in the same transaction makes the change a kept promise.
BEGIN;
SELECT etl_contract_register('{schema: [{name: future, properties: [{name: id, physicalType: text}]}]}');
ALTER TABLE future ALTER id TYPE text;
COMMIT;

-- A subject that returns with the violation that it had breaks nothing anew.
CREATE VIEW rebuilt AS SELECT 1 AS a;
SELECT etl_contract_register('{schema: [{name: rebuilt, properties: [{name: a}, {name: b}]}]}');
SELECT FROM etl_watch(profile => 'development');
DROP VIEW rebuilt;
SELECT FROM etl_watch(profile => 'promises');
CREATE VIEW rebuilt AS SELECT 1 AS c;
CREATE VIEW rebuilt AS SELECT 1 AS a;

-- A change set alone gets the same verdicts.
CREATE TEMP TABLE candidate (LIKE orders INCLUDING ALL);
CREATE FUNCTION pg_temp.rule() RETURNS text LANGUAGE sql AS $$
    SELECT rule FROM etl_policy_evaluate(etl_schema_diff(etl_schema('orders'), etl_schema_inspect('candidate'))) $$;
ALTER TABLE candidate DROP extra;
SELECT pg_temp.rule();
ALTER TABLE candidate ALTER total TYPE numeric(9,2);
SELECT pg_temp.rule();
ALTER TABLE candidate DROP CONSTRAINT candidate_code_key;
SELECT pg_temp.rule();
SELECT rule FROM etl_policy_evaluate(etl_schema_diff('orders@previous', 'orders'));

-- The adapt action needs an adapter that shows the field as it was.
CREATE TABLE people (id int, name text, age int NOT NULL, unseen int);
CREATE VIEW people_v1 AS SELECT id, name, age, NULL::int AS unseen FROM people;
CREATE VIEW too_few AS SELECT id::text, name FROM people;
CREATE VIEW unrelated AS SELECT 1 AS id, '' AS name, 1 AS age, 1 AS unseen;
SELECT etl_policy_set('adapting', '{"rules": [{"subject": "public.people", "action": "adapt"}]}');
SELECT FROM etl_watch(profile => 'adapting');
ALTER TABLE people RENAME name TO full_name;
\set VERBOSITY default
SELECT etl_adapter_register('people', 'too_few');
SELECT etl_adapter_register('people', 'unrelated');
SELECT etl_adapter_register('people', 'orders');
\set VERBOSITY terse
SELECT etl_adapter_register('people', 'people_v1');
SELECT etl_adapter_register('people', 'people_v1');
ALTER TABLE people RENAME name TO full_name;
ALTER TABLE people DROP unseen;
SELECT version, kind, action, state FROM etlantic.changes WHERE subject = 'public.people' AND version > 1 ORDER BY 1;
BEGIN;
ALTER TABLE people ALTER age DROP NOT NULL;
ALTER TABLE people RENAME full_name TO third_name;
TABLE pending;
ROLLBACK;

-- It counts as it is at the commit: gone, rebuilt wrongly, rebuilt well.
BEGIN;
DROP VIEW people_v1;
ALTER TABLE people ALTER age TYPE smallint;
SELECT action FROM etl_schema_pending() WHERE subject = 'public.people';
SELECT adapter, presents, ok, problem FROM etlantic.adapters;
CREATE VIEW people_v1 AS SELECT id, full_name AS name, age, NULL::int AS unseen FROM people;
SELECT action FROM etl_schema_pending() WHERE subject = 'public.people';
SELECT adapter, presents, ok, problem FROM etlantic.adapters;
DROP VIEW people_v1;
CREATE VIEW people_v1 AS SELECT id, full_name AS name, age::int, NULL::int AS unseen FROM people;
COMMIT;
SELECT kind, action FROM etlantic.changes WHERE subject = 'public.people' AND version = 4;

-- A migration can take the proposed adapter before it commits.
SELECT etl_adapter_remove('people', 'people_v1');
SELECT etl_adapter_remove('people', 'people_v1');
ALTER TABLE people RENAME id TO person_id;
BEGIN;
ALTER TABLE people RENAME id TO person_id;
SELECT a ->> 'sql', a ->> 'register' FROM jsonb_extract_path(etl_schema_propose('people'), 'adapter') a \gexec
COMMIT;
SELECT kind, action FROM etlantic.changes WHERE subject = 'public.people' AND version = 5;
SELECT event, detail FROM etlantic.audit WHERE event LIKE 'adapter%' ORDER BY id;
SELECT count(*) FROM etl_history_verify();
