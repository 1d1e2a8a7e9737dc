-- Quality rules and adapters in an impact, and consumers in a proposal.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset null -

CREATE TABLE orders (id int, total int, tax int, note text);
CREATE VIEW totals AS SELECT total AS amount FROM orders;
SELECT count(*) FROM etl_contract_register($$
schema:
  - name: orders
    quality: [{name: balanced, type: sql, query: "SELECT count(*) FROM orders WHERE tax > total"}]
    properties:
      - {name: total, physicalType: int, quality: [{metric: nullValues, mustBe: 0}]}
      - {name: tax, physicalType: int}
      - {name: note, physicalType: text}
  - name: totals
    properties: [{name: amount, physicalType: int, quality: [{name: positive}]}]
$$);
SELECT field, consumer, depth, verdict, source
FROM unnest('{total, tax, note}'::text[]) field,
     etl_schema_impact(format('{"subject": "public.orders", "changes": [{"kind": "field_removed", "path": "%s"}]}', field)::change_set)
WHERE consumer_kind = 'quality_rule';

-- Those who read through an adapter are spared.
CREATE TABLE people (id int, name text);
CREATE VIEW people_v1 AS SELECT id, name FROM people;
SELECT FROM etl_watch();
SELECT FROM etl_adapter_register('people', 'people_v1');
SELECT * FROM etl_lineage_load($$
consumers:
  - {name: old report, reads: [public.people_v1]}
  - {name: direct, owner: sales, reads: [{subject: public.people, fields: [name]}, {subject: public.orders, fields: [note]}]}
$$, 'manual', 'bi');
ALTER TABLE people RENAME name TO full_name;
SELECT consumer, consumer_kind, verdict, reason FROM etlantic.impacts WHERE subject = 'public.people' ORDER BY 1;
SELECT consumer, consumer_kind, verdict FROM etl_schema_impact(etl_schema_diff('people@previous', 'people'));

ALTER TABLE orders DROP COLUMN note;
SELECT c ->> 'consumer' AS consumer, c ->> 'owner' AS owner
FROM jsonb_array_elements(etl_schema_propose('orders') -> 'consumers') c WHERE c ->> 'path' = 'note';
