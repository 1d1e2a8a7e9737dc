-- JSON Schema.
\set ECHO none
\i test/sql/formats.sql
\set ECHO all
CREATE FUNCTION js(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'jsonschema', object);

SELECT $${"type": "object", "required": ["id", "note", "tags", "undeclared"], "properties": {
  "id": {"type": "integer", "minimum": -2147483648, "exclusiveMaximum": 2147483648},
  "n": {"type": "integer", "minimum": 1, "default": 5},
  "price": {"type": "number"},
  "ratio": {"type": "number", "format": "double"},
  "note": {"type": ["string", "null"], "maxLength": 20, "examples": ["secret"]},
  "at": {"anyOf": [{"type": "null"}, {"type": "string", "format": "date-time"}]},
  "state": {"enum": ["new", "done", null]},
  "kind": {"oneOf": [{"const": "b"}, {"const": "a"}]},
  "either": {"type": ["integer", "string"]},
  "tags": {"type": "array", "items": {"type": "string", "format": "uuid"}, "maxItems": 3},
  "pair": {"prefixItems": [{"type": "integer"}, {"type": "number"}]},
  "counts": {"type": "object", "additionalProperties": {"type": "integer", "format": "int64"}},
  "blob": {"type": "object"},
  "anything": true,
  "never": false}}$$ AS orders \gset
SELECT fields(js(:'orders'));
SELECT js(:'orders')::text LIKE '%secret%', prefixes(convert_to(:'orders', 'UTF8'), 'jsonschema');
SELECT js(json_build_object('schemaType', 'JSON', 'schema', :'orders')::text) = js(:'orders');

-- The order of an enum's values means nothing here.
SELECT js('{"enum": ["a", "b"]}') = js('{"enum": ["b", "a", "b"]}');
SELECT changes(js('{"enum": ["b", "c"]}'), js('{"enum": ["c", "b", "a"]}'));

-- All parts hold, or one alternative does, or a condition decides.
SELECT fields(js($${"allOf": [
  {"properties": {"a": {"type": ["string", "null"], "maxLength": 9}, "e": {"enum": ["x", "y"]}}},
  {"properties": {"a": {"type": "string", "maxLength": 4}, "e": {"enum": ["y", "z"]}}, "required": ["a"]}]}$$));
SELECT fields(js($${"oneOf": [
  {"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["kind", "lives"]},
  {"properties": {"kind": {"const": "dog"}}, "required": ["kind"]}]}$$));
SELECT fields(js($${"properties": {"a": {"type": "string"}}, "if": {"required": ["a"]},
  "then": {"properties": {"a": {"maxLength": 1}, "b": {"type": "boolean"}}, "required": ["b"]}}$$));

-- References: by pointer, anchor and id.  Another document is never read.
SELECT $${"$id": "https://example.org/shop/order", "required": ["remote"], "properties": {
  "self": {"$ref": "#"},
  "tree": {"$ref": "#/$defs/node"},
  "escaped": {"$ref": "#/$defs/a~1b%20c"},
  "anchored": {"$ref": "#flag"},
  "bundled": {"$ref": "../common/day"},
  "absolute": {"$ref": "https://example.org/shop/order#flag"},
  "remote": {"$ref": "https://example.org/other#/x"}},
 "$defs": {
  "node": {"properties": {"children": {"items": {"$ref": "#/$defs/node"}}}},
  "a/b c": {"$anchor": "flag", "type": "boolean"},
  "day": {"$id": "/common/day", "$ref": "#/$defs/node",
          "$defs": {"node": {"type": "string", "format": "date"}}}}}$$ AS refs \gset
SELECT fields(js(:'refs'));
SELECT part(js(:'refs'), '$.provenance.limitations');
SELECT fields(js(:'refs', 'node'));
SELECT fields(js(:'refs', '#/properties/anchored'));
SELECT js(:'refs', 'missing');

-- Up to draft 7, what stands beside a reference is ignored.
SELECT fields(js(format('{"$schema": "%s", "$ref": "#/definitions/s", "maxLength": 2,
                          "definitions": {"s": {"type": "string"}}}', draft)))
FROM unnest('{http://json-schema.org/draft-07/schema#,https://json-schema.org/draft/2020-12/schema}'::text[]) draft;

-- OpenAPI
SELECT fields(js($${"components": {"schemas": {"Pet": {"required": ["a", "b"], "properties": {
  "a": {"type": "string", "nullable": true}, "b": {"type": "string", "format": "byte"}}}}}}$$, 'Pet'));

SELECT js('{"id": 1, "customer": "secret"}');
SELECT js('{"$defs": {"a": {}, "b": {}}}');
SELECT js('{"properties": {"a": {"type": "text"}}}');
SELECT js('{"properties": {"a": 1}}');
SELECT js('{"properties": {"a": {"anyOf": []}}}');
SELECT js('{"properties": {"a": {"$ref": "#/$defs/none"}}}');
SELECT js('{"$ref": "#"}');
SELECT js('{"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}}');

-- A chain of definitions, in which each uses the one before it.
CREATE FUNCTION chain(length int, link text, first text DEFAULT '{"type": "string"}')
RETURNS schema_observation LANGUAGE sql AS $$
    SELECT js(format('{"$defs": {"d0": %s, %s}}', first, string_agg(
        format('"d%s": %s', n, replace(link, '@', format('{"$ref": "#/$defs/d%s"}', n - 1))), ', ')),
        'd' || length)
    FROM generate_series(1, length) n $$;
SELECT fields(chain(900, '@'));
SELECT chain(100000, '@');
SELECT chain(60, '{"anyOf": [@, @]}');
SELECT chain(400, '{"anyOf": [{"const": "x"}, @]}',
             json_build_object('enum', ARRAY(SELECT generate_series(1, 50000)::text))::text);
SELECT chain(60, '{"anyOf": [@, @]}', json_build_object('description', repeat('x', 1000000))::text);
\set VERBOSITY terse
SELECT chain(60, '{"properties": {"a": @, "b": @}}');
SELECT chain(300, '{"items": @}');
