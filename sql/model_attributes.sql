-- One mutation for each attribute of the model: which hashes it moves, and which change it gives.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;

CREATE TABLE base AS SELECT $${
  "subject": "kafka://parcels", "scope": "0000000000000007",
  "fields": [
    {"name": "id", "id": 1, "type": "int32", "nullable": false},
    {"name": "label", "id": 2, "type": "string(20)", "physical_type": "varchar(20)", "nullable": true, "expression": {"text": "'x'"}},
    {"name": "price", "id": 3, "type": "decimal(8,2)", "nullable": true},
    {"name": "sent", "id": 4, "type": "timestamp(3)", "nullable": true},
    {"name": "size", "id": 5, "type": "enum('s', 'l')", "nullable": true},
    {"name": "host", "id": 6, "type": "opaque(inet)", "nullable": true},
    {"name": "to", "id": 7, "type": "struct", "nullable": true, "fields": [
      {"name": "zip", "id": 8, "type": "string", "nullable": true}, {"name": "city", "id": 9, "type": "string", "nullable": true}]},
    {"name": "tags", "id": 10, "type": "map", "nullable": true, "fields": [
      {"type": "string(8)", "nullable": false}, {"type": "list", "nullable": true, "fields": [{"type": "int16", "nullable": true}]}]},
    {"name": "twice", "id": 11, "type": "int64", "nullable": true, "generation": "stored", "expression": {"text": "$1 * 2", "fields": ["id"]}}],
  "constraints": [
    {"kind": "primary_key", "name": "pk", "expression": {"text": "PRIMARY KEY ($1, $2)", "fields": ["id", "label"]}},
    {"kind": "check", "name": "paid", "expression": {"text": "CHECK ($1 > 0)", "fields": ["price"]}}]
}$$::jsonb AS doc;

CREATE FUNCTION put(path text[], value jsonb) RETURNS jsonb LANGUAGE sql RETURN (SELECT jsonb_set(doc, path, value) FROM base);
CREATE FUNCTION cut(path text[]) RETURNS jsonb LANGUAGE sql RETURN (SELECT doc #- path FROM base);
CREATE FUNCTION rule(kind text, words text) RETURNS jsonb LANGUAGE sql
    RETURN put('{constraints,9}', jsonb_build_object('kind', kind, 'expression', jsonb_build_object('text', words, 'fields', '["sent"]'::jsonb)));

CREATE TABLE mutations (n serial, attribute text, doc jsonb);
INSERT INTO mutations (attribute, doc) VALUES
    ('new field', put('{fields,99}', '{"name": "kg", "id": 12, "type": "float32", "nullable": true}')),
    ('new required field', put('{fields,99}', '{"name": "kg", "id": 12, "type": "float32", "nullable": false}')),
    ('no field', cut('{fields,3}')),
    ('no key field', cut('{fields,1}') #- '{constraints,0}'),
    ('no member', cut('{fields,6,fields,0}')),
    ('name', put('{fields,3,name}', '"posted"')),
    ('name, without ids', put('{fields,3,name}', '"posted"') - 'scope'),
    ('name, with an alias', put('{fields,3}', '{"name": "posted", "aliases": ["sent"], "type": "timestamp(3)", "nullable": true}') - 'scope'),
    ('parent', put('{fields,99}', '{"name": "zip", "id": 8, "type": "string", "nullable": true}') #- '{fields,6,fields,0}'),
    ('order', put('{fields,99}', (SELECT doc #> '{fields,3}' FROM base)) #- '{fields,3}'),
    ('width', put('{fields,0,type}', '"int64"')),
    ('sign', put('{fields,0,type}', '"uint32"')),
    ('unstated width', put('{fields,0,type}', '"int(?)"')),
    ('unstated type', put('{fields,0,type}', '"any"')),
    ('length', put('{fields,1,type}', '"string(19)"')),
    ('precision', put('{fields,2,type}', '"decimal(9,2)"')),
    ('scale', put('{fields,2,type}', '"decimal(8,3)"')),
    ('second digits', put('{fields,3,type}', '"timestamp(6)"')),
    ('time zone', put('{fields,3,type}', '"timestamptz(3)"')),
    ('more labels', put('{fields,4,type}', $$"enum('s', 'm', 'l')"$$)),
    ('fewer labels', put('{fields,4,type}', $$"enum('s')"$$)),
    ('label order', put('{fields,4,type}', $$"enum('l', 's')"$$)),
    ('opaque name', put('{fields,5,type}', '"opaque(cidr)"')),
    ('nesting', put('{fields,6}', '{"name": "to", "id": 7, "type": "json", "nullable": true}')),
    ('map key', put('{fields,7,fields,0,type}', '"string"')),
    ('list length', put('{fields,7,fields,1,type}', '"list(4)"')),
    ('element', put('{fields,7,fields,1,fields,0,nullable}', 'false')),
    ('nullability', put('{fields,0,nullable}', 'true')),
    ('unstated nullability', cut('{fields,2,nullable}')),
    ('default', put('{fields,1,expression,text}', $$"'y'"$$)),
    ('spelling of a default', put('{fields,1,expression}', $${"text": "'x'::text", "logical": "'x'"}$$)),
    ('identity', put('{fields,0,generation}', '"identity always"')),
    ('generation', put('{fields,8,generation}', '"virtual"')),
    ('generating field', put('{fields,8,expression,fields}', '["price"]')),
    ('collation', put('{fields,1,collation}', '"C"')),
    ('encoding', put('{fields,1,encoding}', '"latin1"')),
    ('physical type', put('{fields,1,physical_type}', '"nvarchar(20)"')),
    ('comment', put('{fields,1,comment}', '"Printed"')),
    ('alias', put('{fields,1,aliases}', '["tag"]')),
    ('detail', put('{fields,1,details}', '{"x.y": "z"}')),
    ('subject''s comment', put('{comment}', '"Parcels"')),
    ('query', put('{query}', '{"text": "SELECT 1"}')),
    ('unstated facet', put('{unstated}', '["defaults"]')),
    ('key order', put('{constraints,0,expression,fields}', '["label", "id"]')),
    ('no key', cut('{constraints,0}')),
    ('no key, unstated', cut('{constraints,0}') || '{"unstated": ["key"]}'),
    ('check', put('{constraints,1,expression,text}', '"CHECK ($1 > 1)"')),
    ('no check', cut('{constraints,1}')),
    ('constraint name', put('{constraints,1,name}', '"costly"')),
    ('constraint of a type', put('{constraints,1,of_type}', 'true')),
    ('unique', rule('unique', 'UNIQUE ($1)')),
    ('foreign key', rule('foreign_key', 'FOREIGN KEY ($1) REFERENCES days(d)')),
    ('exclusion', rule('exclusion', 'EXCLUDE ($1 WITH =)')),
    ('partition key', rule('partition_key', 'PARTITION BY RANGE ($1)')),
    ('replica identity', rule('replica_identity', 'REPLICA IDENTITY USING INDEX ($1)')),
    ('index', rule('index', 'INDEX ($1)')),
    ('field id', put('{fields,3,id}', '12')),
    ('subject', put('{subject}', '"kafka://other"')),
    ('provenance', put('{provenance}', '{"inspector": "a", "inspector_version": "1", "method": "sampled"}'));

CREATE VIEW observed AS SELECT n, attribute, doc::schema_observation AS o FROM mutations;
SELECT attribute, concat_ws(' ', CASE WHEN o <> b THEN 'digest' END,
                            CASE WHEN etl_schema_fingerprint(o) <> etl_schema_fingerprint(b) THEN 'fingerprint' END) AS moves,
       kind, path, impact, concat(CASE WHEN breaks_readers THEN 'r' END, CASE WHEN breaks_writers THEN 'w' END) AS breaks,
       array_to_string(risks, ' ') AS risks
FROM observed, (SELECT doc::schema_observation AS b FROM base) base,
     LATERAL (SELECT c.* FROM (SELECT) one LEFT JOIN etl_changes(etl_schema_diff(b, o)) c ON true) c
ORDER BY n, kind;

SELECT kind, before, after, note FROM observed, base, etl_changes(etl_schema_diff(base.doc::schema_observation, o))
WHERE attribute IN ('name, without ids', 'parent', 'no key field') ORDER BY n, kind;

-- The laws, between any two of them.
SELECT count(*) AS pairs,
       count(*) FILTER (WHERE a.o <> b.o AND etl_overall_impact(d) IS NULL) AS silent_difference,
       count(*) FILTER (WHERE a.n = b.n AND etl_overall_impact(d) IS NOT NULL) AS differs_from_itself,
       count(*) FILTER (WHERE etl_schema_fingerprint(a.o) = etl_schema_fingerprint(b.o) AND EXISTS
           (SELECT FROM etl_changes(d) WHERE impact > 'informational' AND kind <> 'field_replaced')) AS false_alarm,
       count(*) FILTER (WHERE EXISTS (SELECT FROM etl_changes(d)
           WHERE (impact = 'breaking') <> ('compatibility_breaking' = ANY (risks))
              OR (impact > 'compatible') <> (remediation IS NOT NULL))) AS inconsistent,
       count(*) FILTER (WHERE d::text::change_set::text <> d::text) AS lost_in_text
FROM (SELECT * FROM observed OFFSET 0) a, (SELECT * FROM observed OFFSET 0) b, etl_schema_diff(a.o, b.o) d;

-- With the three that only a history has, these are all 27 kinds.
SELECT count(DISTINCT kind) FROM observed, base, etl_changes(etl_schema_diff(base.doc::schema_observation, o));
