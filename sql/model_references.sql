-- References, and the views of fields and changes.
\set ECHO none
\i test/sql/capture.sql
CREATE FUNCTION harness.shape(reference text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(o::jsonb ->> 'subject' || ': ' || (SELECT string_agg(path, ' ') FROM etl_schema_fields(o)), 'absent')
            FROM etl_schema(reference) o);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

CREATE TABLE crate (id int, kg int);
ALTER TABLE crate ADD note text;
SELECT clock_timestamp() AS between \gset
ALTER TABLE crate DROP kg;
ALTER TABLE crate ALTER id TYPE bigint, ALTER note SET NOT NULL;
CREATE SCHEMA "Dock";
CREATE TABLE "Dock".crate (other int);
CREATE TABLE "Dock"."a@1" (odd int);
CREATE TABLE "Dock".gone (was int);
DROP TABLE "Dock".gone;
SELECT version FROM etl_schema_record('amqp://me@broker/q', '{"fields": [{"name": "x", "type": "date"}]}');
SELECT version FROM etl_schema_record('amqp://me@broker/q', '{"fields": [{"name": "y", "type": "date"}]}');

SELECT r, harness.shape(r) FROM unnest(ARRAY[
    'crate', 'CRATE', ' public . "crate" ', 'crate@1', 'crate@003', 'crate@latest', 'crate@Previous', 'crate@baseline',
    'crate@2999-01-01', 'crate@2999-01-31 12:00+00', 'crate@2999-01-31T12:00:00Z', '"Dock".crate', '"Dock"."a@1"', '"Dock"."a@1"@1',
    '"Dock".gone', '"Dock".gone@latest', '"Dock".gone@previous', 'amqp://me@broker/q', 'amqp://me@broker/q@1', 'amqp://me@broker/q@previous',
    'crate@0', 'crate@5', 'crate@-1', 'crate@99999999999', 'crate@', 'crate@first', 'crate@1@2', 'crate@1999-01-01', 'crate@2999-13-01',
    '"Dock".crate@previous', 'dock.crate', 'nowhere', 'amqp://me@broker:5672', '', '@1', 'a.b.c', '"open']) r;
SELECT harness.shape('crate@' || :'between');

-- A bare name goes by the search path, also for what was dropped.
SET search_path = "Dock", public;
SELECT r, harness.shape(r) FROM unnest('{crate,crate@1,gone@1}'::text[]) r;
RESET search_path;

-- The live schema includes this transaction's work, and knows a rename for one.
BEGIN;
ALTER TABLE crate RENAME note TO remark;
SELECT harness.shape('crate'), harness.shape('crate@latest');
SELECT kind, path, after FROM etl_changes(etl_schema_diff('crate@1', 'crate'));
SELECT kind, path, after FROM etl_changes(etl_schema_diff('crate@latest', 'crate'));
COMMIT;
SELECT kind, path, after FROM etl_changes(etl_schema_diff('crate', 'crate@2'));
SELECT kind FROM etl_changes(etl_schema_diff('"Dock".gone@1', '"Dock".gone'));
SELECT d::jsonb ->> 'subject', etl_overall_impact(d) FROM etl_schema_diff('crate', '"Dock".crate') d;
SELECT etl_overall_impact(etl_schema_diff('crate@latest', 'crate')) IS NULL,
       etl_recorded_changes('crate@5')::text = etl_schema_diff('crate@4', 'crate@5')::text;

DROP TABLE crate;
CREATE TABLE crate (id bigint);
SELECT path, logical_type, nullable, from_version, to_version, changed_by,
       valid_from = (SELECT observed_at FROM etlantic.history h WHERE (h.subject, h.version) = (f.subject, from_version)),
       valid_to = (SELECT observed_at FROM etlantic.history h WHERE (h.subject, h.version) = (f.subject, to_version))
FROM etlantic.fields f WHERE subject = 'public.crate' ORDER BY path, from_version;
SELECT version, actor, kind, path, before, after, impact, impact_rank, breaks_readers, breaks_writers, risks, confidence
FROM etlantic.changes WHERE subject = 'public.crate' ORDER BY version, kind;
