-- ODCS contracts, and the YAML that they are written in.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION odcs(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'odcs', object);
CREATE FUNCTION fields(document text, object text DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', path, logical_type,
                     CASE nullable WHEN true THEN 'null' WHEN false THEN 'not null' END)
    FROM etl_schema_fields(odcs(document, object)) $$;

SELECT $$
apiVersion: v3.1.0
id: shop
version: 1.10
servers:
  - {server: lake, type: s3}
  - {server: dev, type: postgres, schema: scratch}
  - {server: prod, type: postgres, schema: sales}
schema:
  - name: Orders
    physicalName: orders_v2
    properties:
      - {name: line, physicalType: int2, primaryKey: true}
      - {name: Order id, physicalName: id, physicalType: serial, primaryKey: true,
         primaryKeyPosition: 1, required: false, examples: [secret]}
      - {name: code, physicalType: "varchar[50]", unique: true, required: true}
      - name: state
        logicalType: string
        quality: [{metric: invalidValues, arguments: {validValues: [new, 1.10, new]}, mustBe: 0}]
  - name: crm.people
    properties:
      - {name: n, logicalType: integer}
      - {name: small, logicalType: integer, logicalTypeOptions: {format: u8}}
      - {name: ratio, logicalType: number}
      - {name: nick, logicalType: string, logicalTypeOptions: {maxLength: 9}, isNullable: false}
      - {name: seen, logicalType: timestamp, logicalTypeOptions: {timezone: true}, required: no}
      - {name: born, logicalType: date, logicalTypeOptions: {format: "yyyy-MM-dd HH:mm"}}
      - {name: domain, logicalType: object, physicalType: Flag}
      - {name: tier, physicalType: text, quality: [{rule: validValues, validValues: [a]}]}
      - name: mostly
        logicalType: string
        quality: [{arguments: {validValues: [a]}, mustBeLessThan: 5, unit: percent}]
      - {name: scores, physicalType: "int4[]", items: {logicalType: integer}}
      - name: stops
        logicalType: array
        items:
          logicalTypeOptions: {required: [lon]}
          properties: [{name: lon, physicalType: float8}, {name: note}]
$$ AS contract \gset
SELECT jsonb_path_query(odcs(:'contract', 'Orders')::jsonb, p::jsonpath)
FROM unnest('{$.fields[*],$.constraints[*],$.unstated,$.provenance.source_revision}'::text[]) p;
SELECT fields(:'contract', 'people');
SELECT o, odcs(:'contract', o)::jsonb ->> 'subject'
FROM unnest('{orders_v2,sales.orders_v2,ORDERS,crm.people}'::text[]) o;
SELECT odcs(:'contract');
SELECT odcs(:'contract', 'missing');

-- Neither the contract's version nor the way that it was saved changes the schema.
SELECT odcs(:'contract', 'Orders') = odcs(v, 'Orders')
FROM unnest(ARRAY[replace(:'contract', 'version: 1.10', 'version: 2'),
                  U&'\FEFF' || replace(:'contract', E'\n', E'\r\n'),
                  E'---\n' || :'contract' || E'---\n']) v;

-- Scalars stay as they were typed.  JSON and flow style are read too.
SELECT fields('{schema: [{name: t, properties: [{name: 2024}, {name: on}, {name: 1.10},
    {name: 007}, {name: True}, {name: 1e3}, {name: 99999999999999999999}, {name: !!str null}]}]}');
SELECT ascii(btrim(fields('{"schema": [{"name": "t", "properties": [{"name": "\ud83d\ude00"}]}]}'), '"'));

-- A mapping's own keys win over merged ones, and earlier sources over later ones.
SELECT fields($$
big: &big {physicalType: bigint, required: true}
small: &small {physicalType: smallint}
schema:
  - name: &name t
    properties:
      - {name: *name, <<: *big}
      - {required: false, <<: *big, name: b}
      - {name: c, <<: [*small, *big]}
$$);

-- Errors name the place.
SELECT odcs('');
SELECT odcs('just text');
SELECT odcs('schema: []');
SELECT odcs(E'apiVersion: v2.2.2\ndataset: []');
SELECT odcs('dataContractSpecification: 1.1.0');
SELECT odcs('schema: [{name: t, properties: [{physicalType: int}]}]');
SELECT odcs('schema: [{name: t, properties: [{name: a}, {name: b, physicalName: a}]}]');
SELECT odcs('schema: [{name: t, properties: [{name: a, required: maybe}]}]');
SELECT odcs('schema: [{name: t, properties: [{name: a, primaryKey: true, primaryKeyPosition: x}]}]');
SELECT odcs(E'schema:\n  - name: "cut');
SELECT odcs(E'schema:\n\t- name: t');
SELECT odcs(E'a: 1\nb: \x01');
SELECT odcs('{"schema": [{"name": ');
SELECT odcs(E'schema: []\nid: a\nschema: []');
SELECT odcs(E'a: 1\n---\nb: 2');
SELECT odcs('a: {{ template }}');
SELECT odcs('a: *missing');
SELECT odcs('a: &a [*a]');
SELECT odcs('a: {<<: 1}');
SELECT odcs(repeat('[', 1000000));
SELECT odcs(E'a0: &a0 x\n' || string_agg(format('a%s: &a%s [*a%s]', n, n, n - 1), E'\n' ORDER BY n))
FROM generate_series(1, 1100) n;
SELECT odcs(E'a0: &a0 x\n' || string_agg(format('a%s: &a%1$s [*a%s, *a%2$s]', n, n - 1), E'\n' ORDER BY n))
FROM generate_series(1, 60) n;
-- What would keep libyaml busy for longer than the text's size suggests.
SELECT odcs(repeat('{a: ', 1000000));
SELECT odcs(repeat('[', 900) || repeat('a,', 1000000));
SELECT odcs(repeat('- ', 1000000));
SELECT odcs(repeat(E'%TAG !a! b\n', 100000) || '---');
SELECT odcs('a: ' || repeat('{<<: ', 90) || '{' || string_agg('k' || n || ': 1', ', ') || repeat('}', 91))
FROM generate_series(1, 12000) n;
SELECT fields('tags: ' || repeat('[', 900) || repeat(']', 900) ||
              E'\nschema: [{name: t, properties: [{name: 5%TAG}]}]');
\set VERBOSITY terse
SELECT odcs('schema: [' || repeat('{name: a, properties: [', 300) || repeat(']}', 300) || ']');

-- Every prefix of a contract is read or refused as a bad document.
CREATE FUNCTION outcome(document text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM odcs(document, 'Orders');
    RETURN 'read';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT DISTINCT outcome(left(:'contract', n)) FROM generate_series(0, length(:'contract')) n ORDER BY 1;
