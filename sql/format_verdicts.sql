-- Each format's own rules decide whether a change is compatible, for the diff and for registry
-- compatibility alike.
\set ECHO none
\i test/sql/formats.sql
\set ECHO all
SELECT count(*) >= 0 FROM etl_watch(profile => 'production');
CREATE SEQUENCE pairs;

-- Whether the new schema reads old data, and the changes that are more than informational.
CREATE FUNCTION judged(old schema_observation, new schema_observation) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    subject text := 'pair://' || nextval('pairs');
BEGIN
    PERFORM etl_schema_record(subject, old);
    RETURN concat_ws(': ', CASE WHEN etl_schema_compatible(subject, new) THEN 'reads' ELSE 'fails' END,
        (SELECT string_agg(concat_ws(' ', kind, path, before || ' ->', after, '(' || impact || ')'), '; ')
         FROM etl_changes(etl_schema_diff(old, new)::text::change_set) WHERE impact <> 'informational'));
END $$;
CREATE FUNCTION judged(format text, old text, new text) RETURNS text
    LANGUAGE sql RETURN judged(etl_schema_parse(old, format), etl_schema_parse(new, format));
CREATE FUNCTION within(format text, template text, old text, new text) RETURNS text
    LANGUAGE sql RETURN judged(format, format(template, old), format(template, new));
CREATE FUNCTION avro(old text, new text) RETURNS text LANGUAGE sql
    RETURN within('avro', '{"type": "record", "name": "r", "fields": [{"name": "f", "type": %s}]}', old, new);
CREATE FUNCTION js(old text, new text) RETURNS text LANGUAGE sql
    RETURN within('jsonschema', '{"type": "object", "properties": {"f": %s}}', old, new);

-- Avro: names, which an alias can bridge, and a namespace does not change.
SELECT within('avro', '{"type": "record", "fields": [], %s}', '"name": "a.R"', new)
FROM unnest(ARRAY['"name": "a.S"', '"name": "a.S", "aliases": ["R"]', '"name": "b.S", "aliases": ["R"]', '"name": "b.R"']) new;
SELECT avro('{"type": "enum", "name": "E", "symbols": ["a", "b"]}', '{"type": "enum", ' || new || '}')
FROM unnest(ARRAY['"name": "F", "symbols": ["a", "b"]', '"name": "E", "symbols": ["b", "a"]',
                  '"name": "E", "symbols": ["a"]', '"name": "E", "symbols": ["a"], "default": "a"']) new;
-- Promotions and unions.
SELECT avro('"long"', new) FROM unnest(ARRAY['"float"', '"int"', '"null"', '["string", "double"]']) new;
SELECT avro('["int", "string"]', '["long", "bytes"]');
SELECT judged('avro', '"int"', '/* wider */ "long" // than before');
-- Logical types convert nothing.
SELECT avro('{"type": "long", "logicalType": "timestamp-millis"}', '{"type": "long"' || new || '}')
FROM unnest(ARRAY[', "logicalType": "timestamp-micros"', ', "logicalType": "local-timestamp-millis"', '']) new;
SELECT avro('{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}', '{"logicalType": "decimal", ' || new || '}')
FROM unnest(ARRAY['"type": "bytes", "precision": 12, "scale": 2', '"type": "bytes", "precision": 12, "scale": 3',
                  '"type": "fixed", "name": "D", "size": 8, "precision": 9, "scale": 2']) new;
SELECT avro('"string"', '{"type": "string", "logicalType": "uuid"}');

-- JSON Schema: each of these narrows, and its reverse widens.
SELECT js(wide, narrow) || E'\n  ' || js(narrow, wide) FROM (VALUES
    ('{"enum": [1, 2, 3]}', '{"const": 2}'),
    ('{"type": "integer", "maximum": 9007199254740993}', '{"type": "integer", "maximum": 9007199254740992}'),
    ('{"type": "number", "minimum": 0}', '{"type": "number", "minimum": 0, "exclusiveMinimum": true}'),
    ('{"type": "number", "multipleOf": 0.1}', '{"type": "number", "multipleOf": 0.3}'),
    ('{"type": "number"}', '{"type": "integer"}'),
    ('{"type": "string"}', '{"type": "string", "minLength": 1}'),
    ('{"type": "string"}', '{"type": "string", "pattern": "^a"}'),
    ('{"type": ["string", "null"]}', '{"type": "string"}'),
    ('{"type": "array"}', '{"type": "array", "uniqueItems": true}'),
    ('{"properties": {"a": {}}}', '{"properties": {"a": {}}, "additionalProperties": false}'),
    ('{"properties": {"a": {}}}', '{"properties": {"a": {}}, "required": ["a"]}')) pairs (wide, narrow);
SELECT js('{"type": "integer", "exclusiveMaximum": 10}', '{"type": "integer", "maximum": 9}');
SELECT js('{"type": "number", "minimum": 0, "maximum": 5}', '{"type": "number", "minimum": 1, "maximum": 6}');
-- Old data may have used a new property's name, unless its schema forbade that.
SELECT within('jsonschema', '{"properties": {"a": {}%s}, "additionalProperties": ' || open || '}', '', ', "b": {"type": "string"}')
FROM unnest('{true,false}'::text[]) open;
-- What cannot be decided is unknown.
SELECT js('{"type": "string", "pattern": "^a"}', '{"type": "string", "pattern": "^[ab]"}');
SELECT js('{"$ref": "a.json"}', '{"$ref": "b.json"}');
-- Branches that a property tells apart, and recursion.
SELECT within('jsonschema', '{"oneOf": [{"type": "object", "required": ["k"], "properties": {"k": {"const": 1}, "n": {"maximum": %s}}},
    {"type": "object", "required": ["k"], "properties": {"k": {"const": 2}, "next": {"$ref": "#"}}}]}', '5', new)
FROM unnest('{4,6}'::text[]) new;
SELECT judged('jsonschema', old, new) FROM (VALUES ('true', '{}'), ('false', 'true'), ('{}', 'false')) pairs (old, new);
-- Work is bounded: these choices combine in 2^40 ways.
SELECT within('jsonschema', '{"type": "integer", "maximum": %s, "allOf": ['
    || string_agg(format('{"anyOf": [{"minimum": %s}, {"multipleOf": %s}]}', -n, n), ',') || ']}', '5', '6')
FROM generate_series(1, 40) n;
-- An observation's text may hold anything in place of the assertions.
CREATE FUNCTION asserting(assertions text) RETURNS schema_observation LANGUAGE sql
    RETURN jsonb_set(etl_schema_parse('{}', 'jsonschema')::jsonb - 'digest', '{details,rules.jsonschema}',
                     to_jsonb(assertions))::text::schema_observation;
SELECT count(etl_schema_diff(a, b)), count(etl_schema_diff(b, a))
FROM unnest('{$ref,type,enum,const,required,properties,patternProperties,additionalProperties,items,prefixItems,'
            'anyOf,oneOf,allOf,not,if,maximum,multipleOf,maxLength,pattern,format}'::text[]) keyword,
    unnest(ARRAY['null', '7', '"u"', '[null, 9, []]', '{"a": null}']) value,
    asserting(format('{"schemas": [{"%s": %s}]}', keyword, value)) a,
    LATERAL (VALUES (asserting('[]')), (asserting(format('{"schemas": [{"%s": [{}], "minimum": 1}]}', keyword)))) others (b);
-- Annotations are not kept.
SELECT etl_schema_parse('{"type": "string", "examples": ["secret"], "not": {"$ref": "#/gone"}}', 'jsonschema')::text LIKE '%secret%';

-- The same document differs only informationally from what a reader without these rules recorded.
SELECT judged((etl_schema_parse(document, format)::jsonb - 'details' - 'digest')::text::schema_observation,
              etl_schema_parse(document, format))
FROM (VALUES ('avro', '{"type": "record", "name": "r", "fields": [{"name": "f", "type": ["null", "r"]}]}'),
             ('avro', '"int"'), ('jsonschema', '{"properties": {"f": {"enum": [1, 2]}}}')) documents (format, document);

-- Other limits keep the fingerprint, and still make a version that can close the gate.
CREATE FUNCTION record_range(low int, high int) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', version, impact, action) FROM etl_schema_record('topic://range', etl_schema_parse(
        format('{"type": "number", "minimum": %s, "maximum": %s}', low, high), 'jsonschema')) $$;
SELECT record_range(0, 5);
SELECT record_range(1, 6);
SELECT etl_schema_gate('topic://range');

-- Delta: column mapping is switched on.
SELECT within('delta', '{"metaData": {"id": "t", "schemaString": "{\"type\": \"struct\", \"fields\": [{\"name\": \"id\", '
    '\"type\": \"long\", \"nullable\": false, \"metadata\": {%s}}]}"}}', '', '\"delta.columnMapping.id\": 1');

-- Iceberg: only the initial default fills in old rows.
SELECT within('iceberg', '{"type": "struct", "fields": [{"id": 1, "name": "a", "type": "int", "required": true}%s]}', '',
    ', {"id": 2, "name": "b", "type": "int", "required": true, ' || defaults || '}')
FROM unnest(ARRAY['"initial-default": 0', '"write-default": 0', '"initial-default": 0, "write-default": 0']) defaults;
SELECT within('iceberg', '{"type": "struct", "fields": [{"id": 1, "name": "a", "type": "%s", "required": false}]}', 'geometry', new)
FROM unnest(ARRAY['geometry(OGC:CRS84)', 'geometry(srid:3857)']) new;

-- Iceberg's metadata may be compressed.
\set gzip '\\x1f8b0800000000000203ab562aa92c4855b2522a2e292a4d2e51d2514acb4ccd492956b28aae56ca4c51b232d451ca4bcc05a948044a421567e6815416a516966616a5021501f5a6d6c6d602008e2c2b4d4d000000'
SELECT fields(etl_schema_parse(:'gzip'::bytea, 'iceberg'));
SELECT prefixes(:'gzip', 'iceberg');
SELECT etl_schema_parse(set_byte(:'gzip', length(:'gzip'::bytea) - 5, 0), 'iceberg');

-- A column that holds only nulls says nothing of its type.
SELECT judged('polars', old, new) FROM (VALUES ('{"a": "Int64"}', '{"a": "Null"}'), ('{"a": "Null"}', '{"a": "Int64"}')) pairs (old, new);

-- Nor does a decimal whose size pandas' writer took from the values.
\set folder `pwd`/test/data/columnar/
SELECT judged(etl_schema_parse(pg_read_binary_file(:'folder' || 'pandas_wide.' || format), format),
              etl_schema_parse(pg_read_binary_file(:'folder' || 'pandas_narrow.' || format), format))
FROM unnest('{arrow,parquet}'::text[]) format;

-- ODCS: a list of values is closed only if its rule tolerates no other.
SELECT tolerance, fields(etl_schema_parse('{schema: [{name: t, properties: [{name: a, logicalType: string, quality: '
    '[{metric: invalidValues, arguments: {validValues: [x]}, ' || tolerance || '}]}]}]}', 'odcs'))
FROM unnest(ARRAY['mustBeBetween: [0, 9]', 'mustBeBetween: [0, 0]', 'mustBeGreaterOrEqualTo: 0', 'mustBe: 0']) tolerance;

-- An empty union has no values.
SELECT avro('[]', '["int", "string"]'), avro('["int", "string"]', '[]'), avro('"null"', '[]');

-- JSON Schema: a dynamic reference leads to the outermost anchor.
\set list '"list": {"$id": "list", "type": "array", "items": {"$dynamicRef": "#item"}, "$defs": {"any": {"$dynamicAnchor": "item"}}}'
SELECT within('jsonschema', '{"$ref": "list", "$defs": {"own": {"$dynamicAnchor": "item", "type": "%s"}, ' || :'list' || '}}', old, new)
FROM (VALUES ('number', 'integer'), ('integer', 'number')) pairs (old, new);

-- If that depends on the way, nothing is decided.
SELECT within('jsonschema', '{"$ref": "mid", "$defs": {"mid": {"$id": "mid", "$ref": "list", '
    '"$defs": {"own": {"$dynamicAnchor": "item", "type": "%s"}}}, ' || :'list' || '}}', 'number', new)
FROM unnest('{number,integer}'::text[]) new;

-- Under another id, a relative reference names another document.
SELECT within('jsonschema', '{"$id": "https://example.com/%s/a", "properties": {"f": {"$ref": "b"}}}', 'v1', 'v2');

-- Draft 7 ignores an id beside a reference, and the keywords of later drafts.
SELECT within('jsonschema', '{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"f": {"$id": "x/", "$ref": "b"}}, '
    '"definitions": {"near": {"$id": "b", "type": "%s"}, "far": {"$id": "x/b"}}}', 'number', 'integer');
SELECT within('jsonschema', '{"$schema": "https://json-schema.org/%s/schema", "dependentRequired": {"a": ["b"]}}', 'draft-07', 'draft/2020-12');

-- A root with definitions is a schema if it refers to one, or asserts anything.
SELECT within('jsonschema', '{"$ref": "#/$defs/a", "$defs": {"a": {"maximum": %s}}}', '9', '5');
SELECT js('{"const": 1e308}', '{"multipleOf": 0.123456789}') ^@ 'fails';

-- Whether listed values match a pattern is not decided.  A decimal's bytes are no text.
SELECT js('{"type": "string", "enum": ["ab"]}', '{"type": "string", "pattern": "^a"}');
SELECT avro('{"type": "bytes", "logicalType": "decimal", "precision": 9}', '"string"');

-- Iceberg and Delta read old files only through the promotions that each lists.
SELECT within('iceberg', '{"type": "struct", "fields": [{"id": 1, "name": "a", "type": "%s", "required": false}]}', old, new)
FROM (VALUES ('int', 'long'), ('float', 'double'), ('decimal(9,2)', 'decimal(12,2)'), ('date', 'timestamp_ns'), ('unknown', 'uuid'),
             ('int', 'double'), ('int', 'decimal(20,0)'), ('decimal(9,2)', 'decimal(12,3)'), ('timestamp', 'timestamp_ns'),
             ('fixed[4]', 'binary'), ('uuid', 'unknown')) pairs (old, new);
SELECT within('delta', '{"metaData": {"id": "t", "schemaString": "{\"type\": \"struct\", \"fields\": [{\"name\": \"a\", '
    '\"type\": \"%s\", \"nullable\": true}]}"}}', old, new)
FROM (VALUES ('byte', 'long'), ('integer', 'double'), ('decimal(9,2)', 'decimal(12,3)'), ('long', 'decimal(20,0)'),
             ('date', 'timestamp_ntz'), ('short', 'float')) pairs (old, new);
SELECT within('iceberg', '{"type": "struct", "fields": [{"id": 1, "name": "a", "type": "int", "required": false, "initial-default": %s}]}', '1', '2');

-- A batch of nulls leaves the known types in the history, so that the next batch is held to them.
CREATE FUNCTION record_batch(subject text, batch schema_observation) RETURNS text LANGUAGE sql
    RETURN (SELECT concat_ws(' ', version, impact, action) FROM etl_schema_record(subject, batch));
SELECT record_batch('batch://nulls', etl_schema_parse(batch, 'polars')) FROM unnest(ARRAY[
    '{"a": "Int64", "s": "Struct({''x'': Int8})", "l": "List(String)"}', '{"a": "Null", "s": "Null", "l": "List(Null)"}',
    '{"a": "Null", "s": "Null", "l": "Null", "new": "Null"}', '{"a": "String", "s": "Null", "l": "Null", "new": "Int8"}']) batch;
SELECT fields(etl_schema('batch://nulls@latest'));

-- What was inferred breaks no contract that the values keep, and limits no sink.
SELECT etl_contract_register('{schema: [{name: t, properties: [{name: inferred, physicalType: "decimal(6,2)"},
    {name: sparse, logicalType: number}]}]}', subject => 'batch://decimals');
SELECT record_batch('batch://decimals', etl_schema_parse(pg_read_binary_file(:'folder' || 'pandas_narrow.parquet'), 'parquet'));
SELECT verdict, path FROM etl_schema_check('batch://decimals');
SELECT etl_sink_add('batch://decimals', 'public.decimals');
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'decimals'::regclass AND attname = 'inferred';
SELECT record_batch('batch://decimals', etl_schema_parse(pg_read_binary_file(:'folder' || 'pandas_wide.parquet'), 'parquet'));
