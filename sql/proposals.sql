SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\set SHOW_CONTEXT never
CREATE ROLE agent;
CREATE ROLE reviewer;
CREATE ROLE steward;
CREATE SCHEMA shop;
CREATE SCHEMA hr;
CREATE TABLE shop.orders (id int PRIMARY KEY, total numeric(10,2));
CREATE TABLE shop.items (id int PRIMARY KEY);
CREATE TABLE hr.pay (id int PRIMARY KEY);
SELECT FROM etl_watch();
SELECT FROM etl_grant('agent', 'propose', 'shop.*'), etl_grant('reviewer', 'review', 'shop.*') b,
            etl_grant('steward', 'admin', 'shop.*') c;
SELECT * FROM etl_contract_register($$
apiVersion: v3.0.2
kind: DataContract
id: shop
version: 1.0.0
status: active
schema:
  - name: orders
    properties: [{name: id, physicalType: integer, required: true}, {name: total, physicalType: "numeric(10,2)"}]
  - name: items
    properties: [{name: id, physicalType: integer, required: true}]
$$, schema => 'shop');
ALTER TABLE shop.orders ADD coupon text;

-- An agent proposes, and can do nothing else.
SET SESSION AUTHORIZATION agent;
SELECT etl_proposal_add('shop.orders', etlantic_redacted.etl_schema_propose('shop.orders'));
SELECT etl_proposal_add('shop.orders', etlantic_redacted.etl_schema_propose('shop.orders'));
SELECT etl_proposal_add('shop.orders', '{"migration": "DROP TABLE shop.orders", "why": "Unused."}');
SELECT etl_proposal_add('hr.pay', '{"adapter": "CREATE VIEW v AS TABLE hr.pay"}');
SELECT etl_proposal_decide(3, true);
SELECT count(*) FROM etlantic.proposals;
SELECT id, subject, kind, status, proposal FROM etlantic_redacted.proposals ORDER BY id;

-- What is no proposal is refused.
SELECT etl_proposal_add('shop.orders', '{"sql": "SELECT 1"}');
SELECT etl_proposal_add('shop.orders', '[]');
SELECT etl_proposal_add('shop.orders', '{"migration": 1}');
SELECT etl_proposal_add('shop.orders', '{"contract": {"format": "avro"}}');
SELECT etl_proposal_add('shop.orders', '{"contract": {"format": "avro", "text": "{"}}');
SELECT etl_proposal_add('shop.orders', jsonb_build_object('migration', repeat('x', 4200000)));
SELECT etl_proposal_add('shop.orders', NULL);

-- A reviewer decides a migration, once. It is not run.
SET SESSION AUTHORIZATION reviewer;
SELECT etl_proposal_decide(1, true);
SELECT etl_proposal_decide(3, true, 'Next sprint.');
SELECT etl_proposal_decide(3, false);
SELECT etl_proposal_decide(99, false);
SELECT count(*) AS still_there FROM pg_class WHERE relname = 'orders';

-- An accepted contract binds its subject alone, and the proposal that it overtook cannot undo it.
SET SESSION AUTHORIZATION steward;
SELECT etl_proposal_decide(1, true);
SELECT subject, revision, version, status FROM etlantic.contracts WHERE in_force ORDER BY 1;
SELECT etl_proposal_decide(2, true);
SELECT etl_proposal_decide(2, false);
SELECT id, kind, status, actor, decided_by, note FROM etlantic.proposals ORDER BY id;
RESET SESSION AUTHORIZATION;
SELECT event, actor, detail FROM etlantic.audit WHERE event ~ '^proposal' ORDER BY id;

-- A classified subject is proposed for by its pseudonym, and its name does not come back.
SELECT FROM etl_grant('agent', 'redacted', 'hr.*'), etl_classify('hr.*');
SET SESSION AUTHORIZATION agent;
SELECT subject AS pseudonym FROM etlantic_redacted.subjects WHERE subject ~ '^redacted' AND subject_kind = 'table' \gset
SELECT etl_proposal_add(:'pseudonym', '{"adapter": "SELECT 1"}');
RESET SESSION AUTHORIZATION;
SELECT FROM etl_grant('agent', 'propose', 'hr.*');
SET SESSION AUTHORIZATION agent;
SELECT etl_proposal_add(:'pseudonym', '{"adapter": "SELECT 1"}');
SELECT etl_proposal_add('hr.pay', '{"adapter": "SELECT 1"}');
SELECT etl_proposal_add('redacted://000000000000', '{"adapter": "SELECT 1"}');
SELECT subject = :'pseudonym' AS is_masked FROM etlantic_redacted.proposals WHERE id = 4;
SELECT count(*) FROM etlantic.audit WHERE subject = 'hr.pay';
SET SESSION AUTHORIZATION reviewer;
SELECT etl_proposal_decide(4, true);
RESET SESSION AUTHORIZATION;
SELECT subject FROM etlantic.proposals WHERE id = 4;
SELECT * FROM etl_history_verify();
