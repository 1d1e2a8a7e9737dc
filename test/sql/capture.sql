-- For tests of what capture records.  :news prints the changes since its last use, and then
-- whatever the monitor finds, which must be nothing.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
CREATE SCHEMA harness;
CREATE TABLE harness.seen AS SELECT 0::bigint AS id;

CREATE FUNCTION harness.news() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT concat_ws(' | ', '  ' || h.subject, c.kind, c.path, c.impact,
                     CASE WHEN c.kind <> 'definition_changed' AND num_nonnulls(c.before, c.after) > 0
                          THEN concat(coalesce(c.before, '-'), ' -> ', coalesce(c.after, '-')) END,
                     nullif(array_to_string(array_remove(c.risks, 'compatibility_breaking'), ' '), ''),
                     CASE WHEN c.kind LIKE 'subject%' THEN c.note END)
    FROM etlantic.history h JOIN etlantic.changes c USING (subject, version)
    WHERE h.id > (SELECT id FROM harness.seen)
    ORDER BY h.id, c.path, c.kind, c.before, c.after;
    IF NOT FOUND THEN
        RETURN NEXT '  nothing';
    END IF;
    RETURN QUERY SELECT concat_ws(' | ', '  MISSED', subject, kind, path) FROM public.etl_schema_monitor();
    PERFORM harness.skip();
END $$;

CREATE FUNCTION harness.skip() RETURNS void LANGUAGE sql
    AS 'UPDATE harness.seen SET id = (SELECT coalesce(max(id), 0) FROM etlantic.history)';

DO $$ BEGIN PERFORM etl_watch(exclude => '{harness.*}'); END $$;
\pset tuples_only on
\pset format unaligned
\set news 'SELECT harness.news();'
\set given 'SELECT harness.skip() \\gset'
\set ECHO all
