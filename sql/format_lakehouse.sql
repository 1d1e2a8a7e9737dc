-- Spark schemas, Delta logs and Iceberg metadata.
\set ECHO none
\i test/sql/formats.sql
\set ECHO all
CREATE FUNCTION struct(fields text) RETURNS text
    LANGUAGE sql RETURN '{"type": "struct", "fields": [' || fields || ']}';
CREATE FUNCTION spark(fields text) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(struct(fields), 'spark');

SELECT t, (SELECT logical_type FROM etl_schema_fields(etl_schema_parse(to_json(t)::text, 'spark')))
FROM unnest(ARRAY['byte', 'float', 'decimal', 'decimal(12, 2)', 'varchar(5)', 'char(2)', 'timestamp',
    'timestamp_ntz', 'time(3)', 'interval day to second', 'variant', 'void', 'geometry(4326)']) t;

SELECT $$
  {"name": "id", "type": "long", "nullable": false, "metadata": {"CURRENT_DEFAULT": "-1L", "ml_attr": {"vals": ["secret"]}}},
  {"name": "day", "type": "date", "metadata": {"CURRENT_DEFAULT": "DATE '2024-02-29'"}},
  {"name": "at", "type": "timestamp", "metadata": {"CURRENT_DEFAULT": "current_timestamp()"}},
  {"name": "tags", "type": {"type": "map", "keyType": "string", "valueContainsNull": false,
                            "valueType": {"type": "array", "elementType": "string", "containsNull": true}},
   "metadata": {"__CHAR_VARCHAR_TYPE_STRING": "map<char(2),array<varchar(9)>>",
                "__COLLATIONS": {"tags.value.element": "icu.UNICODE_CI"}}},
  {"name": "v", "type": {"type": "udt", "class": "VectorUDT", "sqlType": "binary"}}$$ AS columns \gset
SELECT fields(spark(:'columns'));
SELECT part(spark(:'columns'), 'strict $.**.collation');
SELECT spark(:'columns')::text LIKE '%secret%', prefixes(convert_to(struct(:'columns'), 'UTF8'), 'spark');
SELECT spark('{"name": "a", "type": "text"}');
SELECT spark('{"name": "a", "type": "decimal(0,0)"}');
SELECT spark('{"name": "a", "type": {"type": "array"}}');
SELECT spark('{"name": "a", "type": "long", "nullable": "no"}');
SELECT etl_schema_parse(struct(''), 'spark', 'a');

-- Delta
CREATE FUNCTION commit(id text, fields text, rest jsonb DEFAULT '{}') RETURNS text LANGUAGE sql
    RETURN jsonb_build_object('metaData', jsonb_build_object('id', id, 'schemaString', struct(fields)) || rest)
        || E'\n{"add": {"path": "secret", "stats": "{\\"minValues\\": {\\"a\\": \\"secret\\"}}"}}\n';
CREATE FUNCTION delta(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'delta', object);

SELECT $${"name": "a", "type": "integer", "metadata": {"delta.columnMapping.id": 1}},
         {"name": "b", "type": "string", "metadata": {"delta.columnMapping.id": 2}}$$ AS old,
       $${"name": "x", "type": "long", "metadata": {"delta.columnMapping.id": 1,
              "delta.typeChanges": [{"fromType": "integer", "toType": "long"}]}},
         {"name": "b", "type": "string", "metadata": {"delta.columnMapping.id": 3}}$$ AS new \gset
SELECT commit('t', :'old', '{"partitionColumns": ["A"]}')
    || commit('t', :'new', '{"partitionColumns": ["x"]}') AS log \gset
SELECT changes(delta(:'log', '0'), delta(:'log'));
SELECT changes(delta(:'log', 'unwidened'), delta(:'log'));
SELECT delta(:'log', '2');
SELECT delta(:'log')::text LIKE '%secret%', prefixes(convert_to(:'log', 'UTF8'), 'delta');
SELECT delta(U&'\FEFF' || replace(:'log', E'\n', E'\r\n\r\n')) = delta(:'log');

-- Another table's ids say nothing.
SELECT changes(delta(commit('t', :'old')), delta(commit('u', :'new')));

SELECT part(delta(commit('t', $$
  {"name": "id", "type": "long", "metadata": {"delta.identity.start": 1, "delta.identity.highWaterMark": 99}},
  {"name": "twice", "type": "long", "metadata": {"delta.generationExpression": "id * 2",
       "delta.invariants": "{\"expression\": {\"expression\": \"twice < 9\"}}"}}$$,
  '{"configuration": {"delta.constraints.positive": "id > 0"}}')), p::jsonpath)
FROM unnest('{$.fields[*],$.constraints[*]}'::text[]) p;

SELECT delta('{"commitInfo": {}}');
SELECT delta(E'{"commitInfo": {}}\n{"metaData": {"id": "t"}}');
SELECT delta(E'{"commitInfo": {}}\n{"metaData": ');
SELECT delta(commit('t', '{"name": '));
SELECT delta(commit('t', :'old', '{"partitionColumns": ["c"]}'));

-- Iceberg
CREATE FUNCTION iceberg(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'iceberg', object);

SELECT $${"format-version": 3, "table-uuid": "t", "current-schema-id": 5, "default-spec-id": 1,
"snapshots": [{"summary": {"partitions.region=secret": "1"}}],
"partition-specs": [{"spec-id": 0, "fields": []}, {"spec-id": 1, "fields": [
  {"source-id": 1, "transform": "bucket[4]"}, {"source-id": 9, "transform": "void"}]}],
"schemas": [
 {"type": "struct", "schema-id": 0, "identifier-field-ids": [1], "fields": [
  {"id": 1, "name": "id", "required": true, "type": "int"},
  {"id": 2, "name": "price", "required": false, "type": "decimal(9,2)"},
  {"id": 3, "name": "stops", "required": false, "type": {"type": "list", "element-id": 4, "element-required": true,
     "element": {"type": "struct", "fields": [{"id": 5, "name": "x", "required": true, "type": "float"}]}}}]},
 {"type": "struct", "schema-id": 5, "identifier-field-ids": [1], "fields": [
  {"id": 1, "name": "key", "required": true, "type": "long"},
  {"id": 2, "name": "price", "required": false, "type": "decimal(12, 2)"},
  {"id": 3, "name": "stops", "required": false, "type": {"type": "list", "element-id": 4, "element-required": true,
     "element": {"type": "struct", "fields": [{"id": 5, "name": "lon", "required": true, "type": "double"}]}}},
  {"id": 6, "name": "seen", "required": false, "type": "timestamptz_ns",
   "write-default": "2024-02-29T12:00:00.500000000+00:00"},
  {"id": 7, "name": "hashes", "required": false, "type": {"type": "map", "key-id": 8, "key": "uuid",
     "value-id": 10, "value": "fixed[4]", "value-required": false}}]}]}$$ AS table \gset
SELECT fields(iceberg(:'table'));
SELECT part(iceberg(:'table'), '$.constraints[*].expression');
SELECT changes(iceberg(:'table', '0'), iceberg(:'table'));
SELECT iceberg(:'table', '1');
SELECT iceberg(:'table')::text LIKE '%secret%', prefixes(convert_to(:'table', 'UTF8'), 'iceberg');

-- A REST catalog's answer, version 1 with only "schema", and a schema by itself.
SELECT iceberg('{"metadata": ' || :'table' || '}') = iceberg(:'table');
SELECT struct('{"id": 0, "name": "a", "required": true, "type": "time"}') AS schema \gset
SELECT fields(iceberg(d)) FROM unnest(ARRAY['{"format-version": 1, "schema": ' || :'schema' || '}', :'schema']) d;

SELECT iceberg('{"format-version": 4}');
SELECT iceberg(replace(:'table', '"current-schema-id": 5', '"current-schema-id": 6'));
SELECT iceberg(replace(:'table', '"id": 7', '"id": 6'));
SELECT iceberg(replace(:'table', '"price"', '"key"'));
SELECT iceberg(replace(:'table', '"source-id": 1', '"source-id": 99'));
SELECT iceberg(replace(:'table', '[1]', '[99]'));
SELECT iceberg(replace(:'table', '"uuid"', '"guid"'));
