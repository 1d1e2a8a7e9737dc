-- dbt manifests, catalogs and YAML files.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION dbt(document text, object text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', o::jsonb ->> 'subject',
                     CASE WHEN o::text LIKE '%"etlantic.partial":"true"%' THEN 'partial' END,
                     (SELECT '(' || string_agg(concat(path, ' ', logical_type,
                                               CASE WHEN NOT nullable THEN '!' END), ', ') || ')'
                      FROM etl_schema_fields(o)))
    FROM etl_schema_parse(document, 'dbt', object) o $$;

SELECT $${
"metadata": {"adapter_type": "postgres"},
"nodes": {
  "model.shop.orders.v1": {"resource_type": "model", "name": "orders", "version": 1,
    "latest_version": 2, "schema": "marts", "alias": "orders_v1", "relation_name": null,
    "columns": {"id": {"name": "id", "data_type": null, "constraints": [{"type": "not_null"}]}}},
  "model.shop.orders.v2": {"resource_type": "model", "name": "orders", "version": 2,
    "latest_version": 2, "schema": "marts", "alias": "orders_v2", "contract": {"enforced": true},
    "constraints": [{"type": "primary_key", "columns": ["Line", "ID"]},
                    {"type": "check", "expression": "id > 0"}],
    "columns": {"ID": {"name": "ID", "data_type": "int"},
                "Line": {"name": "Line", "quote": true, "data_type": "int2"},
                "code": {"name": "code", "data_type": "string",
                         "constraints": [{"type": "not_null"}, {"type": "unique"}]}}},
  "model.shop.step": {"resource_type": "model", "name": "step", "schema": "marts",
    "config": {"materialized": "ephemeral"}, "columns": {"a": {"name": "a"}}},
  "seed.shop.people": {"resource_type": "seed", "name": "people", "schema": "seeds"},
  "snapshot.shop.past": {"resource_type": "snapshot", "name": "past", "schema": "old"},
  "test.shop.unique_id": {"resource_type": "test", "name": "unique_id"}},
"sources": {
  "source.shop.crm.people": {"resource_type": "source", "name": "people", "source_name": "crm",
    "schema": "raw", "identifier": "People"}}}$$ AS manifest \gset
SELECT o, dbt(:'manifest', o) FROM unnest(ARRAY[
    'orders', 'orders.v1', 'model.shop.orders.v1', 'marts.orders_v2', 'step', 'past', 'crm.people',
    'raw."People"', 'seeds.people']) o;
SELECT jsonb_path_query(etl_schema_parse(:'manifest', 'dbt', 'orders')::jsonb, p::jsonpath)
FROM unnest('{$.constraints[*],$.provenance.limitations}'::text[]) p;
SELECT dbt(:'manifest');
SELECT dbt(:'manifest', 'people');
SELECT dbt(:'manifest', 'unique_id');

-- A catalog orders by index, and BigQuery's lists a struct's members again.
SELECT dbt($${
"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"},
"nodes": {"model.shop.trips": {"metadata": {"schema": "marts", "name": "all_trips"}, "columns": {
  "stops.lon": {"name": "stops.lon", "type": "FLOAT64", "index": 3},
  "stops": {"name": "stops", "type": "ARRAY<STRUCT<lon FLOAT64>>", "index": 2},
  "a.b": {"name": "a.b", "type": "NUMERIC(8,2)", "index": 1}}}}}$$, 'trips');

SELECT $$
version: 2
models:
  - name: orders
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: bigint, constraints: [{type: primary_key}]}
      - {name: total, data_type: "numeric(12, 2)"}
      - {name: 2024, data_type: boolean}
    versions:
      - v: 10
        columns: [{include: all, exclude: [2024]}, {name: total, data_type: float8}]
      - v: 9
      - v: 1
        columns: [{include: [id]}]
  - name: notes
    columns: [{name: body, tests: [not_null]}]
sources:
  - name: crm
    tables: [{name: people, identifier: person, columns: [{name: id, data_type: uuid}]}]
$$ AS models \gset
SELECT o, dbt(:'models', o) FROM unnest('{orders,orders.v9,orders_v1,notes,people}'::text[]) o;

SELECT dbt('version: 2');
SELECT dbt('{"nodes": {"model.a.b": {"name": "b"}}}');
SELECT dbt('models: [{name: m, columns: [{data_type: int}]}]');
SELECT dbt('models: [{name: m, columns: [{name: a}, {name: a}]}]');
SELECT dbt('models: [{name: m, config: {contract: {enforced: true}},
                      constraints: [{type: unique, columns: [a]}]}]');
SELECT dbt('models: [{name: m, config: {contract: {enforced: true}}, columns: [
    {name: a, constraints: [{type: primary_key}]}, {name: b, constraints: [{type: primary_key}]}]}]');
SELECT dbt(left(:'manifest', 100));

-- An artifact is read a member at a time, in whatever order its parts come.
SELECT dbt(:'manifest'::jsonb::text, 'orders') = dbt(:'manifest', 'orders'),
       dbt(U&'\FEFF' || replace(:'manifest', E'\n', E'\r\n'), 'orders') = dbt(:'manifest', 'orders');
SELECT dbt('{"models": [{"name": "m", "columns": [{"name": "a"}]}], "vars": {"x": 1}}');
SELECT dbt(:'manifest' || ' {}', 'orders');
SELECT dbt('{"nodes": {} "sources": {}}');
SELECT dbt('{"nodes": {"a" {}}}');
SELECT dbt('{"nodes": {}, }');
SELECT dbt('{"nodes": {}, "macros": {"m": [1}}}');
