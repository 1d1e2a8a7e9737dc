-- Loaded lineage: manual evidence, dbt manifests and OpenLineage events.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset null -
\set VERBOSITY terse

CREATE FUNCTION change(subject text, kind text, path text DEFAULT NULL) RETURNS change_set LANGUAGE sql
    RETURN jsonb_build_object('subject', subject, 'changes', jsonb_build_array(
        jsonb_build_object('kind', kind, 'path', path)))::change_set;
CREATE FUNCTION impact(subject text, path text, kind text DEFAULT 'field_removed')
RETURNS TABLE (consumer text, kind text, columns text, depth int, verdict text, owner text) LANGUAGE sql
BEGIN ATOMIC
    SELECT consumer, consumer_kind, string_agg(consumer_path, ',' ORDER BY consumer_path COLLATE "C"), depth, verdict, owner
    FROM etl_schema_impact(change(subject, impact.kind, impact.path))
    GROUP BY 1, 2, 4, 5, 6 ORDER BY depth, consumer COLLATE "C";
END;
CREATE FUNCTION forget(source text) RETURNS bigint LANGUAGE sql
    RETURN (SELECT count(*) FROM etl_lineage_load('consumers: []', 'manual', source));

CREATE TABLE orders (id int, total numeric, status text, customer int, note text);
CREATE TABLE customers (id int, name text);
CREATE VIEW totals AS SELECT id, total AS amount FROM orders;

--
-- Manual evidence
--
SELECT * FROM etl_lineage_load($$
consumers:
  - {name: revenue, kind: dashboard, owner: finance, reads: [{subject: public.totals, fields: [Amount]}]}
  - {name: counts, kind: dashboard, reads: [{subject: Public.Orders, fields: id}]}
  - {name: export, reads: [public.orders]}
  - {name: board pack, kind: report, owner: cfo, reads: [revenue]}
  - {name: dump, reads: [{subject: public.orders, fields: ["*"]}]}
  - {name: typo, reads: [{subject: public.orders, fields: [totl]}, public.missing]}
  - {name: idle}
  - {name: idle, description: again}
  - {name: geo, reads: [{subject: "kafka://trips", fields: [stops.lon, driverId]}]}
$$, 'manual', 'team');
SELECT consumer, consumer_kind, via, verdict, severity, owner, source, reason
FROM etl_schema_impact(change('public.orders', 'field_removed', 'total'));
SELECT * FROM impact('public.orders', 'extra', 'field_added') WHERE verdict <> 'unaffected';
SELECT * FROM impact('public.orders', NULL, 'subject_removed') WHERE verdict <> 'affected';
SELECT path, verdict FROM unnest('{stops, "stops[]", "stops[].lon", "stops[].lat", stop, "\"driverId\""}'::text[]) path,
                          impact('kafka://trips', path);
SELECT source, format, loaded_by, dependencies FROM etlantic.lineage_sources;
SELECT subject, consumer, fields, evidence FROM etlantic.lineage ORDER BY consumer COLLATE "C", 1;

-- Severity follows the change and its risks.
SELECT c.kind, c.risks, i.verdict, i.severity
FROM unnest('{field_removed, type_narrowed, field_renamed, type_changed, key_changed, field_replaced, unknown_change,
              enum_changed, default_changed, type_widened, representation_changed}'::text[]) k,
     change('public.orders', k, 'id') s, etl_changes(s) c, etl_schema_impact(s) i
WHERE consumer = 'counts';

-- A source replaces what it said before, and only that.  The file has a BOM and CRLF.
SELECT * FROM etl_lineage_load('{"consumers": [{"name": "other", "reads": ["public.customers"]}]}', 'manual', 'second');
SELECT * FROM etl_lineage_load(E'\uFEFFconsumers:\r\n\r\n- name: only\r\n  reads: [public.customers]\r\n', 'Manual', 'team');
SELECT source, subject, consumer FROM etlantic.lineage ORDER BY 1;

-- Consumers that are named as subjects are read as such, and may form a cycle.
SELECT * FROM etl_lineage_load($$
consumers:
  - {name: "s3://a", reads: [{subject: public.orders, fields: [note]}, "s3://b"]}
  - {name: "s3://b", reads: ["s3://a"]}
  - {name: public.customers, reads: ["s3://b"]}
$$, 'manual', 'team');
SELECT consumer, via, reason FROM etl_schema_impact(change('public.orders', 'field_removed', 'note')) WHERE verdict = 'affected';

-- Malformed evidence is an error, and leaves the source as it was.
SELECT etl_lineage_load('consumers: [', 'manual', 'team');
SELECT etl_lineage_load('', 'manual', 'team');
SELECT etl_lineage_load('{}', 'manual', 'team');
SELECT etl_lineage_load('consumers: [{kind: job}]', 'manual', 'team');
SELECT etl_lineage_load('consumers: [{name: a, read: []}]', 'manual', 'team');
SELECT etl_lineage_load('consumers: [{name: a, reads: [orders]}]', 'manual', 'team');
SELECT etl_lineage_load('consumers: [{name: a, reads: [{subject: a.b, fields: [""]}]}]', 'manual', 'team');
SELECT etl_lineage_load('consumers: [{name: a, reads: [{fields: [x]}]}]', 'manual', 'team');
SELECT etl_lineage_load('consumers: []', 'sqlmesh', 'team');
SELECT etl_lineage_load('consumers: []', 'manual', '');
SELECT etl_lineage_load('consumers: []', 'manual', repeat('x', 300));
SELECT etl_lineage_load(NULL, 'manual', 'team');
SELECT source, dependencies FROM etlantic.lineage_sources ORDER BY 1;
SELECT forget('team'), forget('second');
SELECT count(*) FROM etlantic.lineage_sources;

--
-- dbt
--
SELECT replace($$
{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "postgres"},
 "sources": {
  "source.p.shop.orders": {"resource_type": "source", "name": "orders", "database": "DB", "schema": "public",
                           "identifier": "orders", "relation_name": "DB.PUBLIC.Orders"},
  "source.p.shop.customers": {"resource_type": "source", "name": "customers", "database": "DB", "schema": "public"},
  "source.p.crm.orders": {"resource_type": "source", "name": "orders", "database": "crm", "schema": "public"}},
 "nodes": {
  "model.p.totals": {"resource_type": "model", "name": "totals", "schema": "public", "package_name": "p", "group": "money",
                     "depends_on": {"nodes": ["source.p.shop.orders"]}},
  "model.p.step": {"resource_type": "model", "name": "step", "schema": "public", "config": {"materialized": "ephemeral"},
                   "depends_on": {"nodes": ["model.p.totals", "model.p.disabled"]}},
  "model.p.mart.v2": {"resource_type": "model", "name": "mart", "alias": "mart_v2", "schema": "marts", "relation_name": null,
                      "config": {"meta": {"owner": "analytics"}}, "depends_on": {"nodes": ["model.p.step"]}},
  "model.p.elsewhere": {"resource_type": "model", "name": "elsewhere", "schema": "marts",
                        "depends_on": {"nodes": ["source.p.crm.orders"]}},
  "model.p.hard_coded": {"resource_type": "model", "name": "hard_coded"},
  "snapshot.p.history": {"resource_type": "snapshot", "name": "history", "schema": "snapshots",
                         "depends_on": {"nodes": ["source.p.shop.customers"]}},
  "test.p.not_null_note": {"resource_type": "test", "column_name": "note", "config": {"where": "status = 'x'"},
                           "test_metadata": {"name": "not_null", "kwargs": {"model": "source('shop', 'orders')"}},
                           "depends_on": {"nodes": ["source.p.shop.orders"]}},
  "test.p.related": {"resource_type": "test", "column_name": "customer", "test_metadata": {"name": "relationships",
                       "kwargs": {"model": "source('shop', 'orders')", "to": "source('shop', 'customers')", "field": "id"}},
                     "depends_on": {"nodes": ["source.p.shop.orders", "source.p.shop.customers"]}},
  "test.p.singular": {"resource_type": "test", "depends_on": {"nodes": ["model.p.mart.v2"]}}},
 "exposures": {"exposure.p.sales": {"resource_type": "exposure", "owner": {"name": null, "email": "sales@example.com"},
                                    "depends_on": {"nodes": ["model.p.mart.v2"]}}},
 "groups": {"group.p.money": {"owner": {"name": "Finance"}}}}
$$, 'DB', current_database()) AS manifest \gset
SELECT * FROM etl_lineage_load(:'manifest', 'dbt', 'project');
SELECT * FROM impact('public.orders', 'total');
SELECT consumer, via, reason FROM etl_schema_impact(change('public.orders', 'field_removed', 'total'))
WHERE consumer IN ('model.p.step', 'exposure.p.sales');

-- A model that is a view here is traced by column, and a test by the columns that it names.
SELECT field, consumer FROM unnest('{status, customer, note}'::text[]) field, impact('public.orders', field) WHERE verdict = 'affected';
SELECT field, consumer FROM unnest('{id, name}'::text[]) field, impact('public.customers', field) WHERE verdict = 'affected';
SELECT consumer FROM impact('marts.mart_v2', 'x');

-- A rename breaks the model's next run, although its view follows it.
SELECT consumer, severity FROM etl_schema_impact(change('public.orders', 'field_renamed', 'total')) WHERE verdict = 'affected';

-- The namespace says which of its databases is this one.
SELECT code FROM etl_lineage_load(:'manifest', 'dbt', 'project', 'crm') WHERE code LIKE '%database%';
SELECT consumer FROM impact('public.orders', 'total');

SELECT * FROM etl_lineage_load('{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v4.json",
    "adapter_type": "duckdb"}, "nodes": {"seed.p.s": {"database": "dev", "schema": "public", "name": "orders"}}}', 'dbt', 'project');
SELECT etl_lineage_load('{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}, "nodes": {}}', 'dbt', 'project');
SELECT etl_lineage_load('{"consumers": []}', 'dbt', 'project');
SELECT etl_lineage_load('{"nodes": []}', 'dbt', 'project');
SELECT etl_lineage_load('{"nodes": {"model.p.a": {"depends_on": {"nodes": [1]}}}}', 'dbt', 'project');
SELECT etl_lineage_load('{"nodes": {', 'dbt', 'project');

--
-- OpenLineage
--
CREATE FUNCTION dataset(namespace text, name text, facets jsonb DEFAULT '{}') RETURNS jsonb LANGUAGE sql
    RETURN jsonb_build_object('namespace', namespace, 'name', replace(name, 'DB', current_database()), 'facets', facets);
CREATE FUNCTION field(dataset jsonb, name text, indirect text DEFAULT NULL) RETURNS jsonb LANGUAGE sql
    RETURN dataset - 'facets' || jsonb_build_object('field', name, 'transformations', CASE WHEN indirect IS NOT NULL
        THEN jsonb_build_array(jsonb_build_object('type', 'INDIRECT', 'subtype', indirect)) END);
CREATE FUNCTION event(job text, inputs jsonb[], outputs jsonb[] DEFAULT '{}', facets jsonb DEFAULT '{}') RETURNS jsonb LANGUAGE sql
    RETURN jsonb_build_object('eventType', 'COMPLETE', 'run', jsonb_build_object('runId', job), 'inputs', inputs,
        'outputs', outputs, 'job', jsonb_build_object('namespace', 'etl', 'name', job, 'facets', facets));
SELECT dataset('postgres://main:5432', 'DB.public.orders') AS orders,
       dataset('s3://lake', 'daily') AS daily, dataset('hive://store', 'sales.daily') AS hive \gset
CREATE TABLE events (n serial, event jsonb);
INSERT INTO events (event) VALUES
    -- One run, in two events.
    (event('load', ARRAY[:'orders'::jsonb], '{}', '{"ownership": {"owners": [{"name": "team:data"}]}}')),
    (event('load', '{}', ARRAY[dataset('s3://lake', 'daily', jsonb_build_object(
        'schema', '{"fields": [{"name": "revenue"}, {"name": "ranking"}, {"name": "day"}]}'::jsonb,
        'symlinks', jsonb_build_object('identifiers', ARRAY[:'hive'::jsonb]),
        'columnLineage', jsonb_build_object(
            'dataset', ARRAY[field(:'orders', 'status', 'FILTER')],
            'fields', jsonb_build_object(
                'revenue', jsonb_build_object('inputFields', ARRAY[field(:'orders', 'TOTAL'), field(:'orders', 'id', 'JOIN')]),
                'ranking', jsonb_build_object('inputFields', ARRAY[field(:'orders', 'customer', 'WINDOW')])))))])),
    (event('rank', ARRAY[:'hive'::jsonb], ARRAY[dataset('kafka', 'ranks', jsonb_build_object(
        'columnLineage', jsonb_build_object('fields', jsonb_build_object(
            'place', jsonb_build_object('inputFields', ARRAY[field(:'hive', 'ranking')])))))])),
    (event('alert', ARRAY[dataset('kafka', 'ranks')]));
SELECT * FROM etl_lineage_load((SELECT jsonb_agg(event ORDER BY n)::text FROM events), 'openlineage', 'events');
SELECT * FROM impact('public.orders', 'total');
SELECT * FROM impact('public.orders', 'customer') WHERE verdict = 'affected';
SELECT field, columns FROM unnest('{id, status, note}'::text[]) field, impact('public.orders', field) WHERE consumer = 's3://lake/daily';
SELECT consumer, via, reason FROM etl_schema_impact(change('s3://lake/daily', 'field_removed', 'ranking'));

-- JSON Lines give the same.
CREATE TABLE from_array AS TABLE etlantic.lineage;
SELECT count(*) FROM etl_lineage_load((SELECT string_agg(event::text, E'\r\n\r\n' ORDER BY n) FROM events), 'openlineage', 'events');
(TABLE from_array EXCEPT TABLE etlantic.lineage) UNION ALL (TABLE etlantic.lineage EXCEPT TABLE from_array);

-- A column that only the job's SQL names may be in a filter; an output without column lineage takes all.
SELECT * FROM etl_lineage_load(event('old', ARRAY[:'orders'::jsonb, dataset('postgresql://user:secret@MAIN', 'public.customers')],
    ARRAY[dataset('file', '/tmp/out', jsonb_build_object('columnLineage', jsonb_build_object('fields', jsonb_build_object(
        'x', jsonb_build_object('inputFields', ARRAY[field(:'orders', 'total')], 'transformationType', 'IDENTITY')))))],
    '{"sql": {"query": "SELECT total AS x FROM orders, customers WHERE status = 1 -- note"}}')::text, 'openlineage', 'events');
SELECT field, columns, verdict FROM unnest('{total, status, note}'::text[]) field, impact('public.orders', field) WHERE kind = 'dataset';
SELECT consumer, reason FROM etl_schema_impact(change('public.customers', 'field_removed', 'name'));

-- A job that writes a partition reaches the readers of the tables above it, and not of those beside it.
CREATE TABLE sales (year int, month int, amount int, remark text) PARTITION BY LIST (year);
CREATE TABLE sales_27 PARTITION OF sales FOR VALUES IN (2027) PARTITION BY LIST (month);
CREATE TABLE sales_27_1 PARTITION OF sales_27 FOR VALUES IN (1);
CREATE TABLE sales_26 PARTITION OF sales FOR VALUES IN (2026);
CREATE VIEW all_amounts AS SELECT amount FROM sales;
CREATE VIEW all_remarks AS SELECT remark FROM sales;
CREATE VIEW amounts_27 AS SELECT amount FROM sales_27;
CREATE VIEW amounts_26 AS SELECT amount FROM sales_26;
SELECT dataset('s3://lake', 'till') AS till \gset
SELECT * FROM etl_lineage_load(jsonb_build_array(
    event('fill', ARRAY[:'till'::jsonb], ARRAY[dataset('postgres://main:5432', 'DB.public.sales_27_1', jsonb_build_object(
        'columnLineage', jsonb_build_object('fields', jsonb_build_object(
            'amount', jsonb_build_object('inputFields', ARRAY[field(:'till', 'paid')])))))]),
    event('read_all', ARRAY[dataset('postgres://main:5432', 'DB.public.sales')]),
    event('read_26', ARRAY[dataset('postgres://main:5432', 'DB.public.sales_26')]))::text,
    'openlineage', 'events', 'postgres://main');
SELECT consumer, kind, columns, depth, verdict FROM impact('s3://lake/till', 'paid');

-- A namespace keeps servers apart, and so does the database in a name.
SELECT jsonb_build_array(
    event('here', ARRAY[:'orders'::jsonb]),
    event('there', ARRAY[dataset('postgres://replica:5432', 'DB.public.orders')]),
    event('other_database', ARRAY[dataset('postgres://main:5432', 'crm.public.orders')]),
    event('mysql', ARRAY[dataset('mysql://main:5432', 'public.orders')]),
    event('named', ARRAY[dataset('shop_db', 'public.orders')])) AS servers \gset
\set jobs 'SELECT consumer, verdict FROM impact(''public.orders'', ''note'') WHERE kind = ''job'''
SELECT * FROM etl_lineage_load(:'servers', 'openlineage', 'events');
:jobs;
SELECT * FROM etl_lineage_load(:'servers', 'openlineage', 'events', 'postgresql://main');
:jobs;
SELECT * FROM etl_lineage_load(:'servers', 'openlineage', 'events', 'postgres://main/crm, shop_db');
:jobs;
SELECT code FROM etl_lineage_load(:'servers', 'openlineage', 'events', 'postgres://nowhere');
:jobs;
SELECT consumer FROM impact('openlineage://shop_db/public.orders', 'note');
SELECT * FROM etl_lineage_load(replace(:'servers', 'main:5432', 'localhost:' || current_setting('port')), 'openlineage', 'events');
:jobs;

-- Each query of a job counts, and not only its last.
SELECT code FROM etl_lineage_load((SELECT jsonb_agg(jsonb_set(
    event('two_queries', ARRAY[:'orders'::jsonb], ARRAY[dataset('s3://lake', 'ids', jsonb_build_object(
        'columnLineage', jsonb_build_object('fields', jsonb_build_object('id', jsonb_build_object(
            'inputFields', ARRAY[:'orders'::jsonb || '{"field": "id"}'])))))])::jsonb,
    '{job,facets}', jsonb_build_object('sql', jsonb_build_object('query', query))))::text
    FROM unnest(ARRAY['SELECT id FROM orders WHERE note IS NULL', 'SELECT id FROM orders']) query),
    'openlineage', 'events');
:jobs;

-- A dataset event can link a name that another source uses.
SELECT code FROM etl_lineage_load(jsonb_build_object('dataset', dataset('kafka', 'orders', jsonb_build_object(
    'symlinks', jsonb_build_object('identifiers', ARRAY[:'orders'::jsonb]))))::text, 'openlineage', 'events');
SELECT * FROM etl_lineage_load('consumers: [{name: stream, reads: [{subject: "kafka://orders", fields: [note]}]}]', 'manual', 'team');
SELECT * FROM impact('public.orders', 'note');

-- Gaps are warnings, and malformed events are errors.
SELECT * FROM etl_lineage_load(jsonb_build_array('{"eventType": "START"}'::jsonb,
    event('vague', ARRAY['{"name": "x"}', dataset('s3://lake', repeat('long', 1000))], ARRAY[dataset('s3://lake', 'out', jsonb_build_object(
        'columnLineage', jsonb_build_object('fields', jsonb_build_object('x', jsonb_build_object('inputFields', ARRAY[:'daily'::jsonb])))))])
    )::text, 'openlineage', 'events') WHERE code NOT IN ('no_local_dataset', 'no_column_lineage');
SELECT * FROM impact('s3://lake/daily', 'anything');
SELECT etl_lineage_load(E'{"job": {"name": "a"}}\n{"job": {"name": "b"}, "inputs": 1}', 'openlineage', 'events');
SELECT etl_lineage_load(E'{"job": {"name": "a"}}\n{"job": ', 'openlineage', 'events');
SELECT etl_lineage_load('{"nodes": {}}', 'openlineage', 'events');
SELECT etl_lineage_load('[1]', 'openlineage', 'events');
SELECT etl_lineage_load('', 'openlineage', 'events');
SELECT * FROM etl_lineage_load('[]', 'openlineage', 'events');
SELECT source FROM etlantic.lineage_sources;

-- "database.table" is in the schema public, unless a schema has the database's name.
\set jdbc 'SELECT count(*) FROM etl_lineage_load(event(''jdbc'', ARRAY[dataset(''postgres://main:5432'', ''shop.orders'')])::text, ''openlineage'', ''events'', ''postgres://main:5432/shop'')'
:jdbc;
:jobs;
CREATE SCHEMA shop;
:jdbc;
:jobs;
SELECT code FROM etl_lineage_load(event('jdbc', ARRAY[dataset('postgres://main:5432', 'DB.orders')])::text, 'openlineage', 'events');
:jobs;

-- The column lineage of a dataset event counts, and makes no job.
SELECT code FROM etl_lineage_load(jsonb_build_object('dataset', dataset('s3://lake', 'revenue', jsonb_build_object(
    'columnLineage', jsonb_build_object('fields', jsonb_build_object('sum', jsonb_build_object(
        'inputFields', ARRAY[field(:'orders', 'total')]))))))::text, 'openlineage', 'events');
SELECT * FROM impact('public.orders', 'total') WHERE kind IN ('dataset', 'job');
