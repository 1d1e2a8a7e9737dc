-- Contracts: relationships, physical types, what only rows could show, and misspelt keys.
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
SELECT FROM etl_watch();
CREATE FUNCTION verdicts(subject text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', verdict, kind, path, note) FROM etl_schema_check(subject) WHERE basis = 'contract' $$;

-- References go by the contract's names or ids, and a composite key may have any order.
CREATE TABLE "Port" (id int PRIMARY KEY, land text, code text, UNIQUE (land, code));
CREATE TABLE ship (id int PRIMARY KEY, port int CONSTRAINT home REFERENCES "Port", tug int REFERENCES ship,
    land text, code text, CONSTRAINT berth FOREIGN KEY (code, land) REFERENCES "Port" (code, land));
SELECT etl_contract_register($$
schema:
  - {name: ports, id: p, physicalName: Port, properties: [{name: key, id: k, physicalName: id}, {name: land}, {name: code}]}
  - name: ship
    relationships: [{from: [ship.land, ship.code], to: [ports.land, ports.code]}]
    properties:
      - {name: id}
      - {name: port, relationships: [{to: ports.key}, {to: /schema/p/properties/k}]}
      - {name: tug, relationships: [{to: ship.id}]}
      - {name: land}
      - {name: code}
$$);
SELECT verdicts('ship');
SELECT etl_policy_set('promises', '{"rules": [{"verdict": "violated", "action": "block_step"},
    {"verdict": "unverifiable", "action": "block_step"}]}') IS NULL;
SELECT FROM etl_watch(profile => 'promises');
\set VERBOSITY sqlstate
ALTER TABLE ship DROP CONSTRAINT home;
\set VERBOSITY terse
BEGIN;
ALTER TABLE ship DROP CONSTRAINT home, DROP CONSTRAINT berth, DROP CONSTRAINT ship_tug_fkey;
SELECT verdicts('ship');
-- Another table, crossed columns, and a key that old rows may break.
ALTER TABLE ship ADD FOREIGN KEY (port) REFERENCES ship, ADD FOREIGN KEY (land, code) REFERENCES "Port" (code, land),
    ADD FOREIGN KEY (tug) REFERENCES ship NOT VALID;
SELECT verdicts('ship');
ROLLBACK;

-- A relationship that was never kept blames no other change.
CREATE TABLE crew (ship int);
SELECT etl_contract_register('{schema: [{name: crew, properties: [{name: ship, relationships: [{to: ship.id}]}]}]}');
ALTER TABLE crew ADD name text;
SELECT verdicts('crew');

-- json is not jsonb, unless it is another engine's.
CREATE TABLE wire (a jsonb, b json, c jsonb[], d jsonb, e text);
SELECT etl_contract_register('{schema: [{name: wire, properties: [{name: a, physicalType: JSONB}, {name: b, physicalType: json},
    {name: c, physicalType: "jsonb[]"}, {name: d, physicalType: variant}, {name: e, physicalType: varchar}]}]}');
SELECT verdicts('wire');
\set VERBOSITY sqlstate
ALTER TABLE wire ALTER a TYPE json;
\set VERBOSITY terse
BEGIN;
ALTER TABLE wire ALTER a TYPE json, ALTER b TYPE jsonb, ALTER c TYPE json[], ALTER d TYPE json;
SELECT verdicts('wire');
SELECT etl_contract_register(etl_schema_propose('wire') #>> '{contract,text}');
SELECT verdicts('wire');
SELECT etl_contract_register('{servers: [{type: mysql}], schema: [{name: wire, properties: [{name: b, physicalType: json}]}]}');
SELECT count(*) FROM verdicts('wire') v WHERE v LIKE 'violated%';
ROLLBACK;

-- What only rows could show is listed, and holds up no change.
SELECT etl_contract_register('{schema: [{name: cargo, quality: [{metric: rowCount, mustBeGreaterThan: 0}], properties: [
    {name: tons, logicalType: integer, logicalTypeOptions: {minimum: 0}, relationships: [{to: "other.yaml#/schema/a/properties/b"}]},
    {name: code, logicalType: string, logicalTypeOptions: {maxLength: 5}}]}]}');
CREATE TABLE cargo (tons int, code varchar(5));
SELECT verdicts('cargo');
ALTER TABLE cargo ALTER tons TYPE bigint, ADD note text;
SELECT contract_status FROM etlantic.subjects WHERE subject = 'public.cargo';
SELECT etl_schema_propose('cargo') ->> 'action';
SELECT etl_contract_register('{schema: [{name: staff, properties: [
    {name: mail, logicalType: string, logicalTypeOptions: {format: email}},
    {name: badge, logicalType: string, logicalTypeOptions: {format: uuid}},
    {name: id, logicalType: string, logicalTypeOptions: {format: uuid}},
    {name: age, physicalType: int, logicalType: integer, logicalTypeOptions: {format: u8}},
    {name: pay, physicalType: int, logicalType: integer, logicalTypeOptions: {format: i64}},
    {name: papers, logicalType: object, logicalTypeOptions: {required: [passport]}}]}]}');
CREATE TABLE staff (mail text, badge text, id uuid, age int, pay int, papers jsonb);
SELECT verdicts('staff');

-- Misspelt keys
SELECT etl_contract_register('{schema: [{name: t, properties: [{name: a, requried: true}]}]}');
SELECT etl_contract_register('{schema: [{name: t, properties: [{name: a, items: {logicalTypeOptions: {minimun: 1}}}]}]}');
SELECT etl_contract_register('{schema: [{name: t, propertys: []}]}');
SELECT etl_contract_register('{owner: R&D, schema: [{name: t}]}');
SELECT etl_contract_register('{apiVersion: v3.1.0, schema: [{name: t, quality: [{metric: rowCount, atLeast: 1}]}]}');
SELECT etl_contract_register('{apiVersion: v3.1.0, team: {members: [{mail: a}]}, schema: [{name: t}]}');
SELECT etl_contract_register('{apiVersion: v3.0.2, servers: [{type: postgres, shcema: s}], schema: [{name: t}]}');
SELECT etl_schema_parse('{apiVersion: v3.0.2, common: &c {name: a}, schema: [{name: t, quality: [{atLeast: 1}], properties: [*c]}]}', 'odcs') IS NOT NULL;
SELECT etl_contract_register('{stauts: retired, schema: [{name: t}]}');
