-- Arrow, Parquet, Polars and pandas.  test/data/columnar/write.py made the files.
SET client_min_messages = warning;
CREATE EXTENSION etlantic CASCADE;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
\set folder `pwd`/test/data/columnar/

CREATE FUNCTION file(name text, folder text DEFAULT :'folder') RETURNS bytea
    RETURN pg_read_binary_file(folder || name);
CREATE FUNCTION describe(o schema_observation) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat(path, ' ', logical_type, CASE WHEN nullable IS NULL THEN '?'
                                                WHEN NOT nullable THEN '!' END,
                  '  <- ', physical_type)
    FROM etl_schema_fields(o)
    UNION ALL
    SELECT jsonb_path_query(o::jsonb, 'strict $.**.limitations[*]') #>> '{}' $$;
CREATE FUNCTION refusal(document anyelement, format text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN 'accepted ' || etl_schema_parse(document, format);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- Arrow IPC.
SELECT etl_schema_parse(file('types.arrow'), 'arrow') AS arrow \gset
SELECT describe(:'arrow');
-- A stream, one without the continuation marker, and a file without its head say the same.
SELECT etl_schema_parse(document, 'arrow') = :'arrow'
FROM (VALUES (file('types.arrows')), (substr(file('types.arrows'), 5)),
             (substr(file('types.arrow'), 1000))) v (document);
SELECT refusal(document, 'arrow')
FROM (VALUES (substr(file('types.arrow'), 1, 100)), (substr(file('types.arrows'), 1, 100)),
             (substr(file('types.arrow'), length(file('types.arrow')) - 99)),
             ('\xffffffff00000000'), (file('types.parquet')), ('')) v (document);
SELECT etl_schema_parse('FEA1'::bytea, 'arrow');
SELECT etl_schema_parse(file('types.arrow'), 'arrow', 'orders');

-- Arrow JSON: repeated and empty names, and extension types that do not apply.
SELECT describe(etl_schema_parse($${"schema": {"fields": [
  {"name": "a", "nullable": false, "type": {"name": "int", "bitWidth": 16, "isSigned": false}},
  {"name": "a", "type": {"name": "decimal", "precision": 40, "scale": -2, "bitWidth": 256}},
  {"name": "", "type": {"name": "timestamp", "unit": "SECOND", "timezone": ""}},
  {"name": "age", "type": {"name": "interval", "unit": "YEAR_MONTH"}},
  {"name": "short", "type": {"name": "fixedsizebinary", "byteWidth": 8},
   "metadata": [{"key": "ARROW:extension:name", "value": "arrow.uuid"}]},
  {"name": "variant", "type": {"name": "struct"},
   "metadata": [{"key": "ARROW:extension:name", "value": "arrow.parquet.variant"}],
   "children": [{"name": "metadata", "type": {"name": "binary"}}]},
  {"name": "words", "type": {"name": "largelistview"}, "children": [
    {"name": "w", "type": {"name": "utf8"},
     "dictionary": {"indexType": {"bitWidth": 32, "isSigned": true}, "isOrdered": true}}]}]},
  "batches": [{"count": 0}]}$$, 'arrow'));
SELECT refusal(format('{"fields": [{"name": "a", "type": %s}]}', type), 'arrow')
FROM unnest(ARRAY[
    '{"name": "varchar"}', '{"name": "int", "bitWidth": 7}', '{"name": "date"}',
    '{"name": "list"}', '{"name": "fixedsizebinary", "byteWidth": -1}',
    '{"name": "decimal", "precision": 0, "scale": 0}',
    '{"name": "map"}, "children": [{"name": "e", "type": {"name": "utf8"}}]',
    '{"name": "utf8"}, "metadata": [{"key": "_PL_ENUM_VALUES2", "value": "9;a"}]']) type;

-- Parquet.  What it has no type for comes back from the Arrow schema beside it.
SELECT etl_schema_parse(file('types.parquet'), 'parquet') AS parquet \gset
SELECT describe(:'parquet');
SELECT kind, path FROM etl_changes(etl_schema_diff(:'parquet'::schema_observation, :'arrow'))
WHERE impact > 'informational';

-- What an opaque type is stored as is no part of the schema.
SELECT describe(etl_schema_parse(file('opaque.parquet'), 'parquet'));
-- A file of the other format is pointed out.
SELECT etl_schema_parse(file('types.arrow'), 'parquet');
SELECT etl_schema_parse(file('types.parquet'), 'arrow');

-- A tail is enough, and a short one is told how long it must be.
CREATE FUNCTION tail(whole bytea, bytes int) RETURNS bytea
    RETURN substr(whole, length(whole) - bytes + 1);
SELECT refusal(tail(file('rows.parquet'), bytes), 'parquet') FROM unnest(ARRAY[0, 7, 8, 100]) bytes;
SELECT substring(refusal(tail(file('rows.parquet'), 8), 'parquet'), 'last (\d+)') AS needed \gset
SELECT etl_schema_parse(tail(file('rows.parquet'), :needed), 'parquet') =
       etl_schema_parse(file('rows.parquet'), 'parquet');
SELECT refusal(tail(file('rows.parquet'), :needed - 1), 'parquet');
SELECT etl_schema_parse(substr(file('rows.parquet'), 1, 100), 'parquet');
SELECT etl_schema_parse('PARE....PARE'::bytea, 'parquet');

-- Neither statistics nor metadata reach the observation.
SELECT position('swordfish' IN tail(file('rows.parquet'), :needed)) > 0 AS in_the_footer,
       etl_schema_parse(file('rows.parquet'), 'parquet')::text LIKE '%swordfish%' AS observed;

-- Polars: its files and its dtypes agree, and its files are known under any format's name.
SELECT etl_schema_parse($${
  "id": "Int128", "size": "Enum(categories=['small', \"it's; gro\\xdfe\"])",
  "grid": "Array(Int8, shape=(2, 3))",
  "at": "Struct({'wait': Duration(time_unit='ns'), 'tags': List(Categorical)})"}$$,
  'polars') AS polars \gset
SELECT describe(:'polars');
SELECT name, format, etl_schema_fingerprint(o) = etl_schema_fingerprint(:'polars'),
       (SELECT count(nullable) FROM etl_schema_fields(o))
FROM (VALUES ('polars.arrow', 'polars'), ('polars.arrow', 'arrow'), ('polars.parquet', 'polars'),
             ('polars.parquet', 'parquet')) v (name, format), etl_schema_parse(file(name), format) o;
SELECT describe(etl_schema_parse(U&'\FEFF' || $$Schema([
  ('a\n\u00e9', Datetime(time_unit='ms', time_zone=None)), ('b', pl.Datetime('us', 'UTC')),
  ('c', Datetime), ('d', Decimal(precision=None, scale=2)), ('e', Object),
  ('f', Struct([Field('g', Array(Utf8, size=2))])), ('h', Extension('geo.wkb', Binary, ''))])
$$, 'polars'));
SELECT etl_schema_fingerprint(etl_schema_parse(
           json_agg(get_byte(stream, i))::text, 'polars')) = etl_schema_fingerprint(:'arrow')
FROM file('types.arrows') stream, generate_series(0, length(stream) - 1) i;
SELECT refusal(json_build_object('a', dtype)::text, 'polars')
FROM unnest(ARRAY['Int65', '', 'List(Int8', 'List', 'Int8 x', $$Duration(time_unit='s')$$,
                  $$Enum(['a$$, $$Enum(['\x00'])$$, $$Enum(['\u12'])$$, 'Enum([1])',
                  'Decimal(0, 0)', 'Array(Int8, shape=())', 'Struct({Int8})',
                  repeat('List(', 300) || 'Int8' || repeat(')', 300), repeat('List(', 5000)]) dtype;
SELECT refusal(document, 'polars') FROM unnest(ARRAY['{"a": 1}', 'Schema({', '[256]', 'a,b']) document;
SELECT refusal(document, 'polars')
FROM unnest(ARRAY['[{"a": 1}]', 'Schema(' || repeat('[],', 5000000)]) document;
-- An extension type reads the same from a file and from text, here that of an older version.
SELECT string_agg(path || ' ' || logical_type, ', ')
FROM unnest(ARRAY[file('extended.arrow'), file('extended.parquet'), convert_to($$
         {'key': Extension('arrow.uuid', Binary), 'unfit': Extension('arrow.bool8', String)}$$, 'UTF8')])
         WITH ORDINALITY d (document, n),
     etl_schema_fields(etl_schema_parse(document, 'polars'))
GROUP BY n;

-- pandas.  Rows and categories are left out.
SELECT etl_schema_parse($${"schema": {"fields": [
  {"name": "id", "type": "integer"}, {"name": 0, "type": "number"},
  {"name": ["q", 1], "type": "boolean"}, {"name": "n", "type": "integer", "extDtype": "UInt16"},
  {"name": "object", "type": "string"}, {"name": "at", "type": "datetime", "tz": "Asia/Tokyo"},
  {"name": "month", "type": "datetime", "freq": "ME"}, {"name": "wait", "type": "duration"},
  {"name": "who", "type": "any", "constraints": {"enum": ["swordfish"]}, "ordered": false},
  {"name": "thin", "type": "number", "extDtype": "Sparse[float32, nan]"},
  {"name": "shape", "type": "any", "extDtype": "geometry"}], "primaryKey": ["id"]},
  "data": [{"id": 1, "object": "swordfish"}]}$$, 'pandas') AS pandas \gset
SELECT describe(:'pandas');
SELECT :'pandas' LIKE '%swordfish%', :'pandas' LIKE '%PRIMARY KEY%', :'pandas' LIKE '%inferred%';
-- Where text has a dtype of its own, a column of objects is something else.
SELECT describe(etl_schema_parse($${"fields": [{"name": "object", "type": "string"},
  {"name": "text", "type": "string", "extDtype": "str"}]}$$, 'pandas'));
SELECT describe(etl_schema_parse(json_build_object('fields', json_agg(json_build_object(
           'name', 'c' || n, 'type', 'any', 'extDtype', dtype || '[pyarrow]')))::text, 'pandas'))
FROM unnest(ARRAY[
    'date32[day]', 'timestamp[ns, tz=+01:00]', 'decimal32(5, -1)', 'fixed_size_binary[3]',
    'fixed_size_list<x: int8 not null>[3]', $$map<string ('k'), int8 ('v'), keys_sorted>$$,
    'struct<a b: c, d: int8, : struct<> not null>', 'dense_union<a: int8=0, b: string=1>',
    'dictionary<values=string, indices=int8, ordered=0>', 'extension<arrow.uuid>',
    'extension<arrow.opaque[storage_type=binary, type_name=inet, vendor_name=pg]>',
    'extension<pandas.period<ArrowPeriodType>>', 'list<item: int8']) WITH ORDINALITY t (dtype, n);
-- Columns that share a dtype each get all of it.  "primary_key=True" names no column.
SELECT describe(etl_schema_parse(json_build_object('primaryKey', true, 'fields', json_agg(json_build_object(
           'name', 'c' || n, 'type', 'any', 'extDtype', dtype || '[pyarrow]')))::text, 'pandas'))
FROM unnest(ARRAY['int8', 'list<item: bool>', 'int8', 'list<item: bool>']) WITH ORDINALITY t (dtype, n);
SELECT refusal(document, 'pandas')
FROM unnest(ARRAY['{}', '[]', '{"fields": [{"name": "a"}]}',
                  '{"schema": {"fields": [{"name": "a", "type": "int"}]}}',
                  '{"fields": [], "primaryKey": ["a"]}',
                  '{"schema": {"fields": []}, "data": [{"a": 1}']) document;
