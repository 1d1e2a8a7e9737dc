-- Avro schemas, protocols and data files.
\set ECHO none
\i test/sql/formats.sql
\set ECHO all
CREATE FUNCTION avro(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'avro', object);
CREATE FUNCTION rec(fields text) RETURNS schema_observation
    LANGUAGE sql RETURN avro('{"type": "record", "name": "r", "fields": [' || fields || ']}');

SELECT $${"type": "record", "name": "Order", "namespace": "shop", "fields": [
  {"name": "id", "type": "long", "doc": "The key"},
  {"name": "note", "type": ["string", "null"], "default": "it's"},
  {"name": "either", "type": ["int", "null", {"type": "array", "items": "bytes"}]},
  {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["new", "done"]}},
  {"name": "was", "type": ["null", "shop.State"], "default": null},
  {"name": "early", "type": "Hash"},
  {"name": "hashes", "type": {"type": "map", "values": {"type": "fixed", "name": "Hash", "size": 4}}},
  {"name": "parent", "type": ["null", "Order"]}]}$$ AS orders \gset
SELECT fields(avro(:'orders'));
SELECT part(avro(:'orders'), '$.fields[0]');
SELECT fields(avro(:'orders', 'State'));
SELECT avro(:'orders', 'Missing');

-- Logical types.  One that is unknown or does not suit its base type is ignored, as Avro asks.
SELECT t, (SELECT logical_type FROM etl_schema_fields(avro('{"name": "f", ' || t || '}')))
FROM unnest(ARRAY[
    '"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2',
    '"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 3',
    '"type": "fixed", "size": 4, "logicalType": "decimal", "precision": 9',
    '"type": "fixed", "size": 4, "logicalType": "decimal", "precision": 10',
    '"type": "fixed", "size": 16, "logicalType": "uuid"',
    '"type": "fixed", "size": 12, "logicalType": "duration"',
    '"type": "int", "logicalType": "date"', '"type": "long", "logicalType": "date"',
    '"type": "int", "logicalType": "time-millis"', '"type": "long", "logicalType": "timestamp-nanos"',
    '"type": "long", "logicalType": "local-timestamp-micros"',
    '"type": "string", "logicalType": "color"']) t;

SELECT fields(rec($$
  {"name": "a", "default": "\u00ff\u0085", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}},
  {"name": "b", "default": -1, "type": {"type": "long", "logicalType": "timestamp-millis"}},
  {"name": "c", "default": 19782, "type": {"type": "int", "logicalType": "date"}},
  {"name": "d", "default": "\u0000\u00ff", "type": "bytes"},
  {"name": "e", "default": 1.50, "type": "double"},
  {"name": "f", "default": [], "type": {"type": "array", "items": "int"}}$$));

-- A record and a table that state the same things have one fingerprint.
CREATE TYPE state AS ENUM ('new', 'done');
CREATE TABLE jobs (id bigint NOT NULL, state state NOT NULL DEFAULT 'new', tries int DEFAULT 3);
SELECT etl_schema_fingerprint(etl_schema_inspect('jobs')) = etl_schema_fingerprint(rec($$
  {"name": "tries", "type": ["int", "null"], "default": 3}, {"name": "id", "type": "long"},
  {"name": "state", "default": "new", "type": {"type": "enum", "name": "S", "symbols": ["new", "done"]}}$$));

-- Only an alias makes a rename.
SELECT changes(rec('{"name": "a", "type": "int"}, {"name": "b", "type": "int"}'),
               rec('{"name": "x", "type": "long", "aliases": ["a"]}, {"name": "y", "type": "int"}'));
SELECT changes(
    rec('{"name": "u", "type": ["int", {"type": "fixed", "name": "n.Old", "size": 1}]}'),
    rec('{"name": "u", "type": ["int", {"type": "fixed", "name": "n.New", "size": 1, "aliases": ["n.Old"]}]}'));

-- One name in two namespaces.
SELECT $${"protocol": "P", "namespace": "a", "types": [
  {"type": "record", "name": "T", "fields": [{"name": "x", "type": "int"}]},
  {"type": "record", "name": "b.T", "fields": [{"name": "outer", "type": "a.T"}, {"name": "self", "type": "T"}]}
]}$$ AS protocol \gset
SELECT fields(avro(:'protocol', 'b.T'));
SELECT avro(:'protocol', 'T');

-- A registry's answer, and a data file whose rows are never looked at.
SELECT avro(json_build_object('subject', 'orders-value', 'id', 7, 'schema', :'orders')::text) = avro(:'orders');
SELECT 'Obj\001\004\024avro.codec\010null\026avro.schema\014"long"\000secret'::bytea AS file \gset
SELECT fields(etl_schema_parse(:'file'::bytea, 'avro'));
SELECT etl_schema_parse(substr(:'file'::bytea, 1, 30), 'avro');
SELECT etl_schema_parse('Obj\001\002\001'::bytea, 'avro');
SELECT etl_schema_parse('Obj\001\000'::bytea, 'avro');
SELECT prefixes(:'file', 'avro'), prefixes(convert_to(:'orders', 'UTF8'), 'avro');

SELECT rec('{"name": "a", "type": "Nope"}');
SELECT rec('{"name": "a"}');
SELECT rec('{"name": "a", "type": "int"}, {"name": "a", "type": "int"}');
SELECT rec('{"name": "a", "type": ["int", ["long"]]}');
SELECT rec('{"name": "a", "type": ["int", "int"]}');
SELECT rec('{"name": "a", "type": {"type": "record", "name": "r", "fields": []}}');
SELECT rec('{"name": "a", "type": {"type": "enum", "name": "e", "symbols": ["x", "x"]}}');
SELECT rec('{"name": "a", "type": "bytes", "default": "\u0100"}');

-- Each record holds the one before it twice.
\set VERBOSITY terse
SELECT avro('[{"type": "fixed", "name": "t0", "size": 1}, ' || string_agg(format(
    '{"type": "record", "name": "t%s", "fields": [{"name": "a", "type": "t%2$s"}, {"name": "b", "type": "t%2$s"}]}',
    n, n - 1), ', ' ORDER BY n) || ']', 't60') FROM generate_series(1, 60) n;
SELECT avro(format('[{"type": "fixed", "name": "f", "size": 1},
                     {"type": "record", "name": "r", "namespace": "%s", "fields": [%s]}]', repeat('n', 100000),
                   string_agg(format('{"name": "a%s", "type": "f"}', n), ', ')))
FROM generate_series(1, 10000) n;

-- What every format shares.
\set VERBOSITY default
SELECT etl_schema_parse(NULL::text, 'avro') IS NULL, etl_schema_parse('"int"', 'AVRO') = avro('"int"');
SELECT etl_schema_parse('"int"', NULL);
SELECT etl_schema_parse('\xfffe7b00'::bytea, 'avro');
SELECT etl_schema_parse(avro(:'orders')::text, 'etlantic') = avro(:'orders');
