-- Debezium and Kafka Connect messages.
\set ECHO none
\i test/sql/formats.sql
\set ECHO all
CREATE FUNCTION debezium(document text, object text DEFAULT NULL) RETURNS schema_observation
    LANGUAGE sql RETURN etl_schema_parse(document, 'debezium', object);
CREATE FUNCTION message(fields text, name text DEFAULT 'db.public.orders.Value') RETURNS text
    LANGUAGE sql RETURN format('{"schema": {"type": "struct", "name": "%s", "fields": [%s]},
                                 "payload": {"id": "secret", "after": {"id": "secret"}}}', name, fields);

SELECT $$
  {"field": "id", "type": "int64", "optional": false},
  {"field": "total", "type": "bytes", "optional": true, "name": "org.apache.kafka.connect.data.Decimal",
   "default": "AJY=", "parameters": {"scale": "2", "connect.decimal.precision": "12"}},
  {"field": "rate", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "4"}},
  {"field": "exact", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal",
   "fields": [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}]},
  {"field": "day", "type": "int32", "name": "io.debezium.time.Date", "default": 1},
  {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
  {"field": "zoned", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
  {"field": "state", "type": "string", "name": "io.debezium.data.Enum", "parameters": {"allowed": "new,a\\,b"}},
  {"field": "code", "type": "string",
   "parameters": {"__debezium.source.column.type": "VARCHAR", "__debezium.source.column.length": "9"}},
  {"field": "doc", "type": "string", "name": "io.debezium.data.Xml"},
  {"field": "own", "type": "int16", "name": "com.example.Own"},
  {"field": "tags", "type": "array", "items": {"type": "string", "optional": true}},
  {"field": "pairs", "type": "map", "keys": {"type": "string"}, "values": {"type": "float"}}$$ AS row \gset
SELECT fields(debezium(message(:'row')));

-- An envelope gives its row, and the payload reaches nothing.
SELECT message(format($$
  {"field": "before", "type": "struct", "optional": true, "fields": [%1$s]},
  {"field": "after", "type": "struct", "optional": true, "fields": [%1$s]},
  {"field": "op", "type": "string"}$$, :'row'), 'db.public.orders.Envelope') AS envelope \gset
SELECT debezium(:'envelope') = debezium(message(:'row')), debezium(:'envelope')::text LIKE '%secret%';
SELECT path FROM etl_schema_fields(debezium(:'envelope', 'envelope')) WHERE depth = 1;
SELECT debezium((:'envelope'::json -> 'schema')::text) = debezium(:'envelope');
SELECT prefixes(convert_to(message(:'row'), 'UTF8'), 'debezium');

-- A key states the primary key.
SELECT part(debezium(message('{"field": "id", "type": "int32"}', 'db.public.orders.Key')), '$.constraints[*]');

SELECT format('{"one": %s, "two": %s}', :'envelope', message('{"field": "n", "type": "int8"}')) AS both \gset
SELECT fields(debezium(:'both', 'two'));
SELECT debezium(:'both');

-- No error quotes a row.
SELECT debezium('{"id": 1, "type": "secret", "schema": "secret"}');
SELECT debezium('{"schema": null, "payload": {"id": "secret"}}');
SELECT debezium('{"payload": {"id": secret}}');
SELECT debezium(message('', 'io.debezium.connector.mysql.SchemaChangeValue'));
SELECT debezium(message('{"name": "id", "type": "int32"}'));
SELECT debezium(message('{"field": "id", "type": "long"}'));
SELECT debezium(replace(message(:'row'), '"12"', '"twelve"'));
SELECT debezium(replace(message(:'row'), 'AJY=', '!'));
SELECT debezium(:'envelope', 'before');
