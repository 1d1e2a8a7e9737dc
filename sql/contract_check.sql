\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
SELECT FROM etl_watch();

CREATE FUNCTION verdicts(subject text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', verdict, kind, path, before, '->', after, '(' || impact || ')')
    FROM etl_schema_check(subject) WHERE basis = 'contract' $$;
CREATE FUNCTION odcs(name text, properties text, standard text DEFAULT 'v3.1.0') RETURNS text
    LANGUAGE sql AS $$
    SELECT format('{apiVersion: %s, version: 1.0.0, schema: [{name: %s, properties: [%s]}]}',
                  standard, name, properties) $$;

-- A subject need not exist, and the same document makes one revision.
\set contract 'odcs(''orders'', $$ {name: id, physicalType: int4, primaryKey: true}, {name: total, physicalType: "DECIMAL(8, 2)", required: true}, {name: code, physicalType: "varchar[50]", unique: true}, {name: state, logicalType: string, enum: [new, paid, lost]}, {name: note} $$)'
SELECT etl_contract_register(:contract);
SELECT etl_contract_register(:contract);
SELECT subject, revision, in_force, status, format, version, document = :contract FROM etlantic.contracts;
SELECT event, subject, detail FROM etlantic.audit WHERE event LIKE 'contract%';
SELECT verdicts('orders');

-- An enum's order is no promise.
CREATE TYPE state AS ENUM ('paid', 'new', 'lost');
CREATE TABLE orders (id int PRIMARY KEY, total numeric(8,2) NOT NULL, code varchar(50) UNIQUE,
                     state state, note jsonb NOT NULL DEFAULT '{}');
SELECT verdicts('orders');
SELECT contract_status FROM etlantic.subjects WHERE subject = 'public.orders';
SELECT kind, impact FROM etl_changes(etl_schema_diff('orders@contract', 'orders')) WHERE path = 'state' AND before LIKE 'enum%';

-- Each kind of violation, and all three bases.
ALTER TYPE state ADD VALUE 'void';
BEGIN;
ALTER TABLE orders ADD extra text, DROP note, ALTER id TYPE bigint, ALTER total TYPE numeric(6,2),
    ALTER total DROP NOT NULL, DROP CONSTRAINT orders_pkey, DROP CONSTRAINT orders_code_key;
CREATE UNIQUE INDEX ON orders (code) WHERE id > 0;
SELECT verdicts('orders');
COMMIT;
SELECT basis, count(*), count(verdict), count(*) FILTER (WHERE kind = 'enum_changed')
FROM etl_schema_check('orders') GROUP BY 1 ORDER BY 1;
SELECT contract_status FROM etlantic.subjects WHERE subject = 'public.orders';

-- What the source cannot show is never a pass.
CREATE TABLE events (id int PRIMARY KEY, payload jsonb, kind text, side varchar(4) CHECK (side IN ('buy', 'sell')),
                     size int CHECK (size IN (1, 2, 3)), tags text[]);
CREATE VIEW event_view AS SELECT id FROM events;
SELECT etl_contract_register(odcs('events', $$
    {name: id}, {name: kind, physicalType: text, enum: [a, b]}, {name: side, enum: [sell, buy]},
    {name: size, physicalType: int, enum: [1, 2]},
    {name: payload, physicalType: jsonb, properties: [{name: user, properties: [{name: id, logicalType: integer}]}]},
    {name: tags, items: {physicalType: text, required: true}} $$));
SELECT verdicts('events');
SELECT etl_contract_register(odcs('event_view', '{name: id, primaryKey: true}'));
SELECT verdicts('event_view');
SELECT contract_status FROM etlantic.subjects WHERE subject = 'public.event_view';

-- A logical type stands for a family; version 3.0 has only "date".
CREATE DOMAIN email AS text;
CREATE TABLE loose (a uuid, b numeric(10), c real, d timestamptz, e email, f text, g text, h int, i text, j jsonb);
\set loose '$$ {name: a, logicalType: string}, {name: b, logicalType: integer}, {name: c, logicalType: number}, {name: d, logicalType: date}, {name: e, physicalType: public.email}, {name: f, physicalType: phone, logicalType: string}, {name: g, logicalType: number}, {name: h, logicalType: string}, {name: i, logicalType: string, logicalTypeOptions: {maxLength: 9}}, {name: j, logicalType: object} $$'
SELECT etl_contract_register(odcs('loose', :loose, 'v3.0.2'));
SELECT verdicts('loose');
SELECT etl_contract_register(odcs('loose', :loose));
SELECT v FROM verdicts('loose') v WHERE v LIKE '% d %';
SELECT revision, in_force, status FROM etlantic.contracts WHERE subject = 'public.loose' ORDER BY 1;

-- A retired revision ends a contract.
SELECT etl_contract_register('{status: retired, schema: [{name: loose}]}');
SELECT count(*) FROM verdicts('loose');
SELECT contract_status IS NULL FROM etlantic.subjects WHERE subject = 'public.loose';
SELECT etl_schema('loose@contract');

-- Which subjects a document binds.
\set two '$$ {servers: [{type: postgres, schema: sales}], schema: [{name: a}, {name: B, physicalName: other.B}]} $$'
SELECT etl_contract_register(:two);
SELECT etl_contract_register(:two, schema => 'Tenant 1');
SELECT etl_contract_register(:two, schema => 'kafka://');
SELECT etl_contract_register(:two, schema => '');
SELECT etl_contract_register(:two, subject => 'x.y', object => 'a');
SELECT etl_contract_register(:two, subject => 'x.y');
SELECT etl_contract_register('{schema: [{name: a}, {name: b, physicalName: a}]}');
SELECT etl_contract_register('{"type": "object"}', 'jsonschema');
SELECT etl_contract_register(NULL);
SELECT etl_contract_register('{schema: [{name: a}]}', 'nonsense');
SELECT etl_schema_check('nothing');

-- Other formats.  Of dbt's models, those that enforce a contract.
CREATE TABLE customers (id bigint, name varchar(20), extra int);
SELECT etl_contract_register($$
models:
  - name: customers
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: bigint, constraints: [{type: not_null}]}
      - {name: name, data_type: varchar}
  - {name: documented, columns: [{name: id}]}
$$, 'dbt');
SELECT verdicts('customers');
SELECT etl_contract_register('{"properties": {"id": {"type": "number"}, "name": {"type": "string"},
    "extra": {"type": "integer"}}}', 'jsonschema', subject => 'customers');
SELECT verdicts('customers');

CREATE FUNCTION avro(fields text) RETURNS text LANGUAGE sql
    RETURN format('{"type": "record", "name": "r", "fields": [%s]}', fields);
SELECT etl_contract_register(avro('{"name": "id", "type": "int"}'), 'avro', 'kafka://orders');
SELECT verdicts('kafka://orders');
SELECT version, impact FROM etl_schema_record('kafka://orders', etl_schema_parse(avro('{"name": "id", "type": ["null", "int"]}'), 'avro'));
SELECT verdicts('kafka://orders');

-- The modes of schema registries.
CREATE FUNCTION modes(fields text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(mode, ' '), 'none')
    FROM unnest('{backward,forward,full,backward_transitive,forward_transitive,FULL_TRANSITIVE}'::text[]) mode
    WHERE etl_schema_compatible('kafka://m', etl_schema_parse(avro(fields), 'avro'), mode) $$;
\set a '{"name": "a", "type": "int"}'
SELECT modes(:'a');
SELECT version FROM etl_schema_record('kafka://m', etl_schema_parse(avro(:'a'), 'avro'));
SELECT modes(:'a' || ', {"name": "b", "type": "int"}');
SELECT modes(:'a' || ', {"name": "b", "type": ["null", "int"]}');
SELECT modes(:'a' || ', {"name": "b", "type": ["null", "int"], "default": null}');
SELECT modes('');
SELECT modes('{"name": "a", "type": "float"}');
SELECT modes('{"name": "a", "type": ["string", "int"]}');
SELECT modes('{"name": "a", "type": "string"}');
SELECT modes('{"name": "z", "type": "int", "aliases": ["a"]}');
SELECT version FROM etl_schema_record('kafka://m', etl_schema_parse(avro(:'a' || ', {"name": "b", "type": "int", "default": 0}'), 'avro'));
SELECT modes(:'a' || ', {"name": "b", "type": "int"}');
SELECT * FROM etl_schema_incompatibilities('kafka://m', etl_schema_parse(avro('{"name": "b", "type": "long"}'), 'avro'), 'full_transitive');
SELECT etl_schema_compatible('customers', etl_schema_inspect('events'), 'sideways');
SELECT etl_schema_compatible('customers', etl_schema_inspect('customers'), 'full');

-- Rights: one role sees nothing of another's, even in a document that they share.
CREATE ROLE regress_a;
CREATE ROLE regress_b;
CREATE SCHEMA a AUTHORIZATION regress_a CREATE TABLE t (id int, added int);
CREATE SCHEMA b AUTHORIZATION regress_b CREATE TABLE t (secret int);
SELECT etl_contract_register('{schema: [{name: a.t, properties: [{name: id}]}, {name: b.t, properties: [{name: secret}]}]} # secret');
SET ROLE regress_a;
SELECT subject, status, document IS NULL FROM etlantic.contracts;
SELECT count(*) FROM etlantic.contract_document_log;
SELECT verdicts('a.t');
SELECT etl_schema_propose('a.t')::text LIKE '%secret%', etl_schema_propose('a.t') -> 'notes';
SELECT etlantic.contract_status('b.t') IS NULL;
SELECT etl_schema_check('b.t');
SELECT etl_schema('b.t@contract');
SELECT etl_contract_export('b.t');
SELECT etl_schema_propose('b.t');
SELECT etl_schema_compatible('b.t', etl_schema_inspect('a.t'));
SELECT etl_contract_register('{schema: [{name: a.t}]}');
SELECT etl_adapter_register('a.t', 'event_view');
RESET ROLE;
SELECT etl_grant('regress_a', 'admin', 'a.*');
SET ROLE regress_a;
SELECT etl_contract_register('{schema: [{name: a.t}, {name: b.t}]}');
SELECT etl_contract_register('{schema: [{name: a.t}]}');
SELECT revision, document FROM etlantic.contracts ORDER BY 1;
RESET ROLE;

-- Revisions are immutable, and signed.
DELETE FROM etlantic.contract_log;
SELECT count(*) FROM etl_history_verify();
