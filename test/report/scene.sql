-- A small shop with a contract, consumers and a few decisions: what the report's picture shows.
CREATE ROLE ana LOGIN SUPERUSER;
CREATE ROLE deploy LOGIN SUPERUSER;
CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint NOT NULL, total numeric(10,2),
                     status text DEFAULT 'new');
CREATE TABLE customers (id bigint PRIMARY KEY, email varchar(100), country char(2));
SELECT etl_watch();
SELECT etl_policy_set('shop', '{"default": "record", "rules": [
    {"name": "keep-data", "kind": "field_removed", "action": "require_approval"},
    {"name": "tell-owners", "impact": "breaking", "action": "notify"}]}');
SELECT etl_watch(profile => 'shop');
SELECT etl_contract_register($$
version: 1.0.0
schema:
  - name: orders
    properties:
      - {name: id, physicalType: bigint, required: true}
      - {name: customer_id, physicalType: bigint, required: true}
      - {name: total, physicalType: "numeric(10,2)"}
$$, 'odcs', 'public');
SELECT etl_lineage_load($$
consumers:
  - {name: daily_revenue, kind: model, owner: analytics, reads: [{subject: public.orders, fields: [total]}]}
  - {name: invoice_export, kind: job, owner: billing, reads: [{subject: public.orders, fields: [id, total]}]}
  - {name: fulfilment, kind: service, owner: logistics, reads: [{subject: public.orders, fields: [status]}]}
  - {name: board_report, kind: dashboard, owner: finance, reads: [daily_revenue]}
  - {name: demand_forecast, kind: notebook, owner: planning, reads: [daily_revenue]}
$$, 'manual', 'catalog');

SET SESSION AUTHORIZATION deploy;
ALTER TABLE customers ALTER email TYPE varchar(320);
ALTER TABLE orders ADD placed_at timestamptz, ADD coupon text;
ALTER TABLE orders RENAME coupon TO promo_code;
SET SESSION AUTHORIZATION ana;
SELECT etl_schema_acknowledge('orders', 'accepted', 'Nothing reads the column yet.');
SET SESSION AUTHORIZATION deploy;
\set ON_ERROR_STOP off
ALTER TABLE customers DROP country;
\set ON_ERROR_STOP on
SET SESSION AUTHORIZATION ana;
SELECT etl_schema_approve(request, note => 'Moved to addresses.') FROM etlantic.refusals;
SET SESSION AUTHORIZATION deploy;
ALTER TABLE customers DROP country;
ALTER TABLE orders ALTER total TYPE numeric(8,2), ADD currency char(3);
RESET SESSION AUTHORIZATION;
