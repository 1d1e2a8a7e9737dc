-- A return to an outside subject's baseline is a correction only if the format's rules return too.
CREATE EXTENSION etlantic CASCADE;
SET client_min_messages = error;
SELECT etl_watch(profile => 'production');

CREATE FUNCTION record(subject text, properties text) RETURNS text
    RETURN (etl_schema_record(subject, etl_schema_parse(
        format('{"type": "object", "properties": %s}', properties), 'jsonschema'))).action;

SELECT record(subject, '{"a": {"type": "integer", "maximum": 9}, "b": {"type": "string"}}') AS first,
       record(subject, '{"a": {"type": "integer", "maximum": 9}, "b": {"type": "boolean"}}') AS drift,
       record(subject, format('{"a": {"type": "integer", "maximum": %s}, "b": {"type": "string"}}',
                              maximum)) AS back
FROM (VALUES ('kafka://same', 9), ('kafka://narrower', 5)) t (subject, maximum);
SELECT subject, gate_open FROM etlantic.subjects WHERE subject_kind = 'outside' ORDER BY 1;
